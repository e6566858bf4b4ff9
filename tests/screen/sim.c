/* A small simulation for the screen to show: two kernels, two queues and a leak.
 *
 *   sim STEPS [ROUNDS]    ROUNDS makes the kernel `forces` slower. With 0 steps it runs until killed.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CELLS = 1 << 16, SCRATCH_BYTES = 1 << 16 };

static const char *SOURCE =
    "kernel void forces(global float *grid, global float *scratch, int rounds) {\n"
    "    float x = grid[get_global_id(0)];\n"
    "    for (int i = 0; i < rounds; i++) x = x * 0.99f + 0.01f;\n"
    "    scratch[get_global_id(0) % 1024] = x;\n"
    "}\n"
    "\n"
    "kernel void integrate(global float *grid) {\n"
    "    grid[get_global_id(0)] += 0.5f;\n"
    "}\n";

static cl_context context;
static float host[CELLS];

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

__attribute__((noinline)) static cl_mem load_grid(void) {
    cl_int status;
    cl_mem grid = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof host, host, &status);
    check(status);
    return grid;
}

__attribute__((noinline)) static cl_mem make_scratch(void) {
    cl_int status;
    cl_mem scratch = clCreateBuffer(context, CL_MEM_WRITE_ONLY, SCRATCH_BYTES, NULL, &status);
    check(status);
    return scratch;
}

int main(int argc, char **argv) {
    int steps = argc > 1 ? atoi(argv[1]) : 1, rounds = argc > 2 ? atoi(argv[2]) : 20;
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue compute = clCreateCommandQueue(context, device, 0, NULL);
    cl_command_queue copy = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "-cl-mad-enable", NULL, NULL));
    cl_kernel forces = clCreateKernel(program, "forces", NULL);
    cl_kernel integrate = clCreateKernel(program, "integrate", NULL);
    cl_mem grid = load_grid();
    size_t cells = CELLS;

    for (int step = 0; steps == 0 || step < steps; step++) {
        cl_mem scratch = make_scratch();
        check(clSetKernelArg(forces, 0, sizeof grid, &grid));
        check(clSetKernelArg(forces, 1, sizeof scratch, &scratch));
        check(clSetKernelArg(forces, 2, sizeof rounds, &rounds));
        check(clSetKernelArg(integrate, 0, sizeof grid, &grid));
        check(clEnqueueNDRangeKernel(compute, forces, 1, NULL, &cells, NULL, 0, NULL, NULL));
        check(clEnqueueNDRangeKernel(compute, integrate, 1, NULL, &cells, NULL, 0, NULL, NULL));
        check(clFinish(compute));
        check(clEnqueueReadBuffer(copy, grid, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
        /* An endless run must not fill the memory. */
        if (step >= 1000) check(clReleaseMemObject(scratch));
        usleep(steps == 0 ? 20000 : 500);
    }
    check(clReleaseMemObject(grid));
    return 0;
}
