/* What the traced test programs share. Each runs the scenario that its first argument names, on the
 * first device, with an optional number as its second. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(call) check(call, #call)
/* For a call whose last argument is `&status`. */
#define MAKE(call) ({ cl_int status; __auto_type made = call; check(status, #call); made; })
#define SCENARIO(name) if (strcmp(argv[1], name) == 0)
#define NUMBER (argc > 2 ? atol(argv[2]) : 0)

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem counter;

static const char *SOURCE =
    "kernel void count(global uint *out, uint spin) {"
    "  uint x = out[1];"
    "  for (uint i = 0; i < spin; i++) x = (x ^ (x >> 7)) * 1664525u + i;"
    "  out[1] = x; out[0]++; }"
    "kernel void slow(global uint *out, uint spin) { count(out, spin); }"
    "kernel void scratch(global uint *out, local uint *room) { room[0] = 1; out[1] = room[0]; }";

static inline void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s: %d\n", what, status);
    _exit(99);
}

static inline cl_mem buffer(size_t bytes) { return MAKE(clCreateBuffer(context, 0, bytes, NULL, &status)); }

static inline cl_kernel spinning_kernel(const char *name, cl_uint spin) {
    cl_kernel made = MAKE(clCreateKernel(program, name, &status));
    CHECK(clSetKernelArg(made, 0, sizeof counter, &counter));
    CHECK(clSetKernelArg(made, 1, sizeof spin, &spin));
    return made;
}

/* Makes one of each object. The buffer has 8 bytes, copied in at creation. */
static inline void set_up(void) {
    cl_uint zeros[2] = {0};
    setvbuf(stdout, NULL, _IONBF, 0);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MAKE(clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    queue = MAKE(clCreateCommandQueue(context, device, 0, &status));
    program = MAKE(clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status));
    CHECK(clBuildProgram(program, 1, &device, "-DRIG", NULL, NULL));
    counter = MAKE(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, &status));
    kernel = spinning_kernel("count", 0);
}

static inline void tear_down(void) {
    CHECK(clFinish(queue));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(counter));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    CHECK(clReleaseContext(context));
}

static inline void enqueue(cl_command_queue on, cl_kernel which, cl_event *event) {
    CHECK(clEnqueueNDRangeKernel(on, which, 1, NULL, &(size_t){1}, NULL, 0, NULL, event));
}

static inline void launch(long times) {
    for (long i = 1; i <= times; i++) {
        enqueue(queue, kernel, NULL);
        if (i % 500 == 0 || i == times) CHECK(clFinish(queue));
    }
}

static inline void print_count(void) {
    cl_uint count;
    CHECK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof count, &count, 0, NULL, NULL));
    printf("counted %u\n", count);
}

/* Says that it waits, and goes on once the test has made a file of that name. */
static inline void wait_for_file(const char *name) {
    printf("waiting for %s as %d\n", name, getpid());
    while (access(name, F_OK) != 0) usleep(5000);
}

static inline void print_loaders(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "libOpenCL") && strstr(line, "r-xp") && !strstr(line, "/cltop-run-"))
            printf("loader %s", strchr(line, '/'));
    fclose(maps);
}
