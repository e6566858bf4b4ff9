//! The memory that the transfer benchmarks share. All of it is touched before it is timed.
//!
//! Getting a gigabyte takes longer than moving it, so memory is kept for the next size and the next
//! benchmark. It grows with the sweep, so a device that stops early is never asked for much.

use std::ops::DerefMut;

use crate::bench::meter::Meter;
use crate::bench::{Result, noise};
use crate::opencl::session::{
    self, DeviceArray, PageableMemory, PinnedMemory, Queue, SharedMemory, WORD,
};

/// How many times larger memory gets when it must grow.
const GROWTH: usize = 16;

#[derive(Clone, Copy)]
pub enum Host {
    Pageable,
    Pinned,
}

pub struct Stock<'a> {
    meter: &'a Meter<'a>,
    /// Always full of random words.
    source: DeviceArray<'static>,
    destination: DeviceArray<'static>,
    host: HostSide<'a>,
    shared: Option<SharedMemory<'a>>,
}

/// One kind at a time, which leaves more of the host's memory to others.
struct HostSide<'a> {
    queue: &'a Queue,
    most: usize,
    pageable: Option<PageableMemory>,
    pinned: Option<PinnedMemory<'a>>,
}

impl<'a> Stock<'a> {
    pub fn new(meter: &'a Meter) -> Self {
        let (queue, most) = (&meter.rig.queue, meter.largest_transfer / WORD);
        Self {
            meter,
            source: DeviceArray::new("benchmark data"),
            destination: DeviceArray::new("benchmark data"),
            host: HostSide { queue, most, pageable: None, pinned: None },
            shared: None,
        }
    }

    pub fn array_and_host(
        &mut self,
        len: usize,
        host: Host,
    ) -> Result<(DeviceArray<'_>, &mut [u32])> {
        self.fill_source(len)?;
        Ok((self.source.borrow(len)?, self.host.words(len, host)?))
    }

    /// The source and the destination, for benchmarks that are done with the host's memory.
    pub fn both_arrays(&mut self, len: usize) -> Result<(DeviceArray<'_>, DeviceArray<'_>)> {
        (self.host.pageable, self.host.pinned, self.shared) = (None, None, None);
        self.size_both(len)?;
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?))
    }

    /// Two arrays of `len` words, and pinned memory for both.
    pub fn both_arrays_and_pinned(
        &mut self,
        len: usize,
    ) -> Result<(DeviceArray<'_>, DeviceArray<'_>, &mut [u32])> {
        self.shared = None;
        self.size_both(len)?;
        let words = self.host.words(2 * len, Host::Pinned)?;
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?, words))
    }

    /// Shared memory of at least `len` words and at most `most`, and `len` pinned ones.
    pub fn shared_and_pinned(
        &mut self,
        len: usize,
        most: usize,
    ) -> Result<(&mut SharedMemory<'a>, &mut [u32])> {
        let shared = match self.shared.take().filter(|shared| shared.len() >= len) {
            Some(shared) => shared,
            None => {
                let shared = SharedMemory::new(self.host.queue, roomy(len, most))?;
                shared.write(0, self.host.words(shared.len(), Host::Pinned)?)?;
                shared
            }
        };
        Ok((self.shared.insert(shared), self.host.words(len, Host::Pinned)?))
    }

    fn fill_source(&mut self, len: usize) -> Result<()> {
        make_room(self.host.queue, &mut self.source, len, self.host.most)?;
        Ok(noise::append(self.host.queue, &mut self.source, len)?)
    }

    fn size_both(&mut self, len: usize) -> Result<()> {
        self.fill_source(len)?;
        make_room(self.host.queue, &mut self.destination, len, self.host.most)?;
        Ok(self.destination.resize(self.host.queue, len.max(self.destination.len()))?)
    }
}

impl Drop for Stock<'_> {
    fn drop(&mut self) {
        for array in [&mut self.source, &mut self.destination] {
            self.meter.keep_spare(std::mem::replace(array, DeviceArray::new("")));
        }
    }
}

impl HostSide<'_> {
    fn words(&mut self, len: usize, host: Host) -> Result<&mut [u32]> {
        let room = roomy(len, self.most);
        match host {
            Host::Pageable => {
                self.pinned = None;
                at_least(&mut self.pageable, len, || PageableMemory::new(room))
            }
            Host::Pinned => {
                self.pageable = None;
                at_least(&mut self.pinned, len, || PinnedMemory::new(self.queue, room))
            }
        }
    }
}

/// The least of `most`, `most / GROWTH` and so on that holds `len`.
fn roomy(len: usize, most: usize) -> usize {
    most / GROWTH.pow((most / len).ilog(GROWTH))
}

/// Room to spare only saves time, so a size that fits does not fail for want of it.
fn make_room(queue: &Queue, array: &mut DeviceArray, len: usize, most: usize) -> Result<()> {
    Ok(array.reserve(queue, roomy(len, most)).or_else(|_| array.reserve(queue, len))?)
}

/// The first `len` words of the memory in `slot`, which is replaced if it is too small.
fn at_least<Memory: DerefMut<Target = [u32]>>(
    slot: &mut Option<Memory>,
    len: usize,
    allocate: impl FnOnce() -> session::Result<Memory>,
) -> Result<&mut [u32]> {
    let kept = slot.take().filter(|memory| memory.len() >= len);
    let memory = match kept {
        Some(memory) => memory,
        None => {
            let mut memory = allocate()?;
            noise::fill(&mut memory);
            memory
        }
    };
    Ok(&mut slot.insert(memory)[..len])
}
