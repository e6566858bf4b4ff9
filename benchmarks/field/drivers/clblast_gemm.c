// Multiplies square matrices with CLBlast, and writes the product. Argument: repeats.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef SIZE
#define SIZE 256
#endif
enum { A, B, PRODUCT, MATRICES };

static float values[SIZE * SIZE];

static void check(int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed with %d\n", what, status);
    exit(1);
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");

    cl_mem matrices[MATRICES];
    for (int matrix = 0; matrix < MATRICES; matrix++) {
        for (int at = 0; at < SIZE * SIZE; at++) values[at] = (float)rand() / (float)RAND_MAX;
        matrices[matrix] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status);
        check(status, "clCreateBuffer");
    }
    for (int left = atoi(argv[1]); left > 0; left--) {
        check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIZE, SIZE, SIZE, 1,
                           matrices[A], 0, SIZE, matrices[B], 0, SIZE, 0, matrices[PRODUCT], 0, SIZE, &queue, NULL),
              "CLBlastSgemm");
        check(clFinish(queue), "clFinish");
    }
    check(clEnqueueReadBuffer(queue, matrices[PRODUCT], CL_TRUE, 0, sizeof values, values, 0, NULL, NULL), "the read");
    fwrite(values, sizeof values, 1, stdout);

    for (int matrix = 0; matrix < MATRICES; matrix++) clReleaseMemObject(matrices[matrix]);
    CLBlastClearCache();
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return 0;
}
