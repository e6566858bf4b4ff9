"""Like steady.c, through PyOpenCL and the loader that its wheel bundles."""

import ctypes
import select
import sys

import numpy as np
import pyopencl as cl

PR_SET_PTRACER = 0x59616D61
ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1), 0, 0, 0)

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = "kernel void advance(global uint *values) { values[get_global_id(0)]++; }"
advance = cl.Program(context, source).build().advance
values = np.zeros(256, np.uint32)
buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
launches = 0
while not select.select([sys.stdin], [], [], 0.001)[0]:
    event = advance(queue, values.shape, None, buffer)
    cl.enqueue_copy(queue, values, buffer)
    launches += 1
    assert (values == launches).all() and event.command_queue == queue
    if launches == 1:
        print("ready", flush=True)
print("right")
