// Launches one kernel from two lines, and waits on two. It prints how long each line waited, in ms.
#include "../../findings/programs/fixture.h"

static double waited[2];

__attribute__((noinline)) static void relax(void) {
    size_t one = 1;
    CHECK(clEnqueueNDRangeKernel(queue, spin, 1, NULL, &one, NULL, 0, NULL, NULL)); // often
}

__attribute__((noinline)) static void step(void) {
    size_t one = 1;
    for (int turn = 0; turn < 3; turn++) relax(); // relaxes
    double start = milliseconds();
    CHECK(clFinish(queue)); // first wait
    waited[0] += milliseconds() - start;
    CHECK(clEnqueueNDRangeKernel(queue, spin, 1, NULL, &one, NULL, 0, NULL, NULL)); // seldom
    start = milliseconds();
    CHECK(clFinish(queue)); // second wait
    waited[1] += milliseconds() - start;
}

int main(int argc, char **argv) {
    set_up();
    cl_uint turns = 100;
    CHECK(clSetKernelArg(spin, 0, sizeof counter, &counter));
    CHECK(clSetKernelArg(spin, 1, sizeof turns, &turns));
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--) step(); // steps
    printf("[%f, %f]\n", waited[0], waited[1]);
    tear_down();
    return 0;
}
