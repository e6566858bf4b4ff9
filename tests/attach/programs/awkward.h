/* The modes and requests of steady.c in which something outlasts a call or an attachment. */

static atomic_int callbacks_due;

static void CL_CALLBACK call_back(cl_event event, cl_int status, void *unused) {
    cl_command_queue its_queue;
    REQUIRE(!clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof its_queue, &its_queue, NULL));
    REQUIRE(status == CL_COMPLETE && its_queue == queue && !clReleaseEvent(event));
    callbacks_due--;
}

/* It is in no OpenCL call while the driver calls back, so no call keeps the tracer from being freed. */
static void launch_with_callbacks(struct job *job) {
    for (int i = 1; i <= 200; i++) {
        cl_event event;
        launch(job, i % 20 ? NULL : &event);
        if (i % 20) continue;
        callbacks_due++;
        REQUIRE(!clSetEventCallback(event, CL_COMPLETE, call_back, NULL));
    }
    REQUIRE(!clFlush(queue));
    do usleep(10000);
    while (callbacks_due);
}

static void *set_later(void *event) {
    usleep(rand() % 400000);
    REQUIRE(!clSetUserEventStatus(event, CL_COMPLETE));
    return NULL;
}

/* Each wait may outlast several attachments, and its queue is released before it begins. */
static void *wait_long(void *unused) {
    for (pthread_t setter; !is_over; usleep(rand() % 400000)) {
        cl_command_queue own = clCreateCommandQueue(context, device, 0, NULL);
        cl_event marker, gate = clCreateUserEvent(context, NULL);
        REQUIRE(!clEnqueueMarkerWithWaitList(own, 1, &gate, &marker) && !clReleaseCommandQueue(own));
        REQUIRE(!pthread_create(&setter, NULL, set_later, gate) && !clWaitForEvents(1, &marker));
        REQUIRE(!pthread_join(setter, NULL) && !clReleaseEvent(marker) && !clReleaseEvent(gate));
    }
    return unused;
}

static void wait_for_input(void) { REQUIRE(poll(&(struct pollfd){0, POLLIN}, 1, -1) == 1); }

static void *enqueue_fill(void *buffer) {
    REQUIRE(!clEnqueueFillBuffer(queue, buffer, "", 1, 0, 1, 0, NULL, NULL));
    return NULL;
}

static __typeof__(clEnqueueFillBuffer) *driver_s_fill;

/* Stands for a driver whose enqueue blocks. Another thread enqueues meanwhile, and the two commands
 * keep apart only if they reach one queue. */
static cl_int slow_fill(cl_command_queue on, cl_mem buffer, const void *pattern, size_t pattern_size,
                        size_t offset, size_t size, cl_uint count, const cl_event *list, cl_event *event) {
    static cl_command_queue first_s_queue;
    if (!first_s_queue) {
        pthread_t other;
        void *table[149];
        REQUIRE((first_s_queue = on) != queue);
        REQUIRE(!pthread_create(&other, NULL, enqueue_fill, buffer) && !pthread_join(other, NULL));
        memcpy(table, *(void **)queue, sizeof table);
        puts("in an enqueue");
        wait_for_input();
        REQUIRE(!memcmp(table, *(void **)queue, sizeof table));
    }
    REQUIRE(on == first_s_queue);
    return driver_s_fill(on, buffer, pattern, pattern_size, offset, size, count, list, event);
}

static void slow_down_fills(void) {
    void **slot = *(void ***)queue + 102;
    REQUIRE(!mprotect((void *)((size_t)slot & -4096), 4096, PROT_READ | PROT_WRITE));
    driver_s_fill = *slot, *slot = slow_fill;
}

static cl_event doomed_gate, doomed[4];

/* The program holds every event that will fail, without which PoCL 3.1 crashes untraced too. */
static void block_new_queue(void) {
    queue = clCreateCommandQueue(context, device, 0, NULL);
    doomed_gate = clCreateUserEvent(context, NULL);
    REQUIRE(!clEnqueueMarkerWithWaitList(queue, 1, &doomed_gate, &doomed[0]));
}

static void fail_blocked_queue(void) {
    REQUIRE(!clSetUserEventStatus(doomed_gate, -1));
    for (int i = 0; i < 4; i++) {
        cl_int status;
        clWaitForEvents(1, &doomed[i]);
        REQUIRE(!clGetEventInfo(doomed[i], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
        puts(status < 0 ? "failed" : "ran");
    }
    queue = clCreateCommandQueue(context, device, 0, NULL);
}

/* It has unwind information that leads back to the first stack, as Rust's coroutines do. */
void call_on_stack(char *top, void (*function)(void));
__asm__(".text; call_on_stack: .cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16;"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp; mov %rdi, %rsp; call *%rsi;"
        "leave; .cfi_def_cfa %rsp, 8; ret; .cfi_endproc");

/* The coroutine has 1 KiB, with no guard page below it, and new threads have the least stack. */
static void wait_on_tiny_stack(void) {
    _Alignas(16) char memory[65536];
    pthread_attr_t tiny;
    pthread_attr_init(&tiny);
    REQUIRE(!pthread_attr_setstacksize(&tiny, PTHREAD_STACK_MIN) && !pthread_setattr_default_np(&tiny));
    memset(memory, 'x', sizeof memory);
    /* The first call of a function runs the dynamic linker. */
    poll(NULL, 0, 0);
    puts("on a tiny stack");
    call_on_stack(memory + sizeof memory, wait_for_input);
    for (int i = 0; i < sizeof memory - 1024; i++) REQUIRE(memory[i] == 'x');
}

static void answer_awkward(const char *request) {
    if (!strcmp(request, "slow down fills\n")) slow_down_fills();
    if (!strcmp(request, "fill\n")) enqueue_fill(new_job().values);
    if (!strcmp(request, "block a new queue\n")) block_new_queue();
    if (!strcmp(request, "launch behind it\n")) {
        struct job job = new_job();
        for (int i = 1; i < 4; i++) launch(&job, &doomed[i]);
    }
    if (!strcmp(request, "fail it\n")) fail_blocked_queue();
    if (!strcmp(request, "wait on a tiny stack\n")) wait_on_tiny_stack();
}
