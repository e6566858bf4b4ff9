//! Builds and runs a trivial kernel, to show that a listed device works.

use std::sync::mpsc;

use cl3::types::cl_device_id;

use super::driver::{
    self, Argument, ClProgram, ClQueue, ClSession, DeviceArray, NdRange, QueueOrder,
};
use crate::model::{Device, Event, EventSink, ProcessId, ProgramEvent, clock};
use crate::protocol::{TrialFailure, TrialStep};

const SOURCE: &str = include_str!("../../kernels/build.cl");

pub fn run(handle: cl_device_id, device: &Device) -> Result<(), TrialFailure> {
    let (sender, events) = mpsc::channel();
    let sink = EventSink::new(move |batch| _ = sender.send(batch));
    // A driver's cache would hide a broken compiler, so the source is new each time.
    let constant = clock::now() as u32 | 1;
    let mut step = TrialStep::Open;
    let error = match store_constant(handle, device, sink, constant, &mut step) {
        Ok(stored) if stored == constant => return Ok(()),
        Ok(stored) => format!("it stored {stored} in place of {constant}"),
        Err(driver::Error::Build(_)) => "clBuildProgram failed".to_owned(),
        Err(error) => error.to_string(),
    };
    let build_log = events.try_iter().flatten().find_map(|event| match event {
        Event::Program(_, ProgramEvent::Built(build)) if !build.succeeded => Some(build.log),
        _ => None,
    });
    Err(TrialFailure { step, error, build_log: build_log.unwrap_or_default() })
}

fn store_constant(
    handle: cl_device_id,
    device: &Device,
    sink: EventSink,
    constant: u32,
    step: &mut TrialStep,
) -> driver::Result<u32> {
    let session = ClSession::open(handle, device, ProcessId::default(), sink)?;
    let queue = ClQueue::new(&session, QueueOrder::InOrder, None)?;
    *step = TrialStep::Build;
    let source = format!("#define CONSTANT {constant}u\n{SOURCE}");
    let kernel = ClProgram::new(&session, source)?.build()?.kernel("store_constant")?;
    *step = TrialStep::Run;
    let out = DeviceArray::fixed(&session, "trial", 1)?;
    queue.write(&out, 0, &[0])?;
    kernel.bind(&[Argument::Array(&out)])?;
    queue.launch(&kernel, NdRange::ONE_ITEM)?;
    Ok(queue.fetch(&out, 0, 1)?[0])
}
