"""Takes the logarithm of negative numbers, and computes on with the result."""

import numpy
import pyopencl
from pyopencl import array, clmath

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
values = array.to_device(queue, numpy.linspace(-0.5, 0.5, 1000, dtype=numpy.float32))
logarithms = clmath.log(values)  # makes them
print(array.sum(2 * clmath.exp(logarithms)).get())
