//! Command queues, launches and their events.

use std::ptr;
use std::rc::Rc;

use cl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use cl3::error_codes::CL_INVALID_QUEUE_PROPERTIES;
use cl3::event as cl;
use cl3::types::{cl_command_queue, cl_command_queue_properties, cl_event};

use super::{ClKernel, ClSession, NdRange, Result};
use crate::model::{Timestamps, Work};
use crate::opencl::error::Error as DriverError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueOrder {
    InOrder,
    OutOfOrder,
}

pub struct ClQueue {
    pub(super) session: ClSession,
    pub(super) raw: cl_command_queue,
    pub has_profiling: bool,
    trailing_kernel: Option<Rc<ClKernel>>,
}

/// Creates a queue from its profiling flag, and says whether that was set. rusticl refuses it on a
/// device without timestamps.
pub fn with_profiling_if_possible<Queue>(
    create: impl Fn(cl_command_queue_properties) -> Result<Queue, DriverError>,
) -> Result<(Queue, bool), DriverError> {
    match create(CL_QUEUE_PROFILING_ENABLE) {
        Err(error) if error.code == CL_INVALID_QUEUE_PROPERTIES => Ok((create(0)?, false)),
        outcome => Ok((outcome?, true)),
    }
}

/// The `cl_event` of an enqueued command.
pub struct CommandEvent {
    session: ClSession,
    /// Null for a transfer of nothing, which is never enqueued.
    event: cl_event,
    work: Work,
}

impl ClQueue {
    /// One work-item of `trailing_kernel` follows each launch of any other kernel. AMD's Southern Islands
    /// cards on amdgpu-pro give wrong results without that.
    pub fn new(
        session: &ClSession,
        order: QueueOrder,
        trailing_kernel: Option<Rc<ClKernel>>,
    ) -> Result<Self> {
        let ordering = match order {
            QueueOrder::InOrder => 0,
            QueueOrder::OutOfOrder => CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        };
        // The OpenCL 1 call, because its successor hangs or crashes older drivers.
        let (raw, has_profiling) = with_profiling_if_possible(|profiling| {
            create!(clCreateCommandQueue(session.0.handle, session.0.device, profiling | ordering))
        })?;
        Ok(Self { session: session.clone(), raw, has_profiling, trailing_kernel })
    }

    pub fn session(&self) -> &ClSession {
        &self.session
    }

    pub fn launch(&self, kernel: &ClKernel, range: NdRange) -> Result<()> {
        self.enqueue(kernel, range, None, ptr::null_mut())?;
        self.enqueue_trailing_kernel(kernel)
    }

    /// The event is the launch's alone: the trailing kernel is outside it.
    pub fn launch_with_event(
        &self,
        kernel: &ClKernel,
        range: NdRange,
        after: Option<&CommandEvent>,
    ) -> Result<CommandEvent> {
        let mut command = CommandEvent::new(&self.session, kernel.work(range));
        self.enqueue(kernel, range, after, command.event_slot())?;
        self.enqueue_trailing_kernel(kernel)?;
        Ok(command)
    }

    fn enqueue_trailing_kernel(&self, launched: &ClKernel) -> Result<()> {
        match &self.trailing_kernel {
            Some(trailing_kernel) if trailing_kernel.raw != launched.raw => {
                self.enqueue(trailing_kernel, NdRange::ONE_ITEM, None, ptr::null_mut())
            }
            _ => Ok(()),
        }
    }

    fn enqueue(
        &self,
        kernel: &ClKernel,
        range: NdRange,
        after: Option<&CommandEvent>,
        event: *mut cl_event,
    ) -> Result<()> {
        let (waits, wait_list) = after.map_or((0, ptr::null()), |last| (1, &raw const last.event));
        call!(clEnqueueNDRangeKernel(
            self.raw,
            kernel.raw,
            1,
            ptr::null(),
            &range.items(),
            &range.group_size,
            waits,
            wait_list,
            event,
        ))?;
        self.session.event_log().count(&kernel.work(range));
        Ok(())
    }

    pub(super) fn flush(&self) -> Result<()> {
        Ok(call!(clFlush(self.raw))?)
    }

    pub fn finish(&self) -> Result<()> {
        Ok(call!(clFinish(self.raw))?)
    }
}

impl Drop for ClQueue {
    fn drop(&mut self) {
        release!(clReleaseCommandQueue(self.raw));
    }
}

impl CommandEvent {
    pub(super) fn new(session: &ClSession, work: Work) -> Self {
        Self { session: session.clone(), event: ptr::null_mut(), work }
    }

    pub(super) fn event_slot(&mut self) -> *mut cl_event {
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
        let query_value = |query| {
            let mut timestamp = 0_u64;
            let into = (&raw mut timestamp).cast();
            call!(clGetEventProfilingInfo(self.event, query, 8, into, ptr::null_mut()))
                .map_or(0, |()| timestamp)
        };
        let timestamps = Timestamps {
            queued: query_value(cl::CL_PROFILING_COMMAND_QUEUED),
            submit: query_value(cl::CL_PROFILING_COMMAND_SUBMIT),
            start: query_value(cl::CL_PROFILING_COMMAND_START),
            end: query_value(cl::CL_PROFILING_COMMAND_END),
        };
        self.session.event_log().time(&self.work, timestamps);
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
    use super::super::ClProgram;
    use super::super::testing::pocl;
    use super::*;
    use crate::model::ProgramEvent;

    #[test]
    fn the_trailing_kernel_follows_each_launch_and_is_never_the_one_timed() {
        let (session, events) = pocl();
        session.trust_timer();
        let source = "kernel void trailer() {} kernel void real() {}";
        let program = ClProgram::new(&session, source.into()).unwrap().build().unwrap();
        let trailing_kernel = Rc::new(program.kernel("trailer").unwrap());
        let queue = ClQueue::new(&session, QueueOrder::InOrder, Some(trailing_kernel)).unwrap();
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
