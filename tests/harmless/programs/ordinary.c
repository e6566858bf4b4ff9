/* Ordinary things that programs do, and that a tracer can break. */
#include "../../tracing/programs/fixture.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <sys/resource.h>

static sem_t reached, allowed;
static cl_event held;
static char host[1 << 16];

static pthread_t start(void *(*work)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t small;
    CHECK(pthread_attr_init(&small) | pthread_attr_setstacksize(&small, 128 << 10));
    CHECK(pthread_create(&thread, &small, work, argument));
    return thread;
}

static void *block(void *how) {
    sem_post(&reached);
    if (strcmp(how, "finish") == 0) clFinish(queue);
    if (strcmp(how, "wait") == 0) clWaitForEvents(1, &held);
    if (strcmp(how, "read") == 0) clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, 4, host, 0, NULL, NULL);
    return NULL;
}

static void cancel(char *how) {
    void *result;
    cl_event gate = MAKE(clCreateUserEvent(context, &status));
    CHECK(clEnqueueWriteBuffer(queue, counter, CL_FALSE, 0, 4, host, 1, &gate, &held));
    pthread_t thread = start(block, how);
    sem_wait(&reached);
    usleep(50000);
    CHECK(pthread_cancel(thread) | pthread_join(thread, &result));
    CHECK(clReleaseMemObject(buffer(64)));
    printf("cancelled %d\n", result == PTHREAD_CANCELED);
    /* The driver's own locks may still be held. */
    _exit(0);
}

static void *churn(void *unused) {
    for (;;) CHECK(clReleaseMemObject(buffer(64)));
    return NULL;
}

static void fork_and_load(int children) {
    start(churn, NULL);
    for (int i = 0, status; i < children; i++) {
        if (fork() == 0) alarm(60), _exit(!dlopen("libresolv.so.2", RTLD_NOW));
        wait(&status);
        CHECK(status);
    }
    puts("all loaded");
    _exit(0);
}

static void release_counter(void) { CHECK(clReleaseMemObject(counter)); }

/* A driver's lock would deadlock it untraced too, so the signal waits for the tracer's code. */
static void exit_outside_driver(int signal, siginfo_t *info, void *interrupted) {
#ifdef __x86_64__
    void *code = (void *)((ucontext_t *)interrupted)->uc_mcontext.gregs[REG_RIP];
#else
    void *code = (void *)((ucontext_t *)interrupted)->uc_mcontext.pc;
#endif
    Dl_info owner;
    if (dladdr(code, &owner) && strstr(owner.dli_fname, "cltop-tracer")) exit(0);
}

static void exit_from_handler(int launches) {
    launch(1);
    CHECK(clRetainMemObject(counter));
    atexit(release_counter);
    sigaction(SIGALRM, &(struct sigaction){.sa_sigaction = exit_outside_driver, .sa_flags = SA_SIGINFO}, NULL);
    ualarm(2000, 500);
    while (launches) launch(1);
    churn(NULL);
}

static void CL_CALLBACK note_destruction(cl_mem memory, void *unused) { sem_post(&reached); }

/* The specification's way to learn that the host's memory is free again. */
static void await_destructor(void) {
    cl_mem over_host = MAKE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 64, host, &status));
    CHECK(clSetMemObjectDestructorCallback(over_host, note_destruction, NULL));
    CHECK(clEnqueueWriteBuffer(queue, over_host, CL_FALSE, 0, 64, host + 64, 0, NULL, NULL));
    CHECK(clFlush(queue) | clReleaseMemObject(over_host));
    sem_wait(&reached);
    puts("destroyed");
}

static void CL_CALLBACK linger(cl_event event, cl_int status, void *unused) { sem_post(&reached), sem_wait(&allowed); }

/* rusticl locks an event for its work and its callbacks, so a query of this one would never return. */
static void enqueue_beside_a_busy_event(void) {
    enqueue(queue, kernel, &held);
    CHECK(clSetEventCallback(held, CL_COMPLETE, linger, NULL) | clFlush(queue));
    sem_wait(&reached);
    for (int i = 0; i < 2; i++) usleep(250000), enqueue(queue, kernel, NULL);
    sem_post(&allowed);
    print_count();
}

static void run_out_of_memory(long spare_mib) {
    static cl_mem all[1 << 16];
    long pages, count = 0;
    CHECK(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) != 1);
    rlim_t limit = pages * getpagesize() + (spare_mib << 20);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    /* Leaves only small holes, which the driver's objects fit in and the tracer's tables do not. */
    void **hoard = NULL;
    for (void **block; (block = malloc(2048)); hoard = block) *block = hoard;
    void **kept = hoard;
    for (int hole = 0; hole < 4096; hole++, kept = *kept) {
        void **freed = *kept;
        *kept = *freed;
        free(freed);
    }
    while (count < 1 << 16 && (all[count] = clCreateBuffer(context, 0, 64, NULL, NULL))) count++;
    for (long i = 0; i < count; i++) CHECK(clReleaseMemObject(all[i]));
    for (void **next; hoard; hoard = next) next = *hoard, free(hoard);
    CHECK(clReleaseMemObject(buffer(64)));
    puts(count < 1 << 16 ? "recovered" : "never refused");
}

#define EXTENSION(name) ((__typeof__(&name))clGetExtensionFunctionAddressForPlatform(platform, #name))

/* A command buffer runs only on a queue with the properties of the one that it was made for. */
static void replay_command_buffer(void) {
    cl_ulong time;
    cl_command_buffer_khr commands = MAKE(EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &status));
    CHECK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL, NULL));
    CHECK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    launch(2);
    CHECK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, 0, NULL, &held) | clFinish(queue));
    printf("timestamp %d\n", clGetEventProfilingInfo(held, CL_PROFILING_COMMAND_END, sizeof time, &time, NULL));
    cl_command_queue profiled = MAKE(clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status));
    printf("on a profiling queue %d\n", EXTENSION(clEnqueueCommandBufferKHR)(1, &profiled, commands, 0, NULL, NULL));
    CHECK(clFinish(profiled));
    print_count();
}

static void *visit(void *unused) {
    cl_mem own = buffer(64);
    launch(1);
    CHECK(clReleaseMemObject(own));
    return NULL;
}

static void *allocate(void *unused) {
    for (int i = 0; i < 200; i++) CHECK(clReleaseMemObject(buffer(64)));
    return NULL;
}

static int unguarded;
static void *allocate_and_race(void *unused) { return allocate(NULL), unguarded++, NULL; }

static void in_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++) threads[i] = start(work, NULL);
    for (int i = 0; i < count; i++) CHECK(pthread_join(threads[i], NULL));
}

/* Leaves commands unfinished through all that makes the tracer look at its events. */
static void ignore(cl_event event, cl_int state, void *unused) {}

static void leave_unfinished(int asks_status) {
    cl_event gate = MAKE(clCreateUserEvent(context, &status));
    cl_command_queue stuck[2];
    for (int i = 0; i < 2; i++) {
        stuck[i] = MAKE(clCreateCommandQueue(context, device, i * CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status));
        cl_mem own = buffer(64);
        CHECK(clEnqueueWriteBuffer(stuck[i], own, CL_FALSE, 0, 64, host, 1, &gate, &held));
        CHECK(clReleaseMemObject(own));
    }
    cl_event passes;
    CHECK(clEnqueueReadBuffer(stuck[1], counter, CL_FALSE, 0, 4, host + 64, 0, NULL, &passes));
    CHECK(clWaitForEvents(1, &passes));
    launch(100), usleep(250000), launch(100), print_count();
    if (asks_status) CHECK(clGetEventInfo(held, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(cl_int), host + 64, NULL));
    if (asks_status) CHECK(clSetEventCallback(held, CL_COMPLETE, ignore, NULL));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(stuck[0]) | clFinish(stuck[1]));
}

static void ask_about(cl_event event, cl_int state, void *unused) {
    cl_command_queue its_queue;
    cl_ulong end;
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof its_queue, &its_queue, NULL));
    printf("own queue %d, timestamp %d\n", its_queue == queue,
           clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
    sem_post(&reached);
}

static void release_before_callback(void) {
    cl_event event;
    enqueue(queue, spinning_kernel("slow", 30000000), &event);
    CHECK(clSetEventCallback(event, CL_COMPLETE, ask_about, NULL));
    CHECK(clReleaseEvent(event));
    CHECK(clFinish(queue));
    CHECK(sem_wait(&reached));
}

int main(int argc, char **argv) {
    CHECK(sem_init(&reached, 0, 0) | sem_init(&allowed, 0, 0));
    set_up();
    SCENARIO("cancel") cancel(argv[2]);
    SCENARIO("fork") fork_and_load(NUMBER);
    SCENARIO("exit-in-handler") exit_from_handler(NUMBER);
    SCENARIO("release-before-callback") release_before_callback();
    SCENARIO("destructor") await_destructor();
    SCENARIO("busy-event") enqueue_beside_a_busy_event();
    SCENARIO("out-of-memory") run_out_of_memory(NUMBER);
    SCENARIO("command-buffer") replay_command_buffer();
    SCENARIO("unfinished") leave_unfinished(NUMBER);
    SCENARIO("allocate") in_threads(4, NUMBER ? allocate_and_race : allocate);
    SCENARIO("threads") {
        for (int round = 0; round < 10; round++) in_threads(150, visit);
        print_count();
        abort();
    }
}
