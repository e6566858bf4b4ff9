//! What each argument of a call is, as far as the evidence of a failure needs it.

use crate::core::invocation::Invocation;
use crate::wire::Call::{self, *};
use crate::wire::Fact::{self, *};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Skip,
    Context,
    /// It follows its context.
    Device,
    Queue,
    Program,
    Kernel,
    Memory,
    /// The memory object that a copy writes.
    Destination,
    Word(Fact),
    /// A `cl_uint`.
    Narrow(Fact),
    /// A pointer to three sizes.
    Triple(Fact),
    /// A pointer to a size for each dimension of a launch.
    Sizes(Fact),
    /// An event whose times are asked for.
    ProfiledEvent,
    /// A count, which the list follows.
    Events,
    Format,
    Description,
    BufferRegion,
    KernelName,
    Options,
    /// Keys and values, up to a key of 0.
    Properties,
}

pub const INDEX: Role = Role::Narrow(Index);

/// The program's argument that has this role.
pub fn find(it: &Invocation, role: Role) -> Option<usize> {
    let position = of(it.call).iter().position(|&other| other == role)?;
    Some(it.arguments_from::<1>(position)[0])
}

/// The roles of a call's first arguments.
#[rustfmt::skip]
pub fn of(call: Call) -> &'static [Role] {
    use Role::{
        BufferRegion, Context, Description, Device, Events, Format, Kernel, KernelName, Memory,
        Narrow, Options, Program, Properties, Queue, Sizes, Skip, Destination, Triple, Word,
    };
    const POINTER: Role = Word(Pointer);
    const SIZE: Role = Word(Size);
    const FLAGS: Role = Word(Flags);
    const COUNT: Role = Narrow(Count);
    const ORIGIN: Role = Triple(Origin);
    const REGION: Role = Triple(Region);
    const PITCH: Role = Word(Pitch);
    const HOST_PITCH: Role = Word(HostPitch);
    const SIDE: Role = Word(ImageExtent);
    match call {
        clEnqueueNDRangeKernel => &[
            Queue, Kernel, Narrow(Dimensions), Sizes(GlobalOffset), Sizes(GlobalSize),
            Sizes(LocalSize), Events,
        ],
        clEnqueueTask => &[Queue, Kernel, Events],
        clEnqueueNativeKernel => &[Queue, Skip, POINTER, SIZE, COUNT, Skip, Skip, Events],
        clEnqueueReadBuffer | clEnqueueWriteBuffer => {
            &[Queue, Memory, Skip, Word(Offset), SIZE, POINTER, Events]
        }
        clEnqueueReadBufferRect | clEnqueueWriteBufferRect => &[
            Queue, Memory, Skip, ORIGIN, Triple(HostOrigin), REGION, PITCH, PITCH, HOST_PITCH,
            HOST_PITCH, POINTER, Events,
        ],
        clEnqueueCopyBuffer => {
            &[Queue, Memory, Destination, Word(Offset), Word(DestinationOffset), SIZE, Events]
        }
        clEnqueueCopyBufferRect => &[
            Queue, Memory, Destination, ORIGIN, Triple(DestinationOrigin), REGION, PITCH, PITCH,
            Word(DestinationPitch), Word(DestinationPitch), Events,
        ],
        clEnqueueFillBuffer => &[Queue, Memory, POINTER, Word(PatternSize), Word(Offset), SIZE, Events],
        clEnqueueMapBuffer => &[Queue, Memory, Skip, Word(MapFlags), Word(Offset), SIZE, Events],
        clEnqueueReadImage | clEnqueueWriteImage => {
            &[Queue, Memory, Skip, ORIGIN, REGION, HOST_PITCH, HOST_PITCH, POINTER, Events]
        }
        clEnqueueCopyImage => {
            &[Queue, Memory, Destination, ORIGIN, Triple(DestinationOrigin), REGION, Events]
        }
        clEnqueueCopyImageToBuffer => {
            &[Queue, Memory, Destination, ORIGIN, REGION, Word(DestinationOffset), Events]
        }
        clEnqueueCopyBufferToImage => {
            &[Queue, Memory, Destination, Word(Offset), Triple(DestinationOrigin), REGION, Events]
        }
        clEnqueueFillImage => &[Queue, Memory, POINTER, ORIGIN, REGION, Events],
        clEnqueueMapImage => &[Queue, Memory, Skip, Word(MapFlags), ORIGIN, REGION, Skip, Skip, Events],
        clEnqueueUnmapMemObject => &[Queue, Memory, POINTER, Events],
        clEnqueueMigrateMemObjects => &[Queue, COUNT, POINTER, Skip, Events],
        clEnqueueSVMMemcpy | clEnqueueMemcpyINTEL => &[Queue, Skip, POINTER, POINTER, SIZE, Events],
        clEnqueueSVMMemFill | clEnqueueMemFillINTEL => {
            &[Queue, POINTER, POINTER, Word(PatternSize), SIZE, Events]
        }
        clEnqueueMemsetINTEL => &[Queue, POINTER, Skip, SIZE, Events],
        clEnqueueMigrateMemINTEL | clEnqueueMemAdviseINTEL => &[Queue, POINTER, SIZE, Skip, Events],
        clEnqueueSVMMap => &[Queue, Skip, Word(MapFlags), POINTER, SIZE, Events],
        clEnqueueSVMUnmap => &[Queue, POINTER, Events],
        clEnqueueSVMFree | clEnqueueSVMMigrateMem => &[Queue, COUNT, POINTER, Skip, Skip, Events],
        clEnqueueAcquireGLObjects | clEnqueueReleaseGLObjects | clEnqueueAcquireEGLObjectsKHR
        | clEnqueueReleaseEGLObjectsKHR => &[Queue, COUNT, POINTER, Events],
        clEnqueueMarkerWithWaitList | clEnqueueBarrierWithWaitList | clEnqueueWaitForEvents => {
            &[Queue, Events]
        }
        clEnqueueMarker | clEnqueueBarrier | clFlush | clFinish => &[Queue],
        clWaitForEvents => &[Events],
        clGetEventProfilingInfo => &[Role::ProfiledEvent],

        clSetKernelArg => &[Kernel, INDEX, SIZE, POINTER],
        clSetKernelArgSVMPointer => &[Kernel, INDEX, POINTER],

        clCreateContext => &[Properties, COUNT, POINTER, Word(Callback), Word(CallbackData)],
        clGetDeviceIDs => &[Skip, Word(DeviceType)],
        clCreateContextFromType => &[Properties, Word(DeviceType), Word(Callback), Word(CallbackData)],
        clCreateCommandQueue => &[Context, Device, Word(QueueFlags)],
        clCreateCommandQueueWithProperties | clCreateCommandQueueWithPropertiesKHR => {
            &[Context, Device, Properties]
        }

        clCreateBuffer => &[Context, FLAGS, SIZE, POINTER],
        clCreateBufferNV => &[Context, FLAGS, Skip, SIZE, POINTER],
        clCreateBufferWithProperties | clCreateBufferWithPropertiesINTEL => {
            &[Context, Skip, FLAGS, SIZE, POINTER]
        }
        clCreateSubBuffer => &[Memory, FLAGS, Skip, BufferRegion],
        clCreateImage => &[Context, FLAGS, Format, Description, POINTER],
        clCreateImageWithProperties => &[Context, Skip, FLAGS, Format, Description, POINTER],
        clCreateImage2D => &[Context, FLAGS, Format, SIDE, SIDE, HOST_PITCH, POINTER],
        clCreateImage3D => {
            &[Context, FLAGS, Format, SIDE, SIDE, SIDE, HOST_PITCH, HOST_PITCH, POINTER]
        }
        clCreatePipe => &[Context, FLAGS, Narrow(Size), COUNT],
        clSVMAlloc => &[Context, FLAGS, SIZE, Narrow(Alignment)],
        clHostMemAllocINTEL => &[Context, Skip, SIZE],
        clDeviceMemAllocINTEL | clSharedMemAllocINTEL => &[Context, Skip, Skip, SIZE],

        clCreateProgramWithSource => &[Context, COUNT, POINTER],
        clCreateProgramWithIL => &[Context, POINTER, SIZE],
        clCreateProgramWithBinary => &[Context, COUNT],
        clBuildProgram | clCompileProgram => &[Program, Skip, Skip, Options],
        clLinkProgram => &[Context, Skip, Skip, Options, COUNT],
        clCreateKernel => &[Program, KernelName],
        clCreateKernelsInProgram => &[Program],
        _ => &[],
    }
}
