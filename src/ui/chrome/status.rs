//! A few words on what is being shown.

use ratatui::text::Line;

use crate::model;
use crate::ui::canvas::Canvas;
use crate::ui::look::Role;
use crate::ui::panels::{owners, program_detail};

/// `None` while there are only devices to see.
pub fn line(canvas: &Canvas, is_paused: bool, is_brief: bool) -> Option<Line<'static>> {
    let processes = canvas.snapshot.processes.iter();
    let traced = processes.filter(|process| process.role == model::Role::Traced);
    let running: Vec<_> = traced.clone().filter(|process| process.is_running()).collect();
    let (role, text) = match (canvas.file, &running[..]) {
        _ if is_paused => (Role::Warning, "PAUSED".to_owned()),
        (Some(name), _) => (Role::Accent, name.to_owned()),
        (_, [process]) if is_brief => (Role::Good, format!("● {}", process.name())),
        (_, [process]) => (Role::Good, format!("tracing {}", owners::label(process))),
        (_, [_, ..]) => (Role::Good, format!("tracing {} programs", running.len())),
        (_, []) => {
            let last = traced.max_by_key(|process| process.ended_ns)?;
            let (role, state) = program_detail::state(last);
            (role, format!("{}: {state}", last.name()))
        }
    };
    Some(Line::from(canvas.look.ink(role, format!(" {text} "))).right_aligned())
}
