//! Commands that move an array's words. Ranges are checked, and moving nothing calls no driver.

use std::{ptr, slice};

use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION};
use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_bool, cl_event};

use super::array::MemObject;
use super::{ClQueue, CommandEvent, DeviceArray, Result, WORD};
use crate::model::{TransferKind, Work};

const NO_EVENT: *mut cl_event = ptr::null_mut();

/// What the host does with mapped memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MapAccess {
    Read,
    /// Every word is replaced, so the driver need not fetch the old ones.
    Overwrite,
}

impl ClQueue {
    /// May return as soon as `words` can be reused, before the device has them.
    pub fn write(&self, array: &DeviceArray, start: usize, words: &[u32]) -> Result<()> {
        self.enqueue_write(array, start, words, CL_BLOCKING, NO_EVENT)
    }

    pub fn read(&self, array: &DeviceArray, start: usize, words: &mut [u32]) -> Result<()> {
        self.enqueue_read(array, start, words, CL_BLOCKING, NO_EVENT)
    }

    pub fn write_with_event(&self, array: &DeviceArray, words: &[u32]) -> Result<CommandEvent> {
        let mut command = self.command(TransferKind::Write, words.len());
        self.enqueue_write(array, 0, words, CL_BLOCKING, command.event_slot())?;
        Ok(command)
    }

    pub fn read_with_event(&self, array: &DeviceArray, words: &mut [u32]) -> Result<CommandEvent> {
        let mut command = self.command(TransferKind::Read, words.len());
        self.enqueue_read(array, 0, words, CL_BLOCKING, command.event_slot())?;
        Ok(command)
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
        other: &ClQueue,
        (written, outgoing): (&DeviceArray, &[u32]),
        (read, incoming): (&DeviceArray, &mut [u32]),
    ) -> Result<()> {
        let started = self
            .enqueue_write(written, 0, outgoing, CL_NON_BLOCKING, NO_EVENT)
            .and_then(|()| self.flush())
            .and_then(|()| other.enqueue_read(read, 0, incoming, CL_NON_BLOCKING, NO_EVENT));
        // Whatever failed, the driver must be done with both slices before they are given back.
        started.and(other.finish()).and(self.finish())
    }

    /// Copies all of `from` to the start of `to`.
    pub fn copy(&self, from: &DeviceArray, to: &DeviceArray) -> Result<CommandEvent> {
        let mut command = self.command(TransferKind::Copy, from.len());
        if let (Some(from_buffer), Some(to_buffer)) =
            (from.check(0, from.len())?, to.check(0, from.len())?)
        {
            let (bytes, event) = (from.len() * WORD, command.event_slot());
            let (from, to) = (from_buffer.raw, to_buffer.raw);
            call!(clEnqueueCopyBuffer(self.raw, from, to, 0, 0, bytes, 0, ptr::null(), event))?;
            self.record_transfer(
                TransferKind::Copy,
                bytes,
                Some(from_buffer.id),
                Some(to_buffer.id),
            );
        }
        Ok(command)
    }

    /// Needs OpenCL 1.2.
    pub fn fill(&self, array: &DeviceArray, word: u32) -> Result<CommandEvent> {
        let mut command = self.command(TransferKind::Fill, array.len());
        if let Some(&MemObject { raw, id, .. }) = array.check(0, array.len())? {
            let (pattern, bytes) = ((&raw const word).cast(), array.len() * WORD);
            let event = command.event_slot();
            call!(clEnqueueFillBuffer(
                self.raw,
                raw,
                pattern,
                WORD,
                0,
                bytes,
                0,
                ptr::null(),
                event
            ))?;
            self.record_transfer(TransferKind::Fill, bytes, None, Some(id));
        }
        Ok(command)
    }

    /// Maps the array, passes its words to `visit`, unmaps it and waits for that.
    pub fn with_mapped(
        &self,
        array: &DeviceArray,
        access: MapAccess,
        visit: impl FnOnce(&mut [u32]),
    ) -> Result<()> {
        let Some(buffer) = array.check(0, array.len())? else {
            visit(&mut []);
            return Ok(());
        };
        let flags = match access {
            MapAccess::Read => CL_MAP_READ,
            MapAccess::Overwrite if self.session.limits().version < (1, 2) => CL_MAP_WRITE,
            MapAccess::Overwrite => CL_MAP_WRITE_INVALIDATE_REGION,
        };
        let words = self.map(buffer, flags, array.len())?;
        // SAFETY: the driver mapped this many words, which stay until the unmap below.
        visit(unsafe { slice::from_raw_parts_mut(words, array.len()) });
        self.unmap(buffer, words, array.len())
    }

    pub(super) fn map(&self, buffer: &MemObject, flags: u64, len: usize) -> Result<*mut u32> {
        let (raw, bytes, waits) = (buffer.raw, len * WORD, ptr::null());
        let words = create!(clEnqueueMapBuffer(
            self.raw,
            raw,
            CL_BLOCKING,
            flags,
            0,
            bytes,
            0,
            waits,
            NO_EVENT
        ))?;
        self.record_transfer(TransferKind::Map, bytes, None, None);
        Ok(words.cast())
    }

    pub(super) fn unmap(&self, buffer: &MemObject, words: *mut u32, len: usize) -> Result<()> {
        call!(clEnqueueUnmapMemObject(
            self.raw,
            buffer.raw,
            words.cast(),
            0,
            ptr::null(),
            NO_EVENT
        ))?;
        self.record_transfer(TransferKind::Unmap, len * WORD, None, None);
        self.finish()
    }

    fn enqueue_write(
        &self,
        array: &DeviceArray,
        start: usize,
        words: &[u32],
        blocks: cl_bool,
        event: *mut cl_event,
    ) -> Result<()> {
        if let Some(&MemObject { raw, id, .. }) = array.check(start, words.len())? {
            let (offset, bytes, from) = (start * WORD, size_of_val(words), words.as_ptr().cast());
            call!(clEnqueueWriteBuffer(
                self.raw,
                raw,
                blocks,
                offset,
                bytes,
                from,
                0,
                ptr::null(),
                event
            ))?;
            self.record_transfer(TransferKind::Write, bytes, None, Some(id));
        }
        Ok(())
    }

    fn enqueue_read(
        &self,
        array: &DeviceArray,
        start: usize,
        words: &mut [u32],
        blocks: cl_bool,
        event: *mut cl_event,
    ) -> Result<()> {
        if let Some(&MemObject { raw, id, .. }) = array.check(start, words.len())? {
            let (offset, bytes, to) = (start * WORD, size_of_val(words), words.as_mut_ptr().cast());
            call!(clEnqueueReadBuffer(
                self.raw,
                raw,
                blocks,
                offset,
                bytes,
                to,
                0,
                ptr::null(),
                event
            ))?;
            self.record_transfer(TransferKind::Read, bytes, Some(id), None);
        }
        Ok(())
    }

    fn command(&self, kind: TransferKind, words: usize) -> CommandEvent {
        CommandEvent::new(&self.session, Work::one_transfer(kind, (words * WORD) as u64))
    }

    /// `from` and `to` are buffer ids.
    pub(super) fn record_transfer(
        &self,
        kind: TransferKind,
        bytes: usize,
        from: Option<u64>,
        to: Option<u64>,
    ) {
        let mut event_log = self.session.event_log();
        event_log.count(&Work::one_transfer(kind, bytes as u64));
        from.into_iter().for_each(|id| event_log.moved(id, 0, bytes));
        to.into_iter().for_each(|id| event_log.moved(id, bytes, 0));
    }
}
