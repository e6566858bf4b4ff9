/* Gives a kernel an argument with bytes that were never set, which is no error. Then it makes its
 * one error, by looking at such a byte. */
#include "../../tracing/programs/fixture.h"

int main(void) {
    struct padded { cl_char flag; cl_int value; } *argument = malloc(sizeof *argument);
    SOURCE = "struct padded { char flag; int value; };"
             "kernel void count(global uint *out, uint spin) { out[0]++; }"
             "kernel void take(struct padded argument) {}";
    set_up();
    cl_kernel take = MAKE(clCreateKernel(program, "take", &status));
    argument->flag = argument->value = 1;
    for (int round = 0; round < 3; round++) CHECK(clSetKernelArg(take, 0, sizeof *argument, argument));
    launch(3);
    print_count();
    if (((char *)argument)[1] == 7) puts("seven");
    free(argument);
    CHECK(clReleaseKernel(take));
    tear_down();
}
