"""Runs a kernel through PyOpenCL's cache of binaries, which it uses on AMD's and Intel's drivers."""

import numpy
import pyopencl as cl
import pyopencl.characterize

pyopencl.characterize.has_src_build_cache = lambda device: False

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
source = "kernel void mark(global int *out, int n) { out[0] = n * FACTOR; }"
program = cl.Program(context, source).build(["-DFACTOR=2"], cache_dir="binaries")
out = numpy.zeros(2, numpy.int32)
memory = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=out)
program.mark(queue, (1,), None, memory, numpy.int32(5))
cl.enqueue_copy(queue, out, memory)
print(out[0], "from source" if program.source else "from the cache")
