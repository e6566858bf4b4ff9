/* Gives the platform rusticl's name. On a device with a timer, the tracer then uses a twin queue and
 * callbacks, which the rusticl of the tests is too old for. */
#include "../../tracing/programs/fixture.h"

#include <CL/cl_layer.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch own;

static cl_int platform_info(cl_platform_id of, cl_platform_info name, size_t size, void *value, size_t *size_out) {
    cl_int status = next->clGetPlatformInfo(of, name, size, value, size_out);
    if (status == CL_SUCCESS && name == CL_PLATFORM_NAME && value) strncpy(value, "rusticl", size);
    return status;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return name == CL_LAYER_API_VERSION ? CL_SUCCESS : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *table, cl_uint *slots_out, const cl_icd_dispatch **table_out) {
    next = table;
    own.clGetPlatformInfo = platform_info;
    *slots_out = sizeof own / sizeof(void *);
    *table_out = &own;
    return CL_SUCCESS;
}
