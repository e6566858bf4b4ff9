/* Opens the loader that its argument names, works, closes it, and does all that again. It prints
 * the loaders that are in the process. */
#include <dlfcn.h>

static void *loader;
#define CALL(name) ((__typeof__(&name))dlsym(loader, #name))

#include "fixture.h"

static void work(void) {
    CHECK(CALL(clGetPlatformIDs)(1, &platform, NULL));
    CHECK(CALL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = MAKE(CALL(clCreateContext)(NULL, 1, &device, NULL, NULL, &status));
    queue = MAKE(CALL(clCreateCommandQueueWithProperties)(context, device, NULL, &status));
    program = MAKE(CALL(clCreateProgramWithSource)(context, 1, &SOURCE, NULL, &status));
    CHECK(CALL(clBuildProgram)(program, 1, &device, "-DRIG", NULL, NULL));
    counter = MAKE(CALL(clCreateBuffer)(context, 0, 8, NULL, &status));
    kernel = MAKE(CALL(clCreateKernel)(program, "count", &status));
    CHECK(CALL(clSetKernelArg)(kernel, 0, sizeof counter, &counter));
    CHECK(CALL(clSetKernelArg)(kernel, 1, sizeof(cl_uint), &(cl_uint){0}));
    for (int i = 0; i < 5; i++)
        CHECK(CALL(clEnqueueNDRangeKernel)(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    CHECK(CALL(clFinish)(queue));
    CHECK(CALL(clReleaseMemObject)(counter));
}

int main(int argc, char **argv) {
    for (int round = 0; round < 2; round++) {
        CHECK(!(loader = dlopen(argv[1], RTLD_NOW)));
        work();
        if (round == 0) print_loaders();
        CHECK(dlclose(loader));
    }
}
