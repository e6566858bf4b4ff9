// Leaves an OpenCL call from inside its callback, in the way that the argument names.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <csetjmp>
#include <cstdio>
#include <pthread.h>
#include <string>
#include <unistd.h>

static cl_context context;
static std::string way;
static std::jmp_buf outside;

template <typename... Arguments> static void leave(Arguments...) {
    if (way == "longjmp") std::longjmp(outside, 1);
    if (way == "pthread_exit") pthread_exit(nullptr);
    throw way;
}

static void call() {
    if (way == "event") {
        cl_event event = clCreateUserEvent(context, nullptr);
        clSetEventCallback(event, CL_COMPLETE, leave, nullptr);
        clSetUserEventStatus(event, CL_COMPLETE);
    } else if (way == "destructor") {
        cl_mem buffer = clCreateBuffer(context, 0, 64, nullptr, nullptr);
        clSetMemObjectDestructorCallback(buffer, leave, nullptr);
        clReleaseMemObject(buffer);
    } else {
        const char *source = "kernel void nothing() {}";
        clBuildProgram(clCreateProgramWithSource(context, 1, &source, nullptr, nullptr), 0, nullptr, "", leave, nullptr);
    }
    std::puts("returned");
}

static void *work(void *) {
    struct Witness {
        ~Witness() { std::puts("left"); }
    } witness;
    try {
        if (!setjmp(outside)) call();
    } catch (const std::string &thrown) {
        std::printf("caught %s\n", thrown.c_str());
    }
    clCreateBuffer(context, 0, 1000, nullptr, nullptr);
    return nullptr;
}

int main(int, char **argv) {
    way = argv[1];
    context = clCreateContextFromType(nullptr, CL_DEVICE_TYPE_ALL, nullptr, nullptr, nullptr);
    pthread_t thread;
    pthread_create(&thread, nullptr, work, nullptr);
    pthread_join(thread, nullptr);
    clCreateBuffer(context, 0, 1000, nullptr, nullptr);
}
