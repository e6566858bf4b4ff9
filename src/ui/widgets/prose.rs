//! Word wrapping, and notes for empty boxes.

use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthChar;

use crate::model::text;
use crate::ui::canvas::Canvas;
use crate::ui::styles::StyleRole;

/// Breaks text into rows of at most `width` columns, at spaces where it can.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.lines().map(text::line) {
        let mut rest = line.as_str();
        while let Some(overflow) = overflow_offset(rest, width) {
            let is_space = |&index: &usize| rest.as_bytes()[index] == b' ';
            let indent = rest.len() - rest.trim_start().len();
            let cut = (indent..=overflow).rev().find(is_space).unwrap_or(overflow);
            rows.push(rest[..cut].to_owned());
            rest = rest[cut..].trim_start();
        }
        rows.push(rest.to_owned());
    }
    rows
}

/// The byte offset of the first character past `width`. The first character always counts as
/// fitting, so that wrapping makes progress at any width.
fn overflow_offset(text: &str, width: u16) -> Option<usize> {
    let mut used = 0;
    text.char_indices().find_map(|(index, character)| {
        used += character.width().unwrap_or(0);
        (used > width.into() && index > 0).then_some(index)
    })
}

/// Lays entries out side by side, on as many lines as they need.
pub fn flow(entries: impl IntoIterator<Item = Line<'static>>, width: u16) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = Vec::new();
    for entry in entries {
        match lines.last_mut() {
            Some(line) if line.width() + 2 + entry.width() <= width.into() => {
                line.push_span("  ");
                line.extend(entry);
            }
            _ => lines.push(entry),
        }
    }
    lines
}

/// A remark in the middle of an area that has nothing else to show.
pub fn note(canvas: &mut Canvas, area: Rect, text: &str) {
    let styles = canvas.styles;
    let rows = wrap(text, area.width);
    let above = usize::from(area.height).saturating_sub(rows.len()) as u16 / 2;
    let area = Rect { y: area.y + above, height: area.height - above, ..area };
    canvas.lines(
        area,
        rows.into_iter().map(|row| Line::from(styles.span(StyleRole::Dim, row)).centered()),
    );
}

/// The advice is left out in a saved snapshot, where it cannot be followed.
pub fn note_with_advice(canvas: &mut Canvas, area: Rect, text: &str, advice: &str) {
    let separator = if area.height > 2 && !advice.is_empty() { '\n' } else { ' ' };
    match canvas.file {
        Some(_) => note(canvas, area, text),
        None => note(canvas, area, format!("{text}{separator}{advice}").trim_end()),
    }
}

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::*;

    #[test]
    fn breaks_at_spaces_and_keeps_indents_and_blank_lines() {
        assert_eq!(
            wrap("one two three\n\n  indented", 7),
            ["one two", "three", "", "  inden", "ted"]
        );
    }

    #[test]
    fn rows_fit_and_lose_nothing_but_spaces() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let pick = |_| random.choice(['a', ' ', '漢', 'µ', '\n']).unwrap();
            let text: String = (0..60).map(pick).collect();
            let width = random.u16(2..20);
            let rows = wrap(&text, width);
            assert!(rows.iter().all(|row| row.width() <= width.into()), "{rows:?}");
            assert_eq!(rows.concat().replace(' ', ""), text.replace([' ', '\n'], ""));
        }
    }
}
