//! A context on one device, and the queues, programs and memory that the benchmarks use in it.
//!
//! opencl3's own types make an event for every command, which adds a third to a launch on some
//! drivers, and panic when a release fails. These go straight to the entry points that cl3 loads.

#[macro_use]
mod entry_points;
mod array;
pub mod call;
mod event_log;
mod host;
mod image;
mod kernel;
pub mod library;
mod limits;
mod program;
pub mod query;
mod queue;
mod svm;
mod transfer;

use std::cell::{RefCell, RefMut};
use std::ptr;
use std::rc::Rc;

use cl3::types::{cl_context, cl_device_id};

pub use array::{DeviceArray, WORD};
pub use host::{PageableMemory, PinnedMemory};
pub use image::Image;
pub use kernel::{Argument, ClKernel, NdRange};
pub use limits::Limits;
pub use program::{Built, ClProgram};
pub use queue::{ClQueue, CommandEvent, QueueOrder, with_profiling_if_possible};
pub use svm::SvmBuffer;
pub use transfer::MapAccess;

use self::event_log::EventLog;
use crate::model::{Device, EventSink, ProcessId};
use crate::units;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Driver(#[from] crate::opencl::error::Error),
    #[error("the kernels did not compile: {0}")]
    Build(String),
    #[error("{count} words from {start} are outside an array of {len}")]
    OutOfRange { start: usize, count: usize, len: usize },
    #[error("{wanted} words do not fit in an array whose capacity is fixed at {capacity}")]
    FixedCapacity { wanted: usize, capacity: usize },
    #[error("the host has no {} to spare", units::bytes(*.0 as u64))]
    HostMemory(usize),
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        use cl3::error_codes::{CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY};
        match self {
            Self::Driver(error) => {
                [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY].contains(&error.code)
            }
            other => matches!(other, Self::HostMemory(_)),
        }
    }
}

/// Everything made in a session holds a clone of it, so the context is released last.
#[derive(Clone)]
pub struct ClSession(Rc<Context>);

struct Context {
    handle: cl_context,
    device: cl_device_id,
    limits: Limits,
    event_log: RefCell<EventLog>,
}

impl ClSession {
    /// `handle` is the driver's own for `device`. What happens in the session goes to `sink`.
    pub fn open(
        handle: cl_device_id,
        device: &Device,
        process: ProcessId,
        sink: EventSink,
    ) -> Result<Self> {
        let limits = Limits::query(handle, device);
        let context = create!(clCreateContext(ptr::null(), 1, &handle, None, ptr::null_mut()))?;
        let event_log = RefCell::new(EventLog::new(device.id, process, sink));
        Ok(Self(Rc::new(Context { handle: context, device: handle, limits, event_log })))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Sends what has happened since the last report. Nothing is sent in between, where it could
    /// disturb a measurement.
    pub fn report(&self) {
        self.event_log().send();
    }

    /// Timestamps are left out of reports until the device's timer has passed its check.
    pub fn trust_timer(&self) {
        self.event_log().keeps_timestamps = true;
    }

    fn event_log(&self) -> RefMut<'_, EventLog> {
        self.0.event_log.borrow_mut()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.event_log.get_mut().send();
        release!(clReleaseContext(self.handle));
    }
}

#[cfg(test)]
pub mod testing {
    use std::sync::{Arc, LazyLock, Mutex};

    use opencl3::device::CL_DEVICE_TYPE_ALL;

    use super::*;
    use crate::model::{Event, ProgramEvent};

    /// Found once: drivers do not survive being listed by two threads at a time.
    static POCL: LazyLock<usize> = LazyLock::new(|| {
        let platforms = opencl3::platform::get_platforms().expect("an OpenCL driver is installed");
        let pocl = platforms.iter().find(|found| found.name().unwrap().starts_with("Portable"));
        pocl.expect("PoCL is installed").get_devices(CL_DEVICE_TYPE_ALL).unwrap()[0] as usize
    });

    /// A session on PoCL, and a function that returns what it did since the last time.
    pub fn pocl() -> (ClSession, impl Fn() -> Vec<ProgramEvent>) {
        let events = Arc::new(Mutex::new(Vec::new()));
        let received = Arc::clone(&events);
        let sink = EventSink::new(move |batch| received.lock().unwrap().extend(batch));
        let session = ClSession::open(*POCL as _, &Device::default(), ProcessId(1), sink).unwrap();
        let reporter = session.clone();
        let take = move || {
            reporter.report();
            let taken = std::mem::take(&mut *events.lock().unwrap());
            let of_program = |event| match event {
                Event::Program(_, event) => event,
                other => panic!("a session sent {other:?}"),
            };
            taken.into_iter().map(of_program).collect()
        };
        (session, take)
    }
}
