/* It names itself as NVIDIA's driver does, so that the tracer takes the paths that it takes there.
 * It calls no library, so every instruction outside this program is the tracer's. */
#include "null_driver.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

enum { OBJECTS = 4096, COMMAND_NS = 5000 };

/* As large as a small block of a real driver's heap. The latest freed one is the next to be used. */
static struct object {
    struct object *next_free;
    int references;
    const char *name;
    cl_ulong bytes, queued_at;
    char rest[168];
} objects[OBJECTS], *first_free, platform, device, context;
static int used;

const cl_device_id NULL_DEVICE = (cl_device_id)&device;

static void *create(cl_int *status) {
    struct object *object = first_free ? first_free : &objects[used++];
    if (used == OBJECTS) abort();
    first_free = object->next_free;
    object->references = 1;
    if (status) *status = CL_SUCCESS;
    return object;
}

static cl_int retain(struct object *object) {
    object->references++;
    return CL_SUCCESS;
}

static cl_int release(struct object *object) {
    if (--object->references > 0) return CL_SUCCESS;
    object->next_free = first_free;
    first_free = object;
    return CL_SUCCESS;
}

static cl_int answer(const void *bytes, size_t count, size_t room, void *value, size_t *size) {
    if (size) *size = count;
    for (size_t i = 0; value && i < count && i < room; i++) ((volatile char *)value)[i] = ((const char *)bytes)[i];
    return CL_SUCCESS;
}

/* For every query, since no two have one name. */
static cl_int query(struct object *object, cl_uint name, size_t room, void *value, size_t *size) {
    const char *text = NULL;
    cl_ulong number = 0;
    switch (name) {
    case CL_PLATFORM_NAME: text = "NVIDIA CUDA"; break;
    case CL_DEVICE_NAME: text = "Null device"; break;
    case CL_PLATFORM_VERSION: case CL_DEVICE_VERSION: text = "OpenCL 3.0"; break;
    case CL_KERNEL_FUNCTION_NAME: text = object->name; break;
    case CL_DEVICE_TYPE: number = CL_DEVICE_TYPE_GPU; break;
    case CL_DEVICE_PLATFORM: number = (cl_ulong)&platform; break;
    case CL_CONTEXT_DEVICES: case CL_QUEUE_DEVICE: number = (cl_ulong)&device; break;
    case CL_QUEUE_CONTEXT: case CL_KERNEL_CONTEXT: case CL_MEM_CONTEXT: number = (cl_ulong)&context; break;
    case CL_KERNEL_NUM_ARGS: case CL_MEM_SIZE: number = object->bytes; break;
    case CL_QUEUE_PROPERTIES: case CL_KERNEL_PROGRAM: case CL_EVENT_COMMAND_EXECUTION_STATUS: break;
    case CL_PROFILING_COMMAND_QUEUED: case CL_PROFILING_COMMAND_SUBMIT: case CL_PROFILING_COMMAND_START:
        number = object->queued_at;
        break;
    case CL_PROFILING_COMMAND_END: number = object->queued_at + COMMAND_NS; break;
    default: return CL_INVALID_VALUE;
    }
    if (!text) return answer(&number, sizeof number, room, value, size);
    const volatile char *end = text;
    while (*end++) {}
    return answer(text, end - text, room, value, size);
}

static cl_int succeed(void) { return CL_SUCCESS; }

static cl_int refuse(void) { return CL_INVALID_OPERATION; }

static cl_int enqueue(cl_event *event) {
    driver_works();
    if (!event) return CL_SUCCESS;
    struct object *created = create(NULL);
    created->queued_at = now_ns();
    *event = (cl_event)created;
    return CL_SUCCESS;
}

static cl_int work(void) { return enqueue(NULL); }

static cl_int enqueue_marker(void *queue, cl_uint waits, void *list, cl_event *event) { return enqueue(event); }

/* Launches, reads and writes have nine arguments. */
static cl_int enqueue_nine(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, cl_event *event) {
    return enqueue(event);
}

static cl_int enqueue_rectangle(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i,
                                void *j, void *k, void *l, void *m, cl_event *event) {
    return enqueue(event);
}

static void *create_context(void *properties, cl_uint count, void *devices, void *callback, void *data, cl_int *status) {
    if (status) *status = CL_SUCCESS;
    return &context;
}

static void *create_queue(void *context, void *device, cl_ulong properties, cl_int *status) { return create(status); }

static void *create_buffer(void *context, cl_ulong flags, size_t bytes, void *host, cl_int *status) {
    driver_works();
    struct object *buffer = create(status);
    buffer->bytes = bytes;
    return buffer;
}

static cl_int release_buffer(struct object *buffer) {
    driver_works();
    return release(buffer);
}

/* In place of a program, it takes the number of the kernel's arguments. */
static void *create_kernel(size_t arguments, const char *name, cl_int *status) {
    struct object *kernel = create(status);
    kernel->name = name;
    kernel->bytes = arguments;
    return kernel;
}

#define CALL(name, function) .name = (void *)function

const cl_icd_dispatch NULL_DRIVER = {
    CALL(clGetPlatformInfo, query), CALL(clGetDeviceInfo, query), CALL(clGetContextInfo, query),
    CALL(clGetCommandQueueInfo, query), CALL(clGetMemObjectInfo, query), CALL(clGetKernelInfo, query),
    CALL(clGetEventInfo, query), CALL(clGetEventProfilingInfo, query), CALL(clGetDeviceIDs, refuse),
    CALL(clCreateContext, create_context), CALL(clCreateCommandQueue, create_queue),
    CALL(clCreateBuffer, create_buffer), CALL(clCreateKernel, create_kernel),
    CALL(clRetainCommandQueue, retain), CALL(clReleaseCommandQueue, release),
    CALL(clRetainEvent, retain), CALL(clReleaseEvent, release), CALL(clReleaseMemObject, release_buffer),
    CALL(clSetKernelArg, succeed), CALL(clSetCommandQueueProperty, succeed),
    CALL(clFlush, work), CALL(clFinish, work), CALL(clWaitForEvents, work),
    CALL(clEnqueueMarkerWithWaitList, enqueue_marker), CALL(clEnqueueBarrierWithWaitList, enqueue_marker),
    CALL(clEnqueueNDRangeKernel, enqueue_nine),
    CALL(clEnqueueReadBuffer, enqueue_nine), CALL(clEnqueueWriteBuffer, enqueue_nine),
    CALL(clEnqueueReadBufferRect, enqueue_rectangle), CALL(clEnqueueWriteBufferRect, enqueue_rectangle),
};

const cl_icd_dispatch *load_layer(const char *path) {
    void *layer = path ? dlopen(path, RTLD_NOW) : NULL;
    pfn_clInitLayer start = layer ? (pfn_clInitLayer)dlsym(layer, "clInitLayer") : NULL;
    const cl_icd_dispatch *calls = NULL;
    cl_uint count;
    if (!start || start(sizeof NULL_DRIVER / sizeof(void *), &NULL_DRIVER, &count, &calls) != CL_SUCCESS) {
        fprintf(stderr, "%s is no layer\n", path ? path : "An unset OPENCL_LAYERS");
        exit(1);
    }
    return calls;
}
