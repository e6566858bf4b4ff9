//! Patterns in the order of commands, and calls that drivers disagree on. Findings rest on them.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::memory::Memory;
use super::queue::Queue;
use crate::core::{Invocation, Thread, Tracer};
use crate::runtime::{SpinLock, lock};
use crate::wire::{Misuse, Suspected, Trailed, TransferPattern};

const LARGEST_SMALL_TRANSFER: u64 = 256;
/// Below this, drivers gain little from pinned memory.
const SMALLEST_PAGEABLE: u64 = 1 << 20;
const MAX_MAPPED_RANGES: usize = 4096;

#[derive(Default)]
pub struct Patterns {
    /// A small transfer makes it odd and a launch makes it even, so launches alone only read it.
    epoch: AtomicU64,
    /// The start and end of the large ranges that the driver has mapped. They are never forgotten,
    /// since programs go on using a pinned pointer after they have unmapped it.
    mapped: SpinLock<BTreeMap<usize, usize>>,
}

/// An object's small transfers since the latest launch.
#[derive(Default)]
pub struct SmallTransfers {
    epoch: u64,
    count: u64,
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

    /// For each read and write of an object.
    pub fn small_transfer(&self, memory: &mut Memory, bytes: u64) -> Option<TransferPattern> {
        if !(1..=LARGEST_SMALL_TRANSFER).contains(&bytes) {
            return None;
        }
        let (epoch, small_transfers) = (self.epoch.load(Relaxed) | 1, &mut memory.small_transfers);
        self.epoch.store(epoch, Relaxed);
        let before = if small_transfers.epoch == epoch { small_transfers.count } else { 0 };
        *small_transfers = SmallTransfers { epoch, count: before + 1 };
        match before {
            0 => None,
            1 => Some(TransferPattern::SecondSmall),
            _ => Some(TransferPattern::LaterSmall),
        }
    }
}

/// Whether a read or write is large, and its host memory is none that the driver has provided.
pub fn is_pageable(tracer: &Tracer, host: usize, bytes: u64) -> bool {
    bytes >= SMALLEST_PAGEABLE
        && !tracer.patterns.may_be_mapped(host)
        && tracer.pointers.with(host, |_| ()).is_none()
}

/// For each successful launch.
#[inline]
pub fn launched(thread: &Thread, queue: &Queue, kernel: Option<u32>, is_one_item: bool) {
    let tracer = thread.tracer;
    let epoch = tracer.patterns.epoch.load(Relaxed);
    if epoch & 1 == 1 {
        tracer.patterns.epoch.store(epoch + 1, Relaxed);
    }
    let (latest_queue, latest_kernel) = thread.latest_launch.replace((queue.id, kernel));
    if is_one_item
        && latest_queue == queue.id
        && latest_kernel != kernel
        && let Some(kernel) = kernel
    {
        tracer.channel.send(Trailed { kernel, device: queue.device });
    }
}

/// Comes before the call, which the driver may not survive.
#[cold]
pub fn suspect(tracer: &Tracer, invocation: &Invocation, misuse: Misuse) {
    tracer.channel.send(Suspected { call: invocation.call, misuse, stack: tracer.stack() });
}
