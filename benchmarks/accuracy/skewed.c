/* A kernel that does 25 times the work in some of its launches, chosen at random, on the first device.
 *
 * Arguments: the percentage of long launches, the seconds to run, the rounds of a short launch, and
 * a seed. It prints the kernel's total time in nanoseconds, from its own event for every launch. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 100, LONG_FACTOR = 25 };

static const char *SOURCE = "kernel void skewed(global uint *out, uint rounds) {"
                            "  uint x = out[0];"
                            "  for (uint i = 0; i < rounds; i++) x = (x ^ (x >> 7)) * 1664525u + i;"
                            "  out[0] = x + 1; }";

#define CHECK(call) \
    if ((call) != CL_SUCCESS) return fprintf(stderr, "%s failed\n", #call), 1

static double now_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
    if (count != 5) return fprintf(stderr, "usage: skewed PERCENT SECONDS ROUNDS SEED\n"), 2;
    const double long_share = atof(arguments[1]) / 100, seconds = atof(arguments[2]);
    const cl_uint short_rounds = atoi(arguments[3]);
    srand48(atol(arguments[4]));

    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "skewed", NULL);
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof(cl_uint), &(cl_uint){0}, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));

    cl_ulong total_ns = 0;
    for (double end = now_seconds() + seconds; now_seconds() < end;) {
        cl_event events[BATCH];
        for (int i = 0; i < BATCH; i++) {
            const cl_uint rounds = short_rounds * (drand48() < long_share ? LONG_FACTOR : 1);
            CHECK(clSetKernelArg(kernel, 1, sizeof rounds, &rounds));
            CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &events[i]));
        }
        CHECK(clFinish(queue));
        for (int i = 0; i < BATCH; i++) {
            cl_ulong started, ended;
            CHECK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_START, sizeof started, &started, NULL));
            CHECK(clGetEventProfilingInfo(events[i], CL_PROFILING_COMMAND_END, sizeof ended, &ended, NULL));
            total_ns += ended - started;
            clReleaseEvent(events[i]);
        }
    }
    printf("%llu\n", (unsigned long long)total_ns);
}
