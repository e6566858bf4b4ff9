// Cases for what is held until the exit, loaded, or kept in a list of events.

// Two sites set up, and one loads chunks, converting each. Nothing is released.
static void loads_and_holds(void) {
    cl_kernel convert = new_tally();
    cl_mem chunks[64], table = allocate(2 * MIB);  // TABLE
    launch_spin(allocate(KIB), 0);                 // SCRATCH
    REPEAT(64) run_on(convert, chunks[turn] = allocate(64 * KIB));  // CHUNKS
    launch_spin(table, 0);
    REPEAT(64) CHECK(clSetKernelArg(spin, 0, sizeof(cl_mem), &chunks[turn]));
    launch(spin, NULL);
}

static void leaks_and_holds(void) {
    launch_spin(allocate(8 * MIB), 0);
    REPEAT(64) launch_spin(allocate(64 * KIB), 0);  // PILES UP
}

// One kernel's events are kept at one line and released at once at two others.
static void event_list(void) {
    static cl_event kept[2000], marked[2000];
    cl_event event;
    size_t one = 1;
    launch_spin(counter, 0);
    REPEAT(2000) {
        launch(spin, &event), clReleaseEvent(event);
        clEnqueueNDRangeKernel(queue, spin, 1, NULL, &one, NULL, 0, NULL, &kept[turn]);  // KEPT
        launch(spin, &event), clReleaseEvent(event);
        clEnqueueMarkerWithWaitList(queue, 0, NULL, &marked[turn]);  // MARKED
        CHECK(clFinish(queue));
    }
    REPEAT(2000) clReleaseEvent(kept[turn]), clReleaseEvent(marked[turn]);
}

static void two_event_leaks(void) {
    cl_event event;
    size_t one = 1;
    launch_spin(counter, 0);
    REPEAT(2000) {
        clEnqueueNDRangeKernel(queue, spin, 1, NULL, &one, NULL, 0, NULL, &event);  // KNOWN
        if (turn % 4) continue;
        clEnqueueNDRangeKernel(queue, spin, 1, NULL, &one, NULL, 0, NULL, &event);  // FRESH
        CHECK(clFinish(queue));
    }
}

static void wipes_at_the_end(void) {
    cl_mem kept[64];
    const int zero = 0;
    REPEAT(64) launch_spin(kept[turn] = allocate(64 * KIB), 0);
    REPEAT(64) {
        CHECK(clEnqueueFillBuffer(queue, kept[turn], &zero, sizeof zero, 0, 64, 0, NULL, NULL));
        CHECK(clFinish(queue));
        clReleaseMemObject(kept[turn]);
    }
}

static void event_batches(void) {
    static cl_event events[1200];
    launch_spin(counter, 0);
    for (int batch = 0; batch < 3; batch++) {
        REPEAT(1200) launch(spin, &events[turn]);
        CHECK(clFinish(queue));
        REPEAT(1200) clReleaseEvent(events[turn]);
    }
}
