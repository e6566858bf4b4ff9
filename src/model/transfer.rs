//! Commands that move data.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DeviceId, Distribution, Nanos, ProcessId, Sample, StackShares, Stratum, TimeSeries, Total,
    TransferKind, WaitEvidence, reweighted, shares_by_stack, total_of_row,
};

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

/// The transfers of one kind whose sizes lie between two powers of two.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TransferSize {
    /// They have at least this many bytes, and under twice as many. Null for those of any size.
    pub from_bytes: Option<u64>,
    /// Always exact.
    pub count: u64,
    /// Those whose duration was kept.
    pub timed: u64,
    /// Their durations from START to END.
    pub running: Distribution,
    /// While it is traced, the row's total and its error are made from this.
    #[serde(skip)]
    pub sample: Sample,
    /// While it is traced, the row's `by_stack` is made from these.
    #[serde(skip)]
    pub by_stack: StackShares,
}

impl TransferSize {
    /// Adds a timed command that stands for `weight`.
    pub fn record(&mut self, duration: Nanos, weight: u64) {
        self.timed += 1;
        self.running.record(duration, weight);
        self.sample.record(duration, weight);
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
    /// Half the 95% interval of `total_ns`, and 0 if all were timed. Null if it is not known, as in
    /// older files.
    pub total_error_ns: Option<Nanos>,
    /// Their durations from START to END.
    pub running: Distribution,
    /// The same by size, since each size is sampled on its own. Older files lack it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<TransferSize>,
    /// The history of the rate at which bytes were enqueued.
    pub bytes_per_second: TimeSeries,
    /// The timed transfers by the stack that enqueued them.
    #[serde(skip_serializing_if = "StackShares::is_empty")]
    pub by_stack: StackShares,
    /// While it is traced, this bounds or widens the error.
    #[serde(skip)]
    pub waits: WaitEvidence,
    /// Each size's median before the latest reset.
    #[serde(skip)]
    pub earlier_ns: BTreeMap<Option<u64>, Nanos>,
}

impl Transfer {
    pub fn total(&self) -> Option<Total> {
        Some(Total::of_row(self.total_ns?, self.total_error_ns, self.is_estimated()))
    }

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

    /// The row for a range of sizes.
    pub fn size(&mut self, from_bytes: Option<u64>) -> &mut TransferSize {
        let from_bytes = from_bytes.map(|bytes| bytes.checked_ilog2().map_or(0, |bits| 1 << bits));
        let at =
            self.sizes.iter().position(|size| size.from_bytes == from_bytes).unwrap_or_else(|| {
                self.sizes.push(TransferSize { from_bytes, ..TransferSize::default() });
                self.sizes.len() - 1
            });
        &mut self.sizes[at]
    }

    pub fn strata(&self) -> impl ExactSizeIterator<Item = Stratum<'_>> + Clone {
        (self.sizes.iter()).map(|size| Stratum {
            count: size.count,
            timed: size.timed,
            running: &size.running,
            sample: &size.sample,
            by_stack: &size.by_stack,
            earlier_ns: self.earlier_ns.get(&size.from_bytes).copied(),
        })
    }

    /// Adds another row's transfers.
    pub fn merge(&mut self, other: &Self) {
        #[rustfmt::skip]
        let Self {
            by_stack, count, bytes, timed, rejected, live_events, total_ns, running, sizes,
            pid: _, process: _, device: _, kind: _, bytes_per_second: _, earlier_ns: _,
            total_error_ns: _, waits: _,
        } = other;
        let total = Total::sum([self.total(), other.total()]);
        self.by_stack.merge((self.count, self.total_ns), by_stack, (*count, *total_ns));
        self.count = self.count.saturating_add(*count);
        self.bytes = self.bytes.saturating_add(*bytes);
        self.timed = self.timed.saturating_add(*timed);
        self.rejected = self.rejected.saturating_add(*rejected);
        self.live_events = self.live_events.saturating_add(*live_events);
        self.total_ns = total.map(|total| total.ns);
        self.total_error_ns = total.and_then(|total| total.error_ns);
        self.running.merge(running);
        self.sizes.iter_mut().for_each(|size| size.by_stack = StackShares::default());
        for TransferSize { from_bytes, count, timed, running, sample, by_stack: _ } in sizes {
            let size = self.size(*from_bytes);
            size.count = size.count.saturating_add(*count);
            size.timed = size.timed.saturating_add(*timed);
            size.running.merge(running);
            size.sample.merge(sample);
        }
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
            total_error_ns,
            waits,
            running,
            sizes,
            bytes_per_second,
            pid: _,
            process: _,
            device: _,
            kind: _,
            live_events: _,
            earlier_ns,
        } = self;
        earlier_ns.extend(
            sizes.iter().filter_map(|size| Some((size.from_bytes, size.running.median()?))),
        );
        (*by_stack, *total_error_ns, *waits) = Default::default();
        (*count, *bytes, *timed, *rejected) = (0, 0, 0, 0);
        (*total_ns, *running, *sizes, *bytes_per_second) = Default::default();
    }

    /// Counts every timed transfer as rejected, for a device whose clock proved unreliable.
    pub fn reject_timings(&mut self) {
        #[rustfmt::skip]
        let Self {
            by_stack, timed, rejected, running, sizes, earlier_ns,
            pid: _, process: _, device: _, kind: _, count: _, bytes: _, live_events: _, total_ns: _,
            bytes_per_second: _, total_error_ns: _, waits: _,
        } = self;
        earlier_ns.clear();
        by_stack.reject_timings();
        *rejected += std::mem::take(timed);
        *running = Distribution::default();
        for TransferSize { timed, running, sample, from_bytes: _, count: _, by_stack: _ } in sizes {
            (*timed, *running, *sample) = Default::default();
        }
        self.summarize();
    }

    /// Brings the total and the shares up to date with the histograms.
    pub fn summarize(&mut self) {
        if let Some(running) = reweighted(self.strata(), self.timed) {
            self.running = running;
        }
        if let Some(by_stack) = shares_by_stack(self.strata()) {
            self.by_stack = by_stack;
        }
        (self.total_ns, self.total_error_ns) =
            total_of_row(self.strata(), &self.running, self.count, self.waits);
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
