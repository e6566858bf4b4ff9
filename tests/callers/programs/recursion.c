// Allocates a buffer at each depth of recursion that it is given.
#include "../../findings/programs/fixture.h"

static cl_mem descend(int depth) {
    if (depth > 0) return descend(depth - 1);
    return allocate(64); // allocates
}

int main(int argc, char **argv) {
    set_up();
    for (int at = 1; at < argc; at++) CHECK(clReleaseMemObject(descend(atoi(argv[at]))));
    tear_down();
    return 0;
}
