// Four identical cards as ROCm shows them: named for their architecture, with no UUID and no
// cl_khr_pci_bus_info. ROCR_VISIBLE_DEVICES may name one of them.

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <stdlib.h>
#include <string.h>

enum { CARDS = 4, FIRST_BUS = 0xc3 };

static cl_icd_dispatch table;

// The platform, a device, or a context or buffer on one.
static struct object {
    cl_icd_dispatch *dispatch;
    int card;
} platform = {&table}, cards[CARDS] = {{&table, 0}, {&table, 1}, {&table, 2}, {&table, 3}};

static cl_int reply(const void *answer, size_t length, size_t room, void *value, size_t *size) {
    if (value && room < length) return CL_INVALID_VALUE;
    if (value) memcpy(value, answer, length);
    if (size) *size = length;
    return CL_SUCCESS;
}

#define TEXT(text) reply(text, sizeof text, room, value, size)
#define VALUE(type, ...) reply(&(type){__VA_ARGS__}, sizeof(type), room, value, size)

static cl_int platform_info(cl_platform_id id, cl_uint query, size_t room, void *value, size_t *size) {
    switch (query) {
    case CL_PLATFORM_NAME: return TEXT("AMD Accelerated Parallel Processing");
    case CL_PLATFORM_VERSION: return TEXT("OpenCL 2.1 AMD-APP");
    case CL_PLATFORM_EXTENSIONS: return TEXT("cl_khr_icd");
    case CL_PLATFORM_ICD_SUFFIX_KHR: return TEXT("AMD");
    default: return CL_INVALID_VALUE;
    }
}

static cl_int device_info(cl_device_id id, cl_uint query, size_t room, void *value, size_t *size) {
    struct topology {
        cl_uint type;
        cl_uchar unused[17], bus, device, function;
    };
    switch (query) {
    case CL_DEVICE_NAME: return TEXT("gfx1100");
    case CL_DEVICE_BOARD_NAME_AMD: return TEXT("Radeon RX 7900 XTX");
    case CL_DEVICE_VENDOR: return TEXT("Advanced Micro Devices, Inc.");
    case CL_DEVICE_VERSION: return TEXT("OpenCL 2.0 ");
    case CL_DEVICE_EXTENSIONS: return TEXT("cl_khr_fp64 cl_amd_device_attribute_query ");
    case CL_DEVICE_TYPE: return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_PLATFORM: return VALUE(void *, &platform);
    case CL_DEVICE_TOPOLOGY_AMD:
        return VALUE(struct topology, .type = 1, .bus = FIRST_BUS + ((struct object *)id)->card);
    default: return CL_INVALID_VALUE;
    }
}

static cl_int context_info(cl_context id, cl_uint query, size_t room, void *value, size_t *size) {
    if (query != CL_CONTEXT_DEVICES) return CL_INVALID_VALUE;
    return VALUE(void *, &cards[((struct object *)id)->card]);
}

static cl_int list_devices(cl_platform_id id, cl_device_type type, cl_uint room,
                           cl_device_id *devices, cl_uint *reported) {
    if (!(type & CL_DEVICE_TYPE_GPU)) return CL_DEVICE_NOT_FOUND;
    const char *visible = getenv("ROCR_VISIBLE_DEVICES");
    cl_uint first = visible ? atoi(visible) : 0, count = visible ? 1 : CARDS;
    for (cl_uint index = 0; devices && index < count && index < room; index++)
        devices[index] = (cl_device_id)&cards[first + index];
    if (reported) *reported = count;
    return CL_SUCCESS;
}

static void *on_the_card_of(const void *parent, cl_int *status) {
    if (status) *status = CL_SUCCESS;
    return memcpy(malloc(sizeof platform), parent, sizeof platform);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *status) {
    return on_the_card_of(devices[0], status);
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                            cl_int *status) {
    return on_the_card_of(context, status);
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *reported) {
    if (platforms && room) *platforms = (cl_platform_id)&platform;
    if (reported) *reported = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    table.clGetPlatformInfo = platform_info;
    table.clGetDeviceIDs = list_devices;
    table.clGetDeviceInfo = device_info;
    table.clGetContextInfo = context_info;
    table.clCreateContext = create_context;
    table.clCreateBuffer = create_buffer;
    if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
    return strcmp(name, "clGetPlatformInfo") ? NULL : platform_info;
}
