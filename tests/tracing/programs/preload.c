/* A user's own preloaded library, which stands in front of one call. */
#include "fixture.h"

#include <dlfcn.h>

cl_int clFinish(cl_command_queue which) {
    puts("the preload saw clFinish");
    return ((__typeof__(&clFinish))dlsym(RTLD_NEXT, "clFinish"))(which);
}
