/* The OpenCL calls of one step of each workload. */
#include "null_driver.h"

struct workload {
    const char *name;
    void (*step)(void);
    /* What a step takes on an H200, which decides how many of its commands the tracer times. */
    uint64_t step_ns;
};

/* It ends with an entry without a name. */
extern const struct workload WORKLOADS[];
/* Where the steps' calls go. */
extern const cl_icd_dispatch *cl;

void create_objects(void);
