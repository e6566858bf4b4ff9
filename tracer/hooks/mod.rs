//! What the tracer does about each call, by subject.
//!
//! A hook names the arguments that it needs by their position in the OpenCL specification. It
//! makes the call itself if it has work to do afterwards, and otherwise the call follows it.

pub mod argument;
mod command;
pub mod command_buffer;
pub mod device;
pub mod event;
pub mod extension;
pub mod kernel;
pub mod memory;
pub mod patterns;
pub mod program;
pub mod queue;
mod transfer;

use crate::attach::adoption;
use crate::capture;
use crate::dispatch::{INVALID_VALUE, SUCCESS};
use crate::invocation::Invocation;
use crate::objects::{self, released};
use crate::progress;
use crate::registry::Registry;
use crate::thread::Thread;
use crate::wire::Call::{self, *};
use crate::wire::{BufferKind, ObjectKind};

#[inline(always)]
pub fn run(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    if tracer.is_attached() {
        adoption::adopt_arguments(thread, it);
    }
    match it.call {
        clEnqueueNDRangeKernel | clEnqueueTask if capture::is_armed(tracer) => {
            capture::launch(thread, it, kernel::launch);
        }
        clEnqueueNDRangeKernel | clEnqueueTask => kernel::launch(thread, it),
        clEnqueueReadBuffer | clEnqueueWriteBuffer | clEnqueueCopyBuffer | clEnqueueFillBuffer
        | clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => transfer::enqueue_if_one(thread, it),
        _ => run_checked(thread, it),
    }
}

#[inline(never)]
fn run_checked(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    released::check_arguments(thread, it);
    let hook = |it: &mut Invocation| run_hook(thread, it);
    match it.call {
        clCreateContext | clCreateContextFromType => {
            objects::create(tracer, it, (ObjectKind::Context, &tracer.contexts), hook);
        }
        clCreateCommandQueue
        | clCreateCommandQueueWithProperties
        | clCreateCommandQueueWithPropertiesKHR => {
            objects::create(tracer, it, (ObjectKind::Queue, &tracer.queues), hook);
        }
        clCreateProgramWithSource
        | clCreateProgramWithBinary
        | clCreateProgramWithIL
        | clCreateProgramWithBuiltInKernels
        | clLinkProgram => {
            objects::create(tracer, it, (ObjectKind::Program, &tracer.programs), hook);
        }
        _ => hook(it),
    }
    released::note_answer(tracer, it);
}

fn run_hook(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    match it.call {
        clCreateContext | clCreateContextFromType => device::create_context(tracer, it),
        clRetainContext => retain(&tracer.contexts, it),
        clReleaseContext => device::release_context(tracer, it),

        clCreateCommandQueue => queue::create(tracer, it),
        clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => {
            queue::create_with_properties(tracer, it);
        }
        clRetainCommandQueue => retain(&tracer.queues, it),
        clReleaseCommandQueue => queue::release(tracer, it),
        clGetCommandQueueInfo => queue::get_info(tracer, it),
        clSetCommandQueueProperty => queue::set_property(tracer, it),
        clFlush => progress::note_flush(thread, it),
        clFinish => {
            progress::note_flush(thread, it);
            queue::finish(thread, it);
        }

        clCreateUserEvent => {
            progress::create_user_event(tracer, it);
            event::create_user(tracer, it);
        }
        clCreateEventFromGLsyncKHR | clCreateEventFromEGLSyncKHR => {
            event::create_user(tracer, it);
        }
        clSetUserEventStatus => {
            event::set_user_status(tracer, it);
            progress::set_user_event(tracer, it);
        }
        clRetainEvent => retain(&tracer.events, it),
        clReleaseEvent => _ = released::release(tracer, it, ObjectKind::Event, &tracer.events),
        clSetEventCallback => event::set_callback(tracer, it),
        clWaitForEvents => event::wait(thread, it),
        clGetEventInfo => event::get_info(thread, it),
        clGetEventProfilingInfo => event::get_profiling_info(tracer, it),

        clCreateProgramWithSource => create(&tracer.programs, it),
        clCreateProgramWithBinary | clCreateProgramWithIL => program::create_compiled(tracer, it),
        clCreateProgramWithBuiltInKernels => program::create_built_in(tracer, it),
        clGetProgramInfo => program::get_info(tracer, it),
        clRetainProgram => retain(&tracer.programs, it),
        clReleaseProgram => {
            if released::release(tracer, it, ObjectKind::Program, &tracer.programs).is_some() {
                capture::programs::keep(tracer, it.dispatch, it.arguments::<1>()[0]);
            }
        }
        clBuildProgram | clCompileProgram | clLinkProgram => program::build(thread, it),

        clCreateKernel => kernel::create(tracer, it),
        clCloneKernel => kernel::clone(tracer, it),
        clCreateKernelsInProgram => kernel::create_all(tracer, it),
        clRetainKernel => retain(&tracer.kernels, it),
        clReleaseKernel => kernel::release(tracer, it),
        clSetKernelArg => argument::set(thread, it),
        clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL => {
            argument::set_pointer(thread, it)
        }
        clSetKernelExecInfo => capture::notes::set_reach(thread, it),
        clSetProgramSpecializationConstant => {
            capture::notes::specialize(tracer, it);
            program::specialize(tracer, it)
        }
        clCreateSampler | clCreateSamplerWithProperties => {
            capture::notes::create_sampler(tracer, it)
        }
        clEnqueueNativeKernel => kernel::launch_native(thread, it),

        clCreateBuffer
        | clCreateBufferNV
        | clCreateBufferWithProperties
        | clCreateBufferWithPropertiesINTEL => memory::create_buffer(tracer, it),
        clCreateSubBuffer => memory::create_queried(tracer, it, BufferKind::SubBuffer),
        clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties => {
            memory::create_queried(tracer, it, BufferKind::Image);
        }
        clCreatePipe => memory::create_queried(tracer, it, BufferKind::Pipe),
        clRetainMemObject => retain(&tracer.memory, it),
        clReleaseMemObject => memory::release(tracer, it),
        clSetMemObjectDestructorCallback => memory::set_destructor(tracer, it),
        clSVMAlloc | clHostMemAllocINTEL | clDeviceMemAllocINTEL | clSharedMemAllocINTEL => {
            memory::allocate(tracer, it);
        }
        clSVMFree | clMemFreeINTEL | clMemBlockingFreeINTEL => memory::free(tracer, it),
        clEnqueueSVMFree => memory::enqueue_free(thread, it),

        clEnqueueMapBuffer | clEnqueueMapImage | clEnqueueSVMMap => transfer::map(thread, it),
        clEnqueueUnmapMemObject | clEnqueueSVMUnmap => transfer::unmap(thread, it),
        clEnqueueMarker
        | clEnqueueMarkerWithWaitList
        | clEnqueueBarrierWithWaitList
        | clEnqueueAcquireGLObjects
        | clEnqueueReleaseGLObjects
        | clEnqueueAcquireEGLObjectsKHR
        | clEnqueueReleaseEGLObjectsKHR
        | clEnqueueMemAdviseINTEL => _ = command::enqueue_uncounted(thread, it),

        clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform => {
            extension::look_up(tracer, it);
        }
        clCreateCommandBufferKHR => command_buffer::create(tracer, it),
        clRetainCommandBufferKHR => command_buffer::retain(tracer, it),
        clReleaseCommandBufferKHR => command_buffer::release(tracer, it),
        clCommandNDRangeKernelKHR => command_buffer::record_launch(thread, it),
        clEnqueueCommandBufferKHR => command_buffer::replay(thread, it),
        clCreateFromGLBuffer
        | clCreateFromGLTexture
        | clCreateFromGLTexture2D
        | clCreateFromGLTexture3D
        | clCreateFromGLRenderbuffer
        | clCreateFromEGLImageKHR => tracer.note_untraced("memory shared with OpenGL or EGL"),

        _ => transfer::enqueue_if_one(thread, it),
    }
}

/// Programs make these calls many times for each launch.
pub const fn has_shortcut(call: Call) -> bool {
    matches!(call, clSetKernelArg | clRetainCommandQueue | clReleaseCommandQueue)
}

/// `None` if the hook must run after all. `forward` makes the call, which may be made again if it
/// fails.
///
/// # Safety
/// `arguments` are what the program gave `call`.
#[inline(always)]
pub unsafe fn shortcut(
    call: Call,
    arguments: &[usize],
    forward: impl FnOnce() -> bool,
) -> Option<()> {
    match call {
        // SAFETY: passed on to the caller.
        clSetKernelArg => unsafe { argument::set_again(Thread::current()?, arguments, forward) },
        clRetainCommandQueue | clReleaseCommandQueue => {
            let is_retained = call == clRetainCommandQueue;
            queue::count_reference(Thread::current()?, arguments[0], is_retained, forward)
        }
        _ => None,
    }
}

fn create<T: Default>(registry: &Registry<T>, it: &mut Invocation) {
    if let Some(handle) = it.created() {
        registry.insert(handle, T::default());
    }
}

fn retain<T>(registry: &Registry<T>, it: &mut Invocation) {
    let [handle] = it.arguments();
    if it.forward() {
        registry.retain(handle);
    }
}

/// Answers a `clGet…Info` call as a driver would, and returns its status.
///
/// # Safety
/// The array holds the last three arguments of such a call.
pub unsafe fn answer_query(answer: &[u8], [size, value, size_out]: [usize; 3]) -> i32 {
    if value != 0 && size < answer.len() {
        return INVALID_VALUE;
    }
    // SAFETY: each pointer is null, or has room for what is written.
    unsafe {
        if value != 0 {
            (value as *mut u8).copy_from(answer.as_ptr(), answer.len());
        }
        if size_out != 0 {
            *(size_out as *mut usize) = answer.len();
        }
    }
    SUCCESS
}
