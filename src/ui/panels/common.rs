//! Constants and cell formats that several panels share.

use crate::model::clock::SECOND;
use crate::model::{DeviceId, Nanos, Role, Snapshot};
use crate::ui::widgets::table::Rank;
use crate::units;

/// From this width on, boxes that are stacked at 80 columns sit side by side.
pub const WIDE: u16 = 130;
pub const HOW_TO_BENCH: &str = "Press b to run the benchmarks.";

/// What fills the tables of a program's work, for a user who has not found out yet.
pub fn how_to_trace(snapshot: &Snapshot) -> &'static str {
    let is_known = snapshot.processes.iter().any(|process| process.role == Role::Traced);
    if is_known { "" } else { "`cltop run -- ./program` traces a program." }
}

pub fn device_rank(id: DeviceId) -> Rank<'static> {
    Rank::Least(u64::from(id.platform) << 32 | u64::from(id.device))
}

/// Every digit if there is room, since a number that is cut short misleads.
pub fn count_in(count: u64, width: u16) -> String {
    Some(units::grouped(count))
        .filter(|digits| digits.len() <= width.into())
        .unwrap_or_else(|| units::count(count as f64))
}

/// In whole seconds, since the snapshot's clock moves only at each refresh.
pub fn elapsed(from: Nanos, to: Nanos) -> String {
    match to.saturating_sub(from) {
        time if time < 120 * SECOND => format!("{} s", time / SECOND),
        time => units::duration(time),
    }
}
