// Calls OpenCL from a thread that ends. It asks for no device, since drivers then leak.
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
