//! Commands that move data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, Distribution, Nanos, ProcessId, TimeSeries};

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum TransferKind {
    /// Host to device, which includes copies made when a buffer is created.
    #[default]
    Write,
    Read,
    Copy,
    Fill,
    Map,
    Unmap,
    Migrate,
}

impl TransferKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Write => "write",
            Self::Read => "read",
            Self::Copy => "copy",
            Self::Fill => "fill",
            Self::Map => "map",
            Self::Unmap => "unmap",
            Self::Migrate => "migrate",
        }
    }
}

/// All transfers of one kind by one process on one device.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Transfer {
    /// Null in a row that was merged from several processes.
    pub pid: Option<u32>,
    pub process: ProcessId,
    pub device: DeviceId,
    pub kind: TransferKind,
    /// Always exact, as is `bytes`.
    pub count: u64,
    pub bytes: u64,
    /// Transfers whose duration was kept. With fewer than `count`, the times are estimates.
    pub timed: u64,
    pub rejected: u64,
    /// The events of these transfers that the program has not released.
    pub live_events: u64,
    /// START to END.
    pub total_ns: Option<Nanos>,
    pub running: Distribution,
    pub bytes_per_second: TimeSeries,
}

impl Transfer {
    pub fn is_estimated(&self) -> bool {
        self.timed < self.count
    }

    /// GB/s while a transfer was running.
    pub fn bandwidth(&self) -> Option<f64> {
        self.total_ns.filter(|&total| total > 0).map(|total| self.bytes as f64 / total as f64)
    }

    /// Adds another row's transfers.
    pub fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.timed = self.timed.saturating_add(other.timed);
        self.rejected = self.rejected.saturating_add(other.rejected);
        self.live_events = self.live_events.saturating_add(other.live_events);
        self.total_ns = super::add_known(self.total_ns, other.total_ns);
        self.running.merge(&other.running);
    }

    /// Brings the total up to date with the histogram.
    pub fn summarize(&mut self) {
        self.total_ns = super::estimate_total(&self.running, self.count);
    }
}
