"""One hand-written kernel through PyOpenCL's bundled loader. Argument: launches."""

import hashlib
import sys

import numpy
import pyopencl

SOURCE = """
kernel void saxpy(float a, global const float *x, global float *y) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + y[i];
}"""


def run(elements: int, launches: int) -> None:
    context = pyopencl.Context(pyopencl.get_platforms()[0].get_devices()[:1])
    queue = pyopencl.CommandQueue(context)
    x, y = numpy.random.default_rng(1).random((2, elements), numpy.float32)
    buffers = [pyopencl.Buffer(context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=values) for values in (x, y)]
    saxpy = pyopencl.Program(context, SOURCE).build().saxpy
    for _ in range(launches):
        saxpy(queue, x.shape, None, numpy.float32(0.5), *buffers).wait()
    pyopencl.enqueue_copy(queue, y, buffers[1])
    print(hashlib.sha256(y).hexdigest())


if __name__ == "__main__":
    run(1 << 20, int(sys.argv[1]))
