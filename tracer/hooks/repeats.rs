//! Reads and writes of a buffer that a thread has made before. They take no lock, and are counted
//! in place.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use crate::core::series::Series;
use crate::core::{Thread, Tracer};
use crate::wire::{Moved, Tally, TallyOpened, TransferPattern};

/// Tallies are few, so a transfer gets one only after this many records.
const RECORDS_BEFORE_TALLY: u32 = 8;
/// No handle has this generation.
pub const ALWAYS_CHECKED: u64 = u64::MAX;

/// What makes two transfers the same.
#[derive(Clone, Copy, PartialEq)]
pub struct HostTransfer {
    pub handle: usize,
    pub bytes: u64,
    pub device: u32,
    pub is_read: bool,
}

#[derive(Clone, Copy)]
pub struct Repeat {
    transfer: HostTransfer,
    /// The handle's, when it was found to be the unmapped object `id`.
    generation: u64,
    pub id: u64,
    pub series: &'static Series,
    tally: Option<&'static Tally>,
    records: u32,
    /// How many memory objects had been created by its latest record.
    creations: u64,
}

#[inline(always)]
fn entry(thread: &Thread, transfer: HostTransfer) -> &Cell<Option<Repeat>> {
    let HostTransfer { handle, bytes, is_read, .. } = transfer;
    thread.repeats.entry(handle.wrapping_add(bytes as usize) ^ usize::from(is_read))
}

impl Repeat {
    /// What is known of the transfer, if its buffer has been neither released nor mapped since.
    #[inline(always)]
    pub fn find(thread: &Thread, transfer: HostTransfer) -> Option<Self> {
        let generation = thread.tracer.memory_generations.of(transfer.handle);
        let known = entry(thread, transfer).get();
        known.filter(|known| known.transfer == transfer && known.generation == generation)
    }

    /// For a transfer whose buffer has just been looked up.
    pub fn learn(
        thread: &Thread,
        transfer: HostTransfer,
        generation: u64,
        id: u64,
        series: &'static Series,
    ) -> Self {
        let entry = entry(thread, transfer);
        let new = Self { transfer, generation, id, series, tally: None, records: 0, creations: 0 };
        let old = entry.get().filter(|old| old.transfer == transfer && old.id == id);
        let repeat = Self { generation, ..old.unwrap_or(new) };
        entry.set(Some(repeat));
        repeat
    }

    /// Adds one successful transfer to the buffer's traffic.
    #[inline(always)]
    pub fn count(self, thread: &Thread, pattern: TransferPattern) {
        // A leak is told from a cache by the reads that follow each creation, so those need their order.
        let is_in_order = !self.transfer.is_read || self.creations == creations(thread.tracer);
        match self.tally.filter(|_| is_in_order) {
            Some(tally) => {
                let counter = tally.counter(pattern);
                counter.store(counter.load(Relaxed).wrapping_add(1), Relaxed);
            }
            None => self.record(thread, pattern),
        }
    }

    #[inline(never)]
    fn record(mut self, thread: &Thread, pattern: TransferPattern) {
        let (tracer, HostTransfer { bytes, is_read, .. }) = (thread.tracer, self.transfer);
        let (from, to) = if is_read { (Some(self.id), None) } else { (None, Some(self.id)) };
        tracer.channel.send(Moved { from, to, bytes, pattern });
        (self.records, self.creations) = (self.records.saturating_add(1), creations(tracer));
        if self.records == RECORDS_BEFORE_TALLY {
            self.tally = self.open_tally(tracer);
        }
        entry(thread, self.transfer).set(Some(self));
    }

    #[cold]
    fn open_tally(&self, tracer: &Tracer) -> Option<&'static Tally> {
        let (number, HostTransfer { bytes, is_read, .. }) =
            (tracer.objects.tallies.fetch_add(1, Relaxed), self.transfer);
        let tally = tracer.channel.region.tallies.get(number)?;
        let opened = TallyOpened { tally: number as u32, id: self.id, is_read, bytes };
        tracer.channel.try_send(opened).then_some(tally)
    }
}

#[inline(always)]
fn creations(tracer: &Tracer) -> u64 {
    tracer.channel.region.memory.created.load(Relaxed)
}
