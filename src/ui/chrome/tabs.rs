//! The top row.

use ratatui::layout::Rect;
use ratatui::text::Line;

use crate::model::{self, Snapshot};
use crate::ui::canvas::{Canvas, width};
use crate::ui::keys::Action;
use crate::ui::look::Role;
use crate::ui::panels::{PANELS, owners};

pub fn draw(canvas: &mut Canvas, row: Rect, open: usize, is_paused: bool) {
    let look = canvas.look;
    let (role, status) = match canvas.file {
        Some(name) if !is_paused => (Role::Accent, name.to_owned()),
        _ => status(canvas.snapshot, is_paused),
    };
    let status = Line::from(look.ink(role, format!("{status} ")));
    let tabs = |letters: usize| -> Vec<Line> {
        let tab = |(at, panel): (usize, &crate::ui::panels::Panel)| {
            let name = if at == open {
                panel.title
            } else {
                &panel.title[..letters.min(panel.title.len())]
            };
            let digit = look.ink(Role::Hotkey, panel.digit.to_string());
            let name = look.ink(Role::Text, format!("{} ", format!(" {name}").trim_end()));
            Line::from_iter([" ".into(), digit, name])
        };
        PANELS.iter().enumerate().map(tab).collect()
    };
    let name = Line::from(look.ink(Role::Accent, " cltop "));
    // The names of closed tabs shrink to fit. Only a pause is worth more than they are.
    let room = row.width.saturating_sub(width(&name) + if is_paused { width(&status) } else { 0 });
    let fits = |tabs: &Vec<Line>| tabs.iter().map(width).sum::<u16>() <= room;
    let tabs = [usize::MAX, 5, 4, 3].map(tabs).into_iter().find(fits).unwrap_or_else(|| tabs(0));

    let mut x = row.x + width(&name);
    canvas.line(row, name);
    for (at, tab) in tabs.into_iter().enumerate() {
        let area = Rect { x, width: width(&tab), ..row };
        canvas.line(area, tab);
        if at == open {
            canvas.highlight(area);
        }
        canvas.buttons.push((area, Action::Show(PANELS[at].digit)));
        x = area.right();
    }
    if is_paused || x.saturating_add(width(&status)) < row.right() {
        canvas.line(row, status.right_aligned());
    }
}

fn status(snapshot: &Snapshot, is_paused: bool) -> (Role, String) {
    let traced = snapshot.processes.iter().filter(|process| process.role == model::Role::Traced);
    let running: Vec<_> = traced.filter(|process| process.is_running()).collect();
    match running[..] {
        _ if is_paused => (Role::Warning, " PAUSED".to_owned()),
        [process] => (Role::Good, format!("tracing {}", owners::label(process))),
        [_, _, ..] => (Role::Good, format!("tracing {} programs", running.len())),
        [] => (Role::Dim, snapshot.host.name.clone().unwrap_or_default()),
    }
}
