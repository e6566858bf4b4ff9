//! What the tracer does about each call, by subject.
//!
//! A hook asks for its arguments by their roles in the table of calls. It makes the call itself if
//! it has work to do afterwards, and otherwise the call follows it.

pub mod argument;
pub mod callbacks;
pub mod command_buffer;
pub mod device;
pub mod event;
pub mod event_overrides;
pub mod extension;
pub mod kernel;
pub mod memory;
pub mod patterns;
pub mod program;
pub mod queue;
mod transfer;

use crate::attach::adoption;
use crate::core::invocation::Invocation;
use crate::core::thread::Thread;
use crate::core::{command, launch};
use crate::failure::progress;
use crate::inspection::capture::notes;
use crate::objects::registry::Registry;
use crate::objects::{self, released};
use crate::wire::BufferKind::{Image, Pipe, SubBuffer, Svm, UsmDevice, UsmHost, UsmShared};
use crate::wire::Call::{self, *};
use crate::wire::ObjectKind::{Context, Event, Program, Queue};
use crate::wire::{Role, cl};

#[inline(always)]
pub fn run(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    if tracer.is_attached() {
        adoption::adopt_arguments(thread, it);
    }
    match it.call {
        clEnqueueNDRangeKernel | clEnqueueTask => launch::launch(thread, it),
        clEnqueueReadBuffer | clEnqueueWriteBuffer | clEnqueueCopyBuffer | clEnqueueFillBuffer
        | clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => transfer::run(thread, it),
        _ => run_checked(thread, it),
    }
}

#[inline(never)]
fn run_checked(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    released::check_arguments(thread, it);
    let hook = |it: &mut Invocation| hook_of(it.call)(thread, it);
    match it.call.layout().created {
        Some(Role::Context) => objects::create(tracer, it, (Context, &tracer.contexts), hook),
        Some(Role::Queue) => objects::create(tracer, it, (Queue, &tracer.queues), hook),
        Some(Role::Program) => objects::create(tracer, it, (Program, &tracer.programs), hook),
        _ => hook(it),
    }
    released::note_answer(tracer, it);
}

/// Makes each arm a function of its own, so that a call takes no stack for the others' sake.
macro_rules! hooks {
    (|$thread:ident, $tracer:ident, $invocation:ident| $($calls:pat => $hook:expr,)*) => {
        #[allow(unused_variables, reason = "few hooks need all three")]
        fn hook_of(call: Call) -> fn(&Thread, &mut Invocation) {
            match call {
                $($calls => |$thread, $invocation| { let $tracer = $thread.tracer; _ = $hook },)*
            }
        }
    };
}

// It has no wildcard, so a new row of the table does not compile until it has an arm here.
hooks! {
    |thread, tracer, it|
    clCreateContext | clCreateContextFromType => device::create_context(tracer, it),
    clRetainContext => retain(&tracer.contexts, it),
    clReleaseContext => device::release_context(tracer, it),

    clCreateCommandQueue => queue::create(tracer, it),
    clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR =>
        queue::create_with_properties(tracer, it),
    clRetainCommandQueue => retain(&tracer.queues, it),
    clReleaseCommandQueue => queue::release(tracer, it),
    clGetCommandQueueInfo => queue::get_info(tracer, it),
    clSetCommandQueueProperty => queue::set_property(tracer, it),
    clFlush => progress::note_flush(thread, it),
    clFinish => queue::finish(thread, it),

    clCreateUserEvent | clCreateEventFromGLsyncKHR | clCreateEventFromEGLSyncKHR =>
        event::create_user(tracer, it),
    clSetUserEventStatus => event::set_user_status(tracer, it),
    clRetainEvent => retain(&tracer.events, it),
    clReleaseEvent => released::release(tracer, it, Event, &tracer.events),
    clSetEventCallback => event::set_callback(tracer, it),
    clWaitForEvents => event::wait(thread, it),
    clGetEventInfo => event::get_info(thread, it),
    clGetEventProfilingInfo => event::get_profiling_info(tracer, it),

    clCreateProgramWithSource | clCreateProgramWithBuiltInKernels => program::create(tracer, it),
    clCreateProgramWithBinary | clCreateProgramWithIL =>
        program::create_compiled(tracer, it),
    clGetProgramInfo => program::get_info(tracer, it),
    clRetainProgram => retain(&tracer.programs, it),
    clReleaseProgram => program::release(tracer, it),
    clBuildProgram | clCompileProgram | clLinkProgram => program::build(thread, it),
    clSetProgramSpecializationConstant => program::specialize(tracer, it),

    clCreateKernel => kernel::create(tracer, it),
    clCloneKernel => kernel::clone(tracer, it),
    clCreateKernelsInProgram => kernel::create_all(tracer, it),
    clRetainKernel => retain(&tracer.kernels, it),
    clReleaseKernel => kernel::release(tracer, it),
    clSetKernelArg => argument::set(thread, it),
    clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL =>
        argument::set_pointer(thread, it),
    clSetKernelExecInfo => notes::set_reach(thread, it),
    clCreateSampler | clCreateSamplerWithProperties => notes::create_sampler(tracer, it),
    clEnqueueNDRangeKernel | clEnqueueTask => launch::launch(thread, it),
    clEnqueueNativeKernel => launch::launch_native(thread, it),

    clCreateBuffer | clCreateBufferNV | clCreateBufferWithProperties
    | clCreateBufferWithPropertiesINTEL => memory::create_buffer(tracer, it),
    clCreateSubBuffer => memory::create_queried(tracer, it, SubBuffer),
    clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties =>
        memory::create_queried(tracer, it, Image),
    clCreatePipe => memory::create_queried(tracer, it, Pipe),
    clCreateFromGLBuffer | clCreateFromGLTexture | clCreateFromGLTexture2D | clCreateFromGLTexture3D
    | clCreateFromGLRenderbuffer | clCreateFromEGLImageKHR =>
        tracer.note_untraced("memory shared with OpenGL or EGL"),
    clRetainMemObject => retain(&tracer.memory, it),
    clReleaseMemObject => memory::release(tracer, it),
    clSetMemObjectDestructorCallback => memory::set_destructor(tracer, it),
    clSVMAlloc => memory::allocate(tracer, it, Svm),
    clHostMemAllocINTEL => memory::allocate(tracer, it, UsmHost),
    clDeviceMemAllocINTEL => memory::allocate(tracer, it, UsmDevice),
    clSharedMemAllocINTEL => memory::allocate(tracer, it, UsmShared),
    clSVMFree | clMemFreeINTEL | clMemBlockingFreeINTEL => memory::free(tracer, it),
    clEnqueueSVMFree => memory::enqueue_free(thread, it),

    clEnqueueReadBuffer | clEnqueueReadBufferRect | clEnqueueReadImage | clEnqueueWriteBuffer
    | clEnqueueWriteBufferRect | clEnqueueWriteImage | clEnqueueCopyBuffer | clEnqueueCopyBufferRect
    | clEnqueueCopyImage | clEnqueueCopyImageToBuffer | clEnqueueCopyBufferToImage
    | clEnqueueFillBuffer | clEnqueueFillImage | clEnqueueSVMMemFill | clEnqueueMemFillINTEL
    | clEnqueueMemsetINTEL | clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL | clEnqueueMigrateMemObjects
    | clEnqueueSVMMigrateMem | clEnqueueMigrateMemINTEL => transfer::run(thread, it),
    clEnqueueMapBuffer | clEnqueueMapImage | clEnqueueSVMMap => transfer::map(thread, it),
    clEnqueueUnmapMemObject | clEnqueueSVMUnmap => transfer::unmap(thread, it),
    clEnqueueMarker | clEnqueueMarkerWithWaitList | clEnqueueBarrierWithWaitList
    | clEnqueueAcquireGLObjects | clEnqueueReleaseGLObjects | clEnqueueAcquireEGLObjectsKHR
    | clEnqueueReleaseEGLObjectsKHR | clEnqueueMemAdviseINTEL =>
        command::enqueue_uncounted(thread, it),

    clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform =>
        extension::look_up(tracer, it),
    clCreateCommandBufferKHR => command_buffer::create(tracer, it),
    clRetainCommandBufferKHR => command_buffer::retain(tracer, it),
    clReleaseCommandBufferKHR => command_buffer::release(tracer, it),
    clCommandNDRangeKernelKHR => command_buffer::record_launch(thread, it),
    clEnqueueCommandBufferKHR => command_buffer::replay(thread, it),

    // These need only what every call gets: the check of its handle, and a count of its failures.
    clGetPlatformIDs | clGetPlatformInfo | clGetDeviceIDs | clGetDeviceInfo | clGetContextInfo
    | clGetSupportedImageFormats | clGetMemObjectInfo | clGetImageInfo | clGetPipeInfo
    | clRetainSampler | clReleaseSampler | clGetSamplerInfo | clGetProgramBuildInfo
    | clUnloadCompiler | clUnloadPlatformCompiler | clGetKernelInfo | clGetKernelArgInfo
    | clGetKernelWorkGroupInfo | clGetKernelSubGroupInfo | clGetKernelSubGroupInfoKHR
    | clGetKernelSuggestedLocalWorkSize | clEnqueueWaitForEvents | clEnqueueBarrier
    | clGetGLObjectInfo | clGetGLTextureInfo | clGetGLContextInfoKHR | clCreateSubDevices
    | clRetainDevice | clReleaseDevice | clCreateSubDevicesEXT | clRetainDeviceEXT
    | clReleaseDeviceEXT | clGetDeviceAndHostTimer | clGetHostTimer | clSetProgramReleaseCallback
    | clSetContextDestructorCallback | clSetDefaultDeviceCommandQueue => (),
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

fn retain<T>(registry: &Registry<T>, it: &mut Invocation) {
    if it.forward() {
        registry.retain(it.subject());
    }
}

/// Answers a `clGet…Info` call as a driver would, and returns its status.
///
/// # Safety
/// The array holds the last three arguments of such a call.
pub unsafe fn answer_query(answer: &[u8], [size, value, size_out]: [usize; 3]) -> i32 {
    if value != 0 && size < answer.len() {
        return cl::INVALID_VALUE;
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
    cl::SUCCESS
}
