"""The 300th step gives `shift` an offset far past its output. Most launches are not timed by then."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void scale(global float *a, float by) { a[get_global_id(0)] *= by; }
kernel void shift(global const float *a, global float *b, long offset) {
  b[get_global_id(0) + offset] = a[get_global_id(0)];
}"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
scale, shift = program.scale, program.shift
source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, 4000) for _ in range(2))
for step in range(300):
    scale(queue, (1000,), None, source, np.float32(1))
    shift(queue, (1000,), None, source, target, np.int64(1 << 50 if step == 299 else 0))
    scale(queue, (1000,), None, target, np.float32(1))
    queue.finish()
