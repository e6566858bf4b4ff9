/* Counts what would flush a queue on AMD's and Intel's GPU drivers, and prints that at exit.
 *
 * Both flush when asked for an unfinished event's status: ROCm in `Event::notifyCmdQueue`, Intel in
 * `Event::tryFlushEvent`. ROCm does so for a callback too. Neither does for a timestamp. */
#include "../../tracing/programs/fixture.h"

#include <CL/cl_layer.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch own;
static _Atomic int flushes;

static void flush_if_unfinished(cl_event event) {
    cl_int state = CL_COMPLETE;
    next->clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    flushes += state > CL_COMPLETE;
}

static cl_int event_info(cl_event event, cl_event_info name, size_t size, void *value, size_t *size_out) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS) flush_if_unfinished(event);
    return next->clGetEventInfo(event, name, size, value, size_out);
}

static cl_int set_callback(cl_event event, cl_int state, void(CL_CALLBACK *callback)(cl_event, cl_int, void *), void *data) {
    flush_if_unfinished(event);
    return next->clSetEventCallback(event, state, callback, data);
}

static cl_int flush(cl_command_queue which) { return flushes++, next->clFlush(which); }

static cl_int device_info(cl_device_id of, cl_device_info name, size_t size, void *value, size_t *size_out) {
    cl_int status = next->clGetDeviceInfo(of, name, size, value, size_out);
    if (status == CL_SUCCESS && name == CL_DEVICE_TYPE && value) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
    return status;
}

__attribute__((destructor)) static void report(void) { printf("%d flushes\n", flushes); }

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return name == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *table, cl_uint *slots_out, const cl_icd_dispatch **table_out) {
    next = table;
    own = (cl_icd_dispatch){.clGetEventInfo = event_info, .clSetEventCallback = set_callback, .clFlush = flush,
                            .clGetDeviceInfo = device_info};
    *slots_out = sizeof own / sizeof(void *);
    *table_out = &own;
    return CL_SUCCESS;
}
