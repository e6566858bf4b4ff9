// Asks for a device of the type in its argument, and gives up quietly if there is none.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <string.h>

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    cl_device_type type = strstr(argv[1], "gpu") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ALL;
    if (clGetPlatformIDs(1, &platform, NULL)) return 1;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)platform, 0};
    if (strstr(argv[1], "context")) clCreateContextFromType(properties, type, NULL, NULL, NULL);
    else clGetDeviceIDs(platform, type, 1, &device, NULL);
    return 0;
}
