// springs.c, with what cltop found in it fixed. docs/guide.md tells how.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPRINGS = 1000, STEPS = 20000 };

// Each spring is a position and a speed.
static const char *SOURCE =
    "kernel void swing(global float2 *springs, int steps) {\n"
    "    float2 spring = springs[get_global_id(0)];\n"
    "    for (int i = 0; i < steps; i++) {\n"
    "        spring.y -= spring.x / 1024;\n"
    "        spring.x += spring.y / 1024;\n"
    "    }\n"
    "    springs[get_global_id(0)] = spring;\n"
    "}\n";

static cl_context context;
static cl_command_queue queue;
static cl_kernel swing;

static void check(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(1);
}

static cl_mem load(void) {
    static cl_float2 springs[SPRINGS];
    for (int i = 0; i < SPRINGS; i++) springs[i] = (cl_float2){{i, 0}};
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof springs, springs, NULL);
}

static void advance(cl_mem springs, cl_int steps) {
    size_t items = SPRINGS;
    check(clSetKernelArg(swing, 0, sizeof springs, &springs));
    check(clSetKernelArg(swing, 1, sizeof steps, &steps));
    check(clEnqueueNDRangeKernel(queue, swing, 1, NULL, &items, NULL, 0, NULL, NULL));
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    swing = clCreateKernel(program, "swing", NULL);

    cl_mem springs = load();
    advance(springs, STEPS);

    static cl_float2 result[SPRINGS];
    check(clEnqueueReadBuffer(queue, springs, CL_TRUE, 0, sizeof result, result, 0, NULL, NULL));
    printf("The last spring is at %.1f\n", result[SPRINGS - 1].s[0]);

    clReleaseMemObject(springs);
    clReleaseKernel(swing);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
