/* Preloaded into cltop, it kills that just before its ptrace request number FATAL_REQUEST. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

long ptrace(int request, int thread, void *address, void *data) {
    static int requests;
    if (++requests == atoi(getenv("FATAL_REQUEST"))) raise(SIGKILL);
    return ((long (*)(int, int, void *, void *))dlsym(RTLD_NEXT, "ptrace"))(request, thread, address, data);
}
