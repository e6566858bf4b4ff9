//! Drawing the rows that are on the screen.

use ratatui::layout::{Alignment, Rect};
use ratatui::text::Line;

use super::source::{CellContext, RowSource};
use super::state::TableView;
use super::widths;
use crate::ui::canvas::Canvas;
use crate::ui::styles::StyleRole;
use crate::ui::widgets::border::{self, Border};
use crate::ui::widgets::prose;
use crate::units;

impl<S: RowSource> TableView<S> {
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, border: Border) {
        let inside = border.top_right(self.position()).draw_for_list(&mut self.state, canvas, area);
        self.headers.clear();
        self.shown.clear();
        if inside.is_empty() {
            return;
        }
        if self.is_empty() {
            return prose::note_with_advice(
                canvas,
                inside,
                &self.source.empty_message(canvas.snapshot),
                self.source.empty_advice(canvas.snapshot),
            );
        }
        if self.order.is_empty() {
            return prose::note(canvas, inside, "Nothing matches. Esc clears the filter.");
        }
        let header_rows = u16::from(inside.height > 1);
        let header = Rect { height: header_rows, ..inside };
        let columns = widths::fit(&self.source, inside.width, self.sorted_by).into_iter();
        let header_area =
            |(index, offset, width)| (index, Rect { x: inside.x + offset, width, ..header });
        self.headers = columns.map(header_area).collect();
        self.draw_header(canvas);
        let body = Rect { y: header.bottom(), height: inside.height - header_rows, ..inside };
        self.draw_body(canvas, body);
    }

    fn position(&self) -> String {
        let [cursor, listed, all] =
            [self.cursor + 1, self.order.len(), self.unfiltered].map(|n| units::grouped(n as u64));
        match self.order.len() {
            0 => String::new(),
            count if count < self.unfiltered => format!("{cursor}/{listed} of {all}"),
            1 => String::new(),
            _ => format!("{cursor}/{listed}"),
        }
    }

    fn alignment(column: usize) -> Alignment {
        if S::COLUMNS[column].is_right_aligned { Alignment::Right } else { Alignment::Left }
    }

    fn draw_header(&self, canvas: &mut Canvas) {
        let styles = canvas.styles;
        for &(column, area) in &self.headers {
            let (title, is_sorted) = (S::COLUMNS[column].title, self.sorted_by == Some(column));
            let role = if is_sorted { StyleRole::Accent } else { StyleRole::Header };
            let line = Line::from(styles.span(role, title));
            canvas.line(area, line.alignment(Self::alignment(column)));
            if is_sorted && !area.is_empty() {
                // The arrow sits in the gap, so that the title stays over its numbers.
                let after = match Self::alignment(column) {
                    Alignment::Right => area.right(),
                    _ => area.x + title.len() as u16,
                };
                let arrow = if self.is_descending(canvas.snapshot) { '▼' } else { '▲' };
                canvas.put(after, area.y, arrow, styles.style(role));
            }
        }
    }

    fn draw_body(&mut self, canvas: &mut Canvas, body: Rect) {
        let (styles, snapshot, source) = (canvas.styles, canvas.snapshot, &self.source);
        let height = usize::from(body.height);
        self.offset = self.offset.clamp((self.cursor + 1).saturating_sub(height), self.cursor);
        self.offset = self.offset.min(self.order.len().saturating_sub(height));
        for (area, position) in body.rows().zip(self.offset..self.order.len()) {
            let row = &source.rows(snapshot)[self.order[position] as usize];
            for &(column, Rect { x, width, .. }) in &self.headers {
                let line = (S::COLUMNS[column].render)(&CellContext {
                    row,
                    source,
                    snapshot,
                    styles,
                    width,
                });
                canvas.line(Rect { x, width, ..area }, line.alignment(Self::alignment(column)));
            }
            let area = Rect { x: area.x - 1, width: area.width + 2, ..area };
            if position == self.cursor && self.state.is_focused {
                canvas.put(area.x, area.y, '▸', styles.style(StyleRole::Accent));
                canvas.highlight(area);
            } else if position == self.cursor && self.order.len() > 1 {
                canvas.put(area.x, area.y, '▹', styles.style(StyleRole::Dim));
            }
            self.shown.push((source.key(row), area));
        }
        border::scrollbar(canvas, body, self.offset, height, self.order.len());
    }
}
