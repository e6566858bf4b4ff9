//! Kernels, what the driver says of them, and the sizes of a launch.

use cl3::kernel as cl;
use cl3::types::cl_kernel;

use super::context::Context;
use super::error::Result;
use super::query;
use crate::model::{KernelId, KernelResources, Work, WorkSize, text};
use crate::protocol::{Grid, Parameter};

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

/// As `clEnqueueNDRangeKernel` takes them. Unused dimensions are 0.
#[derive(Clone, Copy)]
pub struct LaunchSizes {
    pub(super) dimensions: u32,
    pub(super) offset: Option<[usize; 3]>,
    pub(super) global: [usize; 3],
    pub(super) local: Option<[usize; 3]>,
}

impl LaunchSizes {
    pub fn new(grid: &Grid, offset: Option<&[u64]>) -> Self {
        let padded = |sizes: &[u64]| [0, 1, 2].map(|axis| *sizes.get(axis).unwrap_or(&0) as usize);
        Self {
            dimensions: grid.global.len().min(3) as u32,
            offset: offset.map(padded),
            global: padded(&grid.global),
            local: grid.local.as_deref().map(padded),
        }
    }
}

impl From<NdRange> for LaunchSizes {
    fn from(range: NdRange) -> Self {
        let (global, local) = ([range.items(), 0, 0], Some([range.group_size, 0, 0]));
        Self { dimensions: 1, offset: None, global, local }
    }
}

pub struct Kernel {
    context: Context,
    pub(super) raw: cl_kernel,
    id: KernelId,
    group_limit: usize,
}

impl Kernel {
    pub(super) fn adopt(context: &Context, raw: cl_kernel, name: &str, build: u64) -> Self {
        let mut kernel = Self { context: context.clone(), raw, id: name.into(), group_limit: 1 };
        let resources = kernel.resources();
        context.log(|log| log.described(kernel.id.clone(), resources, build));
        let own_limit = resources.work_group_limit.unwrap_or(1) as usize;
        kernel.group_limit = own_limit.clamp(1, context.limits().max_group);
        kernel
    }

    /// The largest power of two up to `wanted` that both this kernel and the device allow.
    pub fn group_size(&self, wanted: usize) -> usize {
        1 << wanted.clamp(1, self.group_limit).ilog2()
    }

    /// The local memory includes that of the arguments that have been set.
    pub fn resources(&self) -> KernelResources {
        KernelResources {
            work_group_limit: self.work_group_info(cl::CL_KERNEL_WORK_GROUP_SIZE),
            private_memory_bytes: self.work_group_info(cl::CL_KERNEL_PRIVATE_MEM_SIZE),
            local_memory_bytes: self.work_group_info(cl::CL_KERNEL_LOCAL_MEM_SIZE),
        }
    }

    pub fn work_group_info(&self, query: u32) -> Option<u64> {
        get!(u64, clGetKernelWorkGroupInfo(self.raw, self.context.device(), query)).ok()
    }

    /// The attribute `reqd_work_group_size`, or zeros without it.
    pub fn required_group_size(&self) -> Option<[usize; 3]> {
        let query = cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        get!([usize; 3], clGetKernelWorkGroupInfo(self.raw, self.context.device(), query)).ok()
    }

    /// The work-items that share a hardware thread, in a work-group of this size.
    pub fn sub_group_size(&self, group_size: usize) -> Option<u64> {
        if self.context.limits().version < (2, 1) {
            return None;
        }
        let (device, query) = (self.context.device(), cl::CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE);
        let (size, input) = (size_of::<usize>(), (&raw const group_size).cast());
        get!(u64, clGetKernelSubGroupInfo(self.raw, device, query, size, input)).ok()
    }

    pub fn parameter_count(&self) -> Result<u32> {
        Ok(get!(u32, clGetKernelInfo(self.raw, cl::CL_KERNEL_NUM_ARGS))?)
    }

    /// Drivers need know none of it unless the program was built with `-cl-kernel-arg-info`.
    pub fn parameter(&self, index: u32) -> Parameter {
        if self.context.limits().version < (1, 2) {
            return Parameter::default();
        }
        let name = |query| {
            let answer = query::info("clGetKernelArgInfo", |size, into, size_out| {
                call!(clGetKernelArgInfo(self.raw, index, query, size, into, size_out))
            });
            Some(text::name(&answer.ok()?.bytes)).filter(|name| !name.is_empty())
        };
        let access =
            get!(u32, clGetKernelArgInfo(self.raw, index, cl::CL_KERNEL_ARG_ACCESS_QUALIFIER)).ok();
        let is_const =
            get!(u64, clGetKernelArgInfo(self.raw, index, cl::CL_KERNEL_ARG_TYPE_QUALIFIER))
                .is_ok_and(|bits| bits & u64::from(cl::CL_KERNEL_ARG_TYPE_CONST) != 0);
        Parameter {
            name: name(cl::CL_KERNEL_ARG_NAME),
            type_name: name(cl::CL_KERNEL_ARG_TYPE_NAME),
            is_read_only: is_const || access == Some(cl::CL_KERNEL_ARG_ACCESS_READ_ONLY),
            is_write_only: access == Some(cl::CL_KERNEL_ARG_ACCESS_WRITE_ONLY),
        }
    }

    pub(super) fn work(&self, sizes: LaunchSizes) -> Work {
        let [global, local] = [sizes.global, sizes.local.unwrap_or_default()]
            .map(|sizes| sizes.map(|size| size as u64));
        Work::Kernel { kernel: self.id.clone(), work_size: Some(WorkSize { global, local }) }
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        release!(clReleaseKernel(self.raw));
    }
}
