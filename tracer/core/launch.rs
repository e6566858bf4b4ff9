//! A kernel's launch, up to where it is a command like any other.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::command::{self, Command};
use super::invocation::{Invocation, array, narrow};
use super::series::Key;
use super::state::Tracer;
use super::thread::Thread;
use crate::failure;
use crate::hooks::argument::{self, Arguments};
use crate::hooks::kernel::{self, CachedKernel};
use crate::hooks::{Queue, memory, patterns, queue};
use crate::objects::launch_checks::{self, HAZARDS};
use crate::objects::{mapped, released};
use crate::runtime::thread_cache::Borrowed;
use crate::wire::{Call, Misuse, ObjectKind, Role};

const KERNEL: usize = Call::clEnqueueNDRangeKernel.positions([Role::Kernel])[0];
const _: () = assert!(KERNEL == Call::clEnqueueTask.positions([Role::Kernel])[0]);
pub const WORK_SIZE: [Role; 3] = [Role::Dimensions, Role::GlobalSize, Role::LocalSize];
const NATIVE_KERNEL: &str = "(native kernel)";

#[inline(never)]
pub fn launch(thread: &Thread, invocation: &mut Invocation) {
    let (tracer, handle) = (thread.tracer, invocation.arguments()[KERNEL]);
    let Some(queue) = &queue::of(thread, invocation) else { return };
    let cached = thread.kernels.get(handle, |cached| {
        cached.handle == handle && cached.checked_at == launch_checks::generation()
    });
    let Some(cached) = &mut cached.or_else(|| checked_kernel(thread, invocation, queue)) else {
        return;
    };
    let (work_size, items) = work_size(invocation);
    let series = cached.series(tracer, queue.device, work_size);
    let kernel = &cached.kernel;
    if items == Some(0) {
        patterns::suspect(tracer, invocation, Misuse::ZeroSize);
    }
    let is_first = kernel.launched_on.load(Relaxed) != queue.device;
    if is_first {
        failure::announce(tracer, invocation.dispatch, handle, kernel, series.id);
    }
    let detail = kernel.arguments.publish(tracer);
    let command = Command { series, bytes: 0, detail, blocking_flag: None };
    if !command::enqueue(thread, invocation, queue, &command) {
        return;
    }
    patterns::launched(thread, queue, kernel.name, items == Some(1));
    if is_first {
        kernel.launched_on.store(queue.device, Relaxed);
        kernel::describe(tracer, queue, handle, kernel);
    }
}

pub fn launch_native(thread: &Thread, invocation: &mut Invocation) {
    let tracer = thread.tracer;
    let Some(queue) = &queue::of(thread, invocation) else { return };
    let name = tracer.series_table.name(&tracer.channel, NATIVE_KERNEL.into(), 0);
    if command::enqueue(thread, invocation, queue, &named_command(tracer, queue, name)) {
        patterns::launched(thread, queue, name, false);
        argument::bind_native(tracer, invocation, name);
    }
}

/// For a command that counts as a kernel, and has neither a work size nor arguments.
pub fn named_command(tracer: &Tracer, queue: &Queue, name: Option<u32>) -> Command {
    let key = Key::Kernel { device: queue.device, name, work_size: None };
    let series = tracer.series_table.series(&tracer.channel, key);
    let detail = Arguments::new(0).publish(tracer);
    Command { series, bytes: 0, detail, blocking_flag: None }
}

/// The global and local sizes, and the number of work-items if the dimensions are valid.
#[inline(always)]
fn work_size(invocation: &Invocation) -> ([u64; 6], Option<u64>) {
    if invocation.call == Call::clEnqueueTask {
        return ([1, 0, 0, 1, 0, 0], Some(1));
    }
    let positions = const { Call::clEnqueueNDRangeKernel.positions(WORK_SIZE) };
    work_size_of(positions.map(|position| invocation.arguments()[position]))
}

/// As [`work_size`], from the arguments that have the roles of [`WORK_SIZE`].
#[inline(always)]
pub fn work_size_of([dimensions, global, local]: [usize; 3]) -> ([u64; 6], Option<u64>) {
    let dimensions = Some(narrow(dimensions)).filter(|&count| count <= 3).unwrap_or(0);
    // SAFETY: each list is null or has a size for each dimension.
    let lists: [&[u64]; 2] = unsafe { [array(global, dimensions), array(local, dimensions)] };
    let [[x, y, z], [a, b, c]] =
        lists.map(|list| [0, 1, 2].map(|at| list.get(at).map_or(0, |&size| size)));
    let items =
        [None, Some(x), Some(x.saturating_mul(y)), Some(x.saturating_mul(y).saturating_mul(z))];
    ([x, y, z, a, b, c], items[dimensions])
}

/// The kernel of a launch, after a check of its arguments.
#[inline(never)]
fn checked_kernel<'a>(
    thread: &'a Thread,
    invocation: &Invocation,
    queue: &Queue,
) -> Option<Borrowed<'a, Box<CachedKernel>>> {
    let (tracer, handle) = (thread.tracer, invocation.get(Role::Kernel));
    let generation = HAZARDS.generation.load(Acquire);
    let any_is_mapped = HAZARDS.mapped_arguments.load(Relaxed) > 0;
    let mut cached = thread.kernels.get(handle, |cached| cached.is_for(handle)).or_else(|| {
        released::check(tracer, invocation, ObjectKind::Kernel, handle);
        kernel::find(thread, invocation.dispatch, handle)
    })?;
    let kernel = &cached.kernel;
    let mut has_conflict = false;
    for (index, object, id) in kernel.arguments.memory_objects() {
        match tracer.memory.with(object, |memory| memory.id == id && !memory.mappings.is_empty()) {
            None => released::check_bound(tracer, invocation, kernel, index, (object, id)),
            Some(true) if !has_conflict => {
                has_conflict =
                    mapped::check_launch(tracer, invocation, queue, kernel, (index, object));
            }
            Some(_) => {}
        }
    }
    if queue.has_peers {
        memory::place_arguments(tracer, kernel, queue.device);
    }
    cached.checked_at =
        if any_is_mapped || queue.has_peers { launch_checks::UNCHECKED } else { generation };
    Some(cached)
}
