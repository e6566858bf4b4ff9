//! A rounded border that carries a title, a hotkey and captions.

use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::look::Role;
use crate::ui::page::Pane;

#[derive(Default)]
pub struct Frame {
    border: Role,
    title: String,
    digit: Option<char>,
    summary: Line<'static>,
    corner: String,
    footnote: Line<'static>,
    foot_corner: String,
    is_focused: bool,
}

impl Frame {
    pub fn new(border: Role, title: impl Into<String>) -> Self {
        Self { border, title: title.into(), ..Self::default() }
    }

    /// The digit of the panel that shows more of this.
    pub fn hotkey(self, digit: char) -> Self {
        Self { digit: Some(digit), ..self }
    }

    /// Follows the title.
    pub fn summary(self, summary: impl Into<Line<'static>>) -> Self {
        Self { summary: summary.into(), ..self }
    }

    /// At the top right.
    pub fn corner(self, corner: impl Into<String>) -> Self {
        Self { corner: corner.into(), ..self }
    }

    /// At the bottom left.
    pub fn footnote(self, footnote: impl Into<Line<'static>>) -> Self {
        Self { footnote: footnote.into(), ..self }
    }

    /// At the bottom right.
    pub fn foot_corner(self, foot_corner: impl Into<String>) -> Self {
        Self { foot_corner: foot_corner.into(), ..self }
    }

    /// Draws the frame of a list, with its focus and filter.
    pub fn draw_for(mut self, pane: &mut Pane, canvas: &mut Canvas, area: Rect) -> Rect {
        if !pane.filter.is_empty() {
            let filter = format!("filter: {}", pane.filter.typed());
            self.footnote = canvas.look.ink(Role::Warning, filter).into();
        }
        self.is_focused = pane.is_focused;
        let inside = self.draw(canvas, area);
        pane.area = if inside.is_empty() { Rect::ZERO } else { area };
        inside
    }

    /// Returns the inside, less a column of padding on each side.
    pub fn draw(mut self, canvas: &mut Canvas, area: Rect) -> Rect {
        if area.width < 8 || area.height < 3 {
            return Rect::ZERO;
        }
        let look = canvas.look;
        let style = look.style(if self.is_focused { Role::FocusedBorder } else { self.border });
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
        title.extend(self.digit.map(|digit| look.ink(Role::Hotkey, digit.to_string())));
        title.extend(self.digit.map(|_| Span::raw(" ")));
        let role = if self.is_focused { Role::Accent } else { Role::Title };
        title.push_span(look.ink(role, self.title));
        if let Some(digit) = self.digit {
            let button = Rect { width: width(&title).saturating_add(2), ..edge(top) };
            canvas.buttons.push((button.intersection(area), Action::Show(digit)));
        }
        // A figure that is cut short misleads, so the summary's later parts go whole.
        while self.summary.spans.len() > 1
            && title.width() + self.summary.width() + 6 > area.width.into()
        {
            self.summary.spans.pop();
        }
        if width(&self.summary) > 0 {
            title.push_span(look.ink(Role::Text, "  "));
            title.extend(self.summary);
        }
        captions(canvas, edge(top), title, &self.corner);
        captions(canvas, edge(bottom), self.footnote, &self.foot_corner);
        area.inner(Margin::new(2, 1))
    }
}

/// The right caption gives way to the left one.
fn captions(canvas: &mut Canvas, edge: Rect, mut left: Line, right: &str) {
    let look = canvas.look;
    let right = Line::from(look.ink(Role::Dim, format!(" {right} ")));
    if width(&left) > 0 {
        left.spans.insert(0, Span::raw(" "));
        left.push_span(" ");
    }
    if width(&right) > 2 && left.width() + right.width() < edge.width.into() {
        canvas.line(edge, right.right_aligned());
    }
    canvas.line(edge, left.style(look.style(Role::Text)));
}

/// Marks on a frame's right border which part of `total` rows is in `rows`.
pub fn scrollbar(canvas: &mut Canvas, rows: Rect, offset: usize, shown: usize, total: usize) {
    let height = usize::from(rows.height);
    if total <= shown || height < 2 {
        return;
    }
    let length = (height * shown / total).clamp(1, height - 1);
    let start = (offset * (height - length)).div_ceil(total - shown).min(height - length);
    for y in start..start + length {
        canvas.put(rows.right() + 1, rows.y + y as u16, '┃', canvas.look.style(Role::Accent));
    }
}
