/* Fills cltop's store: bulk BUFFERS KERNELS. It then keeps launching until it is killed.
 *
 * The buffers are PoCL's, which allocates lazily. The kernels are Oclgrind's, which interprets them
 * where PoCL would compile each one.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { KERNELS_PER_PROGRAM = 50 };

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d\n", status);
        exit(1);
    }
}

static cl_device_id device_of(const char *platform_name) {
    cl_platform_id platforms[16];
    cl_uint count;
    check(clGetPlatformIDs(16, platforms, &count));
    for (cl_uint i = 0; i < count && i < 16; i++) {
        char name[256];
        cl_device_id device;
        check(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL));
        if (!strstr(name, platform_name)) continue;
        check(clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
        return device;
    }
    fprintf(stderr, "no platform %s\n", platform_name);
    exit(1);
}

static void launch(cl_command_queue queue, cl_kernel kernel) {
    size_t one = 1;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, NULL, 0, NULL, NULL));
    check(clFinish(queue));
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int buffers = atoi(argv[1]), kernel_count = atoi(argv[2]);
    cl_device_id pocl = device_of("Portable"), oclgrind = device_of("Oclgrind");
    cl_context memory = clCreateContext(NULL, 1, &pocl, NULL, NULL, NULL);
    cl_context context = clCreateContext(NULL, 1, &oclgrind, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, oclgrind, 0, NULL);
    cl_kernel *kernels = calloc(kernel_count, sizeof *kernels);
    cl_int status;

    for (int first = 0; first < kernel_count; first += KERNELS_PER_PROGRAM) {
        char source[KERNELS_PER_PROGRAM * 40], *end = source;
        int last = first + KERNELS_PER_PROGRAM < kernel_count ? first + KERNELS_PER_PROGRAM : kernel_count;
        for (int i = first; i < last; i++) end += sprintf(end, "kernel void k%08x() {}\n", i * 2654435761u);
        const char *text = source;
        cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
        check(clBuildProgram(program, 1, &oclgrind, "", NULL, NULL));
        check(clCreateKernelsInProgram(program, last - first, kernels + first, NULL));
        for (int i = first; i < last; i++) launch(queue, kernels[i]);
    }
    for (int i = 0; i < buffers; i++) {
        clCreateBuffer(memory, i % 3 ? CL_MEM_READ_WRITE : CL_MEM_READ_ONLY, 1 + rand() % 256, NULL, &status);
        check(status);
        /* The tracer drops what cltop cannot keep up with, and this benchmark wants it all. */
        if (i % 500 == 0) usleep(2000);
    }
    puts("all created");
    fflush(stdout);
    for (;; usleep(5000)) launch(queue, kernels[rand() % kernel_count]);
}
