/* Launches a kernel with a mangled name once the file `go` exists, and prints for how long the tracer
 * asked to sleep meanwhile. It must be linked with -rdynamic. */
#include "../../tracing/programs/fixture.h"
#include <sys/syscall.h>

static _Thread_local double slept;

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left) {
    slept += time->tv_sec + time->tv_nsec / 1e9;
    syscall(SYS_clock_nanosleep, clock, flags, time, left);
    return 0;
}

int nanosleep(const struct timespec *time, struct timespec *left) { return clock_nanosleep(CLOCK_MONOTONIC, 0, time, left); }

int main(void) {
    SOURCE = "kernel void count(global uint *out, uint unused) {} kernel void _ZTS1a(global uint *out, uint unused) {}";
    set_up();
    cl_kernel mangled = spinning_kernel("_ZTS1a", 0);
    wait_for_file("go");
    slept = 0;
    /* The driver refuses it, so the tracer does not sleep for the device. */
    clEnqueueNDRangeKernel(queue, mangled, 0, NULL, NULL, NULL, 0, NULL, NULL);
    printf("slept %.3f s\n", slept);
}
