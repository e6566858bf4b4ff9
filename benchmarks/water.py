"""Simulates a cube of water with OpenMM, for `benchmarks/snapshots steps`.

    water.py EDGE_NM STEPS DELAY

It reads the positions every 100 steps, and then idles for DELAY times as long as those steps took.
So 0.1 adds a tenth to the time per step and changes no kernel. It prints µs per step.
"""

import sys
import time

import openmm
from openmm import app

STEPS_PER_REPORT = 100


def simulation(edge_nm: float) -> openmm.Context:
    force_field = app.ForceField("tip3p.xml")
    cube = app.Modeller(app.Topology(), [])
    cube.addSolvent(force_field, boxSize=openmm.Vec3(1, 1, 1) * edge_nm)
    system = force_field.createSystem(cube.topology, app.PME, 0.9, constraints=app.HBonds)
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
    context.setPositions(cube.positions)
    return context


def report(context: openmm.Context, delay: float) -> None:
    started = time.perf_counter()
    context.getIntegrator().step(STEPS_PER_REPORT)
    context.getState(getPositions=True)
    until = started + (time.perf_counter() - started) * (1 + delay)
    while time.perf_counter() < until:  # A sleep would overshoot.
        pass


def main() -> None:
    context, reports = simulation(float(sys.argv[1])), int(sys.argv[2]) // STEPS_PER_REPORT
    report(context, 0)
    started = time.perf_counter()
    for _ in range(reports):
        report(context, float(sys.argv[3]))
    print(f"{(time.perf_counter() - started) / (reports * STEPS_PER_REPORT) * 1e6:.1f}")


if __name__ == "__main__":
    main()
