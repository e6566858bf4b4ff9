// Programs for `cltop run --check`. The argument names one. Each prints a hash of its results.

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OK(call) do { cl_int s = (call); if (s) { fprintf(stderr, "%s: %d\n", #call, s); exit(1); } } while (0)
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof value, &value))
#define LAUNCH(on, kernel, items) OK(clEnqueueNDRangeKernel(on, kernel, 1, 0, &(size_t){items}, 0, 0, 0, 0))
enum { N = 1003 };

static const char *SOURCE =
    "#define I get_global_id(0)\n"
    "#ifdef WIDE\ntypedef double2 real;\n#else\ntypedef float real;\n#endif\n"
    "#define ARGUMENTS global float *x\n"
    "kernel void lower(global float *x) { x[I] -= 1; }\n"
    "kernel void root(global const float *x, global float *y) { y[I] = sqrt(x[I]); }\n"
    "kernel void fill(global float *x, float value) { x[I] = value; }\n"
    "kernel void integers(global uint *x) { x[I] = 0x7fc00000; }\n"
    "kernel void halves(global half *x) { vstore_half(I > 1000 ? 1e9f : 1, I, x); }\n"
    "kernel void triples(global float3 *x) { ((global float4 *)x)[I] = (float4)(1, I == 7 ? NAN : 1, 1, NAN); }\n"
    "kernel void reals(global real *x) { x[I] = (real)(I == 3 ? -INFINITY : 1, I == 9 ? NAN : 1); }\n"
    "kernel void hidden(ARGUMENTS) { x[I] = I == 5 ? NAN : 0; }\n"
    "kernel void paint(write_only image2d_t to) {\n"
    "    write_imagef(to, (int2)(I % 8, I / 8), (float4)(0, 0, I == 21 ? NAN : 0, 0)); }\n"
    "kernel void rows(global float (*const x)[3]) { x[I / 3][I % 3] = I == 8 ? NAN : 0; }\n"
    "kernel void stray(global float *x, long at) { x[at] = 1; }\n";

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;

static cl_kernel kernel_on(const char *name, cl_mem first) {
    cl_kernel kernel = clCreateKernel(program, name, NULL);
    SET(kernel, 0, first);
    return kernel;
}

static cl_mem buffer(size_t count, float value, cl_mem_flags flags) {
    float *values = malloc(count * sizeof value);
    for (size_t i = 0; i < count; i++) values[i] = value;
    return clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, count * sizeof value, values, NULL);
}

static void write_one(cl_mem to, size_t index, float value) {
    OK(clEnqueueWriteBuffer(queue, to, CL_TRUE, index * sizeof value, sizeof value, &value, 0, 0, 0));
}

static void print(cl_mem from) {
    unsigned words[N], hash = 0;
    OK(clEnqueueReadBuffer(queue, from, CL_TRUE, 0, sizeof words, words, 0, 0, 0));
    for (int i = 0; i < N; i++) hash = hash * 31 + words[i];
    printf("%08x\n", hash);
}

// Element 17 goes below 0 in the third step.
static void late(void) {
    cl_mem x = buffer(N, 100, 0), y = buffer(N, 0, CL_MEM_WRITE_ONLY);
    cl_kernel lower = kernel_on("lower", x), root = kernel_on("root", x);
    SET(root, 1, y);
    write_one(x, 17, 2.5f);
    for (int step = 0; step < 5; step++) {
        LAUNCH(queue, lower, N);
        LAUNCH(queue, root, N); // takes the root
    }
    print(y);
}

static void types(void) {
    const char *names[] = {"integers", "halves", "triples", "reals", "hidden", "rows"};
    for (int i = 0; i < 6; i++) LAUNCH(queue, kernel_on(names[i], buffer(4 * N, 0, 0)), N);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 8, 4};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &format, &shape, calloc(32, 16), NULL);
    LAUNCH(queue, kernel_on("paint", image), 32);
    OK(clFinish(queue));
}

static void shared(void) {
    float *x = clSVMAlloc(context, 0, N * sizeof *x, 0), zero = 0;
    OK(clEnqueueSVMMemFill(queue, x, &zero, sizeof zero, N * sizeof *x, 0, 0, 0));
    cl_kernel hidden = clCreateKernel(program, "hidden", NULL);
    OK(clSetKernelArgSVMPointer(hidden, 0, x + 1));
    LAUNCH(queue, hidden, N - 1);
    OK(clFinish(queue));
}

// The host's values arrive in each way, once the buffer is known to be finite.
static void innocent(void) {
    float nan = NAN;
    for (int way = 0; way < 6; way++) {
        cl_mem x = buffer(N, 100, 0), y = buffer(N, 0, 0);
        cl_kernel lower = kernel_on("lower", x), root = kernel_on("root", x);
        LAUNCH(queue, lower, N);
        if (way == 0) write_one(x, 1, INFINITY);
        if (way == 1) OK(clEnqueueFillBuffer(queue, x, &nan, 4, 8, 8, 0, 0, 0));
        if (way == 2) OK(clEnqueueCopyBuffer(queue, buffer(1, NAN, 0), x, 0, 0, 4, 0, 0, 0));
        if (way == 3) {
            float *mapped = clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_WRITE, 0, 4, 0, 0, 0, 0);
            *mapped = NAN;
            OK(clEnqueueUnmapMemObject(queue, x, mapped, 0, 0, 0));
        }
        cl_buffer_region part = {1024, 64};
        if (way == 4) write_one(clCreateSubBuffer(x, 0, CL_BUFFER_CREATE_TYPE_REGION, &part, 0), 0, NAN);
        if (way == 5) LAUNCH(queue, kernel_on("integers", x), N);
        LAUNCH(queue, lower, N);
        SET(root, 1, y);
        LAUNCH(queue, root, N);
        print(y);
    }
    cl_kernel fill = kernel_on("fill", buffer(N, 0, 0));
    SET(fill, 1, nan);
    LAUNCH(queue, fill, N);
    OK(clFinish(queue));
}

// The output holds what uninitialised memory might, in its first half, and the input an infinity.
static void garbage(void) {
    cl_mem x = buffer(N, -1, 0), y = buffer(N, 0, 0);
    unsigned junk = 0xfffff000;
    OK(clEnqueueFillBuffer(queue, y, &junk, 4, 0, 2000, 0, 0, 0));
    write_one(x, N - 1, INFINITY);
    cl_kernel root = kernel_on("root", x);
    SET(root, 1, y);
    LAUNCH(queue, kernel_on("lower", y), N);
    LAUNCH(queue, root, 600);
    print(y);
}

// PoCL's buffers come from here, so that a case can choose what uninitialised memory holds.
static _Atomic unsigned left_over;

int posix_memalign(void **out, size_t alignment, size_t bytes) {
    unsigned *words = *out = memalign(alignment, bytes);
    if (words && bytes >= N * sizeof(float) && bytes <= 4096)
        for (int i = N / 2; i < N; i++) words[i] = left_over;
    return words ? 0 : ENOMEM;
}

// Takes roots of ones, into an output that has never been written and has `bits` in its second half.
static void root_over(unsigned bits, size_t items, size_t negative) {
    left_over = bits;
    cl_mem x = buffer(N, 1, 0), y = clCreateBuffer(context, 0, N * sizeof(float), NULL, NULL);
    write_one(x, negative, -1);
    cl_kernel root = kernel_on("root", x);
    SET(root, 1, y);
    LAUNCH(queue, root, items);
    OK(clFinish(queue));
}

static void beside_left_over(void) { root_over(0x7fc00000, N, 17); }
static void over_left_over(void) { root_over(0xffffffff, N, 900); }
static void left_over_stays(void) { root_over(0x7fc00000, 600, 900); }

static void mangled(void) {
    const char *source = "kernel void _ZTS4pairIifE(global float *x) { x[1] = NAN; }\n"
                         "kernel void _ZTS4pairIfiE(global float *x) { x[2] = NAN; }\n";
    program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    LAUNCH(queue, kernel_on("_ZTS4pairIifE", buffer(N, 0, 0)), 1);
    LAUNCH(queue, kernel_on("_ZTS4pairIfiE", buffer(N, 0, 0)), 1);
    OK(clFinish(queue));
}

static void gated(void) {
    cl_mem x = buffer(N, 1, 0);
    cl_event gate = clCreateUserEvent(context, NULL);
    OK(clEnqueueMarkerWithWaitList(queue, 1, &gate, NULL));
    LAUNCH(queue, kernel_on("lower", x), N);
    LAUNCH(queue, kernel_on("integers", x), N);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    LAUNCH(queue, kernel_on("lower", x), N);
    print(x);
}

static atomic_int is_done;

static void launch_again(cl_event event, cl_int status, void *kernel) {
    LAUNCH(queue, kernel, N);
    is_done = 1;
}

static void callback(void) {
    cl_mem x = buffer(N, 1, 0);
    cl_event event;
    OK(clEnqueueNDRangeKernel(queue, kernel_on("lower", x), 1, 0, &(size_t){N}, 0, 0, 0, &event));
    OK(clSetEventCallback(event, CL_COMPLETE, launch_again, kernel_on("lower", x)));
    while (!is_done) usleep(1000);
    print(x);
}

static void *lower_often(void *x) {
    cl_command_queue own = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, 0);
    cl_kernel lower = kernel_on("lower", x);
    for (int i = 0; i < 20; i++) {
        LAUNCH(own, lower, N);
        OK(clEnqueueBarrierWithWaitList(own, 0, 0, 0));
    }
    OK(clFinish(own));
    return NULL;
}

static void threads(void) {
    pthread_t ids[4];
    cl_mem buffers[4];
    for (int i = 0; i < 4; i++) pthread_create(ids + i, NULL, lower_often, buffers[i] = buffer(N, i, 0));
    for (int i = 0; i < 4; i++) pthread_join(ids[i], NULL), print(buffers[i]);
}

static void note_end(cl_context context, void *unused) { is_done = 1; }

static void released(void) {
    cl_mem x = buffer(N, NAN, 0);
    cl_kernel lower = kernel_on("lower", x);
    OK(clSetContextDestructorCallback(context, note_end, NULL));
    LAUNCH(queue, lower, N);
    print(x);
    clReleaseKernel(lower), clReleaseMemObject(x), clReleaseProgram(program);
    clReleaseCommandQueue(queue), clReleaseContext(context);
    while (!is_done) usleep(1000);
}

static void crash(void) {
    cl_kernel stray = kernel_on("stray", buffer(N, 0, 0));
    for (cl_long i = 0; i < 20; i++) {
        cl_long at = i == 12 ? 1L << 44 : i;
        SET(stray, 1, at);
        LAUNCH(queue, stray, 1); // strays
    }
    OK(clFinish(queue));
}

static void infinity_elsewhere(void) {
    LAUNCH(queue, kernel_on("halves", buffer(N, 0, 0)), N);
    LAUNCH(queue, kernel_on("lower", buffer(N, NAN, 0)), N);
    OK(clFinish(queue));
}

int main(int count, char **arguments) {
    cl_platform_id platform;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    OK(clBuildProgram(program, 1, &device, "-DWIDE", NULL, NULL));
#define CASE(name) if (strcmp(arguments[1], #name) == 0) return name(), 0;
    CASE(late) CASE(types) CASE(shared) CASE(innocent) CASE(garbage)
    CASE(beside_left_over) CASE(over_left_over) CASE(left_over_stays) CASE(mangled)
    CASE(gated) CASE(callback) CASE(threads) CASE(released) CASE(crash) CASE(infinity_elsewhere)
    return 2;
}
