//! The OpenCL calls that the tracer stands in front of. A row has:
//!
//! - A number. A core call's is its slot in the ICD dispatch table, whose gaps are Direct3D's.
//! - `explained` if a failure's arguments are sent to `trace::failures` for words, else `counted`.
//! - Each parameter's name in the Khronos headers, its role, and its C type unless that is the
//!   role's usual one. `..events`, `..answer` and `..status` are the endings of `with_endings`.
//! - The C type of the result, unless that is a status.

/// Gives `$then!` the table.
#[rustfmt::skip]
macro_rules! with_calls { ($then:ident) => { $then! {
core {
    0 counted clGetPlatformIDs(num_entries: Room, platforms: ListOut "cl_platform_id*",
        num_platforms: CountOut);
    1 counted clGetPlatformInfo(platform: Platform, param_name: Query "cl_platform_info" ..answer);
    2 explained clGetDeviceIDs(platform: Platform, device_type: DeviceType, num_entries: Room,
        devices: ListOut "cl_device_id*", num_devices: CountOut);
    3 counted clGetDeviceInfo(device: Device, param_name: Query "cl_device_info" ..answer);
    4 explained clCreateContext(properties: Properties "const cl_context_properties*",
        num_devices: DeviceCount, devices: Devices, pfn_notify: Callback,
        user_data: CallbackData ..status) -> "cl_context";
    5 explained clCreateContextFromType(properties: Properties "const cl_context_properties*",
        device_type: DeviceType, pfn_notify: Callback,
        user_data: CallbackData ..status) -> "cl_context";
    6 counted clRetainContext(context: Retained "cl_context");
    7 counted clReleaseContext(context: Released "cl_context");
    8 counted clGetContextInfo(context: Context, param_name: Query "cl_context_info" ..answer);
    9 explained clCreateCommandQueue(context: Context, device: Device,
        properties: QueueFlags ..status) -> "cl_command_queue";
    10 counted clRetainCommandQueue(command_queue: Retained "cl_command_queue");
    11 counted clReleaseCommandQueue(command_queue: Released "cl_command_queue");
    12 counted clGetCommandQueueInfo(command_queue: Queue,
        param_name: Query "cl_command_queue_info" ..answer);
    13 counted clSetCommandQueueProperty(command_queue: Queue, properties: QueueFlags,
        enable: Switch, old_properties: OtherOut "cl_command_queue_properties*");
    14 explained clCreateBuffer(context: Context, flags: MemoryFlags, size: Size,
        host_ptr: HostStorage ..status) -> "cl_mem";
    15 explained clCreateImage2D(context: Context, flags: MemoryFlags, image_format: ImageFormat,
        image_width: ImageSide, image_height: ImageSide, image_row_pitch: HostPitch,
        host_ptr: HostStorage ..status) -> "cl_mem";
    16 explained clCreateImage3D(context: Context, flags: MemoryFlags, image_format: ImageFormat,
        image_width: ImageSide, image_height: ImageSide, image_depth: ImageSide,
        image_row_pitch: HostPitch, image_slice_pitch: HostPitch,
        host_ptr: HostStorage ..status) -> "cl_mem";
    17 counted clRetainMemObject(memobj: Retained "cl_mem");
    18 counted clReleaseMemObject(memobj: Released "cl_mem");
    19 counted clGetSupportedImageFormats(context: Context, flags: MemoryFlags,
        image_type: Other "cl_mem_object_type", num_entries: Room,
        image_formats: ListOut "cl_image_format*", num_image_formats: CountOut);
    20 counted clGetMemObjectInfo(memobj: Memory, param_name: Query "cl_mem_info" ..answer);
    21 counted clGetImageInfo(image: Memory, param_name: Query "cl_image_info" ..answer);
    22 counted clCreateSampler(context: Context, normalized_coords: Other "cl_bool",
        addressing_mode: Other "cl_addressing_mode",
        filter_mode: Other "cl_filter_mode" ..status) -> "cl_sampler";
    23 counted clRetainSampler(sampler: Retained "cl_sampler");
    24 counted clReleaseSampler(sampler: Released "cl_sampler");
    25 counted clGetSamplerInfo(sampler: Other "cl_sampler",
        param_name: Query "cl_sampler_info" ..answer);
    26 explained clCreateProgramWithSource(context: Context, count: Count, strings: Sources,
        lengths: Sizes ..status) -> "cl_program";
    27 explained clCreateProgramWithBinary(context: Context, num_devices: DeviceCount,
        device_list: Devices, lengths: Sizes, binaries: Binaries,
        binary_status: OtherOut "cl_int*" ..status) -> "cl_program";
    28 counted clRetainProgram(program: Retained "cl_program");
    29 counted clReleaseProgram(program: Released "cl_program");
    30 explained clBuildProgram(program: Program, num_devices: DeviceCount, device_list: Devices,
        options: Options, pfn_notify: Callback, user_data: CallbackData);
    31 counted clUnloadCompiler();
    32 counted clGetProgramInfo(program: Program, param_name: Query "cl_program_info" ..answer);
    33 counted clGetProgramBuildInfo(program: Program, device: Device,
        param_name: Query "cl_program_build_info" ..answer);
    34 explained clCreateKernel(program: Program, kernel_name: KernelName ..status) -> "cl_kernel";
    35 explained clCreateKernelsInProgram(program: Program, num_kernels: Room,
        kernels: ListOut "cl_kernel*", num_kernels_ret: CountOut);
    36 counted clRetainKernel(kernel: Retained "cl_kernel");
    37 counted clReleaseKernel(kernel: Released "cl_kernel");
    38 explained clSetKernelArg(kernel: Kernel, arg_index: Index, arg_size: Size, arg_value: Value);
    39 counted clGetKernelInfo(kernel: Kernel, param_name: Query "cl_kernel_info" ..answer);
    40 counted clGetKernelWorkGroupInfo(kernel: Kernel, device: Device,
        param_name: Query "cl_kernel_work_group_info" ..answer);
    41 explained clWaitForEvents(num_events: WaitCount, event_list: WaitList);
    42 counted clGetEventInfo(event: Event, param_name: Query "cl_event_info" ..answer);
    43 counted clRetainEvent(event: Retained "cl_event");
    44 counted clReleaseEvent(event: Released "cl_event");
    45 explained clGetEventProfilingInfo(event: Event,
        param_name: Query "cl_profiling_info" ..answer);
    46 explained clFlush(command_queue: Queue);
    47 explained clFinish(command_queue: Queue);
    48 explained clEnqueueReadBuffer(command_queue: Queue, buffer: BufferRead,
        blocking_read: Blocking, offset: ReadOffset, size: Size, ptr: HostWritten ..events);
    49 explained clEnqueueWriteBuffer(command_queue: Queue, buffer: BufferWritten,
        blocking_write: Blocking, offset: WrittenOffset, size: Size, ptr: HostRead ..events);
    50 explained clEnqueueCopyBuffer(command_queue: Queue, src_buffer: BufferRead,
        dst_buffer: BufferWritten, src_offset: ReadOffset, dst_offset: WrittenOffset,
        size: Size ..events);
    51 explained clEnqueueReadImage(command_queue: Queue, image: ImageRead, blocking_read: Blocking,
        origin: ReadOrigin, region: Region, row_pitch: HostPitch, slice_pitch: HostPitch,
        ptr: HostWritten ..events);
    52 explained clEnqueueWriteImage(command_queue: Queue, image: ImageWritten,
        blocking_write: Blocking, origin: WrittenOrigin, region: Region, input_row_pitch: HostPitch,
        input_slice_pitch: HostPitch, ptr: HostRead ..events);
    53 explained clEnqueueCopyImage(command_queue: Queue, src_image: ImageRead,
        dst_image: ImageWritten, src_origin: ReadOrigin, dst_origin: WrittenOrigin,
        region: Region ..events);
    54 explained clEnqueueCopyImageToBuffer(command_queue: Queue, src_image: ImageRead,
        dst_buffer: BufferWritten, src_origin: ReadOrigin, region: Region,
        dst_offset: WrittenOffset ..events);
    55 explained clEnqueueCopyBufferToImage(command_queue: Queue, src_buffer: BufferRead,
        dst_image: ImageWritten, src_offset: ReadOffset, dst_origin: WrittenOrigin,
        region: Region ..events);
    56 explained clEnqueueMapBuffer(command_queue: Queue, buffer: BufferRead,
        blocking_map: Blocking, map_flags: MapFlags, offset: ReadOffset,
        size: Size ..events ..status) -> "void*";
    57 explained clEnqueueMapImage(command_queue: Queue, image: ImageRead, blocking_map: Blocking,
        map_flags: MapFlags, origin: ReadOrigin, region: Region,
        image_row_pitch: OtherOut "size_t*",
        image_slice_pitch: OtherOut "size_t*" ..events ..status) -> "void*";
    58 explained clEnqueueUnmapMemObject(command_queue: Queue, memobj: Unmapped,
        mapped_ptr: MappedPointer ..events);
    59 explained clEnqueueNDRangeKernel(command_queue: Queue, kernel: Kernel, work_dim: Dimensions,
        global_work_offset: GlobalOffset, global_work_size: GlobalSize,
        local_work_size: LocalSize ..events);
    60 explained clEnqueueTask(command_queue: Queue, kernel: Kernel ..events);
    61 explained clEnqueueNativeKernel(command_queue: Queue, user_func: Callback,
        args: HostRead "void*", cb_args: Size, num_mem_objects: Count, mem_list: MemoryArguments,
        args_mem_loc: Other "const void**" ..events);
    62 explained clEnqueueMarker(command_queue: Queue, event: EventOut);
    63 explained clEnqueueWaitForEvents(command_queue: Queue, num_events: WaitCount,
        event_list: WaitList);
    64 explained clEnqueueBarrier(command_queue: Queue);
    65 counted clGetExtensionFunctionAddress(func_name: Name) -> "void*";
    66 counted clCreateFromGLBuffer(context: Context, flags: MemoryFlags,
        bufobj: Other "cl_GLuint" ..status) -> "cl_mem";
    67 counted clCreateFromGLTexture2D(context: Context, flags: MemoryFlags,
        target: Other "cl_GLenum", miplevel: Other "cl_GLint",
        texture: Other "cl_GLuint" ..status) -> "cl_mem";
    68 counted clCreateFromGLTexture3D(context: Context, flags: MemoryFlags,
        target: Other "cl_GLenum", miplevel: Other "cl_GLint",
        texture: Other "cl_GLuint" ..status) -> "cl_mem";
    69 counted clCreateFromGLRenderbuffer(context: Context, flags: MemoryFlags,
        renderbuffer: Other "cl_GLuint" ..status) -> "cl_mem";
    70 counted clGetGLObjectInfo(memobj: Memory, gl_object_type: OtherOut "cl_gl_object_type*",
        gl_object_name: OtherOut "cl_GLuint*");
    71 counted clGetGLTextureInfo(memobj: Memory, param_name: Query "cl_gl_texture_info" ..answer);
    72 explained clEnqueueAcquireGLObjects(command_queue: Queue, num_objects: Count,
        mem_objects: MemoryList ..events);
    73 explained clEnqueueReleaseGLObjects(command_queue: Queue, num_objects: Count,
        mem_objects: MemoryList ..events);
    74 counted clGetGLContextInfoKHR(properties: Properties "const cl_context_properties*",
        param_name: Query "cl_gl_context_info" ..answer);
    81 counted clSetEventCallback(event: Event, command_exec_callback_type: Other "cl_int",
        pfn_notify: Callback, user_data: CallbackData);
    82 explained clCreateSubBuffer(buffer: Memory, flags: MemoryFlags,
        buffer_create_type: Other "cl_buffer_create_type",
        buffer_create_info: BufferRegion ..status) -> "cl_mem";
    83 counted clSetMemObjectDestructorCallback(memobj: Memory, pfn_notify: Callback,
        user_data: CallbackData);
    84 counted clCreateUserEvent(context: Context ..status) -> "cl_event";
    85 counted clSetUserEventStatus(event: Event, execution_status: Status);
    86 explained clEnqueueReadBufferRect(command_queue: Queue, buffer: BufferRead,
        blocking_read: Blocking, buffer_origin: ReadOrigin, host_origin: HostOrigin, region: Region,
        buffer_row_pitch: ReadPitch, buffer_slice_pitch: ReadPitch, host_row_pitch: HostPitch,
        host_slice_pitch: HostPitch, ptr: HostWritten ..events);
    87 explained clEnqueueWriteBufferRect(command_queue: Queue, buffer: BufferWritten,
        blocking_write: Blocking, buffer_origin: WrittenOrigin, host_origin: HostOrigin,
        region: Region, buffer_row_pitch: WrittenPitch, buffer_slice_pitch: WrittenPitch,
        host_row_pitch: HostPitch, host_slice_pitch: HostPitch, ptr: HostRead ..events);
    88 explained clEnqueueCopyBufferRect(command_queue: Queue, src_buffer: BufferRead,
        dst_buffer: BufferWritten, src_origin: ReadOrigin, dst_origin: WrittenOrigin,
        region: Region, src_row_pitch: ReadPitch, src_slice_pitch: ReadPitch,
        dst_row_pitch: WrittenPitch, dst_slice_pitch: WrittenPitch ..events);
    89 counted clCreateSubDevicesEXT(in_device: Device,
        properties: OtherProperties "const cl_device_partition_property_ext*", num_entries: Room,
        out_devices: ListOut "cl_device_id*", num_devices: CountOut);
    90 counted clRetainDeviceEXT(device: Retained "cl_device_id");
    91 counted clReleaseDeviceEXT(device: Released "cl_device_id");
    92 counted clCreateEventFromGLsyncKHR(context: Context,
        sync: Other "cl_GLsync" ..status) -> "cl_event";
    93 counted clCreateSubDevices(in_device: Device,
        properties: OtherProperties "const cl_device_partition_property*", num_devices: Room,
        out_devices: ListOut "cl_device_id*", num_devices_ret: CountOut);
    94 counted clRetainDevice(device: Retained "cl_device_id");
    95 counted clReleaseDevice(device: Released "cl_device_id");
    96 explained clCreateImage(context: Context, flags: MemoryFlags, image_format: ImageFormat,
        image_desc: ImageDescription, host_ptr: HostStorage ..status) -> "cl_mem";
    97 counted clCreateProgramWithBuiltInKernels(context: Context, num_devices: DeviceCount,
        device_list: Devices, kernel_names: Name ..status) -> "cl_program";
    98 explained clCompileProgram(program: Program, num_devices: DeviceCount, device_list: Devices,
        options: Options, num_input_headers: HeaderCount, input_headers: Programs,
        header_include_names: Other "const char**", pfn_notify: Callback, user_data: CallbackData);
    99 explained clLinkProgram(context: Context, num_devices: DeviceCount, device_list: Devices,
        options: Options, num_input_programs: Count, input_programs: Programs, pfn_notify: Callback,
        user_data: CallbackData ..status) -> "cl_program";
    100 counted clUnloadPlatformCompiler(platform: Platform);
    101 counted clGetKernelArgInfo(kernel: Kernel, arg_indx: Index,
        param_name: Query "cl_kernel_arg_info" ..answer);
    102 explained clEnqueueFillBuffer(command_queue: Queue, buffer: BufferWritten, pattern: Pattern,
        pattern_size: PatternSize, offset: WrittenOffset, size: Size ..events);
    103 explained clEnqueueFillImage(command_queue: Queue, image: ImageWritten, fill_color: Pattern,
        origin: WrittenOrigin, region: Region ..events);
    104 explained clEnqueueMigrateMemObjects(command_queue: Queue, num_mem_objects: Count,
        mem_objects: MemoryList, flags: MigrationFlags ..events);
    105 explained clEnqueueMarkerWithWaitList(command_queue: Queue ..events);
    106 explained clEnqueueBarrierWithWaitList(command_queue: Queue ..events);
    107 counted clGetExtensionFunctionAddressForPlatform(platform: Platform,
        func_name: Name) -> "void*";
    108 counted clCreateFromGLTexture(context: Context, flags: MemoryFlags,
        target: Other "cl_GLenum", miplevel: Other "cl_GLint",
        texture: Other "cl_GLuint" ..status) -> "cl_mem";
    119 counted clCreateFromEGLImageKHR(context: Context, egldisplay: Other "CLeglDisplayKHR",
        eglimage: Other "CLeglImageKHR", flags: MemoryFlags,
        properties: OtherProperties "const cl_egl_image_properties_khr*" ..status) -> "cl_mem";
    120 explained clEnqueueAcquireEGLObjectsKHR(command_queue: Queue, num_objects: Count,
        mem_objects: MemoryList ..events);
    121 explained clEnqueueReleaseEGLObjectsKHR(command_queue: Queue, num_objects: Count,
        mem_objects: MemoryList ..events);
    122 counted clCreateEventFromEGLSyncKHR(context: Context, sync: Other "CLeglSyncKHR",
        display: Other "CLeglDisplayKHR" ..status) -> "cl_event";
    123 explained clCreateCommandQueueWithProperties(context: Context, device: Device,
        properties: Properties "const cl_queue_properties*" ..status) -> "cl_command_queue";
    124 explained clCreatePipe(context: Context, flags: MemoryFlags,
        pipe_packet_size: Size "cl_uint", pipe_max_packets: Count,
        properties: OtherProperties "const cl_pipe_properties*" ..status) -> "cl_mem";
    125 counted clGetPipeInfo(pipe: Memory, param_name: Query "cl_pipe_info" ..answer);
    126 explained clSVMAlloc(context: Context, flags: MemoryFlags "cl_svm_mem_flags", size: Size,
        alignment: Alignment) -> "void*";
    127 counted clSVMFree(context: Context, svm_pointer: Freed) -> "void";
    128 explained clEnqueueSVMFree(command_queue: Queue, num_svm_pointers: Count,
        svm_pointers: Pointers, pfn_free_func: Callback, user_data: CallbackData ..events);
    129 explained clEnqueueSVMMemcpy(command_queue: Queue, blocking_copy: Blocking,
        dst_ptr: SharedWritten, src_ptr: SharedRead, size: Size ..events);
    130 explained clEnqueueSVMMemFill(command_queue: Queue, svm_ptr: SharedWritten,
        pattern: Pattern, pattern_size: PatternSize, size: Size ..events);
    131 explained clEnqueueSVMMap(command_queue: Queue, blocking_map: Blocking, flags: MapFlags,
        svm_ptr: SharedRead "void*", size: Size ..events);
    132 explained clEnqueueSVMUnmap(command_queue: Queue, svm_ptr: MappedPointer ..events);
    133 counted clCreateSamplerWithProperties(context: Context,
        sampler_properties: OtherProperties "const cl_sampler_properties*" ..status) -> "cl_sampler";
    134 explained clSetKernelArgSVMPointer(kernel: Kernel, arg_index: Index, arg_value: Value);
    135 counted clSetKernelExecInfo(kernel: Kernel, param_name: Setting "cl_kernel_exec_info",
        param_value_size: Size, param_value: Value);
    136 counted clGetKernelSubGroupInfoKHR(in_kernel: Kernel, in_device: Device,
        param_name: Query "cl_kernel_sub_group_info", input_value_size: Other "size_t",
        input_value: Other "const void*" ..answer);
    137 counted clCloneKernel(source_kernel: Kernel ..status) -> "cl_kernel";
    138 explained clCreateProgramWithIL(context: Context, il: HostRead,
        length: Size ..status) -> "cl_program";
    139 explained clEnqueueSVMMigrateMem(command_queue: Queue, num_svm_pointers: Count,
        svm_pointers: Pointers "const void**", sizes: Sizes, flags: MigrationFlags ..events);
    140 counted clGetDeviceAndHostTimer(device: Device, device_timestamp: OtherOut "cl_ulong*",
        host_timestamp: OtherOut "cl_ulong*");
    141 counted clGetHostTimer(device: Device, host_timestamp: OtherOut "cl_ulong*");
    142 counted clGetKernelSubGroupInfo(kernel: Kernel, device: Device,
        param_name: Query "cl_kernel_sub_group_info", input_value_size: Other "size_t",
        input_value: Other "const void*" ..answer);
    143 counted clSetDefaultDeviceCommandQueue(context: Context, device: Device,
        command_queue: Queue);
    144 counted clSetProgramReleaseCallback(program: Program, pfn_notify: Callback,
        user_data: CallbackData);
    145 counted clSetProgramSpecializationConstant(program: Program, spec_id: Index,
        spec_size: Size, spec_value: Value);
    146 explained clCreateBufferWithProperties(context: Context,
        properties: OtherProperties "const cl_mem_properties*", flags: MemoryFlags, size: Size,
        host_ptr: HostStorage ..status) -> "cl_mem";
    147 explained clCreateImageWithProperties(context: Context,
        properties: OtherProperties "const cl_mem_properties*", flags: MemoryFlags,
        image_format: ImageFormat, image_desc: ImageDescription,
        host_ptr: HostStorage ..status) -> "cl_mem";
    148 counted clSetContextDestructorCallback(context: Context, pfn_notify: Callback,
        user_data: CallbackData);
    149 counted clGetKernelSuggestedLocalWorkSize(command_queue: Queue, kernel: Kernel,
        work_dim: Dimensions, global_work_offset: GlobalOffset, global_work_size: GlobalSize,
        suggested_local_work_size: OtherOut "size_t*");
}
extensions {
    150 explained clCreateCommandQueueWithPropertiesKHR(context: Context, device: Device,
        properties: Properties "const cl_queue_properties_khr*" ..status) -> "cl_command_queue";
    151 counted clEnqueueCommandBufferKHR(num_queues: Count, queues: Queues "cl_command_queue*",
        command_buffer: CommandBuffer ..events);
    152 explained clCreateBufferNV(context: Context, flags: MemoryFlags,
        flags_NV: Other "cl_mem_flags_NV", size: Size, host_ptr: HostStorage ..status) -> "cl_mem";
    153 explained clCreateBufferWithPropertiesINTEL(context: Context,
        properties: OtherProperties "const cl_mem_properties_intel*", flags: MemoryFlags,
        size: Size, host_ptr: HostStorage ..status) -> "cl_mem";
    154 explained clHostMemAllocINTEL(context: Context,
        properties: OtherProperties "const cl_mem_properties_intel*", size: Size,
        alignment: Alignment ..status) -> "void*";
    155 explained clDeviceMemAllocINTEL(context: Context, device: HomeDevice,
        properties: OtherProperties "const cl_mem_properties_intel*", size: Size,
        alignment: Alignment ..status) -> "void*";
    156 explained clSharedMemAllocINTEL(context: Context, device: HomeDevice,
        properties: OtherProperties "const cl_mem_properties_intel*", size: Size,
        alignment: Alignment ..status) -> "void*";
    157 counted clMemFreeINTEL(context: Context, ptr: Freed);
    158 counted clMemBlockingFreeINTEL(context: Context, ptr: Freed);
    159 explained clEnqueueMemcpyINTEL(command_queue: Queue, blocking: Blocking,
        dst_ptr: SharedWritten, src_ptr: SharedRead, size: Size ..events);
    160 explained clEnqueueMemFillINTEL(command_queue: Queue, dst_ptr: SharedWritten,
        pattern: Pattern, pattern_size: PatternSize, size: Size ..events);
    161 explained clEnqueueMemsetINTEL(command_queue: Queue, dst_ptr: SharedWritten,
        value: Other "cl_int", size: Size ..events);
    162 explained clEnqueueMigrateMemINTEL(command_queue: Queue, ptr: Address, size: Size,
        flags: MigrationFlags ..events);
    163 explained clEnqueueMemAdviseINTEL(command_queue: Queue, ptr: Address, size: Size,
        advice: Other "cl_mem_advice_intel" ..events);
    164 counted clSetKernelArgMemPointerINTEL(kernel: Kernel, arg_index: Index, arg_value: Value);
    165 counted clCreateCommandBufferKHR(num_queues: Count, queues: Queues,
        properties: OtherProperties "const cl_command_buffer_properties_khr*" ..status) -> "cl_command_buffer_khr";
    166 counted clRetainCommandBufferKHR(command_buffer: Retained "cl_command_buffer_khr");
    167 counted clReleaseCommandBufferKHR(command_buffer: Released "cl_command_buffer_khr");
    168 counted clCommandNDRangeKernelKHR(command_buffer: CommandBuffer, command_queue: Queue,
        properties: OtherProperties "const cl_ndrange_kernel_command_properties_khr*",
        kernel: Kernel, work_dim: Dimensions, global_work_offset: GlobalOffset,
        global_work_size: GlobalSize, local_work_size: LocalSize,
        num_sync_points_in_wait_list: Other "cl_uint",
        sync_point_wait_list: Other "const cl_sync_point_khr*",
        sync_point: OtherOut "cl_sync_point_khr*",
        mutable_handle: OtherOut "cl_mutable_command_khr*");
    169 explained clCreateProgramWithILKHR(context: Context, il: HostRead,
        length: Size ..status) -> "cl_program";
}
} } }
pub(crate) use with_calls;

/// Gives `$then!` its own tokens, and a row's parameters with their endings written out.
#[rustfmt::skip]
macro_rules! with_endings {
    ($then:ident $own:tt ($($name:ident: $role:ident $($c_type:literal)?),*)) => {
        $then! { $own $($name $role $($c_type)?),* }
    };
    ($then:ident $own:tt ($($name:ident: $role:ident $($c_type:literal)?),* ..events $($more:tt)*)) => {
        with_endings! { $then $own ($($name: $role $($c_type)?,)*
            num_events_in_wait_list: WaitCount, event_wait_list: WaitList, event: EventOut $($more)*) }
    };
    ($then:ident $own:tt ($($name:ident: $role:ident $($c_type:literal)?),* ..answer)) => {
        $then! { $own $($name $role $($c_type)?,)*
            param_value_size AnswerRoom, param_value AnswerOut, param_value_size_ret AnswerSizeOut }
    };
    ($then:ident $own:tt ($($name:ident: $role:ident $($c_type:literal)?),* ..status)) => {
        $then! { $own $($name $role $($c_type)?,)* errcode_ret StatusOut }
    };
}
pub(crate) use with_endings;
