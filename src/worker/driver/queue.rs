//! Command queues, launches and their events.

use std::ptr;
use std::rc::Rc;

use cl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use cl3::error_codes::CL_INVALID_QUEUE_PROPERTIES;
use cl3::event as cl;
use cl3::types::{cl_command_queue, cl_event};

use super::context::Context;
use super::error::Result;
use super::kernel::{Kernel, LaunchSizes, NdRange};
use crate::model::{Timestamps, Work};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueOrder {
    InOrder,
    OutOfOrder,
}

pub struct Queue {
    context: Context,
    pub(super) raw: cl_command_queue,
    pub has_profiling: bool,
    trailing_kernel: Option<Rc<Kernel>>,
}

/// The `cl_event` of an enqueued command.
pub struct CommandEvent {
    context: Context,
    /// Null for a transfer of nothing, which is never enqueued.
    event: cl_event,
    work: Work,
}

impl Queue {
    /// One work-item of `trailing_kernel` follows each launch of any other kernel. AMD's Southern Islands
    /// cards on amdgpu-pro give wrong results without that.
    pub fn new(
        context: &Context,
        order: QueueOrder,
        trailing_kernel: Option<Rc<Kernel>>,
    ) -> Result<Self> {
        let ordering = match order {
            QueueOrder::InOrder => 0,
            QueueOrder::OutOfOrder => CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        };
        // The OpenCL 1 call, because its successor hangs or crashes older drivers.
        let create = |flags| create!(clCreateCommandQueue(context.raw(), context.device(), flags));
        let (raw, has_profiling) = match create(ordering | CL_QUEUE_PROFILING_ENABLE) {
            // rusticl refuses profiling on a device without timestamps.
            Err(error) if error.code == CL_INVALID_QUEUE_PROPERTIES => (create(ordering)?, false),
            outcome => (outcome?, true),
        };
        Ok(Self { context: context.clone(), raw, has_profiling, trailing_kernel })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn launch(&self, kernel: &Kernel, sizes: impl Into<LaunchSizes>) -> Result<()> {
        self.enqueue(kernel, sizes.into(), None, ptr::null_mut())
    }

    pub fn launch_and_finish(&self, kernel: &Kernel, range: NdRange) -> Result<()> {
        self.launch(kernel, range).and_then(|()| self.finish())
    }

    /// The event is the launch's alone: the trailing kernel is outside it.
    pub fn launch_with_event(
        &self,
        kernel: &Kernel,
        sizes: impl Into<LaunchSizes>,
        after: Option<&CommandEvent>,
    ) -> Result<CommandEvent> {
        let sizes = sizes.into();
        let mut command = CommandEvent::new(&self.context, kernel.work(sizes));
        self.enqueue(kernel, sizes, after, command.slot())?;
        Ok(command)
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        sizes: LaunchSizes,
        after: Option<&CommandEvent>,
        event: *mut cl_event,
    ) -> Result<()> {
        let (waits, wait_list) = after.map_or((0, ptr::null()), |last| (1, &raw const last.event));
        let [offset, local] = [&sizes.offset, &sizes.local]
            .map(|sizes| sizes.as_ref().map_or(ptr::null(), |sizes| sizes.as_ptr()));
        let (dimensions, global) = (sizes.dimensions, sizes.global.as_ptr());
        call!(clEnqueueNDRangeKernel(
            self.raw, kernel.raw, dimensions, offset, global, local, waits, wait_list, event
        ))?;
        self.context.log(|log| log.count(&kernel.work(sizes)));
        match &self.trailing_kernel {
            Some(trailing) if trailing.raw != kernel.raw => {
                self.launch(trailing, NdRange::ONE_ITEM)
            }
            _ => Ok(()),
        }
    }

    pub(super) fn flush(&self) -> Result<()> {
        Ok(call!(clFlush(self.raw))?)
    }

    pub fn finish(&self) -> Result<()> {
        Ok(call!(clFinish(self.raw))?)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        release!(clReleaseCommandQueue(self.raw));
    }
}

impl CommandEvent {
    pub(super) fn new(context: &Context, work: Work) -> Self {
        Self { context: context.clone(), event: ptr::null_mut(), work }
    }

    pub(super) fn slot(&mut self) -> *mut cl_event {
        &raw mut self.event
    }

    /// Fails if the command failed, which `clFinish` need not report.
    pub fn wait(&self) -> Result<()> {
        if !self.event.is_null() {
            call!(clWaitForEvents(1, &self.event))?;
        }
        Ok(())
    }

    /// Waits first, since some drivers give zeros until then. A timestamp that is refused is 0.
    pub fn timestamps(self) -> Result<Timestamps> {
        if self.event.is_null() {
            return Ok(Timestamps::default());
        }
        self.wait()?;
        let stamp = |query| get!(u64, clGetEventProfilingInfo(self.event, query)).unwrap_or(0);
        let timestamps = Timestamps {
            queued: stamp(cl::CL_PROFILING_COMMAND_QUEUED),
            submit: stamp(cl::CL_PROFILING_COMMAND_SUBMIT),
            start: stamp(cl::CL_PROFILING_COMMAND_START),
            end: stamp(cl::CL_PROFILING_COMMAND_END),
        };
        self.context.log(|log| log.time(&self.work, timestamps));
        Ok(timestamps)
    }
}

impl Drop for CommandEvent {
    fn drop(&mut self) {
        if !self.event.is_null() {
            release!(clReleaseEvent(self.event));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Program;
    use super::super::testing::pocl;
    use super::*;
    use crate::model::ProgramEvent;

    #[test]
    fn the_trailing_kernel_follows_each_launch_and_is_never_the_one_timed() {
        let (context, events) = pocl();
        context.trust_timer();
        let source = "kernel void trailer() {} kernel void real() {}";
        let program = Program::from_source(&context, source, "").unwrap();
        let trailing_kernel = Rc::new(program.kernel("trailer").unwrap());
        let queue = Queue::new(&context, QueueOrder::InOrder, Some(trailing_kernel)).unwrap();
        let real = program.kernel("real").unwrap();

        queue.launch(&real, NdRange::ONE_ITEM).unwrap();
        queue.launch_with_event(&real, NdRange::ONE_ITEM, None).unwrap().timestamps().unwrap();
        queue.finish().unwrap();

        let seen = events().into_iter().filter_map(|event| match event {
            ProgramEvent::Counted { work: Work::Kernel { kernel, .. }, count, .. } => {
                Some(format!("{count} of {kernel}"))
            }
            ProgramEvent::Timed { work: Work::Kernel { kernel, .. }, weight, .. } => {
                Some(format!("timed {kernel} for {weight}"))
            }
            _ => None,
        });
        assert_eq!(seen.collect::<Vec<_>>(), ["2 of real", "timed real for 2", "2 of trailer"]);
    }
}
