/* Programs with a known order of commands.
 *
 *   loops steady STEPS     clear, forces, forces, integrate; a read after every 50th step
 *   loops random LAUNCHES  the same kernels in a random order
 *   loops warm-up SPIN     a first `clear` that spins, as if it compiled, then 100 steps
 *   loops phases SECONDS   `clear` with a large buffer, then `forces`, then `integrate` with
 *                          another, each for that long and with a wait after each launch */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define OK(call) do { if ((call) != CL_SUCCESS) exit(fputs(#call " failed\n", stderr) < 0 ? 2 : 1); } while (0)

enum { CLEAR, FORCES, INTEGRATE, KERNELS };

static const char *source = "kernel void clear(global volatile int *x, int spin) { do x[0] = 0; while (spin-- > 0); }\n"
                            "kernel void forces(global int *x) { x[0] += 2; }\n"
                            "kernel void integrate(global int *x) { x[1] += x[0]; }\n";
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernels[KERNELS];
static cl_mem state;

static void launch(int kernel) {
    size_t items = 2;
    OK(clEnqueueNDRangeKernel(queue, kernels[kernel], 1, NULL, &items, NULL, 0, NULL, NULL));
}

static void set_spin(int spin) {
    OK(clSetKernelArg(kernels[CLEAR], 1, sizeof spin, &spin));
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void steady(int steps) {
    for (int step = 1, host[2]; step <= steps; step++) {
        launch(CLEAR), launch(FORCES), launch(FORCES), launch(INTEGRATE);
        if (step % 50 == 0) OK(clEnqueueReadBuffer(queue, state, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
    }
}

static void phases(double started, double seconds) {
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        cl_mem large = kernel == FORCES ? NULL : clCreateBuffer(context, CL_MEM_READ_WRITE, 1 << 20, NULL, NULL);
        while (now() < started + (kernel + 1) * seconds) {
            launch(kernel);
            OK(clFinish(queue));
            usleep(2000);
        }
        if (large) clReleaseMemObject(large);
    }
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    double started = now();
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    state = clCreateBuffer(context, CL_MEM_READ_WRITE, 8, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    const char *names[] = {"clear", "forces", "integrate"};
    for (int kernel = 0; kernel < KERNELS; kernel++) {
        kernels[kernel] = clCreateKernel(program, names[kernel], NULL);
        OK(clSetKernelArg(kernels[kernel], 0, sizeof state, &state));
    }

    set_spin(0);
    if (!strcmp(argv[1], "warm-up")) {
        set_spin(atoi(argv[2])), launch(CLEAR), set_spin(0);
        for (int left = 100; left > 0; left--) launch(CLEAR), launch(FORCES);
    } else if (!strcmp(argv[1], "phases")) {
        phases(started, atof(argv[2]));
    } else if (!strcmp(argv[1], "random")) {
        for (int left = atoi(argv[2]); left > 0; left--) launch(rand() % KERNELS);
    } else {
        steady(atoi(argv[2]));
    }
    OK(clFinish(queue));
    if (getenv("LINGER")) sleep(2);
    clReleaseMemObject(state);
    clReleaseCommandQueue(queue);
    return 0;
}
