//! Commands that move data.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DeviceId, Distribution, Nanos, ProcessId, StackShares, TimeSeries, TransferKind};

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
    /// The `id` of the process that enqueued them.
    pub process: ProcessId,
    /// The device of their queue.
    pub device: DeviceId,
    /// A write, a read, a copy or another kind.
    pub kind: TransferKind,
    /// Always exact.
    pub count: u64,
    /// The sum of their sizes. Always exact.
    pub bytes: u64,
    /// Transfers whose duration was kept. With fewer than `count`, the times are estimates.
    pub timed: u64,
    /// Timed transfers whose duration was invalid.
    pub rejected: u64,
    /// The events of these transfers that the program has not released.
    pub live_events: u64,
    /// START to END.
    pub total_ns: Option<Nanos>,
    /// Their durations from START to END.
    pub running: Distribution,
    /// The history of the rate at which bytes were enqueued.
    pub bytes_per_second: TimeSeries,
    /// The timed transfers by the stack that enqueued them.
    #[serde(skip_serializing_if = "StackShares::is_empty")]
    pub by_stack: StackShares,
}

impl Transfer {
    pub fn is_estimated(&self) -> bool {
        self.timed < self.count
    }

    /// GB/s while a transfer was running. Mapping and migrating may move nothing, so they have none.
    pub fn bandwidth(&self) -> Option<f64> {
        use TransferKind::{Map, Migrate, Unmap};
        let moves = !matches!(self.kind, Map | Unmap | Migrate);
        let total = self.total_ns.filter(|&total| moves && total > 0)?;
        Some(self.bytes as f64 / total as f64)
    }

    /// Adds another row's transfers.
    pub fn merge(&mut self, other: &Self) {
        let Self {
            by_stack,
            count,
            bytes,
            timed,
            rejected,
            live_events,
            total_ns,
            running,
            pid: _,
            process: _,
            device: _,
            kind: _,
            bytes_per_second: _,
        } = other;
        self.by_stack.merge((self.count, self.total_ns), by_stack, (*count, *total_ns));
        self.count = self.count.saturating_add(*count);
        self.bytes = self.bytes.saturating_add(*bytes);
        self.timed = self.timed.saturating_add(*timed);
        self.rejected = self.rejected.saturating_add(*rejected);
        self.live_events = self.live_events.saturating_add(*live_events);
        self.total_ns = super::add_known(self.total_ns, *total_ns);
        self.running.merge(running);
    }

    /// Clears the counts and timings. Events that are still live stay.
    pub fn reset(&mut self) {
        let Self {
            by_stack,
            count,
            bytes,
            timed,
            rejected,
            total_ns,
            running,
            bytes_per_second,
            pid: _,
            process: _,
            device: _,
            kind: _,
            live_events: _,
        } = self;
        *by_stack = StackShares::default();
        (*count, *bytes, *timed, *rejected) = (0, 0, 0, 0);
        (*total_ns, *running, *bytes_per_second) = Default::default();
    }

    /// Counts every timed transfer as rejected, for a device whose clock proved unreliable.
    pub fn reject_timings(&mut self) {
        let Self {
            by_stack,
            timed,
            rejected,
            running,
            pid: _,
            process: _,
            device: _,
            kind: _,
            count: _,
            bytes: _,
            live_events: _,
            total_ns: _,
            bytes_per_second: _,
        } = self;
        by_stack.reject_timings();
        *rejected += std::mem::take(timed);
        *running = Distribution::default();
        self.summarize();
    }

    /// Brings the total up to date with the histogram.
    pub fn summarize(&mut self) {
        self.total_ns = super::estimate_total(&self.running, self.count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_moves_its_bytes_has_a_bandwidth() {
        use TransferKind::{Map, Migrate, Read, Unmap};
        let row = |kind| Transfer { kind, bytes: 600, total_ns: Some(100), ..Transfer::default() };
        let speeds = [Read, Map, Unmap, Migrate].map(|kind| row(kind).bandwidth());
        assert_eq!(speeds, [Some(6.0), None, None, None]);
    }
}
