//! A captured launch on a device: its memory, builds of its kernel, and runs of them.
//!
//! Replay wants an event for each launch, so it uses opencl3's own types. If one of them panics on
//! a lost device, that ends only the worker.

mod build;
mod memory;
mod probes;
mod replayer;
mod resources;
mod storage;

use std::ptr;

use cl3::types::cl_device_id;
use memmap2::Mmap;
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::event::Event;
use opencl3::kernel::Kernel;

use self::build::BuiltKernel;
use self::memory::Memory;
use self::probes::Probes;
pub use self::replayer::Replayer;
use super::driver::call::checked;
use super::driver::{Limits, with_profiling_if_possible};
use crate::capture::Launch;
use crate::model::{Device, Nanos, Quirk, Timestamps, clock};
use crate::protocol::Grid;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Driver(#[from] crate::opencl::error::Error),
    /// The code or the sizes were refused, and the context is still sound.
    #[error("{0}")]
    Rejected(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// How long one launch took.
#[derive(Debug, Clone, Copy)]
pub struct LaunchTime {
    /// START to END, if the timestamps are possible.
    pub event_ns: Option<Nanos>,
    pub host_ns: Nanos,
}

pub struct ReplayDevice {
    // Released before the context.
    memory: Memory,
    probes: Option<Probes>,
    queue: CommandQueue,
    context: Context,
    handle: cl_device_id,
    limits: Limits,
    launch: Launch,
    needs_trailing_kernel: bool,
}

impl ReplayDevice {
    /// `launch` is valid, and `contents` are its own.
    pub fn open(
        handle: cl_device_id,
        device: &Device,
        launch: Launch,
        contents: Mmap,
    ) -> Result<Self> {
        let limits = Limits::query(handle, device);
        let cl_device = opencl3::device::Device::new(handle);
        let context = checked("clCreateContext", || Context::from_device(&cl_device))?;
        let (queue, _) = with_profiling_if_possible(|profiling| {
            checked("clCreateCommandQueue", || CommandQueue::create_default(&context, profiling))
        })?;
        let memory = Memory::create(&context, &limits, &launch, contents)?;
        let needs_trailing_kernel = device.has_quirk(Quirk::TRAILING_EMPTY_KERNEL);
        let probes = needs_trailing_kernel.then(|| Probes::build(&context, handle)).transpose()?;
        Ok(Self { memory, probes, queue, context, handle, limits, launch, needs_trailing_kernel })
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Writes every allocation afresh. Those in `cleared` get zeros, now and at each restore.
    pub fn upload(&mut self, cleared: &[usize]) -> Result<()> {
        self.memory.upload(&self.queue, cleared)
    }

    /// Enqueues the restoring of all that the kernel may write.
    pub fn restore(&mut self, kernel: &BuiltKernel) -> Result<()> {
        kernel.writable.iter().try_for_each(|&index| self.memory.restore(&self.queue, index))
    }

    /// Reads each allocation that has contents after the launch, to where its `before` lies.
    pub fn download(&self, output: &mut [u8]) -> Result<()> {
        self.memory.download(&self.queue, output)
    }

    pub fn enqueue(&self, kernel: &BuiltKernel, grid: &Grid) -> Result<()> {
        self.enqueue_at(&kernel.kernel, grid, self.launch.offset.as_deref()).map(drop)
    }

    pub fn run(&self, kernel: &BuiltKernel, grid: &Grid) -> Result<LaunchTime> {
        self.time(|| self.enqueue_at(&kernel.kernel, grid, self.launch.offset.as_deref()))
    }

    pub fn run_empty(&mut self, grid: &Grid) -> Result<LaunchTime> {
        let probes = self.take_probes()?;
        let time = self.time(|| self.enqueue_at(&probes.empty, grid, None));
        self.probes = Some(probes);
        time
    }

    pub fn evict_caches(&mut self) -> Result<()> {
        let mut probes = self.take_probes()?;
        let outcome = probes.prepare_eviction(&self.context, &self.queue, &self.limits);
        let outcome = outcome.and_then(|grid| self.enqueue_at(&probes.evict, &grid, None));
        self.probes = Some(probes);
        outcome.map(drop)
    }

    pub fn finish(&self) -> Result<()> {
        Ok(checked("clFinish", || self.queue.finish())?)
    }

    fn take_probes(&mut self) -> Result<Probes> {
        self.probes.take().map_or_else(|| Probes::build(&self.context, self.handle), Ok)
    }

    fn time(&self, enqueue: impl FnOnce() -> Result<Event>) -> Result<LaunchTime> {
        self.finish()?;
        let started = clock::now();
        let event = enqueue()?;
        self.finish()?;
        let host_ns = clock::now() - started;
        // Some drivers report a kernel's failure only through its event.
        checked("clWaitForEvents", || event.wait())?;
        let stamp = |read: fn(&Event) -> opencl3::Result<u64>| {
            checked("clGetEventProfilingInfo", || read(&event)).unwrap_or(0)
        };
        let timestamps = Timestamps {
            queued: stamp(Event::profiling_command_queued),
            submit: stamp(Event::profiling_command_submit),
            start: stamp(Event::profiling_command_start),
            end: stamp(Event::profiling_command_end),
        };
        // The margin allows for the two clocks' rates and steps.
        let event_ns = timestamps.running_ns().filter(|&ns| ns <= host_ns + host_ns / 8 + 2000);
        Ok(LaunchTime { event_ns, host_ns })
    }

    fn enqueue_at(&self, kernel: &Kernel, grid: &Grid, offset: Option<&[u64]>) -> Result<Event> {
        let event = self.enqueue_alone(kernel, grid, offset)?;
        if let Some(probes) = self.probes.as_ref().filter(|_| self.needs_trailing_kernel) {
            self.enqueue_alone(&probes.empty, &Grid::one_item(), None)?;
        }
        Ok(event)
    }

    fn enqueue_alone(&self, kernel: &Kernel, grid: &Grid, offset: Option<&[u64]>) -> Result<Event> {
        use cl3::error_codes::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE};
        let padded = |sizes: &[u64]| -> [usize; 3] {
            std::array::from_fn(|axis| sizes.get(axis).map_or(0, |&size| size as usize))
        };
        let sizes = [offset, Some(&grid.global), grid.local.as_deref()].map(|it| it.map(padded));
        let [offset, global, local] =
            sizes.each_ref().map(|it| it.as_ref().map_or(ptr::null(), |sizes| sizes.as_ptr()));
        let dimensions = grid.global.len().min(3) as u32;
        // SAFETY: each array has three sizes and outlives the call. What the kernel itself does is
        // the capture's affair, which is why this runs in a worker.
        let event = checked("clEnqueueNDRangeKernel", || unsafe {
            self.queue.enqueue_nd_range_kernel(kernel.get(), dimensions, offset, global, local, &[])
        });
        event.map_err(|error| match error.code {
            CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE => Error::Rejected(format!(
                "{error}: the work-group size must divide the global size, and suit the kernel \
                 and the device"
            )),
            _ => error.into(),
        })
    }
}
