//! The top row.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::look::Role;
use crate::ui::panels::{self, PANELS};

/// Ever tighter ways to set the row: the program's name, whether tabs share the space between
/// them, and whether closed ones have their titles.
const SETTINGS: [(&str, bool, bool); 4] =
    [(" cltop ", false, true), (" cltop ", true, true), ("", true, true), (" cltop ", true, false)];

/// Returns what is left of the row.
pub fn draw(canvas: &mut Canvas, row: Rect, open: usize) -> Rect {
    let (look, offered) = (canvas.look, panels::offered(canvas.snapshot, open));
    let set = |(name, is_tight, has_titles): (&'static str, bool, bool)| {
        let tab = |&at: &usize| {
            let title = (has_titles || at == open).then(|| format!(" {}", PANELS[at].title));
            let digit = look.ink(Role::Hotkey, PANELS[at].digit.to_string());
            let end = if is_tight { "" } else { " " };
            Line::from_iter([
                " ".into(),
                digit,
                look.ink(Role::Text, title.unwrap_or_default() + end),
            ])
        };
        (name, is_tight, offered.iter().map(tab).collect::<Vec<_>>())
    };
    let fits = |(name, _, tabs): &(&str, bool, Vec<Line>)| {
        name.len() + tabs.iter().map(Line::width).sum::<usize>() <= row.width.into()
    };
    let (name, is_tight, tabs) =
        SETTINGS.into_iter().map(set).find(fits).unwrap_or_else(|| set(SETTINGS[3]));

    canvas.line(row, look.ink(Role::Accent, name));
    let (mut x, mut lit) = (row.x + name.len() as u16, Rect::ZERO);
    for (at, tab) in offered.iter().copied().zip(tabs) {
        let area = Rect { x, width: width(&tab), ..row };
        canvas.line(area, tab);
        canvas.buttons.push((area, Action::Show(PANELS[at].digit)));
        if at == open {
            lit = Rect { width: area.width + u16::from(is_tight), ..area };
        }
        x = area.right();
    }
    canvas.highlight(lit);
    Rect { x, width: row.right().saturating_sub(x), ..row }
}
