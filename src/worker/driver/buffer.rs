//! Memory objects: buffers and sub-buffers, and the handle of an image.

use std::ops::Range;
use std::ptr;

use cl3::memory::CL_BUFFER_CREATE_TYPE_REGION;
use cl3::types::{cl_buffer_region, cl_mem, cl_mem_flags};

use super::context::Context;
use super::error::Result;
use crate::model::BufferKind;

pub struct MemObject {
    pub(super) context: Context,
    pub(super) raw: cl_mem,
    /// In the event log.
    pub(super) id: u64,
}

impl MemObject {
    /// `label` says what the buffer is for.
    pub fn buffer(
        context: &Context,
        flags: cl_mem_flags,
        bytes: usize,
        label: &str,
    ) -> Result<Self> {
        let raw = create!(clCreateBuffer(context.raw(), flags, bytes, ptr::null_mut()))?;
        let id = context.log(|log| log.created(BufferKind::Buffer, flags, bytes, label));
        Ok(Self { context: context.clone(), raw, id })
    }

    pub fn sub_buffer(&self, bytes: Range<usize>) -> Result<Self> {
        let region = cl_buffer_region { origin: bytes.start, size: bytes.len() };
        let region = (&raw const region).cast();
        let raw = create!(clCreateSubBuffer(self.raw, 0, CL_BUFFER_CREATE_TYPE_REGION, region))?;
        let id = self.context.log(|log| log.created(BufferKind::SubBuffer, 0, bytes.len(), "part"));
        Ok(Self { context: self.context.clone(), raw, id })
    }
}

impl Drop for MemObject {
    fn drop(&mut self) {
        release!(clReleaseMemObject(self.raw));
        self.context.log(|log| log.released(self.id));
    }
}
