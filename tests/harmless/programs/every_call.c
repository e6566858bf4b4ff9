/* Makes each call that its arguments name with zeros, as the first call of a new thread. It prints
 * those that neither the loader nor the driver has. */
#include <dlfcn.h>

#include "../../tracing/programs/fixture.h"

static void *call(void *function) {
    ((long (*)(long, ...))function)(0, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L);
    return NULL;
}

int main(int argc, char **argv) {
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    for (int at = 1; at < argc; at++) {
        void *function = dlsym(RTLD_DEFAULT, argv[at]);
        if (!function) function = clGetExtensionFunctionAddressForPlatform(platform, argv[at]);
        pthread_t thread;
        if (!function) puts(argv[at]);
        else if (pthread_create(&thread, NULL, call, function) || pthread_join(thread, NULL)) return 1;
    }
}
