//! A rounded border that carries a title, a hotkey and captions.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::page::ListState;
use crate::ui::styles::StyleRole;

#[derive(Default)]
pub struct Border {
    role: StyleRole,
    title: String,
    digit: Option<u8>,
    summary: Line<'static>,
    top_right: String,
    bottom_left: Line<'static>,
    bottom_right: String,
    is_focused: bool,
    is_searched: bool,
}

impl Border {
    pub fn new(role: StyleRole, title: impl Into<String>) -> Self {
        Self { role, title: title.into(), ..Self::default() }
    }

    /// The digit of the panel that has the details.
    pub fn hotkey(self, digit: u8) -> Self {
        Self { digit: Some(digit), ..self }
    }

    /// Follows the title.
    pub fn summary(self, summary: impl Into<Line<'static>>) -> Self {
        Self { summary: summary.into(), ..self }
    }

    /// At the top right.
    pub fn top_right(self, top_right: impl Into<String>) -> Self {
        Self { top_right: top_right.into(), ..self }
    }

    /// At the bottom left.
    pub fn bottom_left(self, bottom_left: impl Into<Line<'static>>) -> Self {
        Self { bottom_left: bottom_left.into(), ..self }
    }

    /// At the bottom right.
    pub fn bottom_right(self, bottom_right: impl Into<String>) -> Self {
        Self { bottom_right: bottom_right.into(), ..self }
    }

    /// Its list keeps all rows, and goes to those that match.
    pub fn searched(self) -> Self {
        Self { is_searched: true, ..self }
    }

    /// Draws the border of a list, showing its focus and filter.
    pub fn draw_for_list(mut self, state: &mut ListState, canvas: &mut Canvas, area: Rect) -> Rect {
        if !state.filter.is_empty() {
            let word = if self.is_searched { "search" } else { "filter" };
            let filter = format!("{word}: {}", state.filter.typed());
            self.bottom_left = canvas.styles.span(StyleRole::Warning, filter).into();
        }
        self.is_focused = state.is_focused;
        let inside = self.draw(canvas, area);
        state.area = if inside.is_empty() { Rect::ZERO } else { area };
        inside
    }

    /// Returns the inside, less a column of padding on each side.
    pub fn draw(mut self, canvas: &mut Canvas, area: Rect) -> Rect {
        if area.width < 8 || area.height < 3 {
            return Rect::ZERO;
        }
        let styles = canvas.styles;
        let style =
            styles.style(if self.is_focused { StyleRole::FocusedBorder } else { self.role });
        let (left, right, top, bottom) = (area.x, area.right() - 1, area.y, area.bottom() - 1);
        for (y, [first, last]) in [(top, ['╭', '╮']), (bottom, ['╰', '╯'])] {
            (left..right).for_each(|x| canvas.put(x, y, '─', style));
            canvas.put(left, y, first, style);
            canvas.put(right, y, last, style);
        }
        for y in top + 1..bottom {
            canvas.put(left, y, '│', style);
            canvas.put(right, y, '│', style);
        }

        let edge = |y| Rect::new(left + 1, y, area.width - 2, 1);
        let mut title = Line::default();
        title.extend(self.digit.map(|digit| styles.span(StyleRole::Hotkey, digit.to_string())));
        title.extend(self.digit.map(|_| Span::raw(" ")));
        let role = if self.is_focused { StyleRole::Accent } else { StyleRole::Title };
        title.push_span(styles.span(role, self.title));
        if let Some(digit) = self.digit {
            let button = Rect { width: width(&title).saturating_add(2), ..edge(top) };
            canvas.buttons.push((button.intersection(area), Action::Show(digit)));
        }
        // A truncated figure would mislead, so whole spans are dropped from the summary's end.
        while self.summary.spans.len() > 1
            && title.width() + self.summary.width() + 6 > area.width.into()
        {
            self.summary.spans.pop();
        }
        if width(&self.summary) > 0 {
            title.push_span(styles.span(StyleRole::Text, "  "));
            title.extend(self.summary);
        }
        captions(canvas, edge(top), title, &self.top_right);
        captions(canvas, edge(bottom), self.bottom_left, &self.bottom_right);
        area.inner(Margin::new(2, 1))
    }
}

/// The right caption is omitted if both do not fit.
fn captions(canvas: &mut Canvas, edge: Rect, mut left: Line, right: &str) {
    let styles = canvas.styles;
    let right = Line::from(styles.span(StyleRole::Dim, format!(" {right} ")));
    if width(&left) > 0 {
        left.spans.insert(0, Span::raw(" "));
        left.push_span(" ");
    }
    if width(&right) > 2 && left.width() + right.width() < edge.width.into() {
        canvas.line(edge, right.right_aligned());
    }
    canvas.line(edge, left.style(styles.style(StyleRole::Text)));
}

/// Draws a scrollbar on the right border, beside `rows`.
pub fn scrollbar(canvas: &mut Canvas, rows: Rect, offset: usize, shown: usize, total: usize) {
    let height = usize::from(rows.height);
    if total <= shown || height < 2 {
        return;
    }
    let length = (height * shown / total).clamp(1, height - 1);
    let start = (offset * (height - length)).div_ceil(total - shown).min(height - length);
    for y in start..start + length {
        canvas.put(
            rows.right() + 1,
            rows.y + y as u16,
            '┃',
            canvas.styles.style(StyleRole::Accent),
        );
    }
}
