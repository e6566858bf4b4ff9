// Built several times, with NAME defined, so that the libraries differ only in their symbols.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

static cl_mem NAME(cl_context context, size_t bytes) {
    return clCreateBuffer(context, 0, bytes, NULL, NULL); // plugin
}

cl_mem entry(cl_context context, size_t bytes) {
    return NAME(context, bytes);
}
