//! The OpenCL calls that the tracer stands in front of.

/// Gives `$then!` each call's number, name, argument count and [`Convention`]. A core call's number
/// is its slot in the ICD dispatch table. The gaps are Direct3D's.
macro_rules! with_calls {
    ($then:ident) => {
        $then! {
            core {
                0 clGetPlatformIDs 3 Status,
                1 clGetPlatformInfo 5 Status,
                2 clGetDeviceIDs 5 Status,
                3 clGetDeviceInfo 5 Status,
                4 clCreateContext 6 Handle,
                5 clCreateContextFromType 5 Handle,
                6 clRetainContext 1 Status,
                7 clReleaseContext 1 Status,
                8 clGetContextInfo 5 Status,
                9 clCreateCommandQueue 4 Handle,
                10 clRetainCommandQueue 1 Status,
                11 clReleaseCommandQueue 1 Status,
                12 clGetCommandQueueInfo 5 Status,
                13 clSetCommandQueueProperty 4 Status,
                14 clCreateBuffer 5 Handle,
                15 clCreateImage2D 8 Handle,
                16 clCreateImage3D 10 Handle,
                17 clRetainMemObject 1 Status,
                18 clReleaseMemObject 1 Status,
                19 clGetSupportedImageFormats 6 Status,
                20 clGetMemObjectInfo 5 Status,
                21 clGetImageInfo 5 Status,
                22 clCreateSampler 5 Handle,
                23 clRetainSampler 1 Status,
                24 clReleaseSampler 1 Status,
                25 clGetSamplerInfo 5 Status,
                26 clCreateProgramWithSource 5 Handle,
                27 clCreateProgramWithBinary 7 Handle,
                28 clRetainProgram 1 Status,
                29 clReleaseProgram 1 Status,
                30 clBuildProgram 6 Status,
                31 clUnloadCompiler 0 Status,
                32 clGetProgramInfo 5 Status,
                33 clGetProgramBuildInfo 6 Status,
                34 clCreateKernel 3 Handle,
                35 clCreateKernelsInProgram 4 Status,
                36 clRetainKernel 1 Status,
                37 clReleaseKernel 1 Status,
                38 clSetKernelArg 4 Status,
                39 clGetKernelInfo 5 Status,
                40 clGetKernelWorkGroupInfo 6 Status,
                41 clWaitForEvents 2 Status,
                42 clGetEventInfo 5 Status,
                43 clRetainEvent 1 Status,
                44 clReleaseEvent 1 Status,
                45 clGetEventProfilingInfo 5 Status,
                46 clFlush 1 Status,
                47 clFinish 1 Status,
                48 clEnqueueReadBuffer 9 Status,
                49 clEnqueueWriteBuffer 9 Status,
                50 clEnqueueCopyBuffer 9 Status,
                51 clEnqueueReadImage 11 Status,
                52 clEnqueueWriteImage 11 Status,
                53 clEnqueueCopyImage 9 Status,
                54 clEnqueueCopyImageToBuffer 9 Status,
                55 clEnqueueCopyBufferToImage 9 Status,
                56 clEnqueueMapBuffer 10 Handle,
                57 clEnqueueMapImage 12 Handle,
                58 clEnqueueUnmapMemObject 6 Status,
                59 clEnqueueNDRangeKernel 9 Status,
                60 clEnqueueTask 5 Status,
                61 clEnqueueNativeKernel 10 Status,
                62 clEnqueueMarker 2 Status,
                63 clEnqueueWaitForEvents 3 Status,
                64 clEnqueueBarrier 1 Status,
                65 clGetExtensionFunctionAddress 1 Other,
                66 clCreateFromGLBuffer 4 Handle,
                67 clCreateFromGLTexture2D 6 Handle,
                68 clCreateFromGLTexture3D 6 Handle,
                69 clCreateFromGLRenderbuffer 4 Handle,
                70 clGetGLObjectInfo 3 Status,
                71 clGetGLTextureInfo 5 Status,
                72 clEnqueueAcquireGLObjects 6 Status,
                73 clEnqueueReleaseGLObjects 6 Status,
                74 clGetGLContextInfoKHR 5 Status,
                81 clSetEventCallback 4 Status,
                82 clCreateSubBuffer 5 Handle,
                83 clSetMemObjectDestructorCallback 3 Status,
                84 clCreateUserEvent 2 Handle,
                85 clSetUserEventStatus 2 Status,
                86 clEnqueueReadBufferRect 14 Status,
                87 clEnqueueWriteBufferRect 14 Status,
                88 clEnqueueCopyBufferRect 13 Status,
                89 clCreateSubDevicesEXT 5 Status,
                90 clRetainDeviceEXT 1 Status,
                91 clReleaseDeviceEXT 1 Status,
                92 clCreateEventFromGLsyncKHR 3 Handle,
                93 clCreateSubDevices 5 Status,
                94 clRetainDevice 1 Status,
                95 clReleaseDevice 1 Status,
                96 clCreateImage 6 Handle,
                97 clCreateProgramWithBuiltInKernels 5 Handle,
                98 clCompileProgram 9 Status,
                99 clLinkProgram 9 Handle,
                100 clUnloadPlatformCompiler 1 Status,
                101 clGetKernelArgInfo 6 Status,
                102 clEnqueueFillBuffer 9 Status,
                103 clEnqueueFillImage 8 Status,
                104 clEnqueueMigrateMemObjects 7 Status,
                105 clEnqueueMarkerWithWaitList 4 Status,
                106 clEnqueueBarrierWithWaitList 4 Status,
                107 clGetExtensionFunctionAddressForPlatform 2 Other,
                108 clCreateFromGLTexture 6 Handle,
                119 clCreateFromEGLImageKHR 6 Handle,
                120 clEnqueueAcquireEGLObjectsKHR 6 Status,
                121 clEnqueueReleaseEGLObjectsKHR 6 Status,
                122 clCreateEventFromEGLSyncKHR 4 Handle,
                123 clCreateCommandQueueWithProperties 4 Handle,
                124 clCreatePipe 6 Handle,
                125 clGetPipeInfo 5 Status,
                126 clSVMAlloc 4 Other,
                127 clSVMFree 2 Other,
                128 clEnqueueSVMFree 8 Status,
                129 clEnqueueSVMMemcpy 8 Status,
                130 clEnqueueSVMMemFill 8 Status,
                131 clEnqueueSVMMap 8 Status,
                132 clEnqueueSVMUnmap 5 Status,
                133 clCreateSamplerWithProperties 3 Handle,
                134 clSetKernelArgSVMPointer 3 Status,
                135 clSetKernelExecInfo 4 Status,
                136 clGetKernelSubGroupInfoKHR 8 Status,
                137 clCloneKernel 2 Handle,
                138 clCreateProgramWithIL 4 Handle,
                139 clEnqueueSVMMigrateMem 8 Status,
                140 clGetDeviceAndHostTimer 3 Status,
                141 clGetHostTimer 2 Status,
                142 clGetKernelSubGroupInfo 8 Status,
                143 clSetDefaultDeviceCommandQueue 3 Status,
                144 clSetProgramReleaseCallback 3 Status,
                145 clSetProgramSpecializationConstant 4 Status,
                146 clCreateBufferWithProperties 6 Handle,
                147 clCreateImageWithProperties 7 Handle,
                148 clSetContextDestructorCallback 3 Status,
                149 clGetKernelSuggestedLocalWorkSize 6 Status,
            }
            extensions {
                150 clCreateCommandQueueWithPropertiesKHR 4 Handle,
                151 clEnqueueCommandBufferKHR 6 Status,
                152 clCreateBufferNV 6 Handle,
                153 clCreateBufferWithPropertiesINTEL 6 Handle,
                154 clHostMemAllocINTEL 5 Handle,
                155 clDeviceMemAllocINTEL 6 Handle,
                156 clSharedMemAllocINTEL 6 Handle,
                157 clMemFreeINTEL 2 Status,
                158 clMemBlockingFreeINTEL 2 Status,
                159 clEnqueueMemcpyINTEL 8 Status,
                160 clEnqueueMemFillINTEL 8 Status,
                161 clEnqueueMemsetINTEL 7 Status,
                162 clEnqueueMigrateMemINTEL 7 Status,
                163 clEnqueueMemAdviseINTEL 7 Status,
                164 clSetKernelArgMemPointerINTEL 3 Status,
                165 clCreateCommandBufferKHR 4 Handle,
                166 clRetainCommandBufferKHR 1 Status,
                167 clReleaseCommandBufferKHR 1 Status,
                168 clCommandNDRangeKernelKHR 12 Status,
            }
        }
    };
}
#[allow(unused_imports, reason = "only the tracer expands the list again")]
pub(crate) use with_calls;

/// The length of OpenCL 3.1's dispatch table. Extension calls are numbered from here.
pub const CORE_SLOTS: usize = 150;

/// How a call reports failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Convention {
    /// It returns a status.
    Status,
    /// It returns an object, and writes a status through its last argument.
    Handle,
    Other,
}

macro_rules! define_calls {
    ($($_group:ident { $($number:literal $name:ident $_arity:tt $convention:ident,)* })*) => {
        #[allow(non_camel_case_types, clippy::enum_variant_names, reason = "OpenCL's own names")]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Call { $($($name = $number,)*)* }

        impl Call {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn from_number(number: u64) -> Option<Self> {
                match number {
                    $($($number => Some(Self::$name),)*)*
                    _ => None,
                }
            }

            pub fn name(self) -> &'static str {
                match self { $($(Self::$name => stringify!($name),)*)* }
            }

            pub fn convention(self) -> Convention {
                match self { $($(Self::$name => Convention::$convention,)*)* }
            }
        }
    };
}
with_calls!(define_calls);

impl Call {
    #[inline]
    pub fn is_launch(self) -> bool {
        matches!(self, Self::clEnqueueNDRangeKernel | Self::clEnqueueTask)
    }

    /// Whether a thread that is blocked in it waits for the compiler, and not for a device.
    #[inline]
    pub fn is_build(self) -> bool {
        use Call::{clBuildProgram, clCompileProgram, clGetProgramInfo, clLinkProgram};
        matches!(self, clBuildProgram | clCompileProgram | clLinkProgram | clGetProgramInfo)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use opencl_sys::cl_icd::cl_icd_dispatch;

    use super::*;

    #[test]
    fn core_calls_have_the_slots_of_the_dispatch_table() {
        macro_rules! check {
            (core { $($slot:literal $name:ident $_a:tt $_c:ident,)* } extensions $_rest:tt) => {
                $(assert_eq!(offset_of!(cl_icd_dispatch, $name), $slot * size_of::<usize>());)*
            };
        }
        with_calls!(check);
        assert_eq!(size_of::<cl_icd_dispatch>(), CORE_SLOTS * size_of::<usize>());
    }
}
