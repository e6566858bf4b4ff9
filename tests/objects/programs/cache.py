"""Keeps every step's result, and leaves the freeing to the interpreter's exit."""

import numpy as np
import pyopencl as cl

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
clear = cl.Program(context, "kernel void clear(global int *x) { x[0] = 0; }").build().clear


def cleared() -> cl.Buffer:
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 256 << 10)  # ALLOCATES
    clear(queue, (1,), None, buffer)
    return buffer


results = {}
for step in range(60):
    cl.enqueue_copy(queue, np.empty(1, np.int32), cleared())
    results[step] = cleared()  # KEEPS
queue.finish()
