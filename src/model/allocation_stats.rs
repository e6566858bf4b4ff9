//! The statistics of the memory that one stack or site allocates.

use std::collections::VecDeque;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Nanos;

/// A number of things and their bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CountAndBytes {
    /// How many there are.
    pub count: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}

impl CountAndBytes {
    pub fn one(bytes: u64) -> Self {
        Self { count: 1, bytes }
    }

    pub fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.bytes = self.bytes.saturating_add(more.bytes);
    }

    pub fn remove(&mut self, less: Self) {
        self.count = self.count.saturating_sub(less.count);
        self.bytes = self.bytes.saturating_sub(less.bytes);
    }
}

/// `[time_ns, value]` pairs, oldest first. It is read once a second, and gets a pair when the value
/// has changed. It covers at least the last minute.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ChangeHistory(VecDeque<(Nanos, u64)>);

impl ChangeHistory {
    const LIMIT: usize = 70;

    pub fn record(&mut self, at: Nanos, value: u64) {
        if self.0.back().map_or(0, |&(_, latest)| latest) != value {
            self.0.drain(..(self.0.len() + 1).saturating_sub(Self::LIMIT));
            self.0.push_back((at, value));
        }
    }

    pub fn times(&mut self) -> impl Iterator<Item = &mut Nanos> {
        self.0.iter_mut().map(|(at, _)| at)
    }

    /// The value at a time in the last minute.
    pub fn at(&self, time: Nanos) -> u64 {
        self.0.iter().rfind(|&&(at, _)| at <= time).map_or(0, |&(_, value)| value)
    }
}

/// An array that was grown by allocating a larger buffer, copying, and releasing the smaller one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ArrayGrowth {
    /// The size of its first buffer.
    pub first_bytes: u64,
    /// The size of its latest buffer.
    pub last_bytes: u64,
    /// One copy for each time that it grew.
    pub copies: CountAndBytes,
}

/// Statistics of the memory objects that one stack or site created. Bytes are those requested,
/// and storage that objects share belongs to the first of them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AllocationStats {
    /// All that were created.
    pub created: CountAndBytes,
    /// Those that have not been released.
    pub live: CountAndBytes,
    /// Those that were live when the process's bytes were at their peak.
    pub at_peak: CountAndBytes,
    /// The most bytes that one stack held at once. For a site, the sum of its stacks'.
    pub most_live_bytes: u64,
    /// Those that are live, and that no kernel or command has been given.
    pub unused_live: CountAndBytes,
    /// Those that were released without any kernel or command having been given them.
    pub unused_released: CountAndBytes,
    /// How many were first given to some kernel, or were read from, since the latest was created.
    pub used_since_latest: u64,
    /// Reads and writes of 256 bytes or less that followed another one on the same object, with no
    /// launch between them.
    #[serde(rename = "piecemeal")]
    pub small_transfers: CountAndBytes,
    /// How many consecutive runs the small transfers formed.
    #[serde(rename = "piecemeal_runs")]
    pub small_transfer_runs: u64,
    /// Reads and writes of 1 MiB or more, with host memory that the driver had not provided.
    pub pageable: CountAndBytes,
    /// The array whose growth copied most.
    #[serde(rename = "regrowth")]
    pub array_growth: Option<ArrayGrowth>,
}

impl AllocationStats {
    pub fn add(&mut self, other: &Self) {
        let Self {
            created,
            live,
            at_peak,
            most_live_bytes,
            unused_live,
            unused_released,
            used_since_latest,
            small_transfers,
            small_transfer_runs,
            pageable,
            array_growth,
        } = *other;
        self.created.add(created);
        self.live.add(live);
        self.at_peak.add(at_peak);
        self.most_live_bytes = self.most_live_bytes.saturating_add(most_live_bytes);
        self.unused_live.add(unused_live);
        self.unused_released.add(unused_released);
        self.used_since_latest = self.used_since_latest.saturating_add(used_since_latest);
        self.small_transfers.add(small_transfers);
        self.small_transfer_runs = self.small_transfer_runs.saturating_add(small_transfer_runs);
        self.pageable.add(pageable);
        array_growth.into_iter().for_each(|array_growth| self.record_array_growth(array_growth));
    }

    /// Clears the counts of transfers. The store restarts `at_peak`.
    pub fn reset(&mut self) {
        #[rustfmt::skip]
        let Self {
            small_transfers, small_transfer_runs, pageable,
            created: _, live: _, at_peak: _, most_live_bytes: _, unused_live: _, unused_released: _,
            used_since_latest: _, array_growth: _,
        } = self;
        (*small_transfers, *small_transfer_runs, *pageable) = Default::default();
    }

    pub fn record_array_growth(&mut self, array_growth: ArrayGrowth) {
        if self.array_growth.is_none_or(|worst| array_growth.copies.bytes > worst.copies.bytes) {
            self.array_growth = Some(array_growth);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_keep_only_changes() {
        let mut steps = ChangeHistory::default();
        for (at, value) in [(1, 0), (2, 5), (3, 5), (4, 0)] {
            steps.record(at, value);
        }
        assert_eq!([1, 2, 3, 9].map(|time| steps.at(time)), [0, 5, 5, 0]);
        assert_eq!(steps.0.len(), 2);
        (10..1000).for_each(|at| steps.record(at, at));
        assert_eq!((steps.0.len(), steps.at(940)), (ChangeHistory::LIMIT, 940));
    }
}
