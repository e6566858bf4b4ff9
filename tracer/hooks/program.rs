//! Builds.

use std::sync::atomic::Ordering::Relaxed;

use crate::dispatch::thread_slot;
use crate::invocation::{Invocation, array, narrow, string};
use crate::state::Tracer;
use crate::system;
use crate::wire::{Blocked, Built, Call};

const DEVICES: usize = 0x1163;
const SOURCE: usize = 0x1164;
const BUILD_LOG: usize = 0x1183;
const BUILD_SUCCEEDED_OR_FAILED: [i32; 4] = [0, -11, -15, -17];
const MAX_OPTIONS_BYTES: usize = 8 << 10;
const MAX_LOG_BYTES: usize = 32 << 10;
const MAX_SOURCE_BYTES: usize = 256 << 10;

/// `clBuildProgram`, `clCompileProgram` and `clLinkProgram` begin with the same arguments, but for
/// the first.
pub fn build(tracer: &Tracer, it: &mut Invocation) {
    let [subject, device_count, devices, options] = it.arguments();
    let start = system::now();
    let succeeded = it.forward();
    let end = system::now();
    thread_slot(tracer).building_ns.fetch_add(end - start, Relaxed);
    tracer.channel.send(Blocked { call: it.call, during: [start, end] });

    let program = if it.call == Call::clLinkProgram { it.result() } else { subject };
    if it.call == Call::clLinkProgram && program != 0 {
        tracer.programs.insert(program, None);
    }
    let build = tracer.builds.fetch_add(1, Relaxed) + 1;
    let is_known = tracer.programs.with(program, |latest| *latest = Some(build)).is_some();
    // SAFETY: the options are a C string, and the list holds `device_count` devices.
    let (options, devices) = unsafe { (string(options), array(devices, narrow(device_count))) };
    let (mut log, mut source) = (Vec::new(), Vec::new());
    // Any other failure means wrong arguments, which are not for the tracer to try again.
    if is_known && BUILD_SUCCEEDED_OR_FAILED.contains(&it.status()) {
        let driver = it.driver;
        source = driver.text(Call::clGetProgramInfo, &[program, SOURCE], MAX_SOURCE_BYTES);
        let first = || driver.first_handle(Call::clGetProgramInfo, &[program, DEVICES]);
        if let Some(device) = devices.first().copied().or_else(first) {
            let subject = [program, device, BUILD_LOG];
            log = driver.text(Call::clGetProgramBuildInfo, &subject, MAX_LOG_BYTES);
        }
    }
    let options = options[..options.len().min(MAX_OPTIONS_BYTES)].to_vec();
    tracer.channel.send(Built { build, succeeded, duration_ns: end - start, options, log, source });
}
