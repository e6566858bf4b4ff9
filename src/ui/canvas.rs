//! The buffer that a frame is drawn into, and the state that drawing reads.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Alignment, Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Line;

use super::keys::Action;
use super::styles::{StyleRole, Styles};
use crate::model::{Nanos, Snapshot, text};

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub snapshot: &'a Snapshot,
    pub styles: &'a Styles,
    /// How far back history charts reach.
    pub window: Nanos,
    /// The name of the snapshot file being viewed. `None` in the live view.
    pub file: Option<&'a str>,
    /// Whether it shows a saved or ended run, in which no traced program still runs.
    pub is_finished: bool,
    /// Whether anything has been drawn that `window` applies to.
    pub has_chart: bool,
    /// The clickable areas, and the action of each.
    pub buttons: Vec<(Rect, Action)>,
}

impl Canvas<'_> {
    /// Writes on the first row of `area`, truncating with `…`. All text is drawn through this
    /// function, which replaces control characters, so no text can inject escape sequences.
    pub fn line<'t>(&mut self, area: Rect, line: impl Into<Line<'t>>) {
        let area = area.intersection(self.buffer.area);
        if area.is_empty() {
            return;
        }
        let mut line = line.into();
        for span in &mut line.spans {
            span.content = Cow::Owned(text::line(&span.content));
        }
        let spare = area.width.saturating_sub(width(&line));
        let indent = match line.alignment {
            Some(Alignment::Right) => spare,
            Some(Alignment::Center) => spare / 2,
            _ => 0,
        };
        let used = Rect { x: area.x + indent, width: area.width - spare, height: 1, ..area };
        used.positions().for_each(|index| self.buffer[index].modifier = Modifier::empty());
        if width(&line) > area.width {
            let (end, y) = self.buffer.set_line(area.x, area.y, &line, area.width - 1);
            let style = self.buffer[(end.saturating_sub(1).max(area.x), y)].style();
            self.put(end, y, '…', style);
        } else {
            self.buffer.set_line(area.x + indent, area.y, &line, area.width - indent);
        }
    }

    /// Writes one line on each row, until the lines or the rows run out.
    pub fn lines<'t>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'t>>) {
        area.rows().zip(lines).for_each(|(row, line)| self.line(row, line));
    }

    pub fn put(&mut self, x: u16, y: u16, symbol: char, style: Style) {
        if let Some(cell) = self.buffer.cell_mut(Position { x, y }) {
            cell.modifier = Modifier::empty();
            cell.set_char(symbol).set_style(style);
        }
    }

    /// Marks a row as selected. Meters and warnings keep their colours.
    pub fn highlight(&mut self, area: Rect) {
        let selection = self.styles.style(StyleRole::Selection);
        let is_reversed = selection.add_modifier.contains(Modifier::REVERSED);
        let plain = [StyleRole::Text, StyleRole::Dim]
            .map(|role| self.styles.style(role).fg.unwrap_or_default());
        for position in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[position];
            let is_bar = cell.symbol().starts_with(|symbol| ('▁'..='█').contains(&symbol));
            if is_reversed && is_bar {
                // Reverse video would swap a bar's filled and empty parts.
                continue;
            }
            let fg = selection.fg.filter(|_| plain.contains(&cell.fg));
            cell.set_style(Style { fg, ..selection }.remove_modifier(Modifier::DIM));
        }
    }

    /// Paints the theme's background over whatever is there.
    pub fn clear(&mut self, area: Rect) {
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position].reset();
        }
        self.buffer.set_style(area, self.styles.base());
    }
}

/// A line's width in terminal columns.
pub fn width(line: &Line) -> u16 {
    line.width().try_into().unwrap_or(u16::MAX)
}
