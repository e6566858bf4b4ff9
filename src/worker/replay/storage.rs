//! One allocation on the device: a buffer, an image or SVM.

use std::rc::Rc;

use cl3::memory as cl;

use crate::capture::{Allocation, AllocationKind};
use crate::units;
use crate::worker::driver::{Context, Image, MAX_COMMAND_BYTES, MemObject, Queue, Result, Svm};

const ACCESS_FLAGS: u64 = cl::CL_MEM_READ_WRITE | cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_ONLY;

pub enum Storage {
    Buffer(Rc<MemObject>),
    Image(Image),
    Svm(Rc<Svm>),
}

impl Storage {
    /// USM becomes SVM. Where there is no SVM, both become buffers.
    pub fn create(context: &Context, allocation: &Allocation) -> anyhow::Result<Self> {
        let (bytes, flags, limits) =
            (allocation.bytes as usize, allocation.flags, context.limits());
        if bytes > limits.max_allocation {
            let [wanted, most] = [allocation.bytes, limits.max_allocation as u64].map(units::bytes);
            return Err(rejected!("an allocation takes {wanted}, and the device allows {most}"));
        }
        let buffer = |flags| MemObject::buffer(context, flags, bytes, "captured").map(Rc::new);
        let svm = |grain| Svm::new(context, grain, bytes, "captured").map(Rc::new);
        Ok(match &allocation.kind {
            // Where the buffer lies decides how fast it is.
            AllocationKind::Buffer => {
                Self::Buffer(buffer(flags & (ACCESS_FLAGS | cl::CL_MEM_ALLOC_HOST_PTR))?)
            }
            AllocationKind::Image(shape) => {
                Self::Image(Image::new(context, flags & ACCESS_FLAGS, shape, None)?)
            }
            _ if !limits.has_svm => Self::Buffer(buffer(cl::CL_MEM_READ_WRITE)?),
            AllocationKind::Svm { .. } => {
                let grain = flags & (cl::CL_MEM_SVM_FINE_GRAIN_BUFFER | cl::CL_MEM_SVM_ATOMICS);
                Self::Svm(svm(grain).or_else(|_| svm(0))?)
            }
            AllocationKind::Usm { .. } => Self::Svm(svm(0)?),
        })
    }

    pub fn svm(&self) -> Option<&Svm> {
        if let Self::Svm(svm) = self { Some(svm) } else { None }
    }

    /// Blocks. `bytes` is as long as the allocation.
    pub fn write(&self, queue: &Queue, bytes: &[u8]) -> Result<()> {
        match self {
            Self::Buffer(buffer) => (bytes.chunks(MAX_COMMAND_BYTES).enumerate())
                .try_for_each(|(index, part)| buffer.write(queue, index * MAX_COMMAND_BYTES, part)),
            Self::Image(image) => image.write(queue, bytes),
            Self::Svm(svm) => svm.write(queue, 0, bytes),
        }
    }

    /// Blocks. `bytes` is as long as the allocation.
    pub fn read(&self, queue: &Queue, bytes: &mut [u8]) -> Result<()> {
        match self {
            Self::Buffer(buffer) => (bytes.chunks_mut(MAX_COMMAND_BYTES).enumerate())
                .try_for_each(|(index, part)| buffer.read(queue, index * MAX_COMMAND_BYTES, part)),
            Self::Image(image) => image.read(queue, bytes),
            Self::Svm(svm) => svm.read(queue, 0, bytes),
        }
    }

    /// Enqueues a copy from storage that was created for the same allocation.
    pub fn copy_from(&self, queue: &Queue, source: &Self, bytes: usize) -> Result<()> {
        match (self, source) {
            (Self::Buffer(to), Self::Buffer(from)) => {
                (0..bytes).step_by(MAX_COMMAND_BYTES).try_for_each(|at| {
                    to.copy_from(queue, from, at..bytes.min(at + MAX_COMMAND_BYTES), None)
                })
            }
            (Self::Image(to), Self::Image(from)) => to.copy_from(queue, from),
            (Self::Svm(to), Self::Svm(from)) => to.copy_from(queue, from),
            _ => unreachable!("one allocation has one kind of storage"),
        }
    }
}
