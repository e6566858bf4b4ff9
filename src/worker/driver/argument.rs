//! Sets a kernel's arguments. OpenCL does not retain them: the caller keeps them alive while it
//! launches the kernel.

use std::ptr;

use cl3::kernel::CL_KERNEL_EXEC_INFO_SVM_PTRS;
use cl3::types::cl_sampler;

use super::array::DeviceArray;
use super::buffer::MemObject;
use super::context::Context;
use super::error::Result;
use super::kernel::Kernel;
use super::svm::Svm;

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Array(&'a DeviceArray<'a>),
    Memory(&'a MemObject),
    Svm {
        memory: &'a Svm,
        offset: usize,
    },
    Sampler(&'a Sampler),
    Uint(u32),
    Float(f32),
    Bytes(&'a [u8]),
    /// Local memory, or a null buffer.
    NoValue {
        bytes: usize,
    },
}

impl Kernel {
    pub fn bind(&self, arguments: &[Argument]) -> Result<()> {
        arguments.iter().zip(0..).try_for_each(|(&argument, index)| self.set(index, argument))
    }

    pub fn set(&self, index: u32, argument: Argument) -> Result<()> {
        match argument {
            Argument::Array(array) => self.set_value(index, &array.raw()),
            Argument::Memory(object) => self.set_value(index, &object.raw),
            Argument::Sampler(sampler) => self.set_value(index, &sampler.0),
            Argument::Uint(value) => self.set_value(index, &value),
            Argument::Float(value) => self.set_value(index, &value),
            Argument::Bytes(bytes) => self.set_value(index, bytes),
            Argument::NoValue { bytes } => {
                Ok(call!(clSetKernelArg(self.raw, index, bytes, ptr::null()))?)
            }
            Argument::Svm { memory, offset } => {
                let pointer = memory.pointer.wrapping_byte_add(offset);
                Ok(call!(clSetKernelArgSVMPointer(self.raw, index, pointer))?)
            }
        }
    }

    fn set_value<T: ?Sized>(&self, index: u32, value: &T) -> Result<()> {
        Ok(call!(clSetKernelArg(self.raw, index, size_of_val(value), ptr::from_ref(value).cast()))?)
    }

    /// Names the SVM that the kernel may reach through pointers in its data.
    pub fn allow_svm<'a>(&self, allocations: impl Iterator<Item = &'a Svm>) -> Result<()> {
        let pointers: Vec<_> = allocations.map(|svm| svm.pointer).collect();
        if !pointers.is_empty() {
            let (size, list) = (size_of_val(&pointers[..]), pointers.as_ptr().cast());
            call!(clSetKernelExecInfo(self.raw, CL_KERNEL_EXEC_INFO_SVM_PTRS, size, list))?;
        }
        Ok(())
    }
}

pub struct Sampler(cl_sampler);

impl Sampler {
    pub fn new(context: &Context, normalized: bool, addressing: u32, filter: u32) -> Result<Self> {
        Ok(Self(create!(clCreateSampler(context.raw(), normalized.into(), addressing, filter))?))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        release!(clReleaseSampler(self.0));
    }
}
