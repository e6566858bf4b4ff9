/* Ways to launch kernels and to wait for them. */
#include <stdatomic.h>

#include "fixture.h"

static atomic_int callbacks;

static void count_callback(cl_event event, cl_int status, void *data) {
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    clReleaseEvent(event);
    callbacks += status == CL_COMPLETE;
}

static void native(void *data) { callbacks++; }

static void *launch_on_own_queue(void *times) {
    cl_command_queue own = MAKE(clCreateCommandQueue(context, device, 0, &status));
    for (long i = 0; i < (long)times; i++) enqueue(i % 2 ? own : queue, kernel, NULL);
    CHECK(clFinish(own));
    CHECK(clReleaseCommandQueue(own));
    return NULL;
}

static long heap_kib(void) {
    char line[256];
    long kib = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file)) sscanf(line, "RssAnon: %ld", &kib);
    fclose(file);
    return kib;
}

static void poll_launches(long times) {
    for (long i = 1; i <= times; i++) {
        cl_event event;
        enqueue(queue, kernel, i % 100 ? NULL : &event);
        if (i % 100) continue;
        CHECK(clFlush(queue));
        for (cl_int state = CL_QUEUED; state != CL_COMPLETE; sched_yield())
            CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL));
        CHECK(clReleaseEvent(event));
    }
}

/* Prints all that a program can learn of a queue's profiling. */
static void describe(cl_command_queue of, int has_lists) {
    cl_ulong answer[8] = {0};
    size_t size = 0;
    cl_int status = clGetCommandQueueInfo(of, CL_QUEUE_PROPERTIES, 8, answer, &size);
    printf("bits %d %zu %lx", status, size, answer[0]);
    for (size_t room = 8; has_lists && room <= sizeof answer; room *= 8) {
        memset(answer, size = 0, sizeof answer);
        status = clGetCommandQueueInfo(of, CL_QUEUE_PROPERTIES_ARRAY, room, answer, &size);
        printf(", list %d", status);
        for (size_t i = 0; status == CL_SUCCESS && i < size / 8; i++) printf(" %lx", answer[i]);
    }
    cl_event event;
    enqueue(of, kernel, &event);
    CHECK(clWaitForEvents(1, &event));
    printf(", timestamps %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, answer, NULL));
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseCommandQueue(of));
}

int main(int argc, char **argv) {
    set_up();
    SCENARIO("launch") launch(NUMBER);
    SCENARIO("loaders") print_loaders(), launch(10);
    SCENARIO("paced") for (long i = 0; i < NUMBER; i++) launch(1), usleep(3000);
    SCENARIO("mixed") {
        cl_kernel slow = spinning_kernel("slow", 2000000);
        for (int i = 0; i < 80; i++) enqueue(queue, slow, NULL), launch(250);
    }
    SCENARIO("overlap") {
        cl_kernel slow = spinning_kernel("slow", 20000000);
        cl_command_queue other = MAKE(clCreateCommandQueue(context, device, 0, &status));
        for (int i = 0; i < 3; i++) {
            enqueue(queue, slow, NULL), enqueue(other, slow, NULL);
            CHECK(clFinish(queue) | clFinish(other));
            usleep(20000);
        }
    }
    SCENARIO("out-of-order") {
        cl_command_queue any = MAKE(clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status));
        cl_event gate = MAKE(clCreateUserEvent(context, &status)), free;
        CHECK(clEnqueueTask(any, spinning_kernel("slow", 0), 1, &gate, NULL));
        enqueue(any, kernel, &free);
        CHECK(clWaitForEvents(1, &free));
        _exit(0);
    }
    SCENARIO("threads") {
        pthread_t threads[160];
        for (int i = 0; i < 160; i++) pthread_create(&threads[i], NULL, launch_on_own_queue, (void *)NUMBER);
        for (int i = 0; i < 160; i++) pthread_join(threads[i], NULL);
    }
    SCENARIO("reuse") for (int i = 0; i < 30; i++) {
        cl_command_queue own = MAKE(clCreateCommandQueue(context, device, 0, &status));
        for (int turn = 0; turn < 3; turn++) {
            cl_kernel brief = spinning_kernel(turn ? "count" : "slow", 0);
            for (size_t items = 0; items < 24; items++)
                CHECK(clEnqueueNDRangeKernel(own, brief, 1, NULL, &(size_t){1 + items % 12}, &(size_t){1}, 0, NULL, NULL));
            CHECK(clFinish(own) | clReleaseKernel(brief));
        }
        CHECK(clReleaseCommandQueue(own));
    }
    SCENARIO("poll") {
        poll_launches(NUMBER / 4);
        long before = heap_kib();
        poll_launches(NUMBER / 4 * 3);
        printf("%ld\n", heap_kib() - before);
        _exit(0);
    }
    SCENARIO("old-queues") for (int bits = 0; bits <= CL_QUEUE_PROFILING_ENABLE; bits += CL_QUEUE_PROFILING_ENABLE)
        describe(MAKE(clCreateCommandQueue(context, device, bits, &status)), NUMBER);
    SCENARIO("new-queues") {
        const cl_queue_properties lists[][3] = {{0}, {CL_QUEUE_PROPERTIES, 0}, {CL_QUEUE_PROPERTIES, 1}, {CL_QUEUE_PROPERTIES, 2}};
        for (int i = -1; i < 4; i++)
            describe(MAKE(clCreateCommandQueueWithProperties(context, device, i < 0 ? NULL : lists[i], &status)), 1);
        cl_int status;
        clCreateCommandQueueWithProperties(context, device, (cl_queue_properties[]){0x7777, 1, 0}, &status);
        printf("refused %d\n", status);
    }
    SCENARIO("user-event") {
        cl_event gate = MAKE(clCreateUserEvent(context, &status)), event;
        for (long i = 0; i < NUMBER; i++) {
            CHECK(clEnqueueTask(queue, kernel, i == 0, i == 0 ? &gate : NULL, &event));
            CHECK(clSetEventCallback(event, CL_COMPLETE, count_callback, NULL));
            if (i % 100 == 0) usleep(10000);
        }
        printf("%d callbacks early\n", callbacks);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(queue));
        while (callbacks < NUMBER) usleep(1000);
        CHECK(clReleaseEvent(gate));
    }
    SCENARIO("leak-events") for (long i = 0; i < NUMBER; i++) {
        cl_event event;
        enqueue(queue, kernel, &event);
        CHECK(clRetainEvent(event) | clReleaseEvent(event));
        CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));
    }
    SCENARIO("shapes") {
        cl_kernel all[3], scratch = MAKE(clCreateKernel(program, "scratch", &status));
        CHECK(clSetKernelArg(scratch, 0, sizeof counter, &counter) | clSetKernelArg(scratch, 1, 512, NULL));
        for (int i = 0; i < 3; i++)
            CHECK(clEnqueueNDRangeKernel(queue, scratch, 2, NULL, (size_t[]){8, 4}, (size_t[]){2, 2}, 0, NULL, NULL));
        enqueue(queue, MAKE(clCloneKernel(scratch, &status)), NULL);
        CHECK(clCreateKernelsInProgram(program, 3, all, NULL));
        CHECK(clEnqueueNativeKernel(queue, native, NULL, 0, 0, NULL, NULL, 0, NULL, NULL));
    }
    SCENARIO("failures") {
        const char *broken = "kernel void broken() { nonsense; }";
        for (int i = 0; i < 3; i++) clCreateBuffer(context, 0, 0, NULL, NULL);
        printf("%d\n", clEnqueueNDRangeKernel(queue, kernel, 0, NULL, NULL, NULL, 0, NULL, NULL));
        printf("%d\n", clEnqueueNDRangeKernel(NULL, NULL, 1, NULL, NULL, NULL, 0, NULL, NULL));
        printf("%d\n", clBuildProgram(clCreateProgramWithSource(context, 1, &broken, NULL, NULL), 0, NULL, "", NULL, NULL));
    }
    SCENARIO("scribble") {
        char line[4096], *start, *end;
        FILE *maps = fopen("/proc/self/maps", "r");
        while (fgets(line, sizeof line, maps) && !strstr(line, "memfd:cltop")) {}
        CHECK(sscanf(line, "%p-%p", &start, &end) != 2 || feof(maps));
        srand(NUMBER);
        for (int turn = 0; turn < 20; turn++) {
            launch(50);
            CHECK(clReleaseMemObject(buffer(16)));
            usleep(10000);
            size_t reach = (end - start) >> rand() % 12;
            for (char *at = start; at < start + reach; at += 1 + rand() % 64) *at = rand();
        }
    }
    print_count();
    tear_down();
}
