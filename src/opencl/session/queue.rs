//! Command queues, launches and their events.

use std::ptr;
use std::rc::Rc;

use cl3::command_queue::{CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE};
use cl3::event as cl;
use cl3::types::{cl_command_queue, cl_event};

use super::{Kernel, Range, Result, Session};
use crate::model::{Timestamps, Work};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    InOrder,
    OutOfOrder,
}

pub struct Queue {
    pub(super) session: Session,
    pub(super) raw: cl_command_queue,
    trailer: Option<Rc<Kernel>>,
}

/// A command that was enqueued with an event.
pub struct Command {
    session: Session,
    /// Null for a transfer of nothing, which no driver hears of.
    event: cl_event,
    work: Work,
}

impl Queue {
    /// One work-item of `trailer` follows each launch of any other kernel. AMD's Southern Islands
    /// cards on amdgpu-pro give wrong results without that.
    pub fn new(session: &Session, order: Order, trailer: Option<Rc<Kernel>>) -> Result<Self> {
        let ordering = match order {
            Order::InOrder => 0,
            Order::OutOfOrder => CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
        };
        let properties = CL_QUEUE_PROFILING_ENABLE | ordering;
        // The OpenCL 1 call, because its successor hangs or crashes older drivers.
        let raw = create!(clCreateCommandQueue(session.0.handle, session.0.device, properties))?;
        Ok(Self { session: session.clone(), raw, trailer })
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn launch(&self, kernel: &Kernel, range: Range) -> Result<()> {
        self.enqueue(kernel, range, None, ptr::null_mut())?;
        self.trail(kernel)
    }

    /// The event is the launch's alone: the trailing kernel is outside it.
    pub fn launch_with_event(
        &self,
        kernel: &Kernel,
        range: Range,
        after: Option<&Command>,
    ) -> Result<Command> {
        let mut command = Command::new(&self.session, kernel.work(range));
        self.enqueue(kernel, range, after, command.event_slot())?;
        self.trail(kernel)?;
        Ok(command)
    }

    fn trail(&self, launched: &Kernel) -> Result<()> {
        match &self.trailer {
            Some(trailer) if trailer.raw != launched.raw => {
                self.enqueue(trailer, Range::ONE_ITEM, None, ptr::null_mut())
            }
            _ => Ok(()),
        }
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        range: Range,
        after: Option<&Command>,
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
        self.session.journal().count(&kernel.work(range));
        Ok(())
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

impl Command {
    pub(super) fn new(session: &Session, work: Work) -> Self {
        Self { session: session.clone(), event: ptr::null_mut(), work }
    }

    pub(super) fn event_slot(&mut self) -> *mut cl_event {
        &raw mut self.event
    }

    /// Fails if the command did, which `clFinish` need not say.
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
        let ask = |query| {
            let mut timestamp = 0_u64;
            let into = (&raw mut timestamp).cast();
            call!(clGetEventProfilingInfo(self.event, query, 8, into, ptr::null_mut()))
                .map_or(0, |()| timestamp)
        };
        let timestamps = Timestamps {
            queued: ask(cl::CL_PROFILING_COMMAND_QUEUED),
            submit: ask(cl::CL_PROFILING_COMMAND_SUBMIT),
            start: ask(cl::CL_PROFILING_COMMAND_START),
            end: ask(cl::CL_PROFILING_COMMAND_END),
        };
        self.session.journal().time(&self.work, timestamps);
        Ok(timestamps)
    }
}

impl Drop for Command {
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
    fn the_trailer_follows_each_launch_and_is_never_the_one_timed() {
        let (session, events) = pocl();
        session.trust_timer();
        let source = "kernel void trailer() {} kernel void real() {}";
        let program = Program::new(&session, source.into()).unwrap().build().unwrap();
        let trailer = Rc::new(program.kernel("trailer").unwrap());
        let queue = Queue::new(&session, Order::InOrder, Some(trailer)).unwrap();
        let real = program.kernel("real").unwrap();

        queue.launch(&real, Range::ONE_ITEM).unwrap();
        queue.launch_with_event(&real, Range::ONE_ITEM, None).unwrap().timestamps().unwrap();
        queue.finish().unwrap();

        let seen = events().into_iter().filter_map(|event| match event {
            ProgramEvent::Counted { work: Work::Kernel { name, .. }, count, .. } => {
                Some(format!("{count} of {name}"))
            }
            ProgramEvent::Timed { work: Work::Kernel { name, .. }, weight, .. } => {
                Some(format!("timed {name} for {weight}"))
            }
            _ => None,
        });
        assert_eq!(seen.collect::<Vec<_>>(), ["2 of real", "timed real for 2", "2 of trailer"]);
    }
}
