/* A small simulation with something for every panel.
 *
 *   sim STEPS SPIN [FILE]
 *
 * Each step launches `forces`, whose time follows SPIN, and `integrate`. It leaks one buffer.
 * With FILE, it prints "waiting" after the last step and stays until that file exists. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BODIES 4096
#define OK(call) do { if ((call) != CL_SUCCESS) exit(fputs(#call " failed\n", stderr) < 0 ? 2 : 1); } while (0)

static const char *source =
    "kernel void forces(global const float *x, global float *f, int spin) {\n"
    "    float sum = x[get_global_id(0)];\n"
    "    for (int i = 0; i < spin; i++) sum = fma(sum, 0.999f, 0.5f);\n"
    "    f[get_global_id(0)] = sum;\n"
    "}\n"
    "kernel void integrate(global float *x, global const float *f) {\n"
    "    x[get_global_id(0)] += f[get_global_id(0)] * 1e-6f;\n"
    "}\n";

static float positions[BODIES];

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    int steps = atoi(argv[1]), spin = atoi(argv[2]);
    size_t bodies = BODIES;
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof positions, NULL, NULL);
    cl_mem f = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 << 20, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel forces = clCreateKernel(program, "forces", NULL);
    cl_kernel integrate = clCreateKernel(program, "integrate", NULL);
    cl_kernel both[] = {forces, integrate};
    for (int k = 0; k < 2; k++) {
        OK(clSetKernelArg(both[k], 0, sizeof x, &x));
        OK(clSetKernelArg(both[k], 1, sizeof f, &f));
    }
    OK(clSetKernelArg(forces, 2, sizeof spin, &spin));

    OK(clEnqueueWriteBuffer(queue, x, CL_TRUE, 0, sizeof positions, positions, 0, NULL, NULL));
    for (int step = 1; step <= steps; step++) {
        for (int k = 0; k < 2; k++)
            OK(clEnqueueNDRangeKernel(queue, both[k], 1, NULL, &bodies, NULL, 0, NULL, NULL));
        if (step % 10 == 0 || step == steps)
            OK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, sizeof positions, positions, 0, NULL, NULL));
    }
    if (argc > 3) {
        puts("waiting");
        fflush(stdout);
        while (access(argv[3], F_OK) != 0) usleep(10000);
    }
    for (int k = 0; k < 2; k++) clReleaseKernel(both[k]);
    clReleaseProgram(program);
    clReleaseMemObject(x);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
