//! Coarse-grained shared virtual memory. Only for devices with `Limits::has_svm`.

use std::ffi::c_void;
use std::ptr;

use cl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_SUCCESS};
use cl3::memory::CL_MEM_READ_WRITE;
use cl3::types::CL_BLOCKING;

use super::{ClQueue, Error, Result, WORD, entry_points};
use crate::model::{BufferKind, ProgramEvent, TransferKind, clock};

pub struct SvmBuffer<'queue> {
    queue: &'queue ClQueue,
    words: *mut u32,
    len: usize,
    id: u64,
}

impl<'queue> SvmBuffer<'queue> {
    pub fn new(queue: &'queue ClQueue, len: usize) -> Result<Self> {
        let (session, bytes) = (&queue.session, len * WORD);
        let words = entry_points::enter("clSVMAlloc", |loader| {
            let words = loader.clSVMAlloc(session.0.handle, CL_MEM_READ_WRITE, bytes, 0)?;
            // This call has no status of its own.
            Some((
                words,
                if words.is_null() { CL_MEM_OBJECT_ALLOCATION_FAILURE } else { CL_SUCCESS },
            ))
        })?;
        let id = session.event_log().created(BufferKind::Svm, CL_MEM_READ_WRITE, bytes, "transfer");
        Ok(Self { queue, words: words.cast(), len, id })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn write(&self, start: usize, words: &[u32]) -> Result<()> {
        self.copy(self.at(start, words.len())?, words.as_ptr().cast(), size_of_val(words))?;
        self.queue.record_transfer(TransferKind::Write, size_of_val(words), None, Some(self.id));
        Ok(())
    }

    pub fn read(&self, start: usize, words: &mut [u32]) -> Result<()> {
        self.copy(words.as_mut_ptr().cast(), self.at(start, words.len())?, size_of_val(words))?;
        self.queue.record_transfer(TransferKind::Read, size_of_val(words), Some(self.id), None);
        Ok(())
    }

    fn at(&self, start: usize, count: usize) -> Result<*mut c_void> {
        match start.checked_add(count) {
            Some(end) if end <= self.len => Ok(self.words.wrapping_add(start).cast()),
            _ => Err(Error::OutOfRange { start, count, len: self.len }),
        }
    }

    fn copy(&self, to: *mut c_void, from: *const c_void, bytes: usize) -> Result<()> {
        let (queue, waits, event) = (self.queue.raw, ptr::null(), ptr::null_mut());
        Ok(call!(clEnqueueSVMMemcpy(queue, CL_BLOCKING, to, from, bytes, 0, waits, event))?)
    }
}

impl Drop for SvmBuffer<'_> {
    fn drop(&mut self) {
        let session = &self.queue.session;
        let _ = entry_points::enter("clSVMFree", |loader| {
            Some((loader.clSVMFree(session.0.handle, self.words.cast())?, CL_SUCCESS))
        });
        session.event_log().push(ProgramEvent::BufferReleased { id: self.id, at: clock::now() });
    }
}
