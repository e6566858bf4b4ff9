// Failures from public reports, each recreated from the report's description. `reports NAME` runs one.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static void must(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

static cl_kernel build(const char *source, const char *options, const char *name) {
    cl_int status;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    must(clBuildProgram(program, 1, &device, options, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, name, &status);
    must(status);
    clReleaseProgram(program);
    return kernel;
}

static cl_mem floats(size_t count) {
    return clCreateBuffer(context, CL_MEM_READ_WRITE, count * sizeof(float), NULL, NULL);
}

// https://github.com/CNugteren/CLBlast/pull/461
// A strided vector ends at its last element, but the copy takes a whole last stride.
static void strided_copy(void) {
    size_t n = 100, stride = 7;
    cl_mem x = floats((n - 1) * stride + 1), scratch = floats(n * stride);
    must(clEnqueueCopyBuffer(queue, x, scratch, 0, 0, n * stride * sizeof(float), 0, NULL, NULL));
}

// https://github.com/halide/Halide/issues/8235
// A crop becomes a sub-buffer, at an offset that is a multiple of 64 bytes only.
static void crop(void) {
    cl_int status;
    cl_buffer_region rows = {321984, 4096};
    clCreateSubBuffer(floats(1 << 18), 0, CL_BUFFER_CREATE_TYPE_REGION, &rows, &status);
    must(status);
}

// https://github.com/boostorg/compute/issues/680
// The vector is in the library's default context, and the queue in the user's.
static void two_contexts(void) {
    static float host[3000];
    cl_mem vector = floats(3000);
    cl_context own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue own_queue = clCreateCommandQueue(own, device, 0, NULL);
    must(clEnqueueWriteBuffer(own_queue, vector, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
}

// https://github.com/kpet/clvk/issues/303
// The program assumes a format that is optional.
static void luminance(void) {
    cl_int status;
    cl_image_format format = {CL_LUMINANCE, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 640, .image_height = 480};
    clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, &status);
    must(status);
}

// https://github.com/openwall/john/issues/2222
// The program is installed in a directory with a space in its name.
static void space_in_path(void) {
    build("kernel void hash(global int *x) { x[0] = ROUNDS; }",
          "-I /opt/my tools/kernels -cl-mad-enable -DROUNDS=1024", "hash");
}

// https://github.com/intel/llvm/issues/42
// The end time is asked for without a wait. A user event holds the launch back, so that it is never in time.
static void early_profile(void) {
    cl_command_queue timed = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_kernel count = build("kernel void count(void) {}", "", "count");
    cl_event gate = clCreateUserEvent(context, NULL), launch;
    size_t one = 1;
    cl_ulong end;
    must(clEnqueueNDRangeKernel(timed, count, 1, NULL, &one, NULL, 1, &gate, &launch));
    cl_int status = clGetEventProfilingInfo(launch, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    clSetUserEventStatus(gate, CL_COMPLETE);
    clFinish(timed);
    must(status);
}

// https://github.com/hughperkins/distro-cl/issues/14
// A dot product chains two launches by an event, and releases only the second one's.
static void chained_event(void) {
    cl_kernel multiply = build("kernel void multiply(void) {}", "", "multiply");
    cl_kernel add_up = build("kernel void add_up(void) {}", "", "add_up");
    size_t items = 64;
    for (int i = 0; i < 100; i++) {
        cl_event products, sum;
        must(clEnqueueNDRangeKernel(queue, multiply, 1, NULL, &items, NULL, 0, NULL, &products));
        must(clEnqueueNDRangeKernel(queue, add_up, 1, NULL, &items, NULL, 1, &products, &sum));
        clWaitForEvents(1, &sum);
        clReleaseEvent(sum);
    }
}

// https://github.com/01org/caffe/pull/37
// With a beta of 0 the result is thought not to need a value, but 0 times NaN is NaN.
// The host memory stands for whatever an allocator left there.
static void zero_beta(void) {
    static float left_over[256], ones[256], result[256];
    memset(left_over + 40, 0xff, 3 * sizeof(float));
    for (int i = 0; i < 256; i++) ones[i] = 1;
    cl_kernel axpby = build("kernel void axpby(global const float *x, float beta, global float *y) {"
                            " size_t i = get_global_id(0); y[i] = 2 * x[i] + beta * y[i]; }", "", "axpby");
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof ones, ones, NULL);
    cl_mem y = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof left_over, left_over, NULL);
    float beta = 0;
    size_t n = 256;
    clSetKernelArg(axpby, 0, sizeof x, &x);
    clSetKernelArg(axpby, 1, sizeof beta, &beta);
    clSetKernelArg(axpby, 2, sizeof y, &y);
    must(clEnqueueNDRangeKernel(queue, axpby, 1, NULL, &n, NULL, 0, NULL, NULL));
    must(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
    printf("%f\n", result[40]);
    clReleaseMemObject(x);
    clReleaseMemObject(y);
}

static void CL_CALLBACK pass_on(cl_event event, cl_int status, void *done) {
    (void)event;
    clSetUserEventStatus(done, status);
}

// https://github.com/KhronosGroup/OpenCL-Docs/issues/1067
// The program waits for a user event that a marker's callback sets, and never flushes the marker's queue.
static void unflushed(void) {
    cl_event marker, done = clCreateUserEvent(context, NULL);
    must(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    must(clSetEventCallback(marker, CL_COMPLETE, pass_on, done));
    alarm(5);
    must(clWaitForEvents(1, &done));
}

// https://github.com/BVLC/caffe/issues/6180
// A wrapper takes the library's queue without retaining it, and releases it when it goes out of scope.
static void borrowed_queue(void) {
    cl_mem weights = floats(16);
    float host[16] = {0};
    cl_command_queue borrowed = queue;
    clFinish(borrowed);
    clReleaseCommandQueue(borrowed);
    must(clEnqueueWriteBuffer(queue, weights, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    must(clGetPlatformIDs(1, &platform, NULL));
    must(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
#define CASE(name) if (argc > 1 && !strcmp(argv[1], #name)) return name(), 0
    CASE(strided_copy);
    CASE(crop);
    CASE(two_contexts);
    CASE(luminance);
    CASE(space_in_path);
    CASE(early_profile);
    CASE(chained_event);
    CASE(zero_beta);
    CASE(unflushed);
    CASE(borrowed_queue);
    return 2;
}
