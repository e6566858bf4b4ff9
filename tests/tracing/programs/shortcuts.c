/* Each call that differs from the usual comes after a long run of the usual ones, which take shortcuts. */
#include "fixture.h"

enum { USUAL = 2000, ROUNDS = 5 };

static void launch_sized(cl_uint dimensions, const size_t *global, const size_t *local, int times) {
    for (int i = 1; i <= times; i++) {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL));
        if (i % 500 == 0) CHECK(clFinish(queue));
    }
}

int main(int argc, char **argv) {
    const size_t usual[] = {2, 2, 2}, ones[] = {1, 1, 1};
    set_up();
    SCENARIO("sizes") {
        const size_t *const others[][2] = {{(size_t[]){4, 2, 2}, ones}, {(size_t[]){2, 4, 2}, ones},
                                           {(size_t[]){2, 2, 4}, ones}, {usual, (size_t[]){1, 1, 2}}, {usual, NULL}};
        for (int i = 0; i < ROUNDS; i++) {
            launch_sized(3, usual, ones, USUAL);
            launch_sized(3, others[i][0], others[i][1], 1 + i);
        }
        launch_sized(3, usual, ones, USUAL);
        launch_sized(2, usual, ones, 6);
    }
    SCENARIO("refused") {
        const cl_event none = NULL;
        for (int i = 0; i < ROUNDS; i++) {
            launch_sized(1, ones, NULL, USUAL);
            printf("%d\n", clEnqueueNDRangeKernel(queue, kernel, 1, NULL, ones, NULL, 0, NULL, NULL));
            printf("%d\n", clEnqueueMarkerWithWaitList(queue, 0, &none, NULL));
        }
    }
    SCENARIO("arguments") {
        for (cl_uint i = 0; i < 2 * USUAL; i++) {
            CHECK(clSetKernelArg(kernel, 1, sizeof i, &(cl_uint){i < 2 * USUAL - 1 ? 3 : 77}));
            launch_sized(1, ones, NULL, 1);
            CHECK(clFinish(queue));
        }
    }
    SCENARIO("events") {
        for (int i = 0; i < 2 * USUAL; i++) {
            cl_event event;
            enqueue(queue, kernel, &event);
            CHECK(clRetainEvent(event));
            CHECK(clWaitForEvents(1, &event));
            CHECK(clReleaseEvent(event));
            if (i % USUAL == USUAL - 1) printf("%d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 0, NULL, NULL));
            else CHECK(clReleaseEvent(event));
        }
    }
    tear_down();
}
