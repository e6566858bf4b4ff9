// Prints the nanoseconds that one call takes, for `calls known|new DEPTH` or `calls argument 0`.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { ROUNDS = 21, ALLOCATIONS = 100, ARGUMENTS = 20000 };

static cl_context context;
static volatile int sink;

static double nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

// Each bit of `route` chooses one of two calls, so each route is a stack of its own.
__attribute__((noinline)) static void descend(int depth, unsigned route) {
    if (depth == 0) {
        clReleaseMemObject(clCreateBuffer(context, 0, 4096, NULL, NULL));
    } else if (route & 1) {
        descend(depth - 1, route >> 1);
        sink += 1;
    } else {
        descend(depth - 1, route >> 1);
        sink *= 3;
    }
    sink++;
}

static int ascending(const void *left, const void *right) {
    return (*(double *)left > *(double *)right) - (*(double *)left < *(double *)right);
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 3 || clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    const char *source = "kernel void k(global int *a) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 1, &device, "", NULL, NULL)) return 1;
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem buffer = clCreateBuffer(context, 0, 4096, NULL, NULL);

    int sets_arguments = !strcmp(argv[1], "argument"), is_new = !strcmp(argv[1], "new");
    int calls = sets_arguments ? ARGUMENTS : ALLOCATIONS, depth = atoi(argv[2]);
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = nanoseconds();
        for (int call = 0; call < calls; call++) {
            if (sets_arguments) clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
            else descend(depth, is_new ? round * calls + call : call % 4);
        }
        times[round] = (nanoseconds() - start) / calls;
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%.0f\n", times[ROUNDS / 2]);
    return 0;
}
