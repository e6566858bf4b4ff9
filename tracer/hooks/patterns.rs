//! Patterns in the order of commands, and calls that drivers disagree on. Findings rest on them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::queue::Queue;
use crate::core::{Invocation, Thread, Tracer};
use crate::runtime::{SpinLock, lock};
use crate::wire::{Misuse, Suspected, Trailed, TransferPattern};

const LARGEST_SMALL_TRANSFER: u64 = 256;
/// Below this, drivers gain little from pinned memory.
pub const SMALLEST_PAGEABLE: u64 = 1 << 20;
const MAX_MAPPED_RANGES: usize = 4096;
const SMALL_RUNS: usize = 1024;

#[derive(Default)]
pub struct Patterns {
    /// A small transfer makes it odd and a launch makes it even, so launches alone only read it.
    epoch: AtomicU64,
    small_runs: SmallRuns,
    /// The start and end of the large ranges that the driver has mapped. They are never forgotten,
    /// since programs go on using a pinned pointer after they have unmapped it.
    mapped: SpinLock<BTreeMap<usize, usize>>,
}

/// Each object's small transfers since the latest launch, by its id. A word has the low half of
/// the id, the low 30 bits of the epoch, and in two bits the count, which stops at 2.
struct SmallRuns(Box<[AtomicU64; SMALL_RUNS]>);

impl Default for SmallRuns {
    fn default() -> Self {
        Self(Box::new([const { AtomicU64::new(0) }; _]))
    }
}

impl Patterns {
    pub fn mapped(&self, pointer: usize, bytes: u64) {
        if bytes < SMALLEST_PAGEABLE {
            return;
        }
        let mut mapped = lock(&self.mapped);
        if mapped.len() < MAX_MAPPED_RANGES {
            let end = mapped.entry(pointer).or_default();
            *end = pointer.saturating_add(bytes as usize).max(*end);
        }
    }

    fn may_be_mapped(&self, pointer: usize) -> bool {
        let mapped = lock(&self.mapped);
        mapped.len() == MAX_MAPPED_RANGES
            || mapped.range(..=pointer).rev().take(8).any(|(_, &end)| pointer < end)
    }

    /// For a read or write of the object `id` whose host memory does not matter.
    #[inline(always)]
    pub fn of_size(&self, id: u64, bytes: u64) -> TransferPattern {
        if !(1..=LARGEST_SMALL_TRANSFER).contains(&bytes) {
            return TransferPattern::Plain;
        }
        let epoch = self.epoch.load(Relaxed);
        if epoch & 1 == 0 {
            self.epoch.store(epoch + 1, Relaxed);
        }
        let run = id << 32 | u64::from((epoch as u32 | 1) << 2);
        let entry = &self.small_runs.0[id as usize % SMALL_RUNS];
        let (pattern, count) = match entry.load(Relaxed) ^ run {
            2 => return TransferPattern::LaterSmall,
            1 => (TransferPattern::SecondSmall, 2),
            _ => (TransferPattern::Plain, 1),
        };
        entry.store(run | count, Relaxed);
        pattern
    }
}

/// For each read and write of the object `id`.
#[inline(always)]
pub fn of_transfer(tracer: &Tracer, id: u64, host: usize, bytes: u64) -> TransferPattern {
    match bytes {
        SMALLEST_PAGEABLE.. if is_pageable(tracer, host) => TransferPattern::Pageable,
        _ => tracer.patterns.of_size(id, bytes),
    }
}

/// Whether host memory is none that the driver has provided.
#[inline(never)]
fn is_pageable(tracer: &Tracer, host: usize) -> bool {
    !tracer.patterns.may_be_mapped(host) && tracer.pointers.with(host, |_| ()).is_none()
}

/// In place of the number of a name, past the limit on those.
pub const UNNAMED: u32 = u32::MAX;

/// For each successful launch.
#[inline(always)]
pub fn launched(thread: &Thread, queue: &Queue, kernel: u32, is_one_item: bool) {
    let tracer = thread.tracer;
    let epoch = tracer.patterns.epoch.load(Relaxed);
    if epoch & 1 == 1 {
        tracer.patterns.epoch.store(epoch + 1, Relaxed);
    }
    let [latest_queue, latest_kernel] = thread.latest_launch.replace([queue.id, kernel]);
    if is_one_item && latest_kernel != kernel && latest_queue == queue.id && kernel != UNNAMED {
        std::hint::cold_path();
        tracer.channel.send(Trailed { kernel, device: queue.device });
    }
}

/// Comes before the call, which the driver may not survive.
#[cold]
pub fn suspect(tracer: &Tracer, invocation: &Invocation, misuse: Misuse) {
    tracer.channel.send(Suspected { call: invocation.call, misuse, stack: tracer.stack() });
}
