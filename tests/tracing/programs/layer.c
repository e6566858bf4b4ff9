/* A user's own layer. It lends PoCL what that lacks: pipes made of buffers, Intel's USM made of SVM,
 * and two vendors' ways to create a buffer. At exit it prints how many launches it saw. */
#include "fixture.h"

#include <CL/cl_layer.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch own;
static int launches;

static cl_int count_launch(cl_command_queue on, cl_kernel which, cl_uint dimensions, const size_t *offset,
                           const size_t *global, const size_t *local, cl_uint waits,
                           const cl_event *wait_list, cl_event *event) {
    launches++;
    return next->clEnqueueNDRangeKernel(on, which, dimensions, offset, global, local, waits, wait_list, event);
}

__attribute__((destructor)) static void report(void) {
    if (launches) printf("the layer saw %d launches\n", launches);
}

static cl_mem create_pipe(cl_context in, cl_mem_flags flags, cl_uint packet, cl_uint packets,
                          const cl_pipe_properties *properties, cl_int *status) {
    return next->clCreateBuffer(in, flags, packet * packets, NULL, status);
}

static cl_mem create_nv(cl_context in, cl_mem_flags flags, cl_bitfield more, size_t bytes, void *host, cl_int *status) {
    return next->clCreateBuffer(in, flags, bytes, host, status);
}

static cl_mem create_test(cl_context in) { return next->clCreateBuffer(in, 0, 64, NULL, NULL); }

static void *allocate_host(cl_context in, void *properties, size_t bytes, cl_uint alignment, cl_int *status) {
    *status = CL_SUCCESS;
    return next->clSVMAlloc(in, CL_MEM_READ_WRITE, bytes, alignment);
}

static void *allocate(cl_context in, cl_device_id on, void *properties, size_t bytes, cl_uint alignment, cl_int *status) {
    return allocate_host(in, properties, bytes, alignment, status);
}

static cl_int free_pointer(cl_context in, void *pointer) {
    next->clSVMFree(in, pointer);
    return CL_SUCCESS;
}

static void *look_up(cl_platform_id of, const char *name) {
    const struct { const char *name; void *function; } lent[] = {
        {"clCreateBufferNV", create_nv},
        {"clCreateBufferTEST", create_test},
        {"clHostMemAllocINTEL", allocate_host},
        {"clDeviceMemAllocINTEL", allocate},
        {"clSharedMemAllocINTEL", allocate},
        {"clMemFreeINTEL", free_pointer},
        {"clEnqueueMemcpyINTEL", next->clEnqueueSVMMemcpy},
        {"clEnqueueMemFillINTEL", next->clEnqueueSVMMemFill},
    };
    for (size_t i = 0; i < sizeof lent / sizeof *lent; i++)
        if (strcmp(name, lent[i].name) == 0) return lent[i].function;
    return next->clGetExtensionFunctionAddressForPlatform(of, name);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_out) *size_out = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *table, cl_uint *slots_out, const cl_icd_dispatch **table_out) {
    next = table;
    own.clEnqueueNDRangeKernel = count_launch;
    own.clCreatePipe = create_pipe;
    own.clGetExtensionFunctionAddressForPlatform = look_up;
    *slots_out = sizeof own / sizeof(void *);
    *table_out = &own;
    return CL_SUCCESS;
}
