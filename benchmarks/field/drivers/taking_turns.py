"""The steps of the field's programs, for `benchmarks/overhead`. It takes turns as its workload.c does.

Arguments: `openmm EDGE_NM` for a box of water under PME, which has about 30 short kernels a step
on two queues; `pyopencl` for array arithmetic, which asks for an event on every command; or
`clesperanto` for segmenting a small image, which makes five buffers in each step.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

# Runs that many steps to their end.
Steps = Callable[[int], None]
# OpenMM sorts its atoms every 250 steps, so each turn has the same share of that.
STEPS_AT_A_TIME = {"openmm": 250, "pyopencl": 20, "clesperanto": 20}
# The pause between turns is the benchmark's own, and cltop times each command that follows a pause.
WARM_UP_STEPS = 2


def water_box(edge_nm: float) -> Steps:
    from openmm_water import water_cube

    context = water_cube(edge_nm)

    def steps(count: int) -> None:
        context.getIntegrator().step(count)
        context.getState(getEnergy=True)

    return steps


def array_arithmetic() -> Steps:
    from pyopencl_arrays import start_arrays, step

    x, y = start_arrays()

    def steps(count: int) -> None:
        for _ in range(count):
            step(x, y)

    return steps


def small_images() -> Steps:
    import numpy
    import pyclesperanto

    image = numpy.random.default_rng(1).random((256, 256), numpy.float32)

    def steps(count: int) -> None:
        for _ in range(count):
            smooth = pyclesperanto.gaussian_blur(pyclesperanto.push(image), sigma_x=2, sigma_y=2)
            pyclesperanto.pull(pyclesperanto.greater_constant(pyclesperanto.sobel(smooth), scalar=0.1))

    return steps


def main() -> None:
    programs = {"openmm": lambda: water_box(float(sys.argv[2])), "pyopencl": array_arithmetic, "clesperanto": small_images}
    steps = programs[sys.argv[1]]()
    for line in sys.stdin:
        steps(WARM_UP_STEPS)
        start, count = time.perf_counter_ns(), 0
        deadline = start + float(line.split()[1]) * 1e6
        while count == 0 or time.perf_counter_ns() < deadline:
            steps(STEPS_AT_A_TIME[sys.argv[1]])
            count += STEPS_AT_A_TIME[sys.argv[1]]
        each = (time.perf_counter_ns() - start) / count
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        print(each, pages * os.sysconf("SC_PAGESIZE"), flush=True)


if __name__ == "__main__":
    main()
