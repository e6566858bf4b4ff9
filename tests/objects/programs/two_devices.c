// Uses buffers of one context on its second device, on both, and on none.
#include "../../findings/programs/fixture.h"

int main(void) {
    cl_device_id devices[2];
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    context = clCreateContext(NULL, 2, devices, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue second = clCreateCommandQueue(context, devices[1], 0, NULL);
    cl_command_queue first = clCreateCommandQueue(context, devices[0], 0, NULL);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    spin = clCreateKernel(program, "spin", NULL);

    cl_mem launched = allocate(KIB), later = allocate(2 * KIB), shared = allocate(4 * KIB);
    cl_mem parent = allocate(8 * KIB), released = allocate(16 * KIB);
    allocate(32 * KIB);
    cl_buffer_region region = {0, 64};
    cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);

    queue = second;
    launch_spin(launched, 0);
    launch_spin(later, 0);
    launch_spin(shared, 0);
    CHECK(clEnqueueWriteBuffer(queue, part, CL_TRUE, 0, sizeof status, &status, 0, NULL, NULL));
    queue = first;
    launch(spin, NULL);
    CHECK(clEnqueueWriteBuffer(queue, released, CL_TRUE, 0, sizeof status, &status, 0, NULL, NULL));
    clReleaseMemObject(released);
    return 0;
}
