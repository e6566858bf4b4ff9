//! Host memory for transfers.

use std::ops::{Deref, DerefMut};
use std::slice;

use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use memmap2::{Advice, MmapMut};

use super::array::WORD;
use super::buffer::MemObject;
use super::error::{Error, Result};
use super::queue::Queue;

const PAGE: usize = 4096;

/// Ordinary memory that starts on a page boundary.
pub struct PageableMemory(MmapMut);

impl PageableMemory {
    pub fn new(len: usize) -> Result<Self> {
        let memory = MmapMut::map_anon(len * WORD).map_err(|_| Error::HostMemory(len * WORD))?;
        // Huge pages are several times quicker to fill. A kernel without them refuses the advice.
        let _ = memory.advise(Advice::HugePage);
        Ok(Self(memory))
    }
}

impl Deref for PageableMemory {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for PageableMemory {
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// Memory that the device can reach directly. OpenCL's way to get it is to map a buffer that was
/// made with `CL_MEM_ALLOC_HOST_PTR`, and to use the pointer in transfers to other buffers.
pub struct PinnedMemory<'queue> {
    queue: &'queue Queue,
    buffer: MemObject,
    words: *mut u32,
    len: usize,
    /// Words before the first page boundary.
    skipped: usize,
    usable: usize,
}

impl<'queue> PinnedMemory<'queue> {
    /// It starts on a page boundary, if the driver allows a buffer with room for that.
    pub fn new(queue: &'queue Queue, len: usize) -> Result<Self> {
        let (exact, padded) = (Self::map(queue, len)?, len + PAGE / WORD);
        if exact.words.addr() % PAGE == 0 || padded * WORD > queue.context().limits().max_allocation
        {
            return Ok(exact);
        }
        drop(exact);
        let mut memory = Self::map(queue, padded)?;
        (memory.skipped, memory.usable) = (memory.words.addr().wrapping_neg() % PAGE / WORD, len);
        Ok(memory)
    }

    fn map(queue: &'queue Queue, len: usize) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR;
        let buffer = MemObject::buffer(queue.context(), flags, len * WORD, "pinned host memory")?;
        let words = buffer.map(queue, CL_MAP_READ | CL_MAP_WRITE, len * WORD)?.cast();
        Ok(Self { queue, buffer, words, len, skipped: 0, usable: len })
    }
}

impl Deref for PinnedMemory<'_> {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        // SAFETY: the driver mapped `len` words, which stay mapped until `self` is dropped.
        let all = unsafe { slice::from_raw_parts(self.words, self.len) };
        &all[self.skipped..][..self.usable]
    }
}

impl DerefMut for PinnedMemory<'_> {
    fn deref_mut(&mut self) -> &mut [u32] {
        // SAFETY: as in `deref`. No command uses the words after the transfer call returns.
        let all = unsafe { slice::from_raw_parts_mut(self.words, self.len) };
        &mut all[self.skipped..][..self.usable]
    }
}

impl Drop for PinnedMemory<'_> {
    fn drop(&mut self) {
        // The release that follows frees the memory even if this fails.
        let _ = self.buffer.unmap(self.queue, self.words.cast(), self.len * WORD);
    }
}
