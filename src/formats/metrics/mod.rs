//! Prometheus metrics. docs/files.md lists them.

mod devices;
mod exposition;
mod programs;
#[cfg(test)]
mod tests;

use prometheus::{Registry, TextEncoder};

use crate::model::Snapshot;
use exposition::Exposition;
use programs::ProgramCounters;

/// Keeps counters rising while processes come and go.
pub struct Metrics {
    counters: ProgramCounters,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        Ok(Self { counters: ProgramCounters::new()? })
    }

    /// The text exposition of the snapshot, and of all that were rendered before it.
    pub fn render(&mut self, snapshot: &Snapshot) -> prometheus::Result<String> {
        let exposition = Exposition(Registry::new());
        exposition.gauge(
            "build_info",
            "The version of cltop.",
            ["version"],
            [([snapshot.cltop_version.clone()], Some(1.0))],
        )?;
        devices::add(&exposition, snapshot)?;
        self.counters.add(&exposition, snapshot)?;
        TextEncoder::new().encode_to_string(&exposition.0.gather())
    }
}
