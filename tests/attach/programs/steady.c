/* A long job that checks its own results. `steady MODE` prints "ready", works until its input ends,
 * and then prints "right" and its longest pause. Each line of input is a request: see `answer`. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <errno.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (printf("wrong: %s\n", #condition), _exit(1)))
#define ITEMS 256
#define KEPT 64

/* `step` is 8 bytes, like a handle, and is given a number that looks like an address. */
static const char *SOURCE = "kernel void advance(global uint *values, ulong step) {"
                            "    values[get_global_id(0)] += (uint)(step >> 20) & 1; }";
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static atomic_int is_over, signals_taken;
static cl_event kept[KEPT];
static char **command_line;

struct job { cl_kernel kernel; cl_mem values; cl_uint launches; };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static struct job new_job(void) {
    cl_uint zeros[ITEMS] = {0};
    struct job job = {clCreateKernel(program, "advance", NULL),
                      clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL), 0};
    REQUIRE(job.kernel && job.values);
    return job;
}

static void launch(struct job *job, cl_event *event) {
    size_t items = ITEMS;
    cl_ulong step = job->launches % 2 ? 0x7dead0100000 : 0x100000;
    REQUIRE(!clSetKernelArg(job->kernel, 0, sizeof job->values, &job->values));
    REQUIRE(!clSetKernelArg(job->kernel, 1, sizeof step, &step));
    REQUIRE(!clEnqueueNDRangeKernel(queue, job->kernel, 1, NULL, &items, NULL, 0, NULL, event));
    job->launches++;
}

static void check_event(cl_event event) {
    static atomic_int untraced_status = 1;
    cl_command_queue its_queue;
    cl_ulong end;
    REQUIRE(!clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof its_queue, &its_queue, NULL));
    REQUIRE(its_queue == queue);
    int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    if (untraced_status == 1) untraced_status = status;
    REQUIRE(status == untraced_status);
}

static void step(struct job *job) {
    cl_uint values[ITEMS];
    cl_command_queue_properties properties;
    cl_event event;
    launch(job, NULL);
    launch(job, &event);
    REQUIRE(!clEnqueueReadBuffer(queue, job->values, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    REQUIRE(values[0] == job->launches && values[ITEMS - 1] == job->launches);
    check_event(event);
    REQUIRE(!clReleaseEvent(event));
    REQUIRE(!clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
    REQUIRE(properties == 0);
}

/* It keeps its state in integer, vector and x87 registers, in the flags and in errno. */
static double spin(void) {
    double a = 1, b = 2, c = 3;
    long double d = 4;
    unsigned long bits = 88172645463325252;
    *(volatile int *)&errno = EDOM;
    for (volatile int i = 0; i < 400000; i++) {
        bits ^= bits << 13, bits ^= bits >> 7, bits ^= bits << 17;
        a = a * 0.999 + b / c, b += bits & 1 ? 0.5 : -0.25, c += 1e-3, d += a;
    }
    REQUIRE(*(volatile int *)&errno == EDOM);
    return a + b + (double)d + (double)(bits >> 40);
}

static void allocate(void) {
    static _Thread_local char *blocks[64];
    for (int i = 0; i < 20000; i++) {
        char **block = &blocks[i * 7 % 64];
        REQUIRE(!*block || **block == (char)(block - blocks));
        free(*block);
        *(*block = malloc(2000 + i * 37 % 3000)) = block - blocks;
    }
    struct job fresh = new_job();
    step(&fresh);
    REQUIRE(!clReleaseKernel(fresh.kernel) && !clReleaseMemObject(fresh.values));
}

/* No wait may fail or end early. */
static void sleep_in_each_way(int with_epoll) {
    struct timespec span = {0, 4000000}, until;
    struct epoll_event event;
    sem_t never;
    int epoll = epoll_create1(0);
    double start = now();
    REQUIRE(nanosleep(&span, NULL) == 0);
    REQUIRE(poll(NULL, 0, 4) == 0);
    REQUIRE(pselect(0, NULL, NULL, NULL, &span, NULL) == 0);
    REQUIRE((with_epoll ? epoll_wait(epoll, &event, 1, 4) : usleep(4000)) == 0);
    REQUIRE(now() - start >= 0.016);
    sem_init(&never, 0, 0);
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + 4000000) / 1000000000;
    until.tv_nsec = (until.tv_nsec + 4000000) % 1000000000;
    REQUIRE(sem_timedwait(&never, &until) == -1 && errno == ETIMEDOUT);
    close(epoll);
}

static void count_signal(int number) { signals_taken += number == SIGRTMIN; }

/* Real-time signals queue, so each one must arrive, and end a wait. */
static void take_signals(void) {
    sigset_t others;
    pthread_sigmask(SIG_BLOCK, NULL, &others);
    REQUIRE(sigismember(&others, SIGRTMIN) && !sigismember(&others, SIGTERM));
    sigdelset(&others, SIGRTMIN);
    signals_taken = 0;
    timer_t timers[8];
    for (int i = 0; i < 8; i++) {
        REQUIRE(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN}, &timers[i]));
        timer_settime(timers[i], 0, &(struct itimerspec){.it_value = {0, 700000 * (i + 1)}}, NULL);
    }
    while (signals_taken < 8) sigsuspend(&others);
    for (int i = 0; i < 8; i++) timer_delete(timers[i]);
    /* On a busy machine, a signal would otherwise be pending at nearly every stop. */
    usleep(5000);
}

static void *briefly(void *job) { return step(job), NULL; }

/* All share one queue, and start short-lived threads too. */
static void *work(void *unused) {
    struct job job = new_job();
    for (pthread_t thread; !is_over; usleep(2000)) {
        step(&job);
        REQUIRE(!pthread_create(&thread, NULL, briefly, &job) && !pthread_join(thread, NULL));
    }
    return unused;
}

static void forbid(int call, int threads) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    REQUIRE(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, threads, &(struct sock_fprog){4, filter}));
}

#include "awkward.h"

static void wait_in_handler(int number) {
    puts("in a handler");
    wait_for_input();
}

static void start_again(void) { REQUIRE(!execv(command_line[0], command_line)); }

static void answer(const char *request, struct job *job) {
    /* A loader calls through the table that an object begins with. */
    static void *original[149];
    if (!strcmp(request, "note table\n")) memcpy(original, *(void **)queue, sizeof original);
    if (!strcmp(request, "compare table\n"))
        puts(memcmp(original, *(void **)queue, sizeof original) ? "table changed" : "table restored");
    if (!strcmp(request, "keep events\n")) {
        for (int i = 0; i < KEPT; i++) launch(job, &kept[i]), clRetainEvent(kept[i]), clReleaseEvent(kept[i]);
        clFinish(queue);
    }
    if (!strcmp(request, "release events\n"))
        for (int i = 0; i < KEPT; i++) check_event(kept[i]), clReleaseEvent(kept[i]);
    if (!strcmp(request, "count references\n")) {
        cl_uint count;
        clFinish(queue), usleep(50000);
        clGetContextInfo(context, CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, NULL);
        printf("references %u\n", count);
    }
    if (!strcmp(request, "launch 1000\n"))
        for (int i = 0; i < 500; i++) step(job);
    if (!strcmp(request, "leak\n")) REQUIRE(clCreateBuffer(context, 0, 1 << 20, NULL, NULL));
    if (!strcmp(request, "forbid memfd_create\n")) forbid(SYS_memfd_create, SECCOMP_FILTER_FLAG_TSYNC);
    if (!strcmp(request, "forbid reboot\n")) forbid(SYS_reboot, SECCOMP_FILTER_FLAG_TSYNC);
    if (!strcmp(request, "forbid openat here\n")) forbid(SYS_openat, 0);
    if (!strcmp(request, "end main thread\n")) pthread_exit(NULL);
    if (!strcmp(request, "wait in a handler\n")) signal(SIGUSR1, wait_in_handler), raise(SIGUSR1);
    if (!strcmp(request, "setuid\n")) REQUIRE(!setuid(getuid()));
    if (!strcmp(request, "fork\n")) {
        int status;
        if (!fork()) exit(clRetainContext(context));
        REQUIRE(wait(&status) > 0 && status == 0);
    }
    if (!strcmp(request, "exec\n")) start_again();
    if (!strcmp(request, "measure heap\n")) printf("%zu\n", mallinfo2().uordblks + mallinfo2().hblkhd);
    answer_awkward(request);
    printf("done: %s", request);
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    cl_platform_id platform;
    sigset_t counted;
    pthread_t workers[8];
    command_line = arguments;
    setvbuf(stdout, NULL, _IOLBF, 0), setvbuf(stdin, NULL, _IONBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    sigemptyset(&counted), sigaddset(&counted, SIGRTMIN), sigprocmask(SIG_BLOCK, &counted, NULL);
    signal(SIGRTMIN, count_signal);
    if (!strcmp(mode, "unstarted")) return puts("ready"), getchar() != EOF;

    REQUIRE(!clGetPlatformIDs(1, &platform, NULL));
    REQUIRE(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 0, NULL, "", NULL, NULL));
    struct job job = new_job();
    step(&job);
    REQUIRE(clCreateBuffer(context, 0, 1 << 22, NULL, NULL));
    int is_idle = !strcmp(mode, "idle"), is_blocked = !strcmp(mode, "blocked");
    int worker_count = is_blocked ? 2 : strcmp(mode, "threads") ? 0 : 8;
    for (int i = 0; i < worker_count; i++) pthread_create(&workers[i], NULL, is_blocked ? wait_long : work, NULL);
    double spun = spin(), longest = 0, ready_at = now();
    puts("ready");

    for (char request[64];;) {
        double start = now();
        if (is_idle || poll(&(struct pollfd){0, POLLIN}, 1, 0)) {
            if (!fgets(request, sizeof request, stdin)) break;
            answer(request, &job);
            continue;
        }
        step(&job);
        if (!strcmp(mode, "spin")) REQUIRE(spin() == spun);
        else if (!strcmp(mode, "allocate")) allocate();
        else if (!strcmp(mode, "sleep")) sleep_in_each_way(1);
        else if (!strcmp(mode, "nap")) sleep_in_each_way(0);
        else if (!strcmp(mode, "signals")) take_signals();
        else if (!strcmp(mode, "callbacks")) launch_with_callbacks(&job);
        else if (!strcmp(mode, "exec") && start > ready_at + 0.5) start_again();
        else usleep(1000);
        if (now() - start > longest) longest = now() - start;
    }
    REQUIRE(!ferror(stdin));
    is_over = 1;
    for (int i = 0; i < worker_count; i++) pthread_join(workers[i], NULL);
    step(&job);
    printf("right; longest round %.1f ms\n", longest * 1e3);
}
