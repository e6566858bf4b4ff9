"""Real libraries' steps for the overhead benchmark. It takes turns as workload.c does.

Arguments: `openmm EDGE_NM` for a box of water under PME, which has about 30 short kernels a step
on two queues, or `pyopencl` for array arithmetic, which asks for an event on every command.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

# Runs some steps to their end, and returns how many.
Steps = Callable[[], int]


def water_box(edge_nm: float) -> Steps:
    import openmm
    from openmm import app

    force_field = app.ForceField("tip3p.xml")
    water = app.Modeller(app.Topology(), [])
    water.addSolvent(force_field, boxSize=openmm.Vec3(*[edge_nm] * 3))
    system = force_field.createSystem(
        water.topology, nonbondedMethod=app.PME, nonbondedCutoff=0.9, constraints=app.HBonds
    )
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
    context.setPositions(water.positions)

    def steps() -> int:
        # OpenMM sorts its atoms every 250 steps, so each turn has the same share of that.
        integrator.step(250)
        context.getState(getEnergy=True)
        return 250

    return steps


def array_arithmetic() -> Steps:
    import numpy
    import pyopencl
    from pyopencl import array, tools

    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    ones, twos = (array.to_device(queue, numpy.full(100_000, n, numpy.float32), allocator=pool) for n in (1, 2))

    def steps() -> int:
        for _ in range(20):
            x = ones
            for _ in range(4):
                x = 0.5 * x + twos
            array.dot(x, twos).get()
        return 20

    return steps


def main() -> None:
    steps = water_box(float(sys.argv[2])) if sys.argv[1] == "openmm" else array_arithmetic()
    for line in sys.stdin:
        start = time.perf_counter_ns()
        deadline = start + float(line.split()[1]) * 1e6
        count = steps()
        while time.perf_counter_ns() < deadline:
            count += steps()
        each = (time.perf_counter_ns() - start) / count
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        print(each, pages * os.sysconf("SC_PAGESIZE"), flush=True)


if __name__ == "__main__":
    main()
