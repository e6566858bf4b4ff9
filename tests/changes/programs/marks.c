/* The ways in which a program comes by a kernel. Each launch prints the kernel's name, 5 * FACTOR and
 * its work-group size. */
#include "../../tracing/programs/fixture.h"

#define BODY "(global int *out, int n) { out[0] = n * FACTOR; out[1] = get_local_size(0); }\n"
static const char *MARKS = "kernel void mark" BODY "kernel void other" BODY;

static cl_context new_context(void) { return MAKE(clCreateContext(NULL, 1, &device, NULL, NULL, &status)); }

static cl_program from_source(cl_context in, const char *source) {
    return MAKE(clCreateProgramWithSource(in, 1, &source, NULL, &status));
}

static cl_program built(cl_context in, const char *source, const char *options) {
    cl_program made = from_source(in, source);
    CHECK(clBuildProgram(made, 0, NULL, options, NULL, NULL));
    return made;
}

static cl_kernel named(cl_program of, const char *name) { return MAKE(clCreateKernel(of, name, &status)); }

/* Launches on the context's last device, and releases the kernel. */
static void show_sized(cl_kernel which, size_t global) {
    cl_context in;
    cl_device_id devices[8];
    size_t bytes;
    char name[64];
    cl_int out[2];
    cl_event done;
    CHECK(clGetKernelInfo(which, CL_KERNEL_CONTEXT, sizeof in, &in, NULL));
    CHECK(clGetKernelInfo(which, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL));
    CHECK(clGetContextInfo(in, CL_CONTEXT_DEVICES, sizeof devices, devices, &bytes));
    cl_command_queue on = MAKE(clCreateCommandQueue(in, devices[bytes / sizeof *devices - 1], 0, &status));
    cl_mem memory = MAKE(clCreateBuffer(in, CL_MEM_COPY_HOST_PTR, sizeof out, (cl_int[2]){0}, &status));
    CHECK(clSetKernelArg(which, 0, sizeof memory, &memory));
    CHECK(clSetKernelArg(which, 1, sizeof(cl_int), &(cl_int){5}));
    CHECK(clEnqueueNDRangeKernel(on, which, 1, NULL, &global, &(size_t){2}, 0, NULL, &done));
    CHECK(clEnqueueReadBuffer(on, memory, CL_TRUE, 0, sizeof out, out, 1, &done, NULL));
    printf("%s %d %d\n", name, out[0], out[1]);
    CHECK(clReleaseEvent(done));
    CHECK(clReleaseMemObject(memory));
    CHECK(clReleaseCommandQueue(on));
    CHECK(clReleaseKernel(which));
}

static void show(cl_kernel which) { show_sized(which, 12); }

static void show_and_release(cl_program of) {
    cl_kernel made = named(of, "mark");
    CHECK(clReleaseProgram(of));
    show(made);
}

/* As most caches do, it gives a binary no options. */
static cl_program cached(const char *file, const char *options) {
    static unsigned char binary[4 << 20];
    size_t size;
    FILE *stream = fopen(file, "r");
    cl_program made;
    if (stream) {
        size = fread(binary, 1, sizeof binary, stream);
        made = MAKE(clCreateProgramWithBinary(context, 1, &device, &size, &(const unsigned char *){binary}, NULL, &status));
        CHECK(clBuildProgram(made, 0, NULL, "", NULL, NULL));
    } else {
        made = built(context, MARKS, options);
        CHECK(clGetProgramInfo(made, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
        CHECK(clGetProgramInfo(made, CL_PROGRAM_BINARIES, sizeof(void *), &(unsigned char *){binary}, NULL));
        fwrite(binary, 1, size, stream = fopen(file, "w"));
    }
    fclose(stream);
    return made;
}

static void *in_own_context(void *unused) {
    cl_context own = new_context();
    show_and_release(built(own, MARKS, "-DFACTOR=2"));
    CHECK(clReleaseContext(own));
    return unused;
}

static void print_answers(void) {
    cl_program own = built(context, MARKS, "-DFACTOR=2"), answered;
    cl_kernel made = named(own, "mark");
    cl_uint count;
    char text[1024];
    CHECK(clRetainKernel(made));
    CHECK(clGetKernelInfo(made, CL_KERNEL_REFERENCE_COUNT, sizeof count, &count, NULL));
    printf("kernel references %u\n", count);
    CHECK(clReleaseKernel(made));
    CHECK(clGetProgramInfo(own, CL_PROGRAM_REFERENCE_COUNT, sizeof count, &count, NULL));
    printf("program references %u\n", count);
    CHECK(clReleaseProgram(own));
    CHECK(clGetKernelInfo(made, CL_KERNEL_PROGRAM, sizeof answered, &answered, NULL));
    printf("is its own %d\n", answered == own);
    CHECK(clGetProgramInfo(answered, CL_PROGRAM_SOURCE, sizeof text, text, NULL));
    puts(text);
    CHECK(clGetProgramBuildInfo(answered, device, CL_PROGRAM_BUILD_OPTIONS, sizeof text, text, NULL));
    puts(text);
    printf("names: %d\n", clGetKernelArgInfo(made, 0, CL_KERNEL_ARG_NAME, sizeof text, text, NULL));
    show(made);
}

static cl_program linked(void) {
    cl_program header = from_source(context, "int scaled(int n);");
    cl_program units[] = {
        from_source(context, "int scaled(int n) { return n * FACTOR; }"),
        from_source(context, "#include \"scaled.h\"\nkernel void mark(global int *out, int n) "
                             "{ out[0] = scaled(n); out[1] = get_local_size(0); }"),
    };
    CHECK(clCompileProgram(units[0], 0, NULL, "-DFACTOR=2", 0, NULL, NULL, NULL, NULL));
    CHECK(clCompileProgram(units[1], 0, NULL, "-DFACTOR=3", 1, &header, &(const char *){"scaled.h"}, NULL, NULL));
    return MAKE(clLinkProgram(context, 0, NULL, "", 2, units, NULL, NULL, &status));
}

int main(int argc, char **argv) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = new_context();
    SCENARIO("plain") {
        program = built(context, MARKS, "-DFACTOR=2");
        show(named(program, "mark"));
        show(named(program, "other"));
        show_sized(named(program, "mark"), 8);
        CHECK(clReleaseProgram(program));
        if (argc > 2) wait_for_file(argv[2]);
    }
    SCENARIO("all") {
        cl_kernel all[2];
        CHECK(clCreateKernelsInProgram(built(context, MARKS, "-DFACTOR=2"), 2, all, NULL));
        show(all[0]);
        show(all[1]);
    }
    SCENARIO("clone") {
        cl_kernel first = named(built(context, MARKS, "-DFACTOR=2"), "mark");
        cl_kernel clone = MAKE(clCloneKernel(first, &status));
        show(first);
        show(clone);
    }
    SCENARIO("threads") {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, in_own_context, NULL);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    }
    SCENARIO("devices") {
        cl_context all = MAKE(clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, &status));
        show_and_release(built(all, MARKS, "-DFACTOR=2"));
    }
    /* Each further argument is one build's options, and its cache's name. */
    SCENARIO("variants") for (int i = 2; i < argc; i++) show_and_release(built(context, MARKS, argv[i]));
    SCENARIO("cached") for (int i = 2; i < argc; i++) show_and_release(cached(argv[i], argv[i]));
    SCENARIO("backwards") {
        cl_kernel first = named(built(context, MARKS, "-DFACTOR=2"), "mark");
        cl_kernel second = named(built(context, MARKS, "-DFACTOR=3"), "mark");
        show(second);
        show(first);
    }
    SCENARIO("includes") {
        show_and_release(built(context, "#include \"factor.h\"\nkernel void mark" BODY, "-I headers"));
    }
    SCENARIO("variables") {
        const char *source = "global int shared = 2;\n#define FACTOR shared\nkernel void mark" BODY
                             "kernel void set(int n) { shared = n; }";
        show_and_release(built(context, source, "-cl-std=CL2.0"));
    }
    SCENARIO("floats") show_and_release(built(context, "kernel void mark(global float *out, int n) { out[0] = n; }", ""));
    SCENARIO("linked") show_and_release(linked());
    SCENARIO("answers") print_answers();
    CHECK(clReleaseContext(context));
}
