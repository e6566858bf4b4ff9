// Stops cltop, its parent, until records are lost. With `failures`, two calls then fail.
#include "fixture.h"

static void fail_twice(void) {
    const char *source = "not a program";
    char host[128];
    clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL);
    cl_program broken = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    clBuildProgram(broken, 1, &device, "", NULL, NULL);
    clReleaseProgram(broken);
}

int main(int argc, char **argv) {
    set_up();
    kill(getppid(), SIGSTOP);
    REPEAT(400000) clReleaseMemObject(allocate(64));
    if (argc > 1 && strcmp(argv[1], "failures") == 0) fail_twice();
    kill(getppid(), SIGCONT);
    tear_down();
    return 0;
}
