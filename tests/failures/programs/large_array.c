// Launches one work-group of the size in its first argument. Each work-item keeps 8 KiB across a
// barrier. The second argument is a distance between its stores: a large one goes out of bounds.
#include "../../findings/programs/fixture.h"

static const char *REVERSE =
    "kernel void reverse(global int *data, ulong stride) {\n"
    "    int row[WIDTH];\n"
    "    global int *own = data + get_global_id(0) * WIDTH;\n"
    "    for (int i = 0; i < WIDTH; i++) row[i] = own[i];\n"
    "    barrier(CLK_GLOBAL_MEM_FENCE);\n"
    "    for (int i = 0; i < WIDTH; i++) own[i * stride] = row[WIDTH - 1 - i];\n"
    "}\n";

int main(int argc, char **argv) {
    size_t items = atol(argv[1]);
    cl_ulong stride = atol(argv[2]);
    set_up();
    cl_kernel reverse = clCreateKernel(build(REVERSE, "-DWIDTH=2048"), "reverse", NULL);
    cl_mem data = allocate(items * 8 * KIB);
    CHECK(clSetKernelArg(reverse, 0, sizeof data, &data));
    CHECK(clSetKernelArg(reverse, 1, sizeof stride, &stride));
    CHECK(clEnqueueNDRangeKernel(queue, reverse, 1, NULL, &items, &items, 0, NULL, NULL));
    return clFinish(queue);
}
