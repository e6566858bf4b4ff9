//! A growable array of 32-bit words in device memory.

use std::{ptr, slice};

use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION, CL_MEM_READ_WRITE};
use cl3::types::cl_mem;

use super::buffer::MemObject;
use super::context::Context;
use super::error::{Error, Result, check_range};
use super::queue::{CommandEvent, Queue};
use super::transfer::Completion;
use crate::model::{ProgramEvent, TransferKind};

/// Bytes in an element.
pub const WORD: usize = size_of::<u32>();

enum ArrayStorage<'owner> {
    /// OpenCL has no buffer of size zero.
    Nothing,
    Owned(MemObject),
    Borrowed(&'owner MemObject),
}

pub struct DeviceArray<'owner> {
    storage: ArrayStorage<'owner>,
    label: &'static str,
    len: usize,
    capacity: usize,
    can_grow: bool,
}

impl DeviceArray<'static> {
    /// An empty array that grows as needed. `label` says what it is for.
    pub fn new(label: &'static str) -> Self {
        Self { storage: ArrayStorage::Nothing, label, len: 0, capacity: 0, can_grow: true }
    }

    /// An array of `len` undefined words that never moves to a larger buffer. Drivers may leave the
    /// real allocation, and its failure, to the first use.
    pub fn fixed(context: &Context, label: &'static str, len: usize) -> Result<Self> {
        let bytes = len.saturating_mul(WORD);
        let storage = match len {
            0 => ArrayStorage::Nothing,
            _ => ArrayStorage::Owned(MemObject::buffer(context, CL_MEM_READ_WRITE, bytes, label)?),
        };
        Ok(Self { storage, label, len, capacity: len, can_grow: false })
    }
}

impl DeviceArray<'_> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The first `len` words, as an array that neither grows nor releases the buffer.
    pub fn borrow(&self, len: usize) -> Result<DeviceArray<'_>> {
        self.check(0, len)?;
        let storage = self.mem_object().map_or(ArrayStorage::Nothing, ArrayStorage::Borrowed);
        Ok(DeviceArray { storage, label: self.label, len, capacity: len, can_grow: false })
    }

    /// Makes room for `wanted` words in all, at least doubling the capacity if it must grow. After
    /// a failure the array is as it was.
    pub fn reserve(&mut self, queue: &Queue, wanted: usize) -> Result<()> {
        if wanted <= self.capacity {
            return Ok(());
        }
        if !self.can_grow {
            return Err(Error::FixedCapacity { wanted, capacity: self.capacity });
        }
        let largest = queue.context().limits().max_allocation / WORD;
        let capacity = self.capacity.saturating_mul(2).min(largest).max(wanted);
        let grown = DeviceArray::fixed(queue.context(), self.label, capacity)?;
        // Memory may run out only at first use, so the old buffer stays until the new one was used.
        match self.len {
            0 => queue.write(&grown, 0, &[0])?,
            _ => queue.copy(self, &grown)?.wait()?,
        }
        (self.storage, self.capacity) = (grown.storage, capacity);
        self.set_len(self.len);
        Ok(())
    }

    /// New words are undefined.
    pub fn resize(&mut self, queue: &Queue, len: usize) -> Result<()> {
        self.reserve(queue, len)?;
        if len != self.len {
            self.set_len(len);
        }
        Ok(())
    }

    /// After a failure the array holds what it held before.
    pub fn extend(&mut self, queue: &Queue, words: &[u32]) -> Result<()> {
        let start = self.len;
        self.resize(queue, start + words.len())?;
        queue.write(self, start, words).inspect_err(|_| self.set_len(start))
    }

    fn set_len(&mut self, len: usize) {
        self.len = len;
        if let ArrayStorage::Owned(MemObject { context, id, .. }) = &self.storage {
            let size_bytes = (len * WORD) as u64;
            context.log(|log| log.push(ProgramEvent::BufferResized { id: *id, size_bytes }));
        }
    }

    fn mem_object(&self) -> Option<&MemObject> {
        match &self.storage {
            ArrayStorage::Nothing => None,
            ArrayStorage::Owned(mem_object) => Some(mem_object),
            ArrayStorage::Borrowed(mem_object) => Some(mem_object),
        }
    }

    /// Null without a buffer, which is a legal kernel argument.
    pub(super) fn raw(&self) -> cl_mem {
        self.mem_object().map_or(ptr::null_mut(), |mem_object| mem_object.raw)
    }

    /// The buffer that holds these words, or `None` if there are none to move.
    pub(super) fn check(&self, start: usize, count: usize) -> Result<Option<&MemObject>> {
        check_range(start, count, self.len)?;
        Ok(self.mem_object().filter(|_| count > 0))
    }
}

/// What the host does with mapped memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MapAccess {
    Read,
    /// Every word is replaced, so the driver need not fetch the old ones.
    Overwrite,
}

/// Commands that move an array's words. Ranges are checked, and moving nothing calls no driver.
impl Queue {
    /// May return as soon as `words` can be reused, before the device has them.
    pub fn write(&self, array: &DeviceArray, start: usize, words: &[u32]) -> Result<()> {
        self.enqueue_write(array, start, words, Completion::Return)
    }

    pub fn read(&self, array: &DeviceArray, start: usize, words: &mut [u32]) -> Result<()> {
        self.enqueue_read(array, start, words, Completion::Return)
    }

    pub fn write_with_event(&self, array: &DeviceArray, words: &[u32]) -> Result<CommandEvent> {
        let mut command = self.transfer_event(TransferKind::Write, size_of_val(words));
        self.enqueue_write(array, 0, words, Completion::Event(&mut command))?;
        Ok(command)
    }

    pub fn read_with_event(&self, array: &DeviceArray, words: &mut [u32]) -> Result<CommandEvent> {
        let mut command = self.transfer_event(TransferKind::Read, size_of_val(words));
        self.enqueue_read(array, 0, words, Completion::Event(&mut command))?;
        Ok(command)
    }

    pub fn word(&self, array: &DeviceArray, index: usize) -> Result<u32> {
        Ok(self.fetch(array, index, 1)?[0])
    }

    pub fn fetch(&self, array: &DeviceArray, start: usize, count: usize) -> Result<Vec<u32>> {
        array.check(start, count)?;
        let mut words = vec![0; count];
        self.read(array, start, &mut words)?;
        Ok(words)
    }

    /// Writes on this queue while `other` reads, and waits for both.
    pub fn exchange(
        &self,
        other: &Queue,
        (written, outgoing): (&DeviceArray, &[u32]),
        (read, incoming): (&DeviceArray, &mut [u32]),
    ) -> Result<()> {
        let started = self
            .enqueue_write(written, 0, outgoing, Completion::Later)
            .and_then(|()| self.flush())
            .and_then(|()| other.enqueue_read(read, 0, incoming, Completion::Later));
        // Whatever failed, the driver must be done with both slices before they are given back.
        started.and(other.finish()).and(self.finish())
    }

    /// Copies all of `from` to the start of `to`.
    pub fn copy(&self, from: &DeviceArray, to: &DeviceArray) -> Result<CommandEvent> {
        let bytes = from.len * WORD;
        let mut command = self.transfer_event(TransferKind::Copy, bytes);
        if let Some((from, to)) = from.check(0, from.len)?.zip(to.check(0, from.len)?) {
            to.copy_from(self, from, 0..bytes, Some(&mut command))?;
        }
        Ok(command)
    }

    /// Needs OpenCL 1.2.
    pub fn fill(&self, array: &DeviceArray, word: u32) -> Result<CommandEvent> {
        match array.check(0, array.len)? {
            Some(buffer) => buffer.fill(self, &word.to_ne_bytes(), array.len * WORD),
            None => Ok(self.transfer_event(TransferKind::Fill, 0)),
        }
    }

    /// Maps the array, passes its words to `visit`, unmaps it and waits for that.
    pub fn with_mapped(
        &self,
        array: &DeviceArray,
        access: MapAccess,
        visit: impl FnOnce(&mut [u32]),
    ) -> Result<()> {
        let Some(buffer) = array.check(0, array.len)? else {
            visit(&mut []);
            return Ok(());
        };
        let flags = match access {
            MapAccess::Read => CL_MAP_READ,
            MapAccess::Overwrite if self.context().limits().version < (1, 2) => CL_MAP_WRITE,
            MapAccess::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
        };
        let words = buffer.map(self, flags, array.len * WORD)?;
        // SAFETY: the driver mapped this many words, which stay until the unmap below.
        visit(unsafe { slice::from_raw_parts_mut(words.cast(), array.len) });
        buffer.unmap(self, words, array.len * WORD)
    }

    fn enqueue_write(
        &self,
        to: &DeviceArray,
        at: usize,
        words: &[u32],
        end: Completion,
    ) -> Result<()> {
        let buffer = to.check(at, words.len())?;
        buffer.map_or(Ok(()), |buffer| buffer.enqueue_write(self, at * WORD, words, end))
    }

    fn enqueue_read(
        &self,
        from: &DeviceArray,
        at: usize,
        words: &mut [u32],
        end: Completion,
    ) -> Result<()> {
        let buffer = from.check(at, words.len())?;
        buffer.map_or(Ok(()), |buffer| buffer.enqueue_read(self, at * WORD, words, end))
    }
}

#[cfg(test)]
mod tests;
