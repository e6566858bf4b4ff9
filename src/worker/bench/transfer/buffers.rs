//! The memory that the transfer benchmarks share. All of it is touched before it is timed.
//!
//! Allocating a gigabyte takes longer than moving it, so memory is kept for the next size and the next
//! benchmark. It grows with the sweep, so a device that stops early is never asked for much.

use std::ops::DerefMut;

use crate::worker::bench::error::Result;
use crate::worker::bench::harness::Harness;
use crate::worker::bench::random_data;
use crate::worker::driver::{self, DeviceArray, PageableMemory, PinnedMemory, Queue, Svm, WORD};

/// How many times larger memory gets when it must grow.
const GROWTH: usize = 16;

#[derive(Clone, Copy)]
pub enum HostMemoryKind {
    Pageable,
    Pinned,
}

pub struct TransferBuffers<'a> {
    harness: &'a Harness<'a>,
    /// Always full of random words.
    source: DeviceArray<'static>,
    destination: DeviceArray<'static>,
    host: HostBuffers<'a>,
    svm: Option<Svm>,
}

/// One kind at a time, which leaves more of the host's memory to others.
struct HostBuffers<'a> {
    queue: &'a Queue,
    most: usize,
    pageable: Option<PageableMemory>,
    pinned: Option<PinnedMemory<'a>>,
}

impl<'a> TransferBuffers<'a> {
    pub fn new(harness: &'a Harness) -> Self {
        let (queue, most) = (&harness.fixture.queue, harness.largest_transfer / WORD);
        Self {
            harness,
            source: DeviceArray::new("benchmark data"),
            destination: DeviceArray::new("benchmark data"),
            host: HostBuffers { queue, most, pageable: None, pinned: None },
            svm: None,
        }
    }

    pub fn array_and_host(
        &mut self,
        len: usize,
        host: HostMemoryKind,
    ) -> Result<(DeviceArray<'_>, &mut [u32])> {
        self.fill_source(len)?;
        Ok((self.source.borrow(len)?, self.host.words(len, host)?))
    }

    /// The source and the destination, for benchmarks that are done with the host's memory.
    pub fn both_arrays(&mut self, len: usize) -> Result<(DeviceArray<'_>, DeviceArray<'_>)> {
        (self.host.pageable, self.host.pinned, self.svm) = (None, None, None);
        self.size_both(len)?;
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?))
    }

    /// Two arrays of `len` words, and pinned memory for both.
    pub fn both_arrays_and_pinned(
        &mut self,
        len: usize,
    ) -> Result<(DeviceArray<'_>, DeviceArray<'_>, &mut [u32])> {
        self.svm = None;
        self.size_both(len)?;
        let words = self.host.words(2 * len, HostMemoryKind::Pinned)?;
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?, words))
    }

    /// An SVM buffer of at least `len` words and at most `most`, and `len` pinned ones.
    pub fn svm_and_pinned(&mut self, len: usize, most: usize) -> Result<(&Svm, &mut [u32])> {
        let svm = match self.svm.take().filter(|svm| svm.bytes() >= len * WORD) {
            Some(svm) => svm,
            None => {
                let (queue, room) = (self.host.queue, padded_len(len, most));
                let svm = Svm::new(queue.context(), 0, room * WORD, "transfer")?;
                svm.write(queue, 0, self.host.words(room, HostMemoryKind::Pinned)?)?;
                svm
            }
        };
        Ok((self.svm.insert(svm), self.host.words(len, HostMemoryKind::Pinned)?))
    }

    fn fill_source(&mut self, len: usize) -> Result<()> {
        reserve_padded(self.host.queue, &mut self.source, len, self.host.most)?;
        Ok(random_data::append(self.host.queue, &mut self.source, len)?)
    }

    fn size_both(&mut self, len: usize) -> Result<()> {
        self.fill_source(len)?;
        reserve_padded(self.host.queue, &mut self.destination, len, self.host.most)?;
        Ok(self.destination.resize(self.host.queue, len.max(self.destination.len()))?)
    }
}

impl Drop for TransferBuffers<'_> {
    fn drop(&mut self) {
        for array in [&mut self.source, &mut self.destination] {
            self.harness.keep_spare(std::mem::replace(array, DeviceArray::new("")));
        }
    }
}

impl HostBuffers<'_> {
    fn words(&mut self, len: usize, host: HostMemoryKind) -> Result<&mut [u32]> {
        let room = padded_len(len, self.most);
        match host {
            HostMemoryKind::Pageable => {
                self.pinned = None;
                at_least(&mut self.pageable, len, || PageableMemory::new(room))
            }
            HostMemoryKind::Pinned => {
                self.pageable = None;
                at_least(&mut self.pinned, len, || PinnedMemory::new(self.queue, room))
            }
        }
    }
}

/// The least of `most`, `most / GROWTH` and so on that holds `len`.
fn padded_len(len: usize, most: usize) -> usize {
    most / GROWTH.pow((most / len).ilog(GROWTH))
}

/// Reserves spare capacity if possible, and otherwise exactly `len`.
fn reserve_padded(queue: &Queue, array: &mut DeviceArray, len: usize, most: usize) -> Result<()> {
    Ok(array.reserve(queue, padded_len(len, most)).or_else(|_| array.reserve(queue, len))?)
}

/// The first `len` words of the memory in `slot`, which is replaced if it is too small.
fn at_least<Memory: DerefMut<Target = [u32]>>(
    slot: &mut Option<Memory>,
    len: usize,
    allocate: impl FnOnce() -> driver::Result<Memory>,
) -> Result<&mut [u32]> {
    let kept = slot.take().filter(|memory| memory.len() >= len);
    let memory = match kept {
        Some(memory) => memory,
        None => {
            let mut memory = allocate()?;
            random_data::fill(&mut memory);
            memory
        }
    };
    Ok(&mut slot.insert(memory)[..len])
}
