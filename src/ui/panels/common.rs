//! Constants and cell formats that several panels share.

use crate::model::{DeviceId, Role};
use crate::ui::prelude::*;

/// From this width on, boxes that are stacked at 80 columns sit side by side.
pub const WIDE: u16 = 130;

/// Advice for an empty table, shown until a program has been traced.
pub fn how_to_trace(snapshot: &Snapshot) -> &'static str {
    let is_known = snapshot.processes.iter().any(|process| process.role == Role::Traced);
    if is_known { "" } else { "`cltop run -- ./program` traces a program." }
}

pub fn device_sort_key(id: DeviceId) -> SortKey<'static> {
    SortKey::Ascending(u64::from(id.platform) << 32 | u64::from(id.device))
}

/// The full count if it fits in `width`, or else an abbreviation. A truncated number would mislead.
pub fn fit_count(count: u64, width: u16) -> String {
    Some(units::grouped(count))
        .filter(|digits| digits.len() <= width.into())
        .unwrap_or_else(|| units::count(count as f64))
}
