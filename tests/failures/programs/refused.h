// Calls that the driver refuses. None of them can crash or hang a device.

#define SIZES(...) (size_t[]){__VA_ARGS__}
#define SET(kernel, index, value) clSetKernelArg(kernel, index, sizeof(value), &(value))

// Each local size is within its own limit and divides the global size. Their product is not.
static void group_too_large(void) {
    run(prepare("pool", counter, NULL), 2, SIZES(2304, 16), SIZES(1152, 4));
}

// A size_t goes to an int, and the status is ignored until the launch.
static void argument_size(void) {
    cl_kernel curve = prepare("curve", counter, NULL);
    float gain = 2;
    size_t width = 1024;
    SET(curve, 1, gain);
    SET(curve, 2, width);
    run(curve, 1, &width, NULL);
}

static void good_arguments(void) {
    cl_kernel curve = prepare("curve", counter, NULL);
    float gain = 0.5;
    SET(curve, 1, gain);
    for (int width = 5; width >= -7; width--) {
        SET(curve, 2, width);
        launch(curve, NULL);
    }
    launch(prepare("clear", counter, counter), NULL);
    clFinish(queue);
}

static void bad_launches(void) {
    cl_kernel pool = prepare("pool", counter, NULL);
    run(pool, 1, SIZES(1000), SIZES(64));
    run(pool, 4, SIZES(1, 1, 1, 1), NULL);
    run(prepare("fixed", NULL, NULL), 1, SIZES(16), SIZES(4));
    run(prepare("curve", counter, NULL), 1, SIZES(1), NULL);
    cl_context other = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(other, device, 0, NULL);
    run(pool, 1, SIZES(1), NULL);
}

static void bad_arguments(void) {
    cl_kernel curve = prepare("curve", counter, NULL), tile = prepare("tile", NULL, counter);
    int small = 0;
    SET(curve, 3, small);
    SET(curve, 0, small);
    clSetKernelArg(curve, 1, sizeof(float), NULL);
    SET(tile, 0, counter);
}

static void bad_allocations(void) {
    char host[16];
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc wide = {CL_MEM_OBJECT_IMAGE2D, 1000000, 2};
    clCreateBuffer(context, 0, (size_t)1 << 50, NULL, NULL);
    clCreateBuffer(context, 0, sizeof host, host, NULL);
    clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 16, NULL, NULL);
    clCreateSubBuffer(counter, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4, 8}, NULL);
    clCreateImage(context, 0, &format, &wide, NULL, NULL);
    clCreateBuffer(context, 0, (int)3000000000u, NULL, NULL);
    cl_mem constant = clCreateBuffer(context, CL_MEM_READ_ONLY, 64, NULL, NULL);
    clCreateSubBuffer(constant, CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 8}, NULL);
}

// The fixture's headers are those of OpenCL 1.2.
void *clSVMAlloc(cl_context, cl_bitfield flags, size_t bytes, cl_uint alignment);
cl_command_queue clCreateCommandQueueWithProperties(cl_context, cl_device_id, const cl_ulong *, cl_int *);

static void bad_svm(void) {
    clSVMAlloc(context, 0, 64, 0);
    clSVMAlloc(context, 0, (size_t)1 << 50, 0);
    clSVMAlloc(context, 0, 64, 24);
    clSVMAlloc(context, 1 << 11, 64, 0);
    clSVMAlloc(context, CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 64, 0);
}

static void bad_contexts(void) {
    cl_context_properties own = (cl_context_properties)platform;
    clCreateContext(NULL, 0, &device, NULL, NULL, NULL);
    clCreateContext(NULL, 1, &device, NULL, &device, NULL);
    clCreateContext((cl_context_properties[]){CL_CONTEXT_PLATFORM, own, 0x4321, 7, 0}, 1, &device, NULL, NULL, NULL);
    clCreateContext((cl_context_properties[]){CL_CONTEXT_PLATFORM, own, CL_CONTEXT_PLATFORM, own, 0}, 1, &device, NULL, NULL, NULL);
    clCreateContextFromType((cl_context_properties[]){CL_CONTEXT_PLATFORM, own, 0}, CL_DEVICE_TYPE_CPU, NULL, &device, NULL);
}

static void bad_queues(void) {
    clCreateCommandQueue(context, NULL, 0, NULL);
    clCreateCommandQueue(context, device, 1 << 9, NULL);
    clCreateCommandQueueWithProperties(context, device, (cl_ulong[]){CL_QUEUE_PROPERTIES, 2 | 1 << 9, 0}, NULL);
    clCreateCommandQueueWithProperties(context, device, (cl_ulong[]){0x4321, 7, 0}, NULL);
    clCreateCommandQueue(NULL, device, CL_QUEUE_PROFILING_ENABLE, NULL);
}

static void bad_transfers(void) {
    char host[256] = "";
    cl_mem hidden = clCreateBuffer(context, CL_MEM_HOST_NO_ACCESS, 64, NULL, NULL);
    clEnqueueReadBuffer(queue, counter, CL_TRUE, 16, 64, host, 0, NULL, NULL);
    clEnqueueWriteBuffer(queue, hidden, CL_TRUE, 0, 64, host, 0, NULL, NULL);
    clEnqueueCopyBuffer(queue, counter, counter, 0, 8, 32, 0, NULL, NULL);
    clEnqueueCopyBuffer(queue, counter, hidden, 0, 0, 8, 2, NULL, NULL);
    clEnqueueCopyBuffer(queue, NULL, hidden, 0, 0, 8, 0, NULL, NULL);
    clEnqueueFillBuffer(queue, counter, host, 3, 0, 12, 0, NULL, NULL);
    clEnqueueReadBufferRect(queue, counter, CL_TRUE, SIZES(0, 1, 0), SIZES(0, 0, 0), SIZES(16, 4, 1),
                            0, 0, 0, 0, host, 0, NULL, NULL);
}

static void bad_regions(void) {
    static char host[16 * KIB];
    const size_t *corner = SIZES(0, 0, 0);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_mem image = clCreateImage(context, 0, &format, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 16, 16}, NULL, NULL);
    clEnqueueReadImage(queue, image, CL_TRUE, corner, SIZES(16, 16, 4), 0, 0, host, 0, NULL, NULL);
    clEnqueueReadImage(queue, counter, CL_TRUE, corner, SIZES(1, 1, 1), 0, 0, host, 0, NULL, NULL);
    clEnqueueCopyImageToBuffer(queue, image, counter, corner, SIZES(16, 16, 1), 0, 0, NULL, NULL);
    clEnqueueCopyBufferToImage(queue, counter, image, 16, corner, SIZES(2, 2, 1), 0, NULL, NULL);
    clEnqueueReadBufferRect(queue, counter, CL_TRUE, corner, corner, SIZES(16, 2, 1), 8, 0, 0, 0, host,
                            0, NULL, NULL);
}

// The slice pitch is right, and the pointer is not.
static void bad_layers(void) {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc rows = {CL_MEM_OBJECT_IMAGE1D_ARRAY, 16, .image_array_size = 4};
    cl_mem image = clCreateImage(context, 0, &format, &rows, NULL, NULL);
    clEnqueueReadImage(queue, image, CL_TRUE, SIZES(0, 0, 0), SIZES(16, 4, 1), 256, 256, NULL, 0, NULL, NULL);
}

static void no_times(void) {
    cl_ulong end;
    cl_event event;
    queue = clCreateCommandQueue(context, device, 0, NULL);
    launch(prepare("pool", counter, NULL), &event);
    clFinish(queue);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clGetEventProfilingInfo(clCreateUserEvent(context, NULL), CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clWaitForEvents(0, &event);
}

static void bad_builds(void) {
    const char *source = "kernel void broken(global int *x) {\n  x[0] = 1;\n  x[1] = missing;\n}\n";
    cl_program broken = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(broken, 1, &device, "", NULL, NULL);
    clCreateKernel(program, "tallies", NULL);
    cl_program fresh = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(fresh, 1, &device, "-cl-no-such-thing", NULL, NULL);
    source = "#include \"absent.h\"\n";
    clBuildProgram(clCreateProgramWithSource(context, 1, &source, NULL, NULL), 0, NULL, "-I inc", NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
}

static void probing(void) {
    cl_uint value;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ACCELERATOR, 0, NULL, &value);
    clGetDeviceInfo(device, 0x4fff, sizeof value, &value, NULL);
}
