/* Kernels that are easy to take for one another. */
#include "fixture.h"

static cl_kernel build_kernel(const char *name, const char *body, const char *options) {
    char source[1024];
    const char *text = source;
    snprintf(source, sizeof source, "kernel void %s(global uint *out) { %s }", name, body);
    cl_program built = MAKE(clCreateProgramWithSource(context, 1, &text, NULL, &status));
    CHECK(clBuildProgram(built, 1, &device, options, NULL, NULL));
    cl_kernel made = MAKE(clCreateKernel(built, name, &status));
    cl_mem own = buffer(4);
    CHECK(clSetKernelArg(made, 0, sizeof own, &own));
    return made;
}

static void repeat(cl_kernel which, int times) {
    while (times--) enqueue(queue, which, NULL);
    CHECK(clFinish(queue));
}

int main(int argc, char **argv) {
    set_up();
    SCENARIO("same") {
        repeat(build_kernel("k", "out[0] = N;", "-DN=1"), 3);
        repeat(build_kernel("k", "out[0] = N + N;", "-DN=1"), 5);
        repeat(build_kernel("k", "out[0] = N;", "-DN=2"), 7);
        repeat(build_kernel("k", "out[0] = N;", "-DN=1"), 10);
    }
    SCENARIO("long") for (int number = 1; number <= 2; number++) {
        char name[600];
        snprintf(name, sizeof name, "_ZTS%ldk%0*d", NUMBER + 1, (int)NUMBER, number);
        repeat(build_kernel(name, "out[0] = 1;", ""), 10 * number);
    }
    tear_down();
}
