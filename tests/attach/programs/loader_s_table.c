/* With -DDRIVER, a driver of OpenCL 3.1 under cl_khr_icd 2.0. Otherwise a program that is its own
 * loader, and keeps the table for that driver. It says which of the last two words have changed. */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

enum { PLATFORM_INFO = 1, LAST_OF_3_0 = 148, ADDED_IN_3_1 = 149 };
extern struct platform { void **own_table, **loader_s_table; } platform;

#ifdef DRIVER
static void *own_table[ADDED_IN_3_1 + 1] = {(void *)0x4f50454e434c3331};
struct platform platform = {own_table};

int clIcdGetPlatformIDsKHR(unsigned room, void **list, unsigned *count) {
    if (list) *list = &platform;
    if (count) *count = 1;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name) { return clIcdGetPlatformIDsKHR; }
#else
void *clGetExtensionFunctionAddress(const char *name) { return NULL; }
void clEnqueueNDRangeKernel(void) {}
#if LOADER_VERSION >= 310
void clGetKernelSuggestedLocalWorkSize(void) {}
#endif

static int version(void *platform, unsigned name, size_t room, char *text, size_t *size) {
    if (text) strncpy(text, "OpenCL 3.1", room);
    if (size) *size = sizeof "OpenCL 3.1";
    return 0;
}

int main(void) {
    static void *table[] = {[PLATFORM_INFO] = version, [LAST_OF_3_0] = main, [ADDED_IN_3_1] = main};
    platform.loader_s_table = table;
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    puts("ready");
    for (char request[64]; fgets(request, sizeof request, stdin); printf("done: %s", request))
        printf("changed: %d %d\n", table[LAST_OF_3_0] != main, table[ADDED_IN_3_1] != main);
    puts("right");
}
#endif
