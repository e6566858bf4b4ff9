"""Arithmetic on PyOpenCL's arrays, which ask for an event on every command. Argument: steps."""

import sys

import numpy
import pyopencl
from pyopencl import array, tools


def main() -> None:
    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    start = numpy.random.default_rng(1).random((2, 100_000), numpy.float32)
    x, y = (array.to_device(queue, values, allocator=pool) for values in start)
    for _ in range(int(sys.argv[1])):
        for _ in range(4):
            x = 0.99 * x + y
        print(array.dot(x, y).get())


main()
