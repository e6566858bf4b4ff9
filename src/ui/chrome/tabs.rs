//! The top row.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::styles::StyleRole;
use crate::ui::tab_set::{self, Tab};

/// Layouts of the row, widest first: the "cltop" label, whether neighbouring tabs share their
/// padding, and the titles of inactive tabs.
const LAYOUTS: [(&str, bool, Titles); 5] = [
    (" cltop ", false, Titles::Whole),
    (" cltop ", true, Titles::Whole),
    ("", true, Titles::Whole),
    ("", true, Titles::Short),
    (" cltop ", true, Titles::Hidden),
];

#[derive(Clone, Copy)]
enum Titles {
    Whole,
    Short,
    Hidden,
}

/// Returns the unused part of the row.
pub fn draw(canvas: &mut Canvas, row: Rect, tabs: &[Tab], open: usize) -> Rect {
    let (styles, listed) = (canvas.styles, tab_set::listed(tabs, open, canvas.snapshot));
    let lay_out = |(name, is_tight, titles): (&'static str, bool, Titles)| {
        let tab = |&index: &usize| {
            let title = match if index == open { Titles::Whole } else { titles } {
                Titles::Whole => format!(" {}", tabs[index].title),
                Titles::Short => format!(" {}", tabs[index].short_title),
                Titles::Hidden => String::new(),
            };
            let digit = styles.span(StyleRole::Hotkey, (index + 1).to_string());
            let end = if is_tight { "" } else { " " };
            Line::from_iter([" ".into(), digit, styles.span(StyleRole::Text, title + end)])
        };
        (name, is_tight, listed.iter().map(tab).collect::<Vec<_>>())
    };
    let fits = |(name, _, tabs): &(&str, bool, Vec<Line>)| {
        name.len() + tabs.iter().map(Line::width).sum::<usize>() <= row.width.into()
    };
    let (name, is_tight, tabs) =
        LAYOUTS.into_iter().map(lay_out).find(fits).unwrap_or_else(|| lay_out(LAYOUTS[4]));

    canvas.line(row, styles.span(StyleRole::Accent, name));
    let (mut x, mut active) = (row.x + name.len() as u16, Rect::ZERO);
    for (index, tab) in listed.iter().copied().zip(tabs) {
        let area = Rect { x, width: width(&tab), ..row };
        canvas.line(area, tab);
        canvas.buttons.push((area, Action::Show(index as u8 + 1)));
        if index == open {
            active = Rect { width: area.width + u16::from(is_tight), ..area };
        }
        x = area.right();
    }
    canvas.highlight(active);
    Rect { x, width: row.right().saturating_sub(x), ..row }
}
