/* Preloaded into cltop, it does what MISHAP names just before ptrace request number AT_REQUEST. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* From <sys/ptrace.h>, which declares the function below differently. */
#define PTRACE_POKETEXT 4

static int is_alive(int thread) {
    char path[64], state = 'Z';
    sprintf(path, "/proc/%d/stat", thread);
    FILE *stat = fopen(path, "r");
    if (stat && fscanf(stat, "%*d (%*[^)]) %c", &state) != 1) state = 'Z';
    if (stat) fclose(stat);
    return state != 'Z';
}

/* Tells steady.c to call exec, and waits until that has killed the thread. */
static void cause_exec(int thread) {
    char path[64];
    sprintf(path, "/proc/%d/fd/0", thread);
    FILE *input = fopen(path, "w");
    fputs("exec\n", input);
    fclose(input);
    while (is_alive(thread)) nanosleep(&(struct timespec){0, 1000000}, NULL);
}

long ptrace(int request, int thread, void *address, void *data) {
    static int requests, previous;
    /* The stub takes many writes, which count as one. */
    int is_new = request != PTRACE_POKETEXT || previous != request;
    previous = request;
    if (is_new && ++requests == atoi(getenv("AT_REQUEST"))) {
        const char *mishap = getenv("MISHAP");
        if (!strcmp(mishap, "kill")) raise(SIGKILL);
        if (!strcmp(mishap, "exec")) cause_exec(thread);
        while (!strcmp(mishap, "hang")) nanosleep(&(struct timespec){1, 0}, NULL);
    }
    return ((long (*)(int, int, void *, void *))dlsym(RTLD_NEXT, "ptrace"))(request, thread, address, data);
}
