/* Replays a workload's steps through the layer that OPENCL_LAYERS names, and measures the layer.
 *
 *   replay time WORKLOAD STEPS    prints each step's nanoseconds outside the driver, traced and untraced
 *   replay count WORKLOAD STEPS   prints each step's instructions, lines of code, locked instructions
 *                                 and clock reads, and then how often each address ran
 *
 * It runs on x86-64 alone. */
#define _GNU_SOURCE
#include "steps.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <ucontext.h>
#include <x86intrin.h>

enum { LINE = 64, TRAP_FLAG = 0x100, ADDRESSES = 1 << 17, TICKS_PER_NS = 3 };
/* The driver runs through this much code and data in each call, of a stretch that no L2 cache holds. */
enum { EVICTED_BYTES = 48 << 10, STRETCH_BYTES = 48 * EVICTED_BYTES };
/* The tracer's first timings and stacks are over by then. */
static const uint64_t WARM_UP_NS = 400000000;

extern const char __executable_start[], etext[];

static uint64_t driver_calls;

/* Counting takes thousands of times longer than running, so the tracer is shown a virtual clock. */
static uint64_t virtual_ns, virtual_ns_per_call;
static struct { uint64_t instructions, lines, locked, clock_reads; } counts;
static struct address { uintptr_t address; uint64_t runs, latest_step; } addresses[ADDRESSES];
static volatile uint64_t step_number;

static unsigned char *code, *data;
static uint64_t ticks_in_driver;

static uint64_t ticks(void) {
    _mm_lfence();
    uint64_t now = __rdtsc();
    _mm_lfence();
    return now;
}

static void set_stepping(int is_on) { __writeeflags(is_on ? __readeflags() | TRAP_FLAG : __readeflags() & ~TRAP_FLAG); }

/* The real one's instructions are not counted: when it is single-stepped, it starts again and again. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real_clock)(clockid_t, struct timespec *);
    if (!real_clock) real_clock = dlsym(RTLD_NEXT, "clock_gettime");
    if (!virtual_ns) return real_clock(clock, time);
    *time = (struct timespec){virtual_ns / 1000000000, virtual_ns % 1000000000};
    counts.clock_reads++;
    return 0;
}

uint64_t now_ns(void) { return virtual_ns ? virtual_ns : __rdtsc() / TICKS_PER_NS; }

static uint64_t real_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

void driver_works(void) {
    driver_calls++;
    virtual_ns += virtual_ns_per_call;
    if (!code) return;
    uint64_t start = ticks();
    size_t from = driver_calls * EVICTED_BYTES % STRETCH_BYTES;
    ((void (*)(void))(code + from))();
    for (size_t at = from; at < from + EVICTED_BYTES; at += LINE) ((volatile unsigned char *)data)[at]++;
    ticks_in_driver += ticks() - start;
}

/* Each line of the code jumps to the next, which fills the branch predictor too. */
static void prepare_eviction(void) {
    code = mmap(NULL, 2 * STRETCH_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED) exit(1);
    data = code + STRETCH_BYTES;
    for (size_t at = 0; at < STRETCH_BYTES; at += LINE) {
        const unsigned char jump[] = {0xeb, LINE - 2}, ret[] = {0xc3, 0};
        memcpy(code + at, (at + LINE) % EVICTED_BYTES ? jump : ret, 2);
    }
}

static void time_steps(const struct workload *workload, int steps) {
    const cl_icd_dispatch *const ways[] = {cl, &NULL_DRIVER};
    const uint64_t start_ns = real_ns(), start_ticks = ticks();
    for (uint64_t ns = 0; ns < WARM_UP_NS; ns += workload->step_ns) workload->step();
    prepare_eviction();
    const double ns_per_tick = (double)(real_ns() - start_ns) / (ticks() - start_ticks);
    uint64_t (*outside)[2] = calloc(steps, sizeof *outside);
    for (int way = 0; way < 2; way++) {
        cl = ways[way];
        for (int i = 0; i < steps; i++) {
            uint64_t start = ticks() - ticks_in_driver;
            workload->step();
            outside[i][way] = ticks() - ticks_in_driver - start;
        }
    }
    for (int i = 0; i < steps; i++) printf("step %.0f %.0f\n", outside[i][0] * ns_per_tick, outside[i][1] * ns_per_tick);
}

static struct address *entry(uintptr_t address) {
    size_t at = address * 0x9e3779b97f4a7c15 >> 47;
    while (addresses[at].address && addresses[at].address != address) at = (at + 1) % ADDRESSES;
    addresses[at].address = address;
    return &addresses[at];
}

/* Runs before each instruction. A line of code is kept under its address with the top bit set. */
static void count_instruction(int signal, siginfo_t *info, void *context) {
    const unsigned char *next = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    if (__executable_start <= (char *)next && (char *)next < etext) return;
    struct address *line = entry((uintptr_t)next / LINE | 1ul << 63);
    entry((uintptr_t)next)->runs++;
    counts.instructions++;
    counts.lines += line->latest_step != step_number;
    line->latest_step = step_number;
    const unsigned char *opcode = next + (*next >> 4 == 4);
    counts.locked += *next == 0xf0 || ((*opcode | 1) == 0x87 && opcode[1] < 0xc0);
}

/* The processor has been told to refuse `rdtsc`, so that it can be given virtual time. */
static void emulate_clock(int number, siginfo_t *info, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *refused = (void *)registers[REG_RIP];
    if (refused[0] != 0x0f || refused[1] != 0x31) abort();
    registers[REG_RIP] += 2;
    registers[REG_RAX] = (uint32_t)(virtual_ns * TICKS_PER_NS);
    registers[REG_RDX] = virtual_ns * TICKS_PER_NS >> 32;
    counts.clock_reads++;
    if (registers[REG_EFL] & TRAP_FLAG) count_instruction(number, info, context);
}

static void handle(int signal, void (*handler)(int, siginfo_t *, void *)) {
    sigaction(signal, &(struct sigaction){.sa_sigaction = handler, .sa_flags = SA_SIGINFO}, NULL);
}

static void count_steps(const struct workload *workload, int steps) {
    workload->step();
    driver_calls = 0;
    workload->step();
    virtual_ns = real_ns();
    virtual_ns_per_call = workload->step_ns / driver_calls;
    handle(SIGTRAP, count_instruction);
    handle(SIGSEGV, emulate_clock);
    prctl(PR_SET_TSC, PR_TSC_SIGSEGV);
    /* One loop does both, since a step that came from another line would have new call stacks. */
    for (const uint64_t warm_at = virtual_ns + WARM_UP_NS; step_number < (uint64_t)steps;) {
        step_number += virtual_ns >= warm_at;
        memset(&counts, 0, sizeof counts);
        set_stepping(step_number > 0);
        workload->step();
        set_stepping(0);
        if (step_number > 0)
            printf("step %lu %lu %lu %lu\n", counts.instructions, counts.lines, counts.locked, counts.clock_reads);
    }
    prctl(PR_SET_TSC, PR_TSC_ENABLE);
    for (struct address *at = addresses; at < addresses + ADDRESSES; at++) {
        Dl_info library;
        if (at->runs && dladdr((void *)at->address, &library))
            printf("ran %lu %lu %s\n", at->runs, at->address - (uintptr_t)library.dli_fbase, library.dli_fname);
    }
}

int main(int argc, char **argv) {
    const struct workload *workload = WORKLOADS;
    while (argc == 4 && workload->name && strcmp(workload->name, argv[2]) != 0) workload++;
    if (argc != 4 || !workload->name) return fprintf(stderr, "Usage: replay time|count WORKLOAD STEPS\n"), 2;
    cl = load_layer(getenv("OPENCL_LAYERS"));
    create_objects();
    (strcmp(argv[1], "time") == 0 ? time_steps : count_steps)(workload, atoi(argv[3]));
}
