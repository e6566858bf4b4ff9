/* Every kind of memory object and of transfer. Pipes and extension calls need layer.c. */
#include "fixture.h"

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define NO_EVENTS 0, NULL, NULL

typedef cl_mem (*clCreateBufferNV_fn)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);

static const cl_image_format RGBA = {CL_RGBA, CL_UNSIGNED_INT8};
static const size_t ORIGIN[3] = {0};
static char host[1 << 16];

static cl_mem image(size_t width, size_t height) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, width, height};
    return MAKE(clCreateImage(context, 0, &RGBA, &shape, NULL, &status));
}

static void create_every_kind(void) {
    cl_mem whole = MAKE(clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, 4096, NULL, &status));
    MAKE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 1024}, &status));
    cl_image_desc view = {CL_MEM_OBJECT_IMAGE1D_BUFFER, 1024, .buffer = whole};
    MAKE(clCreateImage(context, CL_MEM_READ_ONLY, &RGBA, &view, NULL, &status));
    image(16, 8);
    MAKE(clCreatePipe(context, 0, 4, 64, NULL, &status));
    void *shared = clSVMAlloc(context, CL_MEM_READ_WRITE, 2048, 0);
    MAKE(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 2048, shared, &status));
    MAKE(EXTENSION(clHostMemAllocINTEL)(context, NULL, 100, 0, &status));
    MAKE(EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, 200, 0, &status));
    MAKE(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, 300, 0, &status));
    MAKE(EXTENSION(clCreateBufferNV)(context, 0, 0, 400, NULL, &status));
    MAKE(clCreateBufferWithProperties(context, NULL, 0, 500, NULL, &status));
}

static void release_every_kind(void) {
    cl_mem whole = buffer(4096);
    cl_mem part = MAKE(clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 64}, &status));
    CHECK(clRetainMemObject(part) | clReleaseMemObject(whole) | clReleaseMemObject(part));
    /* The peak, since the part still holds the whole. */
    CHECK(clReleaseMemObject(image(16, 8)) | clReleaseMemObject(part));
    clSVMFree(context, clSVMAlloc(context, 0, 2048, 0));
    CHECK(clEnqueueSVMFree(queue, 1, &(void *){clSVMAlloc(context, 0, 2048, 0)}, NULL, NULL, NO_EVENTS));
    CHECK(EXTENSION(clMemFreeINTEL)(context, MAKE(EXTENSION(clHostMemAllocINTEL)(context, NULL, 100, 0, &status))));
    CHECK(clReleaseMemObject(MAKE(EXTENSION(clCreateBufferNV)(context, 0, 0, 400, NULL, &status))));
    /* The tracer does not know this call, and sees only the retain and the releases. */
    cl_mem unseen = ((cl_mem(*)(cl_context))clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferTEST"))(context);
    CHECK(clRetainMemObject(unseen) | clReleaseMemObject(unseen) | clReleaseMemObject(unseen));
    for (int i = 0; i < 1000; i++) CHECK(clReleaseMemObject(buffer(64)));
}

/* The sizes are distinct bits, so a kind's total tells which calls were counted. */
static void transfer_every_way(void) {
    cl_mem a = buffer(1 << 16), b = buffer(1 << 16), picture = image(64, 64), other = image(64, 64);
    char *svm = clSVMAlloc(context, 0, 1 << 16, 0), *more_svm = clSVMAlloc(context, 0, 1 << 16, 0);
    char *usm = MAKE(EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, 1 << 16, 0, &status));
    const size_t rect[3] = {8, 4, 1}, pixels[3] = {4, 4, 1};
    size_t pitch;

    CHECK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 0, 16, host, NO_EVENTS));
    CHECK(clEnqueueWriteBufferRect(queue, a, CL_TRUE, ORIGIN, ORIGIN, rect, 0, 0, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueWriteImage(queue, picture, CL_TRUE, ORIGIN, pixels, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, svm + 8, host, 128, NO_EVENTS));
    CHECK(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, usm, host, 256, NO_EVENTS));

    CHECK(clEnqueueReadBuffer(queue, a, CL_FALSE, 0, 16, host, NO_EVENTS));
    CHECK(clEnqueueReadBufferRect(queue, a, CL_TRUE, ORIGIN, ORIGIN, rect, 0, 0, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueReadImage(queue, picture, CL_TRUE, ORIGIN, pixels, 0, 0, host, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_TRUE, host, svm, 128, NO_EVENTS));

    CHECK(clEnqueueCopyBuffer(queue, a, b, 0, 0, 16, NO_EVENTS));
    CHECK(clEnqueueCopyBufferRect(queue, a, b, ORIGIN, ORIGIN, rect, 0, 0, 0, 0, NO_EVENTS));
    CHECK(clEnqueueCopyImage(queue, picture, other, ORIGIN, ORIGIN, pixels, NO_EVENTS));
    CHECK(clEnqueueCopyImageToBuffer(queue, picture, b, ORIGIN, (size_t[]){8, 4, 1}, 0, NO_EVENTS));
    CHECK(clEnqueueCopyBufferToImage(queue, b, other, 0, ORIGIN, (size_t[]){8, 8, 1}, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(queue, CL_FALSE, more_svm, svm, 512, NO_EVENTS));

    CHECK(clEnqueueFillBuffer(queue, b, host, 4, 0, 16, NO_EVENTS));
    CHECK(clEnqueueFillImage(queue, other, host, ORIGIN, pixels, NO_EVENTS));
    CHECK(clEnqueueSVMMemFill(queue, svm, host, 4, 128, NO_EVENTS));
    CHECK(EXTENSION(clEnqueueMemFillINTEL)(queue, usm, host, 4, 256, NO_EVENTS));

    void *mapped = MAKE(clEnqueueMapBuffer(queue, a, CL_TRUE, CL_MAP_WRITE, 0, 1024, NO_EVENTS, &status));
    CHECK(clEnqueueUnmapMemObject(queue, a, mapped, NO_EVENTS));
    mapped = MAKE(clEnqueueMapImage(queue, picture, CL_TRUE, CL_MAP_READ, ORIGIN, pixels, &pitch, NULL, NO_EVENTS, &status));
    CHECK(clEnqueueUnmapMemObject(queue, picture, mapped, NO_EVENTS));
    CHECK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_READ, svm, 128, NO_EVENTS));
    CHECK(clEnqueueSVMUnmap(queue, svm, NO_EVENTS));

    CHECK(clEnqueueMigrateMemObjects(queue, 1, &a, 0, NO_EVENTS));
    CHECK(clEnqueueSVMMigrateMem(queue, 1, (const void *[]){svm}, (size_t[]){128}, 0, NO_EVENTS));
}

static void run_a_command_buffer(void) {
    cl_command_buffer_khr commands = MAKE(EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &status));
    for (int i = 0; i < 2; i++)
        CHECK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL, NULL));
    CHECK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    for (int i = 0; i < 3; i++) CHECK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, NO_EVENTS) | clFinish(queue));
    launch(1);
    print_count();
}

int main(int argc, char **argv) {
    set_up();
    SCENARIO("create") create_every_kind();
    SCENARIO("release") release_every_kind();
    SCENARIO("transfer") transfer_every_way();
    SCENARIO("command-buffer") run_a_command_buffer();
    tear_down();
}
