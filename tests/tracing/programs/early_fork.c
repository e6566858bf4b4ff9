/* Forks after its first OpenCL call. Only the child makes a context. */
#include "fixture.h"

int main(void) {
    clGetExtensionFunctionAddress("clNothing");
    if (fork() != 0) return wait(NULL) < 0;
    set_up();
    launch(10);
    tear_down();
}
