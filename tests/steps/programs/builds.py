"""Spends time in the compiler: `once`, `rebuild` in every step, or by asking for `binaries`."""

import sys
import time

import pyopencl as cl

SOURCE = "kernel void wave%d(global float *x) { x[get_global_id(0)] = cos(x[0] + %d); }\n"

context = cl.create_some_context(interactive=False)
if sys.argv[1] == "binaries":
    # A new source, which the driver's cache cannot have.
    program = cl._cl._Program(context, "".join(SOURCE % (n, time.time_ns() % 10**9) for n in range(3)))
    program._build(b"")
    started = time.monotonic_ns()
    program.get_info(cl.program_info.BINARIES)
    print(time.monotonic_ns() - started)
    sys.exit()

queue, data = cl.CommandQueue(context), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4096)
for step in range(40):
    if step == 0 or sys.argv[1] == "rebuild":
        kernel = cl.Program(context, SOURCE % (0, 1)).build().wave0
    kernel(queue, (1024,), None, data)
    queue.finish()
