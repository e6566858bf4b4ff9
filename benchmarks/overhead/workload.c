/* The program that the overhead benchmark traces: the worst cases for a tracer, on the first device.
 *
 * It reads lines of "SHAPE MILLISECONDS OPERATIONS", runs that shape until it has reached both, and
 * answers with the nanoseconds per operation and its resident bytes. Staying alive between turns
 * lets several copies take short turns, so that all meet the same noise. Each shape has a kernel of
 * its own name. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 8, LONGEST_BATCH = 1000 };

static const char *SOURCE =
    "#define SHAPE(name) kernel void name(global uint *out, uint spin) {"
    "  uint x = out[0];"
    "  for (uint i = 0; i < spin; i++) x = (x ^ (x >> 7)) * 1664525u + i;"
    "  out[0] = x + 1; }\n"
    "SHAPE(batches) SHAPE(waits) SHAPE(longer) SHAPE(varying) SHAPE(threads) SHAPE(events)";

struct shape {
    const char *name;
    int batch;  /* operations between waits */
    cl_uint least_spin, most_spin;
    int threads;
    enum { LAUNCH, LAUNCH_WITH_EVENT, WRITE, ALLOCATE } operation;
};

static const struct shape SHAPES[] = {
    {"batches", LONGEST_BATCH, 0, 0, 1, LAUNCH},
    {"waits", 1, 0, 0, 1, LAUNCH},
    {"longer", 100, 5000, 5000, 1, LAUNCH},
    {"varying", 100, 500, 9500, 1, LAUNCH},
    {"threads", 100, 0, 0, THREADS, LAUNCH},
    {"events", 100, 0, 0, 1, LAUNCH_WITH_EVENT},
    {"writes", 100, 0, 0, 1, WRITE},
    {"churn", 100, 0, 0, 1, ALLOCATE},
};

static cl_context context;
static cl_program program;
static long least_operations;

static struct worker {
    cl_command_queue queue;
    cl_mem buffer;
    const struct shape *shape;
    double deadline;
    long operations;
    unsigned seed;
} workers[THREADS];

static void check(cl_int status, const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "%s failed: %d\n", what, status);
    exit(1);
}

static double now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static void operate(struct worker *worker, cl_kernel kernel, cl_event *event) {
    static const cl_uint zero = 0;
    const struct shape *shape = worker->shape;
    const size_t one = 1;
    cl_int status;
    if (shape->operation == ALLOCATE) {
        cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, &status);
        check(status, "clCreateBuffer");
        status = clReleaseMemObject(buffer);
    } else if (shape->operation == WRITE) {
        status = clEnqueueWriteBuffer(worker->queue, worker->buffer, CL_FALSE, 0, sizeof zero, &zero,
                                      0, NULL, NULL);
    } else {
        if (shape->most_spin > shape->least_spin) {
            cl_uint range = shape->most_spin - shape->least_spin;
            cl_uint spin = shape->least_spin + rand_r(&worker->seed) % range;
            check(clSetKernelArg(kernel, 1, sizeof spin, &spin), "clSetKernelArg");
        }
        status = clEnqueueNDRangeKernel(worker->queue, kernel, 1, NULL, &one, NULL, 0, NULL, event);
    }
    check(status, shape->name);
}

static void *work(void *argument) {
    struct worker *worker = argument;
    const struct shape *shape = worker->shape;
    const int has_events = shape->operation == LAUNCH_WITH_EVENT;
    cl_event events[LONGEST_BATCH];
    cl_kernel kernel = NULL;
    if (shape->operation == LAUNCH || has_events) {
        cl_int status;
        kernel = clCreateKernel(program, shape->name, &status);
        check(status, "clCreateKernel");
        check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &worker->buffer), "clSetKernelArg");
        check(clSetKernelArg(kernel, 1, sizeof(cl_uint), &shape->least_spin), "clSetKernelArg");
    }
    for (worker->operations = 0; worker->operations < least_operations || now_ns() < worker->deadline;) {
        for (int i = 0; i < shape->batch; i++) operate(worker, kernel, has_events ? &events[i] : NULL);
        worker->operations += shape->batch;
        check(has_events ? clWaitForEvents(shape->batch, events) : clFinish(worker->queue), "waiting");
        for (int i = 0; has_events && i < shape->batch; i++) clReleaseEvent(events[i]);
    }
    if (kernel) clReleaseKernel(kernel);
    return NULL;
}

static double run(const struct shape *shape, double milliseconds) {
    pthread_t threads[THREADS];
    long operations = 0;
    double start = now_ns();
    for (int i = 0; i < shape->threads; i++) {
        workers[i].shape = shape;
        workers[i].deadline = start + milliseconds * 1e6;
        if (i > 0) check(pthread_create(&threads[i], NULL, work, &workers[i]), "pthread_create");
    }
    work(&workers[0]);
    for (int i = 0; i < shape->threads; i++) {
        if (i > 0) pthread_join(threads[i], NULL);
        operations += workers[i].operations;
    }
    return (now_ns() - start) / operations;
}

static long resident_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    check(!file || fscanf(file, "%*d %ld", &pages) != 1, "reading /proc/self/statm");
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

int main(void) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &status);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "clBuildProgram");
    for (int i = 0; i < THREADS; i++) {
        cl_uint zero = 0;
        workers[i].queue = clCreateCommandQueue(context, device, 0, &status);
        check(status, "clCreateCommandQueue");
        workers[i].buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zero, &zero, &status);
        check(status, "clCreateBuffer");
    }

    char name[32];
    for (double milliseconds; scanf("%31s %lf %ld", name, &milliseconds, &least_operations) == 3; fflush(stdout)) {
        const struct shape *shape = SHAPES;
        while (strcmp(shape->name, name) != 0)
            check(++shape == SHAPES + sizeof SHAPES / sizeof *SHAPES, "finding the shape");
        double each = run(shape, milliseconds);
        printf("%f %ld\n", each, resident_bytes());
    }

    for (int i = 0; i < THREADS; i++) {
        clReleaseMemObject(workers[i].buffer);
        clReleaseCommandQueue(workers[i].queue);
    }
    clReleaseProgram(program);
    clReleaseContext(context);
}
