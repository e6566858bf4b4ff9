/* An OpenCL driver that does nothing, and the part of a loader that puts a layer before it. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>
#include <stdint.h>

extern const cl_icd_dispatch NULL_DRIVER;
extern const cl_device_id NULL_DEVICE;

/* The driver calls this where a real one has much to do: in commands, waits and allocations. */
void driver_works(void);
uint64_t now_ns(void);

/* The calls of the layer in this file, which lead on to the null driver. */
const cl_icd_dispatch *load_layer(const char *path);
