//! A kernel's launch, up to where it is a command like any other.

use std::sync::atomic::Ordering::Relaxed;

use super::command::{self, Command};
use super::invocation::{Invocation, array, narrow};
use super::series::Key;
use super::thread::Thread;
use crate::failure;
use crate::hooks::argument::{self, Arguments};
use crate::hooks::{kernel, patterns, queue};
use crate::objects::launch_checks;
use crate::wire::{Call, Misuse, Role};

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
    let Some(cached) =
        &mut cached.or_else(|| launch_checks::checked_kernel(thread, invocation, queue))
    else {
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
    if !command::enqueue(
        thread,
        invocation,
        queue,
        &Command { series, bytes: 0, detail, blocking_flag: None },
    ) {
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
    let key = Key::Kernel { device: queue.device, name, work_size: None };
    let series = tracer.series_table.series(&tracer.channel, key);
    let detail = Arguments::new(0).publish(tracer);
    let command = Command { series, bytes: 0, detail, blocking_flag: None };
    if command::enqueue(thread, invocation, queue, &command) {
        patterns::launched(thread, queue, name, false);
        argument::bind_native(tracer, invocation, name);
    }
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
