"""Keeps every result of a PyOpenCL loop."""
import numpy as np
import pyopencl as cl
import pyopencl.array

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
twice = cl.Program(context, "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }").build().twice
kept = []


def brighten(frame):
    result = cl.array.to_device(queue, frame)  # allocates
    twice(queue, frame.shape, None, result.data)  # launches
    return result


for _ in range(12):
    kept.append(brighten(np.ones(1000, np.float32)))  # keeps
    kept[-1].get()  # reads
    queue.finish()  # finishes
