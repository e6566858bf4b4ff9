/* A library with symbols named like OpenCL's, of the kind that POINTERS, WRAPPER or VENDOR chooses.
 * With USER, a program that uses it. */
#include <dlfcn.h>
#include <stdio.h>

typedef int ListPlatforms(unsigned room, void **platforms, unsigned *count);
void report(void);

#if defined USER
int main(void) { report(); }

#elif defined POINTERS
ListPlatforms *clGetPlatformIDs;
static void prepare(void) { clGetPlatformIDs = dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clGetPlatformIDs"); }

#elif defined WRAPPER
int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count) {
    ListPlatforms *loaders = dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clGetPlatformIDs");
    puts("through the wrapper");
    return loaders(room, platforms, count);
}
static void prepare(void) {}

#elif defined VENDOR
int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count) { return *count = 77, 0; }
void clImportMemoryARM(void) { puts("imported"); }
static void prepare(void) { clImportMemoryARM(); }
#endif

#ifndef USER
void report(void) {
    unsigned count = 0;
    prepare();
    int status = clGetPlatformIDs(0, NULL, &count);
    printf("status %d, %u platforms\n", status, count);
}
#endif
