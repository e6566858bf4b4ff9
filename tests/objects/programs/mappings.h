// Cases for mapped-in-use.

static void *map(cl_mem buffer, cl_map_flags flags, size_t offset, size_t bytes) {
    return clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, offset, bytes, 0, NULL, NULL, NULL);
}

static void unmap(cl_mem buffer, void *host) {
    CHECK(clEnqueueUnmapMemObject(queue, buffer, host, 0, NULL, NULL));
}

static void fill(cl_mem buffer, size_t offset, size_t bytes) {
    CHECK(clEnqueueFillBuffer(queue, buffer, "x", 1, offset, bytes, 0, NULL, NULL));
}

static void read_start(cl_mem buffer) {
    int value;
    CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
}

static void mapped_while_written(void) {
    cl_kernel tally = new_tally();
    cl_mem counts = allocate(4 * KIB);
    CHECK(clSetKernelArg(tally, 0, sizeof counts, &counts));
    REPEAT(50) {
        launch(tally, NULL);
        map(counts, CL_MAP_READ, 0, 4 * KIB);
    }
    clReleaseMemObject(counts), clReleaseKernel(tally);
}

static void mapped_transfers(void) {
    cl_mem buffer = allocate(4 * KIB);
    void *host = map(buffer, CL_MAP_READ, KIB, KIB);
    fill(buffer, 2 * KIB - 1, KIB);
    unmap(buffer, host);
    host = map(buffer, CL_MAP_WRITE, 0, KIB);
    read_start(buffer);
    unmap(buffer, host);
    clReleaseMemObject(buffer);
}

static void mapped_apart(void) {
    cl_mem buffer = allocate(4 * KIB);
    void *host = map(buffer, CL_MAP_WRITE, KIB, KIB);
    fill(buffer, 0, KIB), fill(buffer, 2 * KIB, KIB), read_start(buffer), launch_spin(buffer, 0);
    unmap(buffer, host);

    // Reading what is mapped for reading, through a parameter that is not const.
    cl_program reading = build("kernel void peek(global int *in, global int *out) { *out = in[0]; }", "");
    cl_kernel peek = clCreateKernel(reading, "peek", NULL);
    CHECK(clSetKernelArg(peek, 1, sizeof counter, &counter));
    host = map(buffer, CL_MAP_READ, 0, 4 * KIB);
    run_on(peek, buffer), read_start(buffer), launch_spin(counter, 0);
    unmap(buffer, host);
    launch_spin(buffer, 0);

    // Pinned memory stays mapped, as the host's end of transfers.
    host = map(buffer, CL_MAP_WRITE, 0, 4 * KIB);
    CHECK(clEnqueueReadBuffer(queue, counter, CL_TRUE, 0, 64, host, 0, NULL, NULL));
    unmap(buffer, host);
    CHECK(clFinish(queue));
    clReleaseMemObject(buffer), clReleaseKernel(peek), clReleaseProgram(reading);
}
