//! Cells that the table of results and the table of sizes share.

use crate::model::{BenchStatus, Benchmark, Clock};
use crate::ui::prelude::*;

pub fn result(styles: &Styles, row: &Benchmark) -> Line<'static> {
    let is_fresh = row.reliable_median().is_some() && !row.cached;
    styles.span(if is_fresh { StyleRole::Title } else { StyleRole::Dim }, row.result_text()).into()
}

pub fn clock(row: &Benchmark) -> &'static str {
    row.clock.map_or(units::UNKNOWN, Clock::name)
}

pub fn status(styles: &Styles, status: BenchStatus, is_cached: bool) -> Line<'static> {
    let (role, word) = match status {
        BenchStatus::Ok if is_cached => (StyleRole::Dim, "cached"),
        BenchStatus::Ok => (StyleRole::Good, status.name()),
        BenchStatus::Unsupported => (StyleRole::Dim, status.name()),
        BenchStatus::Unreliable => (StyleRole::Warning, status.name()),
        BenchStatus::Failed => (StyleRole::Error, status.name()),
    };
    styles.span(role, word).into()
}
