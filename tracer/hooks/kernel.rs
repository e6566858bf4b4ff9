//! Kernels and their launches.

use super::command::{self, Command};
use super::queue::Queue;
use super::{argument, patterns, program};
use crate::dispatch::Dispatch;
use crate::invocation::{Invocation, array, narrow};
use crate::series::{Key, Series};
use crate::state::Tracer;
use crate::thread::{self, HandleCache};
use crate::wire::{Call, KernelDescribed, Misuse};

const FUNCTION_NAME: usize = 0x1190;
const PROGRAM: usize = 0x1194;
const WORK_GROUP_SIZE: usize = 0x11b0;
const LOCAL_MEM_SIZE: usize = 0x11b2;
const PRIVATE_MEM_SIZE: usize = 0x11b4;
/// With the limit on their number, this bounds the memory that names take.
const MAX_NAME_BYTES: usize = 256;
const NATIVE_KERNEL: &str = "(native kernel)";

#[derive(Clone, Copy)]
pub struct Kernel {
    pub name: Option<u32>,
    build: Option<u64>,
    /// The device of its latest successful launch.
    launched_on: Option<u32>,
}

fn register(tracer: &Tracer, dispatch: Dispatch, handle: usize) -> Option<Kernel> {
    let program = dispatch.value(Call::clGetKernelInfo, &[handle, PROGRAM])?;
    let name = dispatch.text(Call::clGetKernelInfo, &[handle, FUNCTION_NAME], MAX_NAME_BYTES);
    let kernel = Kernel {
        name: tracer.series_table.name(&tracer.channel, name),
        build: tracer.programs.with(program, |program| program.latest_build).flatten(),
        launched_on: None,
    };
    tracer.kernels.insert(handle, kernel);
    tracer.bindings.forget();
    thread::forget_handles();
    Some(kernel)
}

pub fn create(tracer: &Tracer, it: &mut Invocation) {
    if it.call == Call::clCreateKernel {
        program::expect_built(tracer, it);
    }
    if let Some(handle) = it.created() {
        register(tracer, it.dispatch, handle);
    }
}

pub fn create_all(tracer: &Tracer, it: &mut Invocation) {
    let [_program, room, kernels, count_out] = it.arguments();
    program::expect_built(tracer, it);
    let mut own_count = 0u32;
    let count_out = if count_out == 0 { &raw mut own_count as usize } else { count_out };
    if kernels != 0 && it.forward_changed(|arguments| arguments[3] = count_out) {
        // SAFETY: the driver has just written the count, and that many kernels.
        let handles =
            unsafe { array(kernels, narrow(room).min(*(count_out as *const u32) as usize)) };
        for &handle in handles {
            register(tracer, it.dispatch, handle);
        }
    }
}

/// A kernel with a work size, on some queue.
#[derive(Clone, Copy)]
pub struct Launch {
    handle: usize,
    work_size: [u64; 6],
    kernel: Kernel,
    series: &'static Series,
}

pub fn launch(tracer: &Tracer, it: &mut Invocation) {
    thread::with_queue(tracer, it, |it, HandleCache { queue, launches, .. }| {
        let ([_queue, handle], (work_size, items)) = (it.arguments(), work_size(it));
        let is_same = |old: &Launch| old.handle == handle && old.work_size == work_size;
        let known = launches.iter().position(|old| old.as_ref().is_some_and(is_same));
        if known.is_none() {
            launches.rotate_right(1);
            launches[0] = look_up(tracer, queue, handle, work_size);
        }
        let Some(Launch { kernel, series, .. }) = &mut launches[known.unwrap_or(0)] else { return };
        if items == Some(0) {
            patterns::suspect(tracer, it, Misuse::ZeroSize);
        }
        if !command::enqueue(tracer, it, queue, Command { series, bytes: 0, is_blocking: false }) {
            return;
        }
        patterns::launched(tracer, queue, kernel.name, items == Some(1));
        if kernel.launched_on.replace(queue.device) != Some(queue.device) {
            tracer.kernels.with(handle, |kernel| kernel.launched_on = Some(queue.device));
            describe(tracer, queue, handle, *kernel);
        }
    });
}

#[inline(never)]
fn look_up(tracer: &Tracer, queue: &Queue, handle: usize, work_size: [u64; 6]) -> Option<Launch> {
    let known = tracer.kernels.with(handle, |kernel| *kernel);
    let kernel = known.or_else(|| register(tracer, queue.dispatch, handle))?;
    let key = Key::Kernel { device: queue.device, name: kernel.name, work_size: Some(work_size) };
    Some(Launch {
        handle,
        work_size,
        kernel,
        series: tracer.series_table.series(&tracer.channel, key),
    })
}

pub fn launch_native(tracer: &Tracer, it: &mut Invocation) {
    let Some(queue) = command::queue_of(tracer, it) else { return };
    let name = tracer.series_table.name(&tracer.channel, NATIVE_KERNEL.into());
    let key = Key::Kernel { device: queue.device, name, work_size: None };
    let series = tracer.series_table.series(&tracer.channel, key);
    if command::enqueue(tracer, it, &queue, Command { series, bytes: 0, is_blocking: false }) {
        patterns::launched(tracer, &queue, name, false);
        argument::bind_native(tracer, it, name);
    }
}

/// The global and local sizes, and the number of work-items if the dimensions are valid.
fn work_size(it: &Invocation) -> ([u64; 6], Option<u64>) {
    if it.call == Call::clEnqueueTask {
        return ([1, 0, 0, 1, 0, 0], Some(1));
    }
    let [_queue, _kernel, dimensions, _offset, global, local] = it.arguments();
    let dimensions = Some(narrow(dimensions)).filter(|&count| count <= 3).unwrap_or(0);
    let mut sizes = [0; 6];
    for (sizes, pointer) in sizes.chunks_mut(3).zip([global, local]) {
        // SAFETY: each list is null or has a size for each dimension.
        let given: &[u64] = unsafe { array(pointer, dimensions) };
        sizes.iter_mut().zip(given).for_each(|(size, given)| *size = *given);
    }
    (sizes, sizes[..dimensions].iter().copied().reduce(u64::saturating_mul))
}

/// Local memory depends on the arguments, so this waits for a launch.
fn describe(tracer: &Tracer, queue: &Queue, handle: usize, kernel: Kernel) {
    let is_new =
        |&name: &u32| tracer.series_table.needs_description(name, kernel.build, queue.device);
    let Some(name) = kernel.name.filter(is_new) else { return };
    let ask = |query| {
        queue.dispatch.value(Call::clGetKernelWorkGroupInfo, &[handle, queue.device_handle, query])
    };
    tracer.channel.send(KernelDescribed {
        kernel: name,
        device: queue.device,
        build: kernel.build,
        work_group_limit: ask(WORK_GROUP_SIZE),
        private_memory_bytes: ask(PRIVATE_MEM_SIZE),
        local_memory_bytes: ask(LOCAL_MEM_SIZE),
    });
}
