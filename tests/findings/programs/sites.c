// Leaks buffers whose sizes identify their call sites. Arguments are libraries to load, use and unload.
#include <dlfcn.h>

#include "fixture.h"

__attribute__((noinline)) static cl_mem helper(size_t bytes) {
    cl_mem buffer = clCreateBuffer(context, 0, bytes, NULL, &status); // helper
    CHECK(status);
    return buffer;
}

// Its frame is as large as its argument says, so the callers' frames move.
__attribute__((noinline)) static void with_room(size_t room, size_t bytes) {
    volatile char space[room];
    space[0] = 0;
    helper(bytes + space[0]);
    CHECK(status);
}

int main(int argc, char **argv) {
    set_up();
    cl_mem spike = clCreateBuffer(context, 0, MIB, NULL, NULL); // spike
    launch_spin(spike, 0);
    REPEAT(3) helper(100); // first caller
    clReleaseMemObject(spike);
    REPEAT(3) helper(200); // second caller
    REPEAT(6) with_room(16 + 512 * (turn % 3), 300); // third caller
    cl_mem bound = helper(400);
    launch_spin(bound, 0);
    REPEAT(2) CHECK(clEnqueueReadBuffer(queue, bound, CL_TRUE, 0, 4, &status, 0, NULL, NULL));
    for (int at = 1; at < argc; at++) {
        void *library = dlopen(argv[at], RTLD_NOW);
        cl_mem (*entry)(cl_context, size_t) = dlsym(library, "entry");
        entry(context, 1000 + at);
        dlclose(library);
    }
    if (getenv("SITES_DIES")) raise(SIGKILL);
    tear_down();
    return 0;
}
