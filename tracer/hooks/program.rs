//! Programs and their builds.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use super::patterns;
use crate::invocation::{Invocation, array, narrow, string};
use crate::state::Tracer;
use crate::system;
use crate::thread;
use crate::wire::{Blocked, Built, Call, Misuse};

const CONTEXT: usize = 0x1161;
const DEVICES: usize = 0x1163;
const SOURCE: usize = 0x1164;
const KERNEL_COUNT_AND_NAMES: [usize; 2] = [0x1167, 0x1168];
const BUILD_LOG: usize = 0x1183;
const BUILD_SUCCEEDED_OR_FAILED: [i32; 4] = [0, -11, -15, -17];
const MAX_OPTIONS_BYTES: usize = 8 << 10;
const MAX_LOG_BYTES: usize = 32 << 10;
const MAX_SOURCE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Program {
    pub latest_build: Option<u64>,
    has_kernels: bool,
}

pub fn create_built_in(tracer: &Tracer, it: &mut Invocation) {
    if let Some(handle) = it.created() {
        tracer.programs.insert(handle, Program { has_kernels: true, ..Program::default() });
    }
}

pub fn get_info(tracer: &Tracer, it: &Invocation) {
    let [_program, name] = it.arguments();
    if KERNEL_COUNT_AND_NAMES.contains(&narrow(name)) {
        expect_built(tracer, it);
    }
}

/// For a call that asks for the kernels of its first argument.
pub fn expect_built(tracer: &Tracer, it: &Invocation) {
    let [program] = it.arguments();
    if tracer.programs.with(program, |program| program.has_kernels) == Some(false) {
        patterns::suspect(tracer, it, Misuse::UnbuiltProgram);
    }
}

/// `clBuildProgram`, `clCompileProgram` and `clLinkProgram` begin with the same arguments, but for
/// the first.
pub fn build(tracer: &Tracer, it: &mut Invocation) {
    let [subject, device_count, devices, options] = it.arguments();
    let set_has_kernels = |has_kernels| {
        tracer.programs.with(subject, |it| std::mem::replace(&mut it.has_kernels, has_kernels))
    };
    // The program's callback may ask for kernels before the call returns.
    let had_kernels = (it.call == Call::clBuildProgram).then(|| set_has_kernels(true)).flatten();
    let start = system::now();
    let succeeded = it.forward();
    let end = system::now();
    if !succeeded {
        had_kernels.and_then(set_has_kernels);
    }
    thread::add(tracer, |slot| &slot.building_ns, end - start);
    tracer.channel.send(Blocked { call: it.call, during: [start, end] });

    let program = if it.call == Call::clLinkProgram { it.result() } else { subject };
    if it.call == Call::clLinkProgram && program != 0 {
        tracer.programs.insert(program, Program { has_kernels: succeeded, ..Program::default() });
    }
    let build = tracer.builds.fetch_add(1, Relaxed) + 1;
    let is_known = tracer.programs.with(program, |it| it.latest_build = Some(build)).is_some();
    // SAFETY: the options are a C string, and the list holds `device_count` devices.
    let (options, devices) = unsafe { (string(options), array(devices, narrow(device_count))) };
    let (mut log, mut source, mut fingerprint) = (Vec::new(), Vec::new(), None);
    // Any other failure means wrong arguments, which are not for the tracer to try again.
    if is_known && BUILD_SUCCEEDED_OR_FAILED.contains(&it.status()) {
        let dispatch = it.dispatch;
        source = dispatch.text(Call::clGetProgramInfo, &[program, SOURCE], usize::MAX);
        let [header_count] = it.arguments_from(4);
        let has_headers = it.call == Call::clCompileProgram && narrow(header_count) > 0;
        if succeeded && !source.is_empty() && !has_headers {
            let mut hasher = DefaultHasher::new();
            // A program cannot be shared between contexts.
            let home = [CONTEXT, DEVICES]
                .map(|name| dispatch.bytes(Call::clGetProgramInfo, &[program, name]));
            (&source, options, devices, home, it.call).hash(&mut hasher);
            fingerprint = Some(hasher.finish());
        }
        source.truncate(MAX_SOURCE_BYTES);
        let first = || dispatch.first_handle(Call::clGetProgramInfo, &[program, DEVICES]);
        if let Some(device) = devices.first().copied().or_else(first) {
            let subject = [program, device, BUILD_LOG];
            log = dispatch.text(Call::clGetProgramBuildInfo, &subject, MAX_LOG_BYTES);
        }
    }
    let options = options[..options.len().min(MAX_OPTIONS_BYTES)].to_vec();
    let (duration_ns, call, stack) = (end - start, it.call, tracer.stack());
    tracer.channel.send(Built {
        build,
        succeeded,
        duration_ns,
        options,
        log,
        source,
        fingerprint,
        call,
        stack,
    });
}
