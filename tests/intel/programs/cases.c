/* Uses unified shared memory and SPIR-V as SYCL's runtime does, and what else differs on Intel's runtime. */
#include "../../tracing/programs/fixture.h"

#define EXTENSION(name) ((name##_fn)clGetExtensionFunctionAddressForPlatform(platform, #name))
#define NO_EVENTS 0, NULL, NULL

enum { WORDS = 1024, BYTES = WORDS * sizeof(cl_uint) };

static const char *KERNELS =
    "kernel void count(global uint *out, uint unused) { out[0]++; }"
    "kernel void spin(global uint *out, uint steps) {"
    "  uint x = out[1];"
    "  while (steps--) x = (x ^ (x >> 7)) * 1664525u + steps;"
    "  out[1] = x; out[0]++; }"
    "kernel void add(global uint *to, global const uint *from) { to[get_global_id(0)] += from[get_global_id(0)]; }"
    "typedef struct { global uint *words; } Table;"
    "kernel void follow(global ulong *table) { ((global Table *)table)->words[get_global_id(0)] += 5; }"
    "kernel void root(global float *x) { x[get_global_id(0)] = sqrt(x[get_global_id(0)]); }";

static void *on_host(size_t bytes) { return MAKE(EXTENSION(clHostMemAllocINTEL)(context, NULL, bytes, 0, &status)); }
static void *on_device(size_t bytes) { return MAKE(EXTENSION(clDeviceMemAllocINTEL)(context, device, NULL, bytes, 0, &status)); }
static void *shared(size_t bytes) { return MAKE(EXTENSION(clSharedMemAllocINTEL)(context, device, NULL, bytes, 0, &status)); }
static void release(void *pointer) { CHECK(EXTENSION(clMemBlockingFreeINTEL)(context, pointer)); }

static void copy(void *to, const void *from, size_t bytes) {
    CHECK(EXTENSION(clEnqueueMemcpyINTEL)(queue, CL_TRUE, to, from, bytes, NO_EVENTS));
}

static void fill(void *words, cl_uint value, size_t bytes) {
    CHECK(EXTENSION(clEnqueueMemFillINTEL)(queue, words, &value, sizeof value, bytes, NO_EVENTS));
}

static void bind(cl_kernel which, cl_uint index, void *pointer) {
    CHECK(EXTENSION(clSetKernelArgMemPointerINTEL)(which, index, pointer));
}

static void run(cl_kernel which, size_t items, int times) {
    while (times--) CHECK(clEnqueueNDRangeKernel(queue, which, 1, NULL, &items, NULL, NO_EVENTS));
    CHECK(clFinish(queue));
}

static void print_sum(const cl_uint *pointer) {
    cl_uint words[WORDS], sum = 0;
    copy(words, pointer, BYTES);
    for (int i = 0; i < WORDS; i++) sum += words[i];
    printf("sum %u\n", sum);
}

/* One allocation of each kind, none of them freed. The kernel's first pointer is into the middle of one. */
static void use_each_kind(void) {
    cl_uint *staging = on_host(BYTES), *sums = on_device(2 * BYTES), *steps = shared(3 * BYTES), kind;
    for (int i = 0; i < WORDS; i++) staging[i] = i;
    copy(sums + WORDS, staging, BYTES);
    fill(steps, 2, 3 * BYTES);
    copy(sums, steps, 64);
    CHECK(EXTENSION(clEnqueueMigrateMemINTEL)(queue, steps, 128, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    CHECK(EXTENSION(clGetMemAllocInfoINTEL)(context, sums, CL_MEM_ALLOC_TYPE_INTEL, sizeof kind, &kind, NULL));
    printf("kind %x\n", kind);

    cl_kernel add = MAKE(clCreateKernel(program, "add", &status));
    bind(add, 0, sums + WORDS);
    bind(add, 1, steps);
    run(add, WORDS, 10);
    print_sum(sums + WORDS);
    CHECK(clReleaseKernel(add));
    release(on_device(1 << 20));
    CHECK(EXTENSION(clMemFreeINTEL)(context, on_host(1 << 20)));
}

/* The kernel reaches device memory through a pointer in shared memory. */
static void follow_a_pointer(void) {
    cl_uint **table = shared(sizeof *table);
    fill(*table = on_device(BYTES), 7, BYTES);
    cl_kernel follow = MAKE(clCreateKernel(program, "follow", &status));
    CHECK(clSetKernelExecInfo(follow, CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, sizeof(cl_bool), &(cl_bool){CL_TRUE}));
    bind(follow, 0, table);
    run(follow, WORDS, 2);
    print_sum(*table);
}

static _Atomic int allocations, is_over;

/* They are large enough for a free to unmap them. */
static void *allocate_and_free(void *unused) {
    while (!is_over) {
        void *temporary = on_device(40 << 20);
        allocations++;
        usleep(5000);
        release(temporary);
    }
    return NULL;
}

static void follow_while_another_thread_frees(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, allocate_and_free, NULL));
    while (!allocations) usleep(100);
    follow_a_pointer();
    is_over = 1;
    CHECK(pthread_join(thread, NULL));
}

static void take_a_negative_root(void) {
    float values[WORDS] = {[17] = -1}, *x = on_device(BYTES);
    copy(x, values, BYTES);
    /* As in PyOpenCL's cl.Program(...).build().root, only the kernel keeps its program alive. */
    cl_program own = MAKE(clCreateProgramWithSource(context, 1, &KERNELS, NULL, &status));
    CHECK(clBuildProgram(own, 1, &device, "", NULL, NULL));
    cl_kernel root = MAKE(clCreateKernel(own, "root", &status));
    CHECK(clReleaseProgram(own));
    bind(root, 0, x);
    run(root, WORDS, 1);
    CHECK(clReleaseKernel(root));
}

/* `factor` is 0 to leave the specialization constant alone. */
static void run_spirv(clCreateProgramWithILKHR_fn create, cl_uint factor) {
    static char il[4096];
    size_t length = fread(il, 1, sizeof il, fopen("scale.spv", "rb"));
    cl_program module = MAKE(create(context, il, length, &status));
    if (factor) CHECK(clSetProgramSpecializationConstant(module, 1, sizeof factor, &factor));
    CHECK(clBuildProgram(module, 1, &device, "", NULL, NULL));
    cl_kernel scale = MAKE(clCreateKernel(module, "_ZTSZ4mainE5scale", &status));
    cl_uint *words = on_device(BYTES);
    fill(words, 1, BYTES);
    bind(scale, 0, words);
    CHECK(clSetKernelArg(scale, 1, sizeof(cl_uint), &(cl_uint){2}));
    run(scale, WORDS, 3);
    print_sum(words);
    release(words);
    CHECK(clReleaseKernel(scale) | clReleaseProgram(module));
}

/* A replay of two long launches, after one such launch by itself. */
static void replay_a_command_buffer(void) {
    cl_kernel spin = spinning_kernel("spin", 3000000);
    run(spin, 1, 1);
    cl_command_buffer_khr commands = MAKE(EXTENSION(clCreateCommandBufferKHR)(1, &queue, NULL, &status));
    for (int i = 0; i < 2; i++)
        CHECK(EXTENSION(clCommandNDRangeKernelKHR)(commands, NULL, NULL, spin, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL, NULL));
    CHECK(EXTENSION(clFinalizeCommandBufferKHR)(commands));
    for (int i = 0; i < 3; i++) CHECK(EXTENSION(clEnqueueCommandBufferKHR)(0, NULL, commands, NO_EVENTS) | clFinish(queue));
    print_count();
}

static void CL_CALLBACK ignore_destruction(cl_mem memory, void *unused) {}

/* For the sake of the buffer's destructor, the tracer lets go of the events of launches that have not run. */
static void release_during_launches(void) {
    cl_event gate = MAKE(clCreateUserEvent(context, &status));
    for (int i = 0; i < 10; i++) CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 1, &gate, NULL));
    cl_mem spare = buffer(64);
    CHECK(clSetMemObjectDestructorCallback(spare, ignore_destruction, NULL) | clReleaseMemObject(spare));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) | clReleaseEvent(gate));
    /* The last callback may come after the wait for its command, but not after the next command. */
    print_count();
}

static void fail_after_warnings(void) {
    static char source[400000];
    char *end = source;
    for (int i = 0; i < 1000; i++) end += sprintf(end, "#warning %0300d\n", i);
    strcpy(end, "kernel void broken() { nonsense; }");
    cl_program broken = MAKE(clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, &status));
    printf("built %d\n", clBuildProgram(broken, 1, &device, "", NULL, NULL));
}

int main(int argc, char **argv) {
    SOURCE = KERNELS;
    set_up();
    SCENARIO("kinds") use_each_kind();
    SCENARIO("follow") follow_a_pointer();
    SCENARIO("frees") follow_while_another_thread_frees();
    SCENARIO("root") take_a_negative_root();
    SCENARIO("spirv") for (int i = 2; i < argc; i++) run_spirv(clCreateProgramWithIL, atoi(argv[i]));
    SCENARIO("spirv-khr") for (int i = 2; i < argc; i++) run_spirv(EXTENSION(clCreateProgramWithILKHR), atoi(argv[i]));
    SCENARIO("command-buffer") replay_a_command_buffer();
    SCENARIO("release") release_during_launches();
    SCENARIO("warnings") fail_after_warnings();
    tear_down();
}
