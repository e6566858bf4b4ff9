//! What the tracer does about each call, by subject.
//!
//! A hook names the arguments that it needs by their position in the OpenCL specification. It
//! makes the call itself if it has work to do afterwards, and otherwise the call follows it.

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
use crate::driver::dispatch::{INVALID_VALUE, SUCCESS};
use crate::failure::progress;
use crate::inspection::capture;
use crate::objects::registry::Registry;
use crate::objects::{self, released};
use crate::wire::Call::{self, *};
use crate::wire::{BufferKind, ObjectKind};

#[inline(always)]
pub fn run(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    if tracer.is_attached() {
        adoption::adopt_arguments(thread, it);
    }
    match it.call {
        clEnqueueNDRangeKernel | clEnqueueTask => launch::launch(thread, it),
        clEnqueueReadBuffer | clEnqueueWriteBuffer | clEnqueueCopyBuffer | clEnqueueFillBuffer
        | clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => transfer::enqueue_if_one(thread, it),
        _ => run_checked(thread, it),
    }
}

#[inline(never)]
fn run_checked(thread: &Thread, it: &mut Invocation) {
    let tracer = thread.tracer;
    released::check_arguments(thread, it);
    let hook = |it: &mut Invocation| hook_of(it.call)(thread, it);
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

/// Each is a function of its own, so that a call takes no stack for the others' sake.
fn hook_of(call: Call) -> fn(&Thread, &mut Invocation) {
    match call {
        clCreateContext | clCreateContextFromType => {
            |thread, it| device::create_context(thread.tracer, it)
        }
        clRetainContext => |thread, it| retain(&thread.tracer.contexts, it),
        clReleaseContext => |thread, it| device::release_context(thread.tracer, it),

        clCreateCommandQueue => |thread, it| queue::create(thread.tracer, it),
        clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => {
            |thread, it| {
                queue::create_with_properties(thread.tracer, it);
            }
        }
        clRetainCommandQueue => |thread, it| retain(&thread.tracer.queues, it),
        clReleaseCommandQueue => |thread, it| queue::release(thread.tracer, it),
        clGetCommandQueueInfo => |thread, it| queue::get_info(thread.tracer, it),
        clSetCommandQueueProperty => |thread, it| queue::set_property(thread.tracer, it),
        clFlush => |thread, it| progress::note_flush(thread, it),
        clFinish => |thread, it| {
            progress::note_flush(thread, it);
            queue::finish(thread, it);
        },

        clCreateUserEvent => |thread, it| {
            progress::create_user_event(thread.tracer, it);
            event::create_user(thread.tracer, it);
        },
        clCreateEventFromGLsyncKHR | clCreateEventFromEGLSyncKHR => |thread, it| {
            event::create_user(thread.tracer, it);
        },
        clSetUserEventStatus => |thread, it| {
            event::set_user_status(thread.tracer, it);
            progress::set_user_event(thread.tracer, it);
        },
        clRetainEvent => |thread, it| retain(&thread.tracer.events, it),
        clReleaseEvent => |thread, it| {
            _ = released::release(thread.tracer, it, ObjectKind::Event, &thread.tracer.events)
        },
        clSetEventCallback => |thread, it| event::set_callback(thread.tracer, it),
        clWaitForEvents => event::wait,
        clGetEventInfo => event::get_info,
        clGetEventProfilingInfo => |thread, it| event::get_profiling_info(thread.tracer, it),

        clCreateProgramWithSource => |thread, it| create(&thread.tracer.programs, it),
        clCreateProgramWithBinary | clCreateProgramWithIL => {
            |thread, it| program::create_compiled(thread.tracer, it)
        }
        clCreateProgramWithBuiltInKernels => {
            |thread, it| program::create_built_in(thread.tracer, it)
        }
        clGetProgramInfo => |thread, it| program::get_info(thread.tracer, it),
        clRetainProgram => |thread, it| retain(&thread.tracer.programs, it),
        clReleaseProgram => |thread, it| {
            if released::release(thread.tracer, it, ObjectKind::Program, &thread.tracer.programs)
                .is_some()
            {
                capture::kept_programs::keep(thread.tracer, it.dispatch, it.arguments::<1>()[0]);
            }
        },
        clBuildProgram | clCompileProgram | clLinkProgram => program::build,

        clCreateKernel => |thread, it| kernel::create(thread.tracer, it),
        clCloneKernel => |thread, it| kernel::clone(thread.tracer, it),
        clCreateKernelsInProgram => |thread, it| kernel::create_all(thread.tracer, it),
        clRetainKernel => |thread, it| retain(&thread.tracer.kernels, it),
        clReleaseKernel => |thread, it| kernel::release(thread.tracer, it),
        clSetKernelArg => argument::set,
        clSetKernelArgSVMPointer | clSetKernelArgMemPointerINTEL => {
            |thread, it| argument::set_pointer(thread, it)
        }
        clSetKernelExecInfo => capture::notes::set_reach,
        clSetProgramSpecializationConstant => |thread, it| {
            capture::notes::specialize(thread.tracer, it);
            program::specialize(thread.tracer, it)
        },
        clCreateSampler | clCreateSamplerWithProperties => {
            |thread, it| capture::notes::create_sampler(thread.tracer, it)
        }
        clEnqueueNativeKernel => launch::launch_native,

        clCreateBuffer
        | clCreateBufferNV
        | clCreateBufferWithProperties
        | clCreateBufferWithPropertiesINTEL => {
            |thread, it| memory::create_buffer(thread.tracer, it)
        }
        clCreateSubBuffer => {
            |thread, it| memory::create_queried(thread.tracer, it, BufferKind::SubBuffer)
        }
        clCreateImage | clCreateImage2D | clCreateImage3D | clCreateImageWithProperties => {
            |thread, it| {
                memory::create_queried(thread.tracer, it, BufferKind::Image);
            }
        }
        clCreatePipe => |thread, it| memory::create_queried(thread.tracer, it, BufferKind::Pipe),
        clRetainMemObject => |thread, it| retain(&thread.tracer.memory, it),
        clReleaseMemObject => |thread, it| memory::release(thread.tracer, it),
        clSetMemObjectDestructorCallback => |thread, it| memory::set_destructor(thread.tracer, it),
        clSVMAlloc | clHostMemAllocINTEL | clDeviceMemAllocINTEL | clSharedMemAllocINTEL => {
            |thread, it| {
                memory::allocate(thread.tracer, it);
            }
        }
        clSVMFree | clMemFreeINTEL | clMemBlockingFreeINTEL => {
            |thread, it| memory::free(thread.tracer, it)
        }
        clEnqueueSVMFree => memory::enqueue_free,

        clEnqueueMapBuffer | clEnqueueMapImage | clEnqueueSVMMap => transfer::map,
        clEnqueueUnmapMemObject | clEnqueueSVMUnmap => transfer::unmap,
        clEnqueueMarker
        | clEnqueueMarkerWithWaitList
        | clEnqueueBarrierWithWaitList
        | clEnqueueAcquireGLObjects
        | clEnqueueReleaseGLObjects
        | clEnqueueAcquireEGLObjectsKHR
        | clEnqueueReleaseEGLObjectsKHR
        | clEnqueueMemAdviseINTEL => |thread, it| _ = command::enqueue_uncounted(thread, it),

        clGetExtensionFunctionAddress | clGetExtensionFunctionAddressForPlatform => |thread, it| {
            extension::look_up(thread.tracer, it);
        },
        clCreateCommandBufferKHR => |thread, it| command_buffer::create(thread.tracer, it),
        clRetainCommandBufferKHR => |thread, it| command_buffer::retain(thread.tracer, it),
        clReleaseCommandBufferKHR => |thread, it| command_buffer::release(thread.tracer, it),
        clCommandNDRangeKernelKHR => command_buffer::record_launch,
        clEnqueueCommandBufferKHR => command_buffer::replay,
        clCreateFromGLBuffer
        | clCreateFromGLTexture
        | clCreateFromGLTexture2D
        | clCreateFromGLTexture3D
        | clCreateFromGLRenderbuffer
        | clCreateFromEGLImageKHR => {
            |thread, _| thread.tracer.note_untraced("memory shared with OpenGL or EGL")
        }

        _ => transfer::enqueue_if_one,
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
