/* Launches a kernel with a mangled name once the file `go` exists, and prints how often the thread
 * went to sleep meanwhile. */
#include "../../tracing/programs/fixture.h"
#include <sys/resource.h>

static long sleeps(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

int main(void) {
    SOURCE = "kernel void count(global uint *out, uint unused) {} kernel void _ZTS1a(global uint *out, uint unused) {}";
    set_up();
    cl_kernel mangled = spinning_kernel("_ZTS1a", 0);
    wait_for_file("go");
    long before = sleeps();
    /* The driver refuses it, so the tracer does not sleep for the device. */
    clEnqueueNDRangeKernel(queue, mangled, 0, NULL, NULL, NULL, 0, NULL, NULL);
    printf("slept %ld times\n", sleeps() - before);
}
