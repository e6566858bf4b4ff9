//! Builds and runs a trivial kernel, to show that a listed device works.

use cl3::types::cl_device_id;

use super::driver::{self, Argument, Context, DeviceArray, NdRange, Program, Queue, QueueOrder};
use crate::model::{Device, clock, text};
use crate::protocol::{TrivialKernelFailure, TrivialKernelStep};

pub fn run(handle: cl_device_id, device: &Device) -> Result<(), TrivialKernelFailure> {
    // A driver's cache would hide a broken compiler, so the source is new each time.
    let constant = clock::now() as u32 | 1;
    let mut step = TrivialKernelStep::Open;
    let (error, build_log) = match store_constant(handle, device, constant, &mut step) {
        Ok(stored) if stored == constant => return Ok(()),
        Ok(stored) => (format!("it stored {stored} in place of {constant}"), String::new()),
        Err(driver::Error::Build { call, log }) => {
            let has_reason = log.contains("error");
            (
                if has_reason { "clBuildProgram failed".into() } else { call.to_string() },
                text::lines(&log),
            )
        }
        Err(error) => (error.to_string(), String::new()),
    };
    Err(TrivialKernelFailure { step, error, build_log })
}

/// The source of `store_constant`, which writes `constant` to its argument.
pub fn source(constant: u32) -> String {
    format!("#define CONSTANT {constant}u\n{}", include_str!("../../kernels/build.cl"))
}

fn store_constant(
    handle: cl_device_id,
    device: &Device,
    constant: u32,
    step: &mut TrivialKernelStep,
) -> driver::Result<u32> {
    let context = Context::open(handle, device, None)?;
    let queue = Queue::new(&context, QueueOrder::InOrder, None)?;
    *step = TrivialKernelStep::Build;
    let kernel = Program::from_source(&context, &source(constant), "")?.kernel("store_constant")?;
    *step = TrivialKernelStep::Run;
    let out = DeviceArray::fixed(&context, "result", 1)?;
    queue.write(&out, 0, &[0])?;
    kernel.bind(&[Argument::Array(&out)])?;
    queue.launch(&kernel, NdRange::ONE_ITEM)?;
    queue.word(&out, 0)
}
