//! The panels and their drilldowns. A new panel is a file and a row of [`PANELS`].

mod bench;
mod buffer_detail;
mod buffer_list;
mod buffers;
mod device_detail;
mod device_list;
mod devices;
mod findings;
mod gauges;
mod kernel_detail;
mod kernels;
mod latency;
mod output;
mod overview;
pub mod owners;
mod problems;
pub mod program_detail;
mod programs;
mod ranks;
mod site_detail;
mod sites;
mod stacks;
mod timeline;
mod transfers;
mod wall_time;

pub use device_list::is_measuring;

use super::page::Page;
use super::widgets::table::Rank;
use crate::model::clock::SECOND;
use crate::model::{DeviceId, Nanos, Role, Snapshot};
use crate::units;

pub struct Panel {
    pub digit: char,
    pub title: &'static str,
    pub open: fn() -> Box<dyn Page>,
}

pub const PANELS: &[Panel] = &[
    Panel { digit: '1', title: "Overview", open: overview::open },
    Panel { digit: '2', title: "Devices", open: devices::open },
    Panel { digit: '3', title: "Kernels", open: kernels::open },
    Panel { digit: '4', title: "Buffers", open: buffers::open },
    Panel { digit: '5', title: "Timeline", open: timeline::open },
    Panel { digit: '6', title: "Bench", open: bench::open },
    Panel { digit: '7', title: "Findings", open: findings::open },
    Panel { digit: '8', title: "Output", open: output::open },
];

/// The indices of the panels that get a tab. Only `cltop run` has output to show.
pub fn offered(snapshot: &Snapshot, open: usize) -> Vec<usize> {
    let has_tab =
        |&at: &usize| at == open || PANELS[at].title != "Output" || snapshot.output.is_some();
    (0..PANELS.len()).filter(has_tab).collect()
}

/// From this width on, boxes that are stacked at 80 columns sit side by side.
const WIDE: u16 = 130;
const HOW_TO_BENCH: &str = "Press b to run the benchmarks.";

/// What fills the tables of a program's work, for a user who has not found out yet.
fn how_to_trace(snapshot: &Snapshot) -> &'static str {
    let is_known = snapshot.processes.iter().any(|process| process.role == Role::Traced);
    if is_known { "" } else { "`cltop run -- ./program` traces a program." }
}

fn device_rank(id: DeviceId) -> Rank<'static> {
    Rank::Least(u64::from(id.platform) << 32 | u64::from(id.device))
}

/// Every digit if there is room, since a number that is cut short misleads.
fn count_in(count: u64, width: u16) -> String {
    Some(units::grouped(count))
        .filter(|digits| digits.len() <= width.into())
        .unwrap_or_else(|| units::count(count as f64))
}

/// In whole seconds, since the snapshot's clock moves only at each refresh.
fn elapsed(from: Nanos, to: Nanos) -> String {
    match to.saturating_sub(from) {
        time if time < 120 * SECOND => format!("{} s", time / SECOND),
        time => units::duration(time),
    }
}
