// Cases for leak, unused-buffer and regrow.

static void leak(void) {
    REPEAT(8) launch_spin(allocate(MIB), 0);
}

static void tidy(void) {
    REPEAT(8) {
        cl_mem buffer = allocate(MIB);
        clRetainMemObject(buffer);
        launch_spin(buffer, 0);
        clReleaseMemObject(buffer);
        clReleaseMemObject(buffer);
    }
}

static void killed(void) {
    leak();
    CHECK(clFinish(queue));
    raise(SIGKILL);
}

static void cut_short(void) {
    leak();
    CHECK(clFinish(queue));
    _exit(0);
}

static void leak_and_fail(void) {
    leak();
    tear_down();
    exit(7);
}

static void with_events(int releases) {
    launch_spin(counter, 0);
    REPEAT(100) {
        cl_event event;
        launch(spin, &event);
        if (releases) clReleaseEvent(event);
    }
}

static void leak_events(void) { with_events(0); }
static void tidy_events(void) { with_events(1); }

// Runs until it is killed. One site grows, one has levelled off, and one rises and falls.
static void grow(void) {
    cl_mem pool[30];
    for (int turn = 0;; turn++) {
        launch_spin(clCreateBuffer(context, 0, 4 * KIB, NULL, NULL), 0);
        if (turn < 20) launch_spin(clCreateBuffer(context, 0, 8 * KIB, NULL, NULL), 0);
        launch_spin(pool[turn % 30] = clCreateBuffer(context, 0, 16 * KIB, NULL, NULL), 0);
        if (turn % 30 == 29) REPEAT(30) clReleaseMemObject(pool[turn]);
        CHECK(clFinish(queue));
        usleep(80000);
    }
}

static void unused(void) {
    void *host = calloc(1, MIB);
    clReleaseMemObject(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, MIB, host, NULL));
    free(host);
}

// Each is used in one way only. Handles and arguments are reused.
static void barely_used(void) {
    REPEAT(3) {
        cl_mem bound = allocate(MIB), filled = allocate(MIB), mapped = allocate(MIB);
        cl_mem parent = allocate(MIB), placeholder = allocate(16);
        cl_buffer_region region = {0, KIB};
        cl_mem part = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
        launch_spin(bound, 0);
        CHECK(clEnqueueFillBuffer(queue, filled, "x", 1, 0, MIB, 0, NULL, NULL));
        CHECK(clEnqueueFillBuffer(queue, part, "x", 1, 0, KIB, 0, NULL, NULL));
        void *host = clEnqueueMapBuffer(queue, mapped, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0,
                                        MIB, 0, NULL, NULL, &status);
        CHECK(clEnqueueUnmapMemObject(queue, mapped, host, 0, NULL, NULL));
        CHECK(clFinish(queue));
        cl_mem all[] = {part, placeholder, parent, mapped, filled, bound};
        REPEAT(6) clReleaseMemObject(all[turn]);
    }
}

static void grow_array(int steps, size_t factor, size_t more) {
    size_t bytes = 4 * KIB;
    cl_mem array = allocate(bytes);
    REPEAT(steps) {
        cl_mem larger = allocate(bytes * factor + more);
        CHECK(clEnqueueCopyBuffer(queue, array, larger, 0, 0, bytes, 0, NULL, NULL));
        clReleaseMemObject(array);
        array = larger;
        bytes = bytes * factor + more;
    }
    clReleaseMemObject(array);
}

static void regrow(void) { grow_array(63, 1, 4 * KIB); }
static void doubling(void) { grow_array(11, 2, 0); }
static void same_size(void) { grow_array(63, 1, 0); }
