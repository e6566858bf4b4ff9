// Swings a thousand springs. It gives the right answer, slowly, and leaks.
// docs/guide.md finds out why, and springs_fixed.c is the result.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { SPRINGS = 1000, STEPS = 20000 };

// Each spring is a position and a speed.
static const char *SOURCE =
    "kernel void swing(global const float2 *old, global float2 *new) {\n"
    "    float2 spring = old[get_global_id(0)];\n"
    "    spring.y -= spring.x / 1024;\n"
    "    spring.x += spring.y / 1024;\n"
    "    new[get_global_id(0)] = spring;\n"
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
    cl_mem springs = clCreateBuffer(context, 0, SPRINGS * sizeof(cl_float2), NULL, NULL);
    for (int i = 0; i < SPRINGS; i++) {
        cl_float2 spring = {{i, 0}};
        check(clEnqueueWriteBuffer(queue, springs, CL_TRUE, i * sizeof spring, sizeof spring,
                                   &spring, 0, NULL, NULL));
    }
    return springs;
}

static cl_mem step(cl_mem old) {
    size_t items = SPRINGS;
    cl_mem new = clCreateBuffer(context, 0, SPRINGS * sizeof(cl_float2), NULL, NULL);
    check(clSetKernelArg(swing, 0, sizeof old, &old));
    check(clSetKernelArg(swing, 1, sizeof new, &new));
    check(clEnqueueNDRangeKernel(queue, swing, 1, NULL, &items, NULL, 0, NULL, NULL));
    check(clFinish(queue));
    return new;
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
    for (int i = 0; i < STEPS; i++) springs = step(springs);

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
