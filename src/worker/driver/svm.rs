//! Shared virtual memory. Only for devices with `Limits::has_svm`. Offsets are in bytes.

use std::ffi::c_void;

use bytemuck::Pod;
use cl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_SUCCESS};
use cl3::memory::CL_MEM_READ_WRITE;
use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING};

use super::call;
use super::context::Context;
use super::error::{Result, check_range};
use super::queue::Queue;
use crate::model::{BufferKind, TransferKind};

pub struct Svm {
    context: Context,
    pub(super) pointer: *mut c_void,
    bytes: usize,
    /// In the event log.
    id: u64,
}

impl Svm {
    /// `grain` holds the flags for fine-grained memory and atomics, or is 0.
    pub fn new(context: &Context, grain: u64, bytes: usize, label: &str) -> Result<Self> {
        let flags = CL_MEM_READ_WRITE | grain;
        let pointer = call::enter("clSVMAlloc", |loader| {
            let pointer = loader.clSVMAlloc(context.raw(), flags, bytes, 0)?;
            // This call has no status of its own.
            let status =
                if pointer.is_null() { CL_MEM_OBJECT_ALLOCATION_FAILURE } else { CL_SUCCESS };
            Some((pointer, status))
        })?;
        let id = context.log(|log| log.created(BufferKind::Svm, flags, bytes, label));
        Ok(Self { context: context.clone(), pointer, bytes, id })
    }

    pub fn address(&self) -> u64 {
        self.pointer.expose_provenance() as u64
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn write<T: Pod>(&self, queue: &Queue, offset: usize, values: &[T]) -> Result<()> {
        let (bytes, from) = (size_of_val(values), values.as_ptr().cast());
        let to = self.at(offset, bytes)?;
        enqueue!(clEnqueueSVMMemcpy(queue.raw, CL_BLOCKING, to, from, bytes))?;
        queue.log_transfer(TransferKind::Write, bytes, None, Some(self.id));
        Ok(())
    }

    pub fn read<T: Pod>(&self, queue: &Queue, offset: usize, values: &mut [T]) -> Result<()> {
        let (bytes, to) = (size_of_val(values), values.as_mut_ptr().cast());
        let from = self.at(offset, bytes)?;
        enqueue!(clEnqueueSVMMemcpy(queue.raw, CL_BLOCKING, to, from, bytes))?;
        queue.log_transfer(TransferKind::Read, bytes, Some(self.id), None);
        Ok(())
    }

    /// Does not wait, so both allocations must live until the queue has finished.
    pub fn copy_from(&self, queue: &Queue, source: &Self) -> Result<()> {
        let from = source.at(0, self.bytes)?;
        enqueue!(clEnqueueSVMMemcpy(queue.raw, CL_NON_BLOCKING, self.pointer, from, self.bytes))?;
        queue.log_transfer(TransferKind::Copy, self.bytes, Some(source.id), Some(self.id));
        Ok(())
    }

    fn at(&self, offset: usize, bytes: usize) -> Result<*mut c_void> {
        check_range(offset, bytes, self.bytes).map(|()| self.pointer.wrapping_byte_add(offset))
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        let _ = call::enter("clSVMFree", |loader| {
            Some((loader.clSVMFree(self.context.raw(), self.pointer)?, CL_SUCCESS))
        });
        self.context.log(|log| log.released(self.id));
    }
}
