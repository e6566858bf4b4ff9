/* Builds that a callback keeps from returning for 200 ms.
 *
 *   slow_builds together    four at once; prints the nanoseconds that all of them took
 *   slow_builds unfinished  one, during which the process ends */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 4 };

static cl_context context;
static pthread_barrier_t all_building;
static int is_together;

static void CL_CALLBACK linger(cl_program program, void *data) {
    (void)program, (void)data;
    if (is_together) pthread_barrier_wait(&all_building);
    usleep(200000);
    if (!is_together) _exit(0);
}

static void *build(void *unused) {
    const char *source = "kernel void nothing(void) {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 0, NULL, NULL, linger, NULL);
    return unused;
}

static long long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    if (argc != 2 || clGetPlatformIDs(1, &platform, NULL)) return 2;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 2;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    is_together = !strcmp(argv[1], "together");
    if (!is_together) return build(NULL), 1;

    pthread_t threads[THREADS];
    pthread_barrier_init(&all_building, NULL, THREADS);
    long long started = now();
    for (int at = 0; at < THREADS; at++) pthread_create(&threads[at], NULL, build, NULL);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    printf("%lld\n", now() - started);
    return 0;
}
