// Allocates from two lines in turn, at one stack pointer. The return address of the first line
// stays behind in the unused array of the second.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { SMALL = 256, LARGE = 8192 };

static cl_context context;
static char *volatile sink;

static void inner(int bytes) {
    char room[bytes];
    sink = room;
    clCreateBuffer(context, 0, 64, NULL, NULL);
}

static void outer(int bytes) {
    char room[bytes];
    sink = room;
    if (bytes == SMALL) inner(LARGE); // small
    else inner(SMALL);                // large
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
        return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    for (int turn = 0; turn < 4; turn++) outer(turn % 2 ? LARGE : SMALL);
}
