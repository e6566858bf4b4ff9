//! A real driver for unit tests.

use std::sync::{LazyLock, mpsc};

use super::context::Context;
use super::event_log::EventLog;
use super::query;
use crate::model::{Device, DeviceId, Event, EventSink, ProcessId, ProgramEvent};

/// Found once: drivers do not survive being listed by two threads at a time.
static POCL: LazyLock<usize> = LazyLock::new(|| {
    let name = |platform| query::platform_info(platform, cl3::platform::CL_PLATFORM_NAME).unwrap();
    let mut platforms = query::platforms().unwrap().handles.into_iter();
    let pocl = platforms.find(|&platform| name(platform).bytes.starts_with(b"Portable"));
    query::devices(pocl.expect("PoCL is installed")).unwrap().handles[0] as usize
});

/// A context on PoCL, and a function that returns what it did since the last time.
pub fn pocl() -> (Context, impl Fn() -> Vec<ProgramEvent>) {
    let (sender, batches) = mpsc::channel();
    let sink = EventSink::new(move |batch| _ = sender.send(batch));
    let log = EventLog::new(DeviceId::default(), ProcessId(1), sink);
    let context = Context::open(*POCL as _, &Device::default(), Some(log)).unwrap();
    let of_program = |event| match event {
        Event::Program(_, event) => event,
        other => panic!("a context sent {other:?}"),
    };
    (context.clone(), move || {
        context.send_events();
        batches.try_iter().flatten().map(of_program).collect()
    })
}
