"""Takes the logarithm of negative numbers, and computes on with the result."""

import numpy
import pyopencl
from pyopencl import array, clmath

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))


def zeroed(size: int) -> pyopencl.Buffer:
    """Fresh memory may hold a NaN, and the kernel would then be taken to pass that on."""
    return pyopencl.Buffer(queue.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(size))


values = array.to_device(queue, numpy.linspace(-0.5, 0.5, 1000, dtype=numpy.float32), zeroed)
logarithms = clmath.log(values)  # makes them
print((2 * clmath.exp(logarithms)).get().sum())
