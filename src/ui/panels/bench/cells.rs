//! Cells that the table of results and the table of sizes share.

use ratatui::text::Line;

use crate::model::{BenchStatus, Benchmark, Clock};
use crate::ui::look::{Look, Role};
use crate::units;

pub fn result(look: &Look, row: &Benchmark) -> Line<'static> {
    let is_fresh = row.figure().is_some() && !row.cached;
    look.ink(if is_fresh { Role::Title } else { Role::Dim }, row.result_text()).into()
}

pub fn clock(row: &Benchmark) -> &'static str {
    row.clock.map_or(units::UNKNOWN, Clock::name)
}

pub fn status(look: &Look, status: BenchStatus, is_cached: bool) -> Line<'static> {
    let (role, word) = match status {
        BenchStatus::Ok if is_cached => (Role::Dim, "cached"),
        BenchStatus::Ok => (Role::Good, status.name()),
        BenchStatus::Unsupported => (Role::Dim, status.name()),
        BenchStatus::Unreliable => (Role::Warning, status.name()),
        BenchStatus::Failed => (Role::Error, status.name()),
    };
    look.ink(role, word).into()
}
