// An OpenCL program of any size, which checks its own result. Arguments are NAME=NUMBER:
//
//   launches  in all, shared among the threads, and among the kernels in turn
//   kernels   distinct ones: add0, add1, ...
//   threads   each with its own queue and result buffer
//   buffers   of 64 bytes each, which it keeps
//   batch     launches between waits. Each batch also writes to a buffer that it then releases.
//   pause     microseconds to sleep after each batch
//   children  processes that each do all of the above, eight at a time, in its place
//   check     0 for a driver that skips kernels
//   progress  1 keeps three 64-bit numbers in ./progress: launches begun, launches enqueued, and
//             1 once all is done and correct

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "load: line %d failed\n", __LINE__), exit(70)))

static char **arguments;
static cl_device_id device;
static cl_context context;
static cl_program program;
static struct { _Atomic uint64_t begun, enqueued, is_correct; } unshared, *progress = &unshared;

static long option(const char *name, long otherwise) {
    size_t length = strlen(name);
    for (char **argument = arguments; *argument; argument++)
        if (!strncmp(*argument, name, length) && (*argument)[length] == '=')
            return atol(*argument + length + 1);
    return otherwise;
}

static cl_mem create_buffer(size_t size) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL);
    REQUIRE(buffer);
    return buffer;
}

static void clear(cl_command_queue queue, cl_mem buffer) {
    cl_uint zero = 0;
    REQUIRE(!clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof zero, &zero, 0, NULL, NULL));
}

static void *launch(void *thread) {
    long launches = option("launches", 1), threads = option("threads", 1);
    long kernel_count = option("kernels", 1), batch = option("batch", 1000);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel *kernels = calloc(kernel_count, sizeof *kernels);
    cl_mem result = create_buffer(sizeof(cl_uint));
    cl_uint launched = 0, sum;
    size_t one = 1;
    clear(queue, result);
    for (long number = (long)thread; number < launches; number += threads) {
        cl_kernel *kernel = &kernels[number % kernel_count];
        if (!*kernel) {
            char name[32];
            sprintf(name, "add%ld", number % kernel_count);
            REQUIRE(*kernel = clCreateKernel(program, name, NULL));
            REQUIRE(!clSetKernelArg(*kernel, 0, sizeof result, &result));
        }
        progress->begun++;
        REQUIRE(!clEnqueueNDRangeKernel(queue, *kernel, 1, NULL, &one, &one, 0, NULL, NULL));
        progress->enqueued++;
        if (++launched % batch) continue;
        cl_mem scratch = create_buffer(sizeof(cl_uint));
        clear(queue, scratch);
        clReleaseMemObject(scratch);
        usleep(option("pause", 0));
    }
    REQUIRE(!clEnqueueReadBuffer(queue, result, CL_TRUE, 0, sizeof sum, &sum, 0, NULL, NULL));
    REQUIRE(sum == launched || !option("check", 1));
    clReleaseMemObject(result);
    return NULL;
}

static void build(void) {
    char *source;
    size_t length;
    FILE *text = open_memstream(&source, &length);
    for (long kernel = 0; kernel < option("kernels", 1); kernel++)
        fprintf(text, "kernel void add%ld(global uint *sum) { ++*sum; }\n", kernel);
    fclose(text);
    program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    REQUIRE(!clBuildProgram(program, 1, &device, "", NULL, NULL));
}

static void work(void) {
    cl_platform_id platform;
    REQUIRE(!clGetPlatformIDs(1, &platform, NULL));
    REQUIRE(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    build();
    for (long left = option("buffers", 0); left > 0; left--) create_buffer(64);
    long count = option("threads", 1);
    pthread_t threads[count];
    for (long thread = 0; thread < count; thread++)
        REQUIRE(!pthread_create(&threads[thread], NULL, launch, (void *)thread));
    for (long thread = 0; thread < count; thread++) pthread_join(threads[thread], NULL);
}

int main(int count, char **given) {
    arguments = given;
    if (option("progress", 0)) {
        int file = open("progress", O_RDWR | O_CREAT, 0600);
        REQUIRE(!ftruncate(file, sizeof *progress));
        progress = mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    }
    long children = option("children", 0);
    if (!children) work();
    for (long started = 0, ended = 0; ended < children;) {
        int status;
        if (started < children && started - ended < 8) {
            if (fork() == 0) work(), exit(0);
            started++;
        } else {
            REQUIRE(wait(&status) > 0 && status == 0);
            ended++;
        }
    }
    puts("load: all correct");
    REQUIRE(!fflush(stdout));
    progress->is_correct = 1;
    return 0;
}
