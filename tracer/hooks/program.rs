//! Programs and their builds.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::patterns;
use crate::core::invocation::{Invocation, array, narrow, string};
use crate::core::state::Tracer;
use crate::core::thread::Thread;
use crate::core::waits::Wait;
use crate::driver::dispatch::Dispatch;
use crate::runtime::lock::lock;
use crate::runtime::{allocator, system};
use crate::wire::{Blocked, Built, Call, Misuse, RING_WORDS, build_log};

const CONTEXT: usize = 0x1161;
const DEVICES: usize = 0x1163;
const SOURCE: usize = 0x1164;
const BINARY_SIZES_AND_BINARIES: [usize; 2] = [0x1165, 0x1166];
const KERNEL_COUNT_AND_NAMES: [usize; 2] = [0x1167, 0x1168];
const BUILD_OPTIONS: usize = 0x1182;
const BUILD_LOG: usize = 0x1183;
const BUILD_SUCCEEDED_OR_FAILED: [i32; 4] = [0, -11, -15, -17];
const MAX_OPTIONS_BYTES: usize = 8 << 10;
const MAX_LOG_BYTES: usize = 32 << 10;
/// Half of the ring, since the tracer cannot wait for cltop to make room.
const MAX_SOURCE_BYTES: usize = RING_WORDS * size_of::<u64>() / 2;
/// Further sources are sent with each of their builds.
const MAX_REMEMBERED_SOURCES: usize = 4096;

#[derive(Default)]
pub struct Program {
    pub latest_build: Option<u64>,
    has_kernels: bool,
    /// A hash of its source, binary or IL. A source's is taken when it is first needed.
    content: Option<u64>,
    /// A hash of its latest build's options and specialization constants.
    options: Option<u64>,
    /// A hash of the value of each specialization constant that has been set, by its id.
    constants: BTreeMap<usize, u64>,
}

/// FNV-1a. Snapshots keep these hashes, so they must be the same in every release.
fn hash(bytes: &[u8]) -> u64 {
    let add = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().fold(0xcbf2_9ce4_8422_2325, add)
}

fn combined(hashes: impl IntoIterator<Item = u64>) -> u64 {
    hash(&Vec::from_iter(hashes.into_iter().flat_map(u64::to_le_bytes)))
}

fn options_hash(options: &[u8], constants: &BTreeMap<usize, u64>) -> u64 {
    let constants = constants.iter().flat_map(|(&id, &value)| [id as u64, value]);
    combined([hash(options)].into_iter().chain(constants))
}

/// For a program that was built before attaching.
fn ask_for_options(dispatch: Dispatch, program: usize) -> u64 {
    let options =
        dispatch.first_handle(Call::clGetProgramInfo, &[program, DEVICES]).map(|device| {
            dispatch.text(
                Call::clGetProgramBuildInfo,
                &[program, device, BUILD_OPTIONS],
                usize::MAX,
            )
        });
    options_hash(&options.unwrap_or_default(), &BTreeMap::new())
}

/// Tells apart kernels that have one name and differ in source, options or specialization.
pub fn code_hash(tracer: &Tracer, dispatch: Dispatch, program: usize) -> u64 {
    let known = tracer.programs.with(program, |program| (program.content, program.options));
    let (content, options) = known.unwrap_or_default();
    let content = content.unwrap_or_else(|| {
        let content = hash(&dispatch.text(Call::clGetProgramInfo, &[program, SOURCE], usize::MAX));
        tracer.programs.with(program, |program| program.content = Some(content));
        content
    });
    combined([content, options.unwrap_or_else(|| ask_for_options(dispatch, program))])
}

/// For `clCreateProgramWithBinary` and `clCreateProgramWithIL`.
pub fn create_compiled(tracer: &Tracer, it: &mut Invocation) {
    let Some(handle) = it.created() else { return };
    let [_context, second, third, fourth] = it.arguments();
    // SAFETY: the driver has just read the IL, or a length and a binary for each device.
    let content: &[u8] = unsafe {
        match it.call {
            Call::clCreateProgramWithIL => array(second, third),
            _ => {
                let [binaries] = it.arguments_from(4);
                array(*(binaries as *const usize), *(fourth as *const usize))
            }
        }
    };
    tracer.programs.insert(handle, Program { content: Some(hash(content)), ..Program::default() });
}

pub fn specialize(tracer: &Tracer, it: &mut Invocation) {
    let [program, id, size, value] = it.arguments();
    if it.forward() {
        allocator::require_room();
        // SAFETY: the driver has just read that many bytes there.
        let value = hash(unsafe { array::<u8>(value, size) });
        tracer.programs.with(program, |program| program.constants.insert(narrow(id), value));
    }
}

pub fn create_built_in(tracer: &Tracer, it: &mut Invocation) {
    if let Some(handle) = it.created() {
        tracer.programs.insert(handle, Program { has_kernels: true, ..Program::default() });
    }
}

pub fn get_info(tracer: &Tracer, it: &mut Invocation) {
    let [_program, name] = it.arguments();
    if KERNEL_COUNT_AND_NAMES.contains(&narrow(name)) {
        expect_built(tracer, it);
    } else if BINARY_SIZES_AND_BINARIES.contains(&narrow(name))
        && let Some(thread) = Thread::current()
    {
        // PoCL compiles every kernel only when it is asked for the binaries.
        forward_as_build(thread, it, tracer.stack());
    }
}

/// Makes the call, and returns whether it succeeded and how long it took.
fn forward_as_build(thread: &Thread, it: &mut Invocation, stack: u32) -> (bool, u64) {
    let wait = Wait::begin(thread, it.call, system::now(), Some(stack));
    let succeeded = it.forward();
    let during @ [start, end] = [wait.start, system::now()];
    thread.add(|slot| &slot.building_ns, end - start);
    thread.tracer.channel.send(Blocked { call: it.call, during });
    wait.end(end);
    (succeeded, end - start)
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
pub fn build(thread: &Thread, it: &mut Invocation) {
    let (tracer, [subject, device_count, devices, options]) = (thread.tracer, it.arguments());
    let stack = tracer.stack();
    // SAFETY: the options are a C string.
    let options = unsafe { string(options) };
    tracer
        .programs
        .with(subject, |program| program.options = Some(options_hash(options, &program.constants)));
    let set_has_kernels = |has_kernels| {
        tracer.programs.with(subject, |it| std::mem::replace(&mut it.has_kernels, has_kernels))
    };
    // The program's callback may ask for kernels before the call returns.
    let had_kernels = (it.call == Call::clBuildProgram).then(|| set_has_kernels(true)).flatten();
    let (succeeded, duration_ns) = forward_as_build(thread, it, stack);
    if !succeeded {
        had_kernels.and_then(set_has_kernels);
    }

    let program = if it.call == Call::clLinkProgram { it.result() } else { subject };
    if it.call == Call::clLinkProgram && program != 0 {
        let [count, list] = it.arguments_from(4);
        // SAFETY: the list holds `count` programs.
        let inputs = unsafe { array::<usize>(list, narrow(count)) }.iter();
        let content = combined(inputs.map(|&input| code_hash(tracer, it.dispatch, input)));
        let (content, options) = (Some(content), Some(hash(options)));
        let linked = Program { has_kernels: succeeded, content, options, ..Program::default() };
        tracer.programs.insert(program, linked);
    }
    allocator::require_room();
    let build = tracer.builds.fetch_add(1, Relaxed) + 1;
    let is_known = tracer.programs.with(program, |it| it.latest_build = Some(build)).is_some();
    // SAFETY: the list holds `device_count` devices.
    let devices: &[usize] = unsafe { array(devices, narrow(device_count)) };
    let (mut log, mut source, mut fingerprint) = (Vec::new(), Vec::new(), None);
    let (mut source_hash, mut source_is_cut) = (None, false);
    // Any other failure means wrong arguments, which are not for the tracer to try again.
    if is_known && BUILD_SUCCEEDED_OR_FAILED.contains(&it.status()) {
        let dispatch = it.dispatch;
        source = dispatch.text(Call::clGetProgramInfo, &[program, SOURCE], usize::MAX);
        source_hash = (!source.is_empty()).then(|| hash(&source));
        let [header_count] = it.arguments_from(4);
        let has_headers = it.call == Call::clCompileProgram && narrow(header_count) > 0;
        if let Some(source_hash) = source_hash.filter(|_| succeeded && !has_headers) {
            // A program cannot be shared between contexts.
            let home = [CONTEXT, DEVICES]
                .map(|name| hash(&dispatch.bytes(Call::clGetProgramInfo, &[program, name])));
            let parts = [source_hash, hash(options), it.call as u64].into_iter().chain(home);
            fingerprint = Some(combined(parts.chain(devices.iter().map(|&device| device as u64))));
        }
        source_is_cut = source.len() > MAX_SOURCE_BYTES;
        // The explanation of a failure quotes the source that comes with it.
        let is_repeat = succeeded && source_hash.is_some_and(|hash| was_sent(tracer, hash));
        source.truncate(if is_repeat { 0 } else { MAX_SOURCE_BYTES });
        let first = || dispatch.first_handle(Call::clGetProgramInfo, &[program, DEVICES]);
        if let Some(device) = devices.first().copied().or_else(first) {
            let subject = [program, device, BUILD_LOG];
            let whole = dispatch.text(Call::clGetProgramBuildInfo, &subject, usize::MAX);
            log = build_log::excerpt(&whole, MAX_LOG_BYTES).to_vec();
        }
    }
    let options = options[..options.len().min(MAX_OPTIONS_BYTES)].to_vec();
    tracer.channel.send(Built {
        build,
        succeeded,
        duration_ns,
        options,
        log,
        source,
        source_hash,
        source_is_cut,
        fingerprint,
        call: it.call,
        stack,
    });
}

/// False for the first build of a source. Repeats of a long one would fill the ring.
fn was_sent(tracer: &Tracer, source_hash: u64) -> bool {
    let mut sent = lock(&tracer.sent_sources);
    let is_known = sent.contains(&source_hash);
    if !is_known && sent.len() < MAX_REMEMBERED_SOURCES {
        sent.push(source_hash);
    }
    is_known
}
