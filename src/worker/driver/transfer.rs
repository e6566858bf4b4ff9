//! Commands that move a buffer's bytes. The driver checks the ranges.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use bytemuck::Pod;
use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_event};

use super::buffer::MemObject;
use super::error::Result;
use super::queue::{CommandEvent, Queue};
use crate::model::{TransferKind, Work};

/// Larger commands have hung a driver.
pub const MAX_COMMAND_BYTES: usize = 1 << 30;

/// How the caller learns that a read or a write is over.
pub enum Completion<'a> {
    /// The call blocks.
    Return,
    /// The call blocks, and the command gets this event.
    Event(&'a mut CommandEvent),
    /// The caller finishes the queue before it gives the host's memory back.
    Later,
}

impl Completion<'_> {
    fn arguments(self) -> (u32, *mut cl_event) {
        match self {
            Self::Return => (CL_BLOCKING, ptr::null_mut()),
            Self::Event(command) => (CL_BLOCKING, command.slot()),
            Self::Later => (CL_NON_BLOCKING, ptr::null_mut()),
        }
    }
}

impl MemObject {
    pub fn write(&self, queue: &Queue, offset: usize, bytes: &[u8]) -> Result<()> {
        self.enqueue_write(queue, offset, bytes, Completion::Return)
    }

    pub fn read(&self, queue: &Queue, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.enqueue_read(queue, offset, bytes, Completion::Return)
    }

    pub(super) fn enqueue_write<T: Pod>(
        &self,
        queue: &Queue,
        offset: usize,
        values: &[T],
        completion: Completion,
    ) -> Result<()> {
        let (bytes, from) = (size_of_val(values), values.as_ptr().cast());
        let (blocks, event) = completion.arguments();
        enqueue!(clEnqueueWriteBuffer(queue.raw, self.raw, blocks, offset, bytes, from) => event)?;
        queue.log_transfer(TransferKind::Write, bytes, None, Some(self.id));
        Ok(())
    }

    pub(super) fn enqueue_read<T: Pod>(
        &self,
        queue: &Queue,
        offset: usize,
        values: &mut [T],
        completion: Completion,
    ) -> Result<()> {
        let (bytes, to) = (size_of_val(values), values.as_mut_ptr().cast());
        let (blocks, event) = completion.arguments();
        enqueue!(clEnqueueReadBuffer(queue.raw, self.raw, blocks, offset, bytes, to) => event)?;
        queue.log_transfer(TransferKind::Read, bytes, Some(self.id), None);
        Ok(())
    }

    /// Copies the range to the same place in this buffer. Does not wait.
    pub fn copy_from(
        &self,
        queue: &Queue,
        source: &Self,
        range: Range<usize>,
        command: Option<&mut CommandEvent>,
    ) -> Result<()> {
        let (at, bytes) = (range.start, range.len());
        let event = command.map_or(ptr::null_mut(), CommandEvent::slot);
        enqueue!(clEnqueueCopyBuffer(queue.raw, source.raw, self.raw, at, at, bytes) => event)?;
        queue.log_transfer(TransferKind::Copy, bytes, Some(source.id), Some(self.id));
        Ok(())
    }

    /// Repeats `pattern` over the first `bytes`. Needs OpenCL 1.2, and does not wait.
    pub fn fill(&self, queue: &Queue, pattern: &[u8], bytes: usize) -> Result<CommandEvent> {
        let mut command = queue.transfer_event(TransferKind::Fill, bytes);
        let (pattern, size, event) = (pattern.as_ptr().cast(), pattern.len(), command.slot());
        enqueue!(clEnqueueFillBuffer(queue.raw, self.raw, pattern, size, 0, bytes) => event)?;
        queue.log_transfer(TransferKind::Fill, bytes, None, Some(self.id));
        Ok(command)
    }

    pub(super) fn map(&self, queue: &Queue, flags: u64, bytes: usize) -> Result<*mut c_void> {
        let (raw, waits, event) = (self.raw, ptr::null(), ptr::null_mut());
        let mapped = create!(clEnqueueMapBuffer(
            queue.raw,
            raw,
            CL_BLOCKING,
            flags,
            0,
            bytes,
            0,
            waits,
            event
        ))?;
        queue.log_transfer(TransferKind::Map, bytes, None, None);
        Ok(mapped)
    }

    pub(super) fn unmap(&self, queue: &Queue, mapped: *mut c_void, bytes: usize) -> Result<()> {
        enqueue!(clEnqueueUnmapMemObject(queue.raw, self.raw, mapped))?;
        queue.log_transfer(TransferKind::Unmap, bytes, None, None);
        queue.finish()
    }
}

impl Queue {
    pub(super) fn transfer_event(&self, kind: TransferKind, bytes: usize) -> CommandEvent {
        CommandEvent::new(self.context(), Work::one_transfer(kind, bytes as u64))
    }

    /// `from` and `to` are buffer ids.
    pub(super) fn log_transfer(
        &self,
        kind: TransferKind,
        bytes: usize,
        from: Option<u64>,
        to: Option<u64>,
    ) {
        self.context().log(|log| {
            log.count(&Work::one_transfer(kind, bytes as u64));
            from.into_iter().for_each(|id| log.moved(id, 0, bytes));
            to.into_iter().for_each(|id| log.moved(id, bytes, 0));
        });
    }
}
