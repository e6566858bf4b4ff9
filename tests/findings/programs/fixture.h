// What the programs here share: the first device, a queue, and a few kernels.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define CHECK(call) check(call, #call)
#define REPEAT(times) for (int turn = 0; turn < (times); turn++)
// In `main`: sets up and runs the one of `CASES` that the argument names, or returns 2.
#define CHOOSE(name) if (argc == 2 && strcmp(argv[1], #name) == 0) chosen = name;
#define RUN_CHOSEN_CASE() \
    do { void (*chosen)(void) = NULL; CASES(CHOOSE) if (!chosen) return 2; set_up(); chosen(); } while (0)

static const char *SOURCE =
    "kernel void spin(global uint *out, uint turns) {\n"
    "  uint x = out[0];\n"
    "  for (uint i = 0; i < turns; i++) x = (x ^ (x >> 7)) * 1664525u + i;\n"
    "  out[0] = x + 1;\n"
    "}\n"
    "kernel void tally(global uint *out) { out[0]++; }\n"
    "kernel void after() { /* nothing */ }\n";

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel spin;
static cl_mem counter;
static cl_int status;

static inline void check(cl_int result, const char *call) {
    if (result == CL_SUCCESS) return;
    fprintf(stderr, "%s failed: %d\n", call, result);
    exit(1);
}

static inline double milliseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static inline cl_program build(const char *source, const char *options) {
    cl_program built = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(clBuildProgram(built, 1, &device, options, NULL, NULL));
    return built;
}

static inline cl_mem allocate(size_t bytes) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status);
    CHECK(status);
    return buffer;
}

static inline void launch(cl_kernel kernel, cl_event *event) {
    size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, event));
}

static inline void launch_spin(cl_mem buffer, cl_uint turns) {
    CHECK(clSetKernelArg(spin, 0, sizeof buffer, &buffer));
    CHECK(clSetKernelArg(spin, 1, sizeof turns, &turns));
    launch(spin, NULL);
}

static inline void set_up(void) {
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
    CHECK(status);
    program = build(SOURCE, "");
    spin = clCreateKernel(program, "spin", &status);
    CHECK(status);
    counter = allocate(64);
}

static inline void tear_down(void) {
    CHECK(clFinish(queue));
    clReleaseMemObject(counter);
    clReleaseKernel(spin);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
