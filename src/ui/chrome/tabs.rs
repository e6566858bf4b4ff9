//! The top row.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::panels::{self, PANELS};
use crate::ui::styles::StyleRole;

/// Layouts of the row, widest first: the "cltop" label, whether neighbouring tabs share their
/// padding, and how many letters of their titles inactive tabs show.
const LAYOUTS: [(&str, bool, usize); 5] = [
    (" cltop ", false, WHOLE),
    (" cltop ", true, WHOLE),
    ("", true, WHOLE),
    ("", true, 4),
    (" cltop ", true, 0),
];
const WHOLE: usize = 20;

/// Returns the unused part of the row.
pub fn draw(canvas: &mut Canvas, row: Rect, open: usize) -> Rect {
    let (styles, with_tabs) = (canvas.styles, panels::with_tabs(canvas.snapshot, open));
    let lay_out = |(name, is_tight, letters): (&'static str, bool, usize)| {
        let tab = |&index: &usize| {
            let letters = if index == open { WHOLE } else { letters };
            let title = (letters > 0).then(|| format!(" {:.letters$}", PANELS[index].title));
            let digit = styles.span(StyleRole::Hotkey, PANELS[index].digit.to_string());
            let end = if is_tight { "" } else { " " };
            Line::from_iter([
                " ".into(),
                digit,
                styles.span(StyleRole::Text, title.unwrap_or_default() + end),
            ])
        };
        (name, is_tight, with_tabs.iter().map(tab).collect::<Vec<_>>())
    };
    let fits = |(name, _, tabs): &(&str, bool, Vec<Line>)| {
        name.len() + tabs.iter().map(Line::width).sum::<usize>() <= row.width.into()
    };
    let (name, is_tight, tabs) =
        LAYOUTS.into_iter().map(lay_out).find(fits).unwrap_or_else(|| lay_out(LAYOUTS[4]));

    canvas.line(row, styles.span(StyleRole::Accent, name));
    let (mut x, mut active) = (row.x + name.len() as u16, Rect::ZERO);
    for (index, tab) in with_tabs.iter().copied().zip(tabs) {
        let area = Rect { x, width: width(&tab), ..row };
        canvas.line(area, tab);
        canvas.buttons.push((area, Action::Show(PANELS[index].digit)));
        if index == open {
            active = Rect { width: area.width + u16::from(is_tight), ..area };
        }
        x = area.right();
    }
    canvas.highlight(active);
    Rect { x, width: row.right().saturating_sub(x), ..row }
}
