/* replays in-order|out-of-order REPLAYS
 *
 * Replays a command buffer of two dependent launches, and prints what a program can observe of that.
 * The last line is the shortest time of a replay on the host's clock, in nanoseconds. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define CHECK(call) ((call) ? (fprintf(stderr, "failed: %s\n", #call), exit(1)) : (void)0)

static const char *SOURCE = "kernel void spin(global uint *out) {"
                            "  uint x = out[1];"
                            "  for (uint i = 0; i < 2000000; i++) x = (x ^ (x >> 7)) * 1664525u + i;"
                            "  out[1] = x; out[0]++; }";

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv) {
    CHECK(argc != 3);
    cl_queue_properties order = strcmp(argv[1], "in-order") ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0;
    int replays = atoi(argv[2]);
    cl_platform_id platform;
    cl_device_id device;
    cl_uint words[2] = {0};
    cl_int status;
    CHECK(clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, order, 0}, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "spin", NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof words, words, NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out));

    CHECK(!EXTENSION(clCreateCommandBufferKHR));
    cl_command_buffer_khr commands = EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &status);
    CHECK(status);
    cl_sync_point_khr first;
    CHECK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, &first, NULL));
    CHECK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 1, &first, NULL, NULL));
    CHECK(EXTENSION(clFinalizeCommandBufferKHR)(commands));

    long shortest = LONG_MAX;
    for (int i = 0; i < replays; i++) {
        cl_event event;
        cl_ulong end;
        long start = now();
        CHECK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, i % 2 ? NULL : &event) || clFinish(queue));
        long duration = now() - start;
        if (duration < shortest) shortest = duration;
        if (i == 0) printf("timestamp %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        if (i % 2 == 0) CHECK(clReleaseEvent(event));
    }
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof words, words, 0, NULL, NULL));
    printf("%u launches gave %08x\n", words[0], words[1]);
    CHECK(EXTENSION(clReleaseCommandBufferKHR)(commands));
    printf("%ld\n", shortest);
}
