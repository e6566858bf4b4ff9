//! Finds uses of released handles. They are recorded before the call, which may not return.

use std::sync::atomic::Ordering::Relaxed;

use super::registry::{Registry, Release, Tombstone};
use crate::core::invocation::{Invocation, array, narrow};
use crate::core::state::Tracer;
use crate::core::thread::Thread;
use crate::driver::dispatch::SUCCESS;
use crate::hooks::kernel::Kernel;
use crate::wire::Call::{self, *};
use crate::wire::ObjectKind::{self, Context, Event, Memory, Program, Queue};
use crate::wire::UsedAfterRelease;

const INVALID_EVENT_WAIT_LIST: i32 = -57;
const ARGUMENT_ADDRESS_SPACE: usize = 0x1196;
const PRIVATE: u32 = 0x119e;
/// Of a queue, a memory object, a sampler, a program, a kernel and an event.
const CONTEXT_QUERIES: [usize; 6] = [0x1090, 0x1106, 0x1151, 0x1161, 0x1193, 0x11d4];
/// Of a memory object and an image.
const PARENT_QUERIES: [usize; 2] = [0x1107, 0x1118];
/// The device's default queue, and an event's.
const QUEUE_QUERIES: [usize; 2] = [0x1095, 0x11d0];
const KERNEL_PROGRAM: usize = 0x1194;
/// Some programs release an event for each launch, and a stack for each would slow them. The count
/// starts again after each use of a released event.
const MAX_EVENT_STACKS: u32 = 1000;

/// Counts the release of the call's first argument. Returns the object on its last release.
pub fn release<T>(
    tracer: &Tracer,
    it: &Invocation,
    kind: ObjectKind,
    registry: &Registry<T>,
) -> Option<T> {
    let [handle] = it.arguments();
    match registry.release(handle) {
        Release::NotLast => None,
        Release::Again(tombstone) => {
            report(tracer, it, kind, tombstone, None);
            None
        }
        Release::Last(object) => {
            let stacks = &tracer.objects.event_stacks;
            let take_one = |taken| (taken < MAX_EVENT_STACKS).then_some(taken + 1);
            if !tracer.is_attached()
                && (kind != Event || stacks.fetch_update(Relaxed, Relaxed, take_one).is_ok())
            {
                let stack = tracer.stack();
                registry.tombstone(handle, |tombstone| tombstone.release_stack = stack);
            }
            Some(object)
        }
    }
}

/// Runs before the hook of each call but launches and transfers of buffers, whose own look-ups
/// notice a released handle.
pub fn check_arguments(thread: &Thread, it: &Invocation) {
    let (tracer, call) = (thread.tracer, it.call);
    let check_at = |position, kind| {
        let [handle] = it.arguments_from(position);
        let is_cached = match kind {
            Queue => thread.queues.get(handle, |queue| queue.is_for(handle)).is_some(),
            ObjectKind::Kernel => thread.kernels.get(handle, |it| it.is_for(handle)).is_some(),
            _ => false,
        };
        if !is_cached {
            check(tracer, it, kind, handle);
        }
    };
    first_argument(call).inspect(|&kind| check_at(0, kind));
    match call {
        clEnqueueMapBuffer
        | clEnqueueMapImage
        | clEnqueueUnmapMemObject
        | clEnqueueReadImage
        | clEnqueueWriteImage
        | clEnqueueFillImage => check_at(1, Memory),
        clEnqueueCopyImage | clEnqueueCopyImageToBuffer | clEnqueueCopyBufferToImage => {
            (1..3).for_each(|position| check_at(position, Memory));
        }
        clWaitForEvents => check_events(tracer, it, 0),
        clEnqueueWaitForEvents | clEnqueueMarkerWithWaitList | clEnqueueBarrierWithWaitList => {
            check_events(tracer, it, 1);
        }
        clSetKernelArg => check_value(tracer, it),
        clSetEventCallback => tracer.events.mark_callback(it.arguments::<1>()[0]),
        // Its callback may be given the new program before the call returns.
        clLinkProgram if it.arguments_from(6) != [0] => ignore_programs(tracer),
        _ => {}
    }
}

fn first_argument(call: Call) -> Option<ObjectKind> {
    #[rustfmt::skip]
    let kind = match call {
        clRetainContext | clGetContextInfo | clCreateCommandQueue
        | clCreateCommandQueueWithProperties | clCreateBuffer | clCreateBufferWithProperties
        | clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties
        | clCreatePipe | clCreateSampler | clCreateSamplerWithProperties | clCreateUserEvent
        | clCreateProgramWithSource | clCreateProgramWithBinary | clCreateProgramWithIL
        | clCreateProgramWithBuiltInKernels | clLinkProgram | clSVMAlloc | clSVMFree => Context,
        clRetainCommandQueue | clGetCommandQueueInfo | clFlush | clEnqueueBarrier
        | clEnqueueWaitForEvents => Queue,
        clRetainMemObject | clGetMemObjectInfo | clGetImageInfo | clCreateSubBuffer
        | clSetMemObjectDestructorCallback => Memory,
        clRetainProgram | clBuildProgram | clCompileProgram | clGetProgramInfo
        | clGetProgramBuildInfo | clCreateKernel | clCreateKernelsInProgram => Program,
        clRetainKernel | clCloneKernel | clSetKernelArg | clSetKernelArgSVMPointer
        | clSetKernelExecInfo | clGetKernelInfo | clGetKernelArgInfo
        | clGetKernelWorkGroupInfo => ObjectKind::Kernel,
        clRetainEvent | clGetEventInfo | clGetEventProfilingInfo | clSetEventCallback
        | clSetUserEventStatus => Event,
        _ => return None,
    };
    Some(kind)
}

/// Runs after the same hooks. A handle that a query returns is valid, even if the program has
/// released all its references.
pub fn note_answer(tracer: &Tracer, it: &mut Invocation) {
    let name = || narrow(it.arguments::<2>()[1]);
    let kind = match it.call {
        // A sampler may take a memory object's address, and is an argument of the same size.
        clCreateSampler | clCreateSamplerWithProperties => {
            it.created().map(|sampler| find(tracer, Memory, sampler, mark_held));
            return;
        }
        clGetCommandQueueInfo
        | clGetMemObjectInfo
        | clGetImageInfo
        | clGetSamplerInfo
        | clGetProgramInfo
        | clGetKernelInfo
        | clGetEventInfo => match name() {
            name if CONTEXT_QUERIES.contains(&name) => Context,
            name if PARENT_QUERIES.contains(&name) => Memory,
            name if QUEUE_QUERIES.contains(&name) => Queue,
            KERNEL_PROGRAM => Program,
            _ => return,
        },
        _ => return,
    };
    let [_subject, _name, size, value] = it.arguments();
    it.result();
    if it.status() == SUCCESS && value != 0 && size >= size_of::<usize>() {
        // SAFETY: the driver has just written a handle there.
        find(tracer, kind, unsafe { (value as *const usize).read_unaligned() }, mark_held);
    }
}

fn mark_held(tombstone: &mut Tombstone) {
    tombstone.is_held = true;
}

/// For a program that can make a `cl_program` out of the tracer's sight, at a released address.
pub fn ignore_programs(tracer: &Tracer) {
    tracer.objects.has_unseen_programs.store(true, Relaxed);
}

fn find(
    tracer: &Tracer,
    kind: ObjectKind,
    handle: usize,
    change: fn(&mut Tombstone),
) -> Option<Tombstone> {
    match kind {
        Context => tracer.contexts.tombstone(handle, change),
        Queue => tracer.queues.tombstone(handle, change),
        Program => tracer.programs.tombstone(handle, change),
        ObjectKind::Kernel => tracer.kernels.tombstone(handle, change),
        Memory => tracer.memory.tombstone(handle, change),
        Event => tracer.events.tombstone(handle, change),
    }
}

/// The tombstone of a handle that nothing known keeps valid.
fn find_invalid(tracer: &Tracer, kind: ObjectKind, handle: usize) -> Option<Tombstone> {
    let tombstone = find(tracer, kind, handle, |_| ()).filter(|it| !it.is_held)?;
    if is_held_by_another(tracer, kind, handle) {
        find(tracer, kind, handle, mark_held);
        return None;
    }
    Some(tombstone)
}

/// Objects keep their context alive, kernels their program, and on some drivers events their queue.
fn is_held_by_another(tracer: &Tracer, kind: ObjectKind, handle: usize) -> bool {
    let (live, memory) = (&tracer.channel.region.live, &tracer.channel.region.memory);
    match kind {
        Context => [&live.queues, &live.programs, &live.kernels, &live.events, &memory.live]
            .iter()
            .any(|count| count.load(Relaxed) > 0),
        Queue => live.events.load(Relaxed) > 0,
        Program => tracer.kernels.any(|kernel| kernel.program == handle),
        _ => false,
    }
}

#[inline(never)]
pub fn check(tracer: &Tracer, it: &Invocation, kind: ObjectKind, handle: usize) {
    if let Some(tombstone) = find_invalid(tracer, kind, handle) {
        report(tracer, it, kind, tombstone, None);
    }
}

/// `position` is that of the count, which the list follows.
fn check_events(tracer: &Tracer, it: &Invocation, position: usize) {
    let [count, list] = it.arguments_from(position);
    // SAFETY: the list holds `count` events.
    for &event in unsafe { array::<usize>(list, narrow(count)) } {
        check(tracer, it, Event, event);
    }
}

/// A launch or transfer cannot afford a look at its wait list, unless the driver has refused that.
#[cold]
pub fn check_refused_wait_list(tracer: &Tracer, it: &Invocation) {
    if it.status() == INVALID_EVENT_WAIT_LIST {
        check_events(tracer, it, it.last_position() - 2);
    }
}

fn check_value(tracer: &Tracer, it: &Invocation) {
    let [kernel, index, size, value] = it.arguments();
    if value == 0 || size != size_of::<usize>() {
        return;
    }
    // SAFETY: the value has that size.
    let word = unsafe { (value as *const usize).read_unaligned() };
    let Some(tombstone) = find_invalid(tracer, Memory, word) else { return };
    let Some(name) = tracer.kernels.with(kernel, |kernel| kernel.name) else { return };
    let index = narrow(index);
    // A number may equal the address. So may a queue for the device, which took it later.
    let space = it.dispatch.value(clGetKernelArgInfo, &[kernel, index, ARGUMENT_ADDRESS_SPACE]);
    if space != Some(PRIVATE) && tracer.queues.with(word, |_| ()).is_none() {
        report(tracer, it, Memory, Tombstone { kernel: name, ..tombstone }, Some(index));
    }
}

/// For a launch with an argument that was set to the memory object `id`, which is no longer live.
#[cold]
pub fn check_bound(
    tracer: &Tracer,
    it: &Invocation,
    kernel: &Kernel,
    index: usize,
    (handle, id): (usize, u64),
) {
    if let Some(tombstone) = find_invalid(tracer, Memory, handle).filter(|it| it.id == id) {
        report(tracer, it, Memory, Tombstone { kernel: kernel.name, ..tombstone }, Some(index));
    }
}

#[cold]
fn report(
    tracer: &Tracer,
    it: &Invocation,
    kind: ObjectKind,
    Tombstone { creation_stack, release_stack, kernel, .. }: Tombstone,
    argument: Option<usize>,
) {
    // An attached tracer sees no extension call, and one of those may have reused the handle.
    if tracer.is_attached() || kind == Program && tracer.objects.has_unseen_programs.load(Relaxed) {
        return;
    }
    if kind == Event {
        tracer.objects.event_stacks.store(0, Relaxed);
    }
    tracer.channel.send(UsedAfterRelease {
        call: it.call,
        kind,
        kernel,
        argument: argument.map(|index| index as u32),
        stack: tracer.stack(),
        release_stack,
        creation_stack,
    });
}
