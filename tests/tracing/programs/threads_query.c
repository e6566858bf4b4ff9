// Calls OpenCL from a thread that ends. Drivers leak once they are asked for a device, so it is not.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>

static void *count_platforms(void *count) {
    clGetPlatformIDs(0, NULL, count);
    return NULL;
}

int main(void) {
    cl_uint count = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, count_platforms, &count);
    pthread_join(thread, NULL);
    return count == 0;
}
