//! cltop's own kernels, which a replayed one is measured against.

use cl3::types::cl_device_id;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};

use super::{Grid, Result, build, storage};
use crate::capture::CodeKind;
use crate::worker::driver::Limits;
use crate::worker::driver::call::checked;

/// NVIDIA reports its first-level cache, so the reported size alone would be too little.
const EVICTION_BYTES: std::ops::RangeInclusive<usize> = 128 << 20..=512 << 20;
/// A `uint16`.
const BYTES_PER_ITEM: usize = 64;

pub struct Probes {
    pub empty: Kernel,
    pub evict: Kernel,
    zeros: Option<Buffer<u8>>,
}

impl Probes {
    pub fn build(context: &Context, device: cl_device_id) -> Result<Self> {
        let source = include_bytes!("../../../kernels/replay.cl");
        let (program, _) = build::program(context, device, CodeKind::Source, source, "")?;
        let kernel = |name| checked("clCreateKernel", || Kernel::create(&program, name));
        Ok(Self { empty: kernel("empty")?, evict: kernel("evict")?, zeros: None })
    }

    /// Returns the sizes to launch `evict` with.
    pub fn prepare_eviction(
        &mut self,
        context: &Context,
        queue: &CommandQueue,
        limits: &Limits,
    ) -> Result<Grid> {
        let wanted = (limits.cache * 2).clamp(*EVICTION_BYTES.start(), *EVICTION_BYTES.end());
        let bytes = 1 << wanted.min(limits.max_allocation).max(BYTES_PER_ITEM).ilog2();
        if self.zeros.is_none() {
            let mut zeros = storage::buffer(context, CL_MEM_READ_WRITE, bytes)?;
            // SAFETY: the range is the whole buffer, and the driver copies the pattern.
            checked("clEnqueueFillBuffer", || unsafe {
                queue.enqueue_fill_buffer(&mut zeros, &[0; BYTES_PER_ITEM], 0, bytes, &[])
            })?;
            // SAFETY: the parameter is a buffer, which lives as long as the kernel.
            checked("clSetKernelArg", || unsafe { self.evict.set_arg(0, &zeros.get()) })?;
            self.zeros = Some(zeros);
        }
        Ok(Grid { global: vec![(bytes / BYTES_PER_ITEM) as u64], local: None })
    }
}
