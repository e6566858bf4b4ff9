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
    /* Makes three variants, and launches variant N N times, for each digit N of the second argument. */
    SCENARIO("digits") {
        cl_kernel made[] = {build_kernel("k", "out[0] = N;", "-DN=1"), build_kernel("k", "out[0] = N;", "-DN=2"),
                            build_kernel("k", "out[0] = N + 1;", "-DN=2")};
        for (char *digit = argv[2]; *digit; digit++) repeat(made[*digit - '1'], *digit - '0');
    }
    /* Builds a source of that many bytes twice, with a kernel at its very end. */
    SCENARIO("large") for (int number = 1; number <= 2; number++) {
        const char *last = "kernel void last(global uint *out) { out[0] = N; }";
        char *source = memset(malloc(NUMBER + 1), ' ', NUMBER);
        strcpy(source + NUMBER - strlen(last), last);
        cl_program built = MAKE(clCreateProgramWithSource(context, 1, (const char **)&source, NULL, &status));
        CHECK(clBuildProgram(built, 1, &device, number == 1 ? "-DN=1" : "-DN=2", NULL, NULL));
        free(source);
    }
    SCENARIO("long") for (int number = 1; number <= 2; number++) {
        char name[600];
        snprintf(name, sizeof name, "_ZTS%ldk%0*d", NUMBER + 1, (int)NUMBER, number);
        repeat(build_kernel(name, "out[0] = 1;", ""), 10 * number);
    }
    tear_down();
}
