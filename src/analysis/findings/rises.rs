//! Tells a site that piles objects up from one that loads its data or fills a cache.

use super::TracedProcess;
use crate::model::{Ending, Growth, Stack, TransferKind};

const MIN_STEADY_STEPS: u64 = 32;
/// This many from one stack have piled up, whenever they were created.
pub const MANY: u64 = 1000;

fn launches_since(traced: &TracedProcess, rise: Growth) -> (u64, u64) {
    let launches = traced.process.evidence.objects.launches.max(rise.last_launch);
    (launches - rise.last_launch, launches)
}

/// Whether it lasted for most of the work. Loading ends early, and a cache levels off.
pub fn is_steady(traced: &TracedProcess, rise: Growth) -> bool {
    let (since, launches) = launches_since(traced, rise);
    let span = rise.last_launch.saturating_sub(rise.first_launch);
    rise.steps >= MIN_STEADY_STEPS
        && span >= launches - launches / 3
        && since <= launches / 10
        && rise.longest_pause <= span / 4
}

/// Whether more work would have added to it.
pub fn goes_on(traced: &TracedProcess, rise: Option<Growth>) -> bool {
    rise.is_some_and(|rise| {
        let (since, launches) = launches_since(traced, rise);
        since <= (launches / 10).max(rise.longest_pause.saturating_mul(2))
    })
}

/// Whether a stack's buffers are the program's data: it went back to most of them after creating
/// the last, or it is still uploading them and has not asked for any result yet.
pub fn is_data(traced: &TracedProcess, stack: &Stack) -> bool {
    let live = stack.stats.live;
    let held = stack.growth.map_or(live, |rise| rise.to);
    let bytes = |kind| {
        let rows = traced.transfers.iter().filter(|row| row.kind == kind);
        rows.map(|row| row.bytes).fold(0, u64::saturating_add)
    };
    let is_loading = || {
        matches!(traced.process.ending, None | Some(Ending::Detached))
            && bytes(TransferKind::Write) > held.bytes / 2
            && [TransferKind::Read, TransferKind::Map].map(bytes) == [0, 0]
    };
    stack.stats.used_since_latest > held.count / 2 || is_loading()
}
