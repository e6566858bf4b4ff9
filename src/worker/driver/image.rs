//! Two-dimensional images with four words in a pixel. They need OpenCL 1.2.

use std::ptr;

use cl3::memory::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_RGBA, CL_UNSIGNED_INT32};
use cl3::types::{cl_image_desc, cl_image_format, cl_mem};

use super::array::MemObject;
use super::{ClQueue, DeviceArray, Result, WORD};
use crate::model::{BufferKind, TransferKind};

pub struct Image(MemObject);

impl Image {
    pub const PIXEL_WORDS: usize = 4;

    /// An image that holds a copy of the first words of `pixels`, row after row.
    pub fn new(queue: &ClQueue, pixels: &DeviceArray, width: usize, height: usize) -> Result<Self> {
        let words = width * height * Self::PIXEL_WORDS;
        let source = pixels.check(0, words)?.map(|buffer| buffer.id);
        let format = cl_image_format {
            image_channel_order: CL_RGBA,
            image_channel_data_type: CL_UNSIGNED_INT32,
        };
        let shape = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: width,
            image_height: height,
            image_depth: 1,
            image_array_size: 1,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: ptr::null_mut(),
        };
        let (session, flags) = (&queue.session, CL_MEM_READ_ONLY);
        let raw =
            create!(clCreateImage(session.0.handle, flags, &format, &shape, ptr::null_mut()))?;
        let label = format!("{width}×{height}");
        let id = session.event_log().created(BufferKind::Image, flags, words * WORD, &label);
        let image = Self(MemObject::adopt(session, raw, id));
        call!(clEnqueueCopyBufferToImage(
            queue.raw,
            pixels.raw(),
            raw,
            0,
            [0, 0, 0].as_ptr(),
            [width, height, 1].as_ptr(),
            0,
            ptr::null(),
            ptr::null_mut(),
        ))?;
        queue.record_transfer(TransferKind::Copy, words * WORD, source, Some(id));
        queue.finish()?;
        Ok(image)
    }

    pub(super) fn raw(&self) -> cl_mem {
        self.0.raw
    }
}
