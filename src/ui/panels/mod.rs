//! The panels and their drilldowns. A new panel is a file and a row of [`PANELS`].

mod bench;
mod buffer_detail;
mod buffer_list;
mod buffers;
mod callers;
mod common;
mod device_detail;
mod device_list;
pub mod device_users;
mod devices;
mod findings;
mod gauges;
mod kernel_detail;
mod kernels;
mod latency;
mod objects;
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
mod tiles;
mod timeline;
mod transfers;
mod utilization;
mod wall_time;
mod worker_status;

use super::page::ScreenPage;
use crate::model::Snapshot;

pub struct Panel {
    pub digit: char,
    pub title: &'static str,
    /// For a tab where not all titles fit.
    pub short_title: &'static str,
    pub open: fn() -> Box<dyn ScreenPage>,
}

pub const PANELS: &[Panel] = &[
    Panel { digit: '1', title: "Overview", short_title: "Over", open: overview::open },
    Panel { digit: '2', title: "Devices", short_title: "Dev", open: devices::open },
    Panel { digit: '3', title: "Kernels", short_title: "Kern", open: kernels::open },
    Panel { digit: '4', title: "Buffers", short_title: "Buf", open: buffers::open },
    Panel { digit: '5', title: "Timeline", short_title: "Time", open: timeline::open },
    Panel { digit: '6', title: "Bench", short_title: "Bench", open: bench::open },
    Panel { digit: '7', title: "Findings", short_title: "Find", open: findings::open },
    Panel { digit: '8', title: "Output", short_title: "Out", open: output::open },
    Panel { digit: '9', title: "Callers", short_title: "Calls", open: callers::open },
];

/// The indices of the panels that get a tab. Only a traced program has output and callers.
pub fn with_tabs(snapshot: &Snapshot, open: usize) -> Vec<usize> {
    let has_tab = |&index: &usize| match PANELS[index].title {
        _ if index == open => true,
        "Output" => snapshot.output.is_some(),
        "Callers" => crate::analysis::callers::are_known(snapshot),
        _ => true,
    };
    (0..PANELS.len()).filter(has_tab).collect()
}
