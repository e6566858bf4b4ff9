/* Calls OpenCL from stacks that are small, or that hold junk. */
#include <stdint.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "../../tracing/programs/fixture.h"

enum { GUARD = 1 << 16, PAINT = 0xa5 };

static char *guarded(size_t bytes) {
    char *start = mmap(NULL, bytes + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + GUARD, bytes, PROT_READ | PROT_WRITE);
    return memset(start + GUARD, PAINT, bytes);
}

static void on_coroutine(void (*body)(void), char *stack, size_t bytes) {
    static ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = bytes};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, body, 0);
    swapcontext(&caller, &coroutine);
}

static void step(void) {
    cl_mem scratch = buffer(64);
    launch(1);
    CHECK(clReleaseMemObject(scratch));
}

static void *step_in_thread(void *unused) {
    step();
    return NULL;
}

static uintptr_t samples[8];

static uintptr_t junk(void) {
    uintptr_t wide = (uintptr_t)random() << 33 ^ random();
    switch (random() % 4) {
    case 0: return wide;
    case 1: return wide % 8;
    case 2: return samples[wide % 8];
    default: return samples[wide % 8] + (wide >> 8) % 8192 * (wide & 8 ? 8 : 1);
    }
}

/* Its own return address and saved registers are junk during the calls, and so is what follows. */
static __attribute__((noinline)) void allocate_under_junk(uintptr_t *top) {
    uintptr_t kept[64], *frame = __builtin_frame_address(0);
    size_t words = top - frame < 64 ? top - frame : 64;
    samples[0] = (uintptr_t)__builtin_return_address(0);
    memcpy(kept, frame, words * sizeof *frame);
    for (size_t at = 0; at < words; at++)
        if (random() % 4) frame[at] = junk();
    CHECK(clReleaseMemObject(buffer(64)));
    memcpy(frame, kept, words * sizeof *frame);
}

static uintptr_t *stack_top;

static void allocate_on_coroutine(void) { allocate_under_junk(stack_top); }

int main(int argc, char **argv) {
    set_up();
    step();
    SCENARIO("thread") {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, sysconf(_SC_THREAD_STACK_MIN));
        if (pthread_create(&thread, &small, step_in_thread, NULL) || pthread_join(thread, NULL)) return 1;
    }
    /* Until the file `go` appears. Then it says how much of the stack was ever used. */
    SCENARIO("coroutine") {
        size_t bytes = 1 << 16, unused = 0;
        char *stack = guarded(bytes);
        printf("waiting for go as %d\n", getpid());
        do on_coroutine(step, stack, bytes);
        while (usleep(1000), access("go", F_OK) != 0);
        while (stack[unused] == (char)PAINT) unused++;
        printf("%zu\n", bytes - unused);
    }
    SCENARIO("junk") {
        uintptr_t known[] = {0, (uintptr_t)main + 40, (uintptr_t)step + 20, (uintptr_t)qsort + 4,
                             (uintptr_t)clFinish + 12, (uintptr_t)&argc, (uintptr_t)guarded(0)};
        memcpy(samples, known, sizeof known);
        srandom(NUMBER);
        for (int round = 0; round < 1000; round++) {
            allocate_under_junk((uintptr_t *)argv);
            size_t bytes = (4 + random() % 3) << 12;
            char *stack = guarded(bytes);
            samples[7] = (uintptr_t)(stack_top = (uintptr_t *)(stack + bytes)) - 256;
            on_coroutine(allocate_on_coroutine, stack, bytes);
            munmap(stack - GUARD, bytes + 2 * GUARD);
        }
    }
    print_count();
    tear_down();
}
