//! The memory that the transfer benchmarks share. It grows with the sweep, so a device that stops
//! early is never asked for the large sizes. All of it is touched before it is timed.

use std::ops::DerefMut;

use crate::bench::{Result, noise};
use crate::opencl::session::{self, DeviceArray, PageableMemory, PinnedMemory, Queue};

#[derive(Clone, Copy)]
pub enum Host {
    Pageable,
    Pinned,
}

pub struct Stock<'a> {
    queue: &'a Queue,
    /// Always full of random words.
    source: DeviceArray<'static>,
    destination: DeviceArray<'static>,
    pageable: Option<PageableMemory>,
    pinned: Option<PinnedMemory<'a>>,
}

impl<'a> Stock<'a> {
    pub fn new(queue: &'a Queue) -> Self {
        let source = DeviceArray::new("transfer source");
        let destination = DeviceArray::new("transfer destination");
        Self { queue, source, destination, pageable: None, pinned: None }
    }

    pub fn array_and_host(
        &mut self,
        len: usize,
        host: Host,
    ) -> Result<(DeviceArray<'_>, &mut [u32])> {
        noise::append(self.queue, &mut self.source, len)?;
        let words = match host {
            Host::Pageable => at_least(&mut self.pageable, len, PageableMemory::new)?,
            Host::Pinned => {
                at_least(&mut self.pinned, len, |len| PinnedMemory::new(self.queue, len))?
            }
        };
        Ok((self.source.borrow(len)?, words))
    }

    /// The source and the destination.
    pub fn both_arrays(&mut self, len: usize) -> Result<(DeviceArray<'_>, DeviceArray<'_>)> {
        noise::append(self.queue, &mut self.source, len)?;
        if self.destination.len() < len {
            self.destination.resize(self.queue, len)?;
        }
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?))
    }

    pub fn both_arrays_and_pinned(
        &mut self,
        len: usize,
    ) -> Result<(DeviceArray<'_>, DeviceArray<'_>, &mut [u32])> {
        self.both_arrays(len)?;
        let words = at_least(&mut self.pinned, len, |len| PinnedMemory::new(self.queue, len))?;
        Ok((self.source.borrow(len)?, self.destination.borrow(len)?, words))
    }
}

/// The first `len` words of the memory in `slot`, which is replaced if it is too small.
fn at_least<Memory: DerefMut<Target = [u32]>>(
    slot: &mut Option<Memory>,
    len: usize,
    allocate: impl FnOnce(usize) -> session::Result<Memory>,
) -> Result<&mut [u32]> {
    let kept = slot.take().filter(|memory| memory.len() >= len);
    let memory = match kept {
        Some(memory) => memory,
        None => {
            let mut memory = allocate(len)?;
            noise::fill(&mut memory);
            memory
        }
    };
    Ok(&mut slot.insert(memory)[..len])
}
