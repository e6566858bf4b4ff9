//! One allocation on the device: a buffer, an image or SVM.

use std::ffi::c_void;
use std::ptr;

use cl3::types::{CL_BLOCKING, CL_NON_BLOCKING, cl_context, cl_mem};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::memory::{self as cl, Buffer, ClMem, Image};

use super::{Error, Result};
use crate::capture::{self, Allocation, AllocationKind};
use crate::units;
use crate::worker::driver::Limits;
use crate::worker::driver::call::checked;

/// Larger commands have hung a driver.
const MAX_COMMAND_BYTES: usize = 1 << 30;
const ACCESS_FLAGS: u64 = cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY;
const ORIGIN: [usize; 3] = [0; 3];

pub enum Storage {
    Buffer(Buffer<u8>),
    Image { image: Image, region: [usize; 3] },
    Svm(Svm),
}

/// opencl3's `SvmVec` cannot be given flags.
pub struct Svm {
    context: cl_context,
    pub pointer: *mut c_void,
}

impl Storage {
    /// USM becomes SVM. Where there is no SVM, both become buffers.
    pub fn create(context: &Context, limits: &Limits, allocation: &Allocation) -> Result<Self> {
        let (bytes, flags) = (allocation.bytes as usize, allocation.flags);
        if bytes > limits.max_allocation {
            let [wanted, most] = [bytes, limits.max_allocation].map(|it| units::bytes(it as u64));
            let why = format!("an allocation takes {wanted}, and the device allows {most}");
            return Err(Error::Rejected(why));
        }
        Ok(match &allocation.kind {
            // Where the buffer lies decides how fast it is.
            AllocationKind::Buffer => {
                let flags = flags & (ACCESS_FLAGS | cl::CL_MEM_ALLOC_HOST_PTR);
                Self::Buffer(buffer(context, flags, bytes)?)
            }
            AllocationKind::Image(shape) => Self::Image {
                image: image(context, flags & ACCESS_FLAGS, shape, ptr::null_mut(), 0)?,
                region: shape.region().unwrap_or_default().map(|size| size as usize),
            },
            _ if !limits.has_svm => Self::Buffer(buffer(context, cl::CL_MEM_READ_WRITE, bytes)?),
            AllocationKind::Svm { .. } => {
                let grain = flags & (cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS);
                Self::Svm(Svm::new(context, grain, bytes).or_else(|_| Svm::new(context, 0, bytes))?)
            }
            AllocationKind::Usm { .. } => Self::Svm(Svm::new(context, 0, bytes)?),
        })
    }

    /// Blocks. `bytes` is as long as the allocation.
    pub fn write(&mut self, queue: &CommandQueue, bytes: &[u8]) -> Result<()> {
        let from = bytes.as_ptr().cast_mut().cast();
        match self {
            Self::Buffer(buffer) => {
                for (index, part) in bytes.chunks(MAX_COMMAND_BYTES).enumerate() {
                    let offset = index * MAX_COMMAND_BYTES;
                    // SAFETY: the write blocks, so the slice outlives it.
                    checked("clEnqueueWriteBuffer", || unsafe {
                        queue.enqueue_write_buffer(buffer, CL_BLOCKING, offset, part, &[])
                    })?;
                }
            }
            Self::Image { image, region } => {
                let (origin, region) = (ORIGIN.as_ptr(), region.as_ptr());
                // SAFETY: the write blocks and only reads `bytes`, whose size `image` checked.
                checked("clEnqueueWriteImage", || unsafe {
                    queue.enqueue_write_image(image, CL_BLOCKING, origin, region, 0, 0, from, &[])
                })?;
            }
            // SAFETY: the copy blocks, and both sides have this length.
            Self::Svm(svm) => drop(checked("clEnqueueSVMMemcpy", || unsafe {
                queue.enqueue_svm_mem_cpy(CL_BLOCKING, svm.pointer, from, bytes.len(), &[])
            })?),
        }
        Ok(())
    }

    /// Blocks. `bytes` is as long as the allocation.
    pub fn read(&self, queue: &CommandQueue, bytes: &mut [u8]) -> Result<()> {
        let to = bytes.as_mut_ptr().cast();
        match self {
            Self::Buffer(buffer) => {
                for (index, part) in bytes.chunks_mut(MAX_COMMAND_BYTES).enumerate() {
                    let offset = index * MAX_COMMAND_BYTES;
                    // SAFETY: the read blocks, so the slice outlives it.
                    checked("clEnqueueReadBuffer", || unsafe {
                        queue.enqueue_read_buffer(buffer, CL_BLOCKING, offset, part, &[])
                    })?;
                }
            }
            Self::Image { image, region } => {
                let (origin, region) = (ORIGIN.as_ptr(), region.as_ptr());
                // SAFETY: the read blocks, and fills `bytes`, whose size `image` checked.
                checked("clEnqueueReadImage", || unsafe {
                    queue.enqueue_read_image(image, CL_BLOCKING, origin, region, 0, 0, to, &[])
                })?;
            }
            // SAFETY: the copy blocks, and both sides have this length.
            Self::Svm(svm) => drop(checked("clEnqueueSVMMemcpy", || unsafe {
                queue.enqueue_svm_mem_cpy(CL_BLOCKING, to, svm.pointer, bytes.len(), &[])
            })?),
        }
        Ok(())
    }

    /// Enqueues a copy from storage that was created for the same allocation.
    pub fn copy_from(&mut self, queue: &CommandQueue, source: &Self, bytes: usize) -> Result<()> {
        match (self, source) {
            (Self::Buffer(to), Self::Buffer(from)) => {
                for at in (0..bytes).step_by(MAX_COMMAND_BYTES) {
                    let length = MAX_COMMAND_BYTES.min(bytes - at);
                    // SAFETY: the driver checks the range.
                    checked("clEnqueueCopyBuffer", || unsafe {
                        queue.enqueue_copy_buffer(from, to, at, at, length, &[])
                    })?;
                }
            }
            (Self::Image { image: to, region }, Self::Image { image: from, .. }) => {
                let origin = ORIGIN.as_ptr();
                // SAFETY: the origins and the region have three sizes each.
                checked("clEnqueueCopyImage", || unsafe {
                    queue.enqueue_copy_image(from, to, origin, origin, region.as_ptr(), &[])
                })?;
            }
            // SAFETY: both have this length, and live until the worker ends.
            (Self::Svm(to), Self::Svm(from)) => drop(checked("clEnqueueSVMMemcpy", || unsafe {
                queue.enqueue_svm_mem_cpy(CL_NON_BLOCKING, to.pointer, from.pointer, bytes, &[])
            })?),
            _ => unreachable!("one allocation has one kind of storage"),
        }
        Ok(())
    }
}

pub fn buffer(context: &Context, flags: u64, bytes: usize) -> Result<Buffer<u8>> {
    // SAFETY: no flag asks for a host pointer.
    Ok(checked("clCreateBuffer", || unsafe {
        Buffer::create(context, flags, bytes, ptr::null_mut())
    })?)
}

/// `buffer` is null for an image with storage of its own.
pub fn image(
    context: &Context,
    flags: u64,
    shape: &capture::Image,
    buffer: cl_mem,
    row_pitch: u64,
) -> Result<Image> {
    let format = cl::cl_image_format {
        image_channel_order: shape.channel_order,
        image_channel_data_type: shape.channel_type,
    };
    let description = cl::cl_image_desc {
        image_type: shape.object_type,
        image_width: shape.width as usize,
        image_height: shape.height as usize,
        image_depth: shape.depth as usize,
        image_array_size: shape.array_size as usize,
        image_row_pitch: if shape.object_type == cl::CL_MEM_OBJECT_IMAGE2D {
            row_pitch as usize
        } else {
            0
        },
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer,
    };
    // SAFETY: both structures outlive the call, and no flag asks for a host pointer.
    let image = checked("clCreateImage", || unsafe {
        Image::create(context, flags, &format, &description, ptr::null_mut())
    })?;
    if checked("clGetImageInfo", || image.element_size())? != shape.pixel_bytes as usize {
        return Err(Error::Rejected("an image's pixel size is not that of its format".to_owned()));
    }
    Ok(image)
}

impl Storage {
    /// `None` for SVM.
    pub fn handle(&self) -> Option<cl_mem> {
        match self {
            Self::Buffer(buffer) => Some(buffer.get()),
            Self::Image { image, .. } => Some(image.get()),
            Self::Svm(_) => None,
        }
    }
}

impl Svm {
    fn new(context: &Context, grain: u64, bytes: usize) -> Result<Self> {
        let (context, flags) = (context.get(), cl::CL_MEM_READ_WRITE | grain);
        // SAFETY: the device has SVM, and 0 asks for the default alignment.
        let pointer = checked("clSVMAlloc", || unsafe { cl::svm_alloc(context, flags, bytes, 0) })?;
        Ok(Self { context, pointer })
    }
}

impl Drop for Svm {
    fn drop(&mut self) {
        // SAFETY: it came from this context, which is released later.
        let _ = checked("clSVMFree", || unsafe { cl::svm_free(self.context, self.pointer) });
    }
}
