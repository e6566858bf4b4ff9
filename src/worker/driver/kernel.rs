//! Kernels, their arguments and their work sizes.

use std::ptr;

use cl3::kernel as cl;
use cl3::types::cl_kernel;

use super::{ClSession, DeviceArray, Image, Result};
use crate::model::{KernelId, KernelResources, Work, WorkSize};

#[derive(Clone, Copy)]
pub enum Argument<'a> {
    Array(&'a DeviceArray<'a>),
    Image(&'a Image),
    Uint(u32),
    Float(f32),
}

/// A launch's work-items, in one dimension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NdRange {
    pub groups: usize,
    pub group_size: usize,
}

impl NdRange {
    pub const ONE_ITEM: Self = Self { groups: 1, group_size: 1 };

    pub fn items(self) -> usize {
        self.groups * self.group_size
    }
}

pub struct ClKernel {
    pub(super) raw: cl_kernel,
    pub(super) id: KernelId,
    group_limit: usize,
}

impl ClKernel {
    pub(super) fn adopt(session: &ClSession, raw: cl_kernel, name: &str, build: u64) -> Self {
        let query_value = |query, size| {
            // The second word is slack for a driver that writes more than it was asked for.
            let mut value = [0_u64; 2];
            let (device, into) = (session.0.device, value.as_mut_ptr().cast());
            call!(clGetKernelWorkGroupInfo(raw, device, query, size, into, ptr::null_mut()))
                .ok()?;
            Some(value[0])
        };
        let resources = KernelResources {
            work_group_limit: query_value(cl::CL_KERNEL_WORK_GROUP_SIZE, size_of::<usize>()),
            private_memory_bytes: query_value(cl::CL_KERNEL_PRIVATE_MEM_SIZE, size_of::<u64>()),
            local_memory_bytes: query_value(cl::CL_KERNEL_LOCAL_MEM_SIZE, size_of::<u64>()),
        };
        let id = KernelId::from(name);
        session.event_log().described(id.clone(), resources, build);
        let own_limit = resources.work_group_limit.unwrap_or(1) as usize;
        let group_limit = own_limit.clamp(1, session.limits().max_group);
        Self { raw, id, group_limit }
    }

    /// The largest power of two up to `wanted` that both this kernel and the device allow.
    pub fn group_size(&self, wanted: usize) -> usize {
        1 << wanted.clamp(1, self.group_limit).ilog2()
    }

    /// OpenCL does not retain arguments: the caller keeps them alive while it launches the kernel.
    pub fn bind(&self, arguments: &[Argument]) -> Result<()> {
        arguments.iter().zip(0..).try_for_each(|(argument, index)| match argument {
            Argument::Array(array) => self.set(index, array.raw()),
            Argument::Image(image) => self.set(index, image.raw()),
            Argument::Uint(value) => self.set(index, *value),
            Argument::Float(value) => self.set(index, *value),
        })
    }

    fn set<T>(&self, index: u32, value: T) -> Result<()> {
        Ok(call!(clSetKernelArg(self.raw, index, size_of::<T>(), (&raw const value).cast()))?)
    }

    pub(super) fn work(&self, range: NdRange) -> Work {
        let [global, local] = [range.items(), range.group_size].map(|size| [size as u64, 0, 0]);
        Work::Kernel { kernel: self.id.clone(), work_size: Some(WorkSize { global, local }) }
    }
}

impl Drop for ClKernel {
    fn drop(&mut self) {
        release!(clReleaseKernel(self.raw));
    }
}
