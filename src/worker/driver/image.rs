//! Images, and commands that move all of one. They need OpenCL 1.2.

use std::ptr;
use std::rc::Rc;

use cl3::memory::{CL_IMAGE_ELEMENT_SIZE, CL_MEM_OBJECT_IMAGE2D};
use cl3::types::{CL_BLOCKING, cl_image_desc, cl_image_format};

use super::array::{DeviceArray, WORD};
use super::buffer::MemObject;
use super::context::Context;
use super::error::{Error, Result, check_range};
use super::queue::Queue;
use crate::capture::Image as Shape;
use crate::model::{BufferKind, TransferKind};

const ORIGIN: *const usize = [0; 3].as_ptr();

pub struct Image {
    pub object: Rc<MemObject>,
    region: [usize; 3],
    /// Without padding.
    bytes: usize,
    _buffer: Option<Rc<MemObject>>,
}

impl Image {
    /// With `over`, the pixels are those of that buffer, with that row pitch.
    pub fn new(
        context: &Context,
        flags: u64,
        shape: &Shape,
        over: Option<(Rc<MemObject>, u64)>,
    ) -> Result<Self> {
        let (buffer, row_pitch) = over.unzip();
        let row_pitch = row_pitch.filter(|_| shape.object_type == CL_MEM_OBJECT_IMAGE2D);
        let format = cl_image_format {
            image_channel_order: shape.channel_order,
            image_channel_data_type: shape.channel_type,
        };
        let description = cl_image_desc {
            image_type: shape.object_type,
            image_width: shape.width as usize,
            image_height: shape.height as usize,
            image_depth: shape.depth as usize,
            image_array_size: shape.array_size as usize,
            image_row_pitch: row_pitch.unwrap_or(0) as usize,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: buffer.as_ref().map_or(ptr::null_mut(), |buffer| buffer.raw),
        };
        let raw =
            create!(clCreateImage(context.raw(), flags, &format, &description, ptr::null_mut()))?;
        let region = shape.region().unwrap_or_default().map(|size| size as usize);
        let bytes = shape.bytes().unwrap_or(0) as usize;
        let label = format!("{}×{}", shape.width, shape.height);
        let id = context.log(|log| log.created(BufferKind::Image, flags, bytes, &label));
        let object = Rc::new(MemObject { context: context.clone(), raw, id });
        if get!(usize, clGetImageInfo(raw, CL_IMAGE_ELEMENT_SIZE))? != shape.pixel_bytes as usize {
            return Err(Error::PixelSize);
        }
        Ok(Self { object, region, bytes, _buffer: buffer })
    }

    pub fn write(&self, queue: &Queue, pixels: &[u8]) -> Result<()> {
        check_range(0, self.bytes, pixels.len())?;
        let (raw, region, from) = (self.object.raw, self.region.as_ptr(), pixels.as_ptr().cast());
        enqueue!(clEnqueueWriteImage(queue.raw, raw, CL_BLOCKING, ORIGIN, region, 0, 0, from))?;
        queue.log_transfer(TransferKind::Write, self.bytes, None, Some(self.object.id));
        Ok(())
    }

    pub fn read(&self, queue: &Queue, pixels: &mut [u8]) -> Result<()> {
        check_range(0, self.bytes, pixels.len())?;
        let (raw, region, to) = (self.object.raw, self.region.as_ptr(), pixels.as_mut_ptr().cast());
        enqueue!(clEnqueueReadImage(queue.raw, raw, CL_BLOCKING, ORIGIN, region, 0, 0, to))?;
        queue.log_transfer(TransferKind::Read, self.bytes, Some(self.object.id), None);
        Ok(())
    }

    /// Does not wait.
    pub fn copy_from(&self, queue: &Queue, source: &Self) -> Result<()> {
        let (from, to, region) = (&source.object, &self.object, self.region.as_ptr());
        enqueue!(clEnqueueCopyImage(queue.raw, from.raw, to.raw, ORIGIN, ORIGIN, region))?;
        queue.log_transfer(TransferKind::Copy, self.bytes, Some(from.id), Some(to.id));
        Ok(())
    }

    /// Takes the pixels from the first words of `array`, row after row. Does not wait.
    pub fn copy_from_array(&self, queue: &Queue, array: &DeviceArray) -> Result<()> {
        let source = array.check(0, self.bytes.div_ceil(WORD))?.map(|buffer| buffer.id);
        let (to, region) = (&self.object, self.region.as_ptr());
        enqueue!(clEnqueueCopyBufferToImage(queue.raw, array.raw(), to.raw, 0, ORIGIN, region))?;
        queue.log_transfer(TransferKind::Copy, self.bytes, source, Some(to.id));
        Ok(())
    }
}
