"""How long a captured launch on 100 MB of random data keeps the program waiting. The target is 1 s.

    cltop run --no-tui --capture scramble:3 -- python3 benchmarks/capture/pause.py
"""

import sys
import time

import numpy
import pyopencl

BYTES = 100_000_000
TARGET_SECONDS = 1.0
SOURCE = "kernel void scramble(global uint *x) { x[get_global_id(0)] *= 1664525u; }"

queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
values = numpy.frombuffer(numpy.random.default_rng(1).bytes(BYTES), numpy.uint32)
buffer = pyopencl.Buffer(queue.context, pyopencl.mem_flags.COPY_HOST_PTR, hostbuf=values)
scramble = pyopencl.Program(queue.context, SOURCE).build().scramble
seconds: list[float] = []
for _ in range(3):
    start = time.perf_counter()
    scramble(queue, values.shape, None, buffer).wait()
    seconds.append(time.perf_counter() - start)
pause = seconds[2] - seconds[1]
print(f"the third launch took {pause:.3f} s longer than the second")
sys.exit(pause > TARGET_SECONDS)
