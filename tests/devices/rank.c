// Creates a buffer of argv[1] bytes on the first device. With a second argument, it then says so and
// waits to be killed.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int count, char **arguments) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL)) return 1;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    if (!clCreateBuffer(context, CL_MEM_READ_WRITE, atoi(arguments[1]), NULL, NULL)) return 1;
    if (count > 2) {
        dprintf(STDOUT_FILENO, "ready\n");
        pause();
    }
}
