"""Arithmetic on PyOpenCL's arrays, which ask for an event on every command. Argument: steps."""

import sys

import numpy
import pyopencl
from pyopencl import array, tools


def start_arrays() -> list[array.Array]:
    queue = pyopencl.CommandQueue(pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1]))
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    start = numpy.random.default_rng(1).random((2, 100_000), numpy.float32)
    return [array.to_device(queue, values, allocator=pool) for values in start]


def step(x: array.Array, y: array.Array) -> tuple[array.Array, float]:
    for _ in range(4):
        x = 0.99 * x + y
    return x, float(array.dot(x, y).get())


def main() -> None:
    x, y = start_arrays()
    for _ in range(int(sys.argv[1])):
        x, dot = step(x, y)
        print(dot)


if __name__ == "__main__":
    main()
