"""Simulates a cube of water with OpenMM, for `benchmarks/snapshots steps`.

    openmm_timed.py EDGE_NM STEPS DELAY

It reads the positions every 100 steps, and then idles for DELAY times as long as those steps took.
So 0.1 adds a tenth to the time per step and changes no kernel. It prints µs per step.
"""

import sys
import time

import openmm
from openmm_water import water_cube

STEPS_PER_REPORT = 100


def report(context: openmm.Context, delay: float) -> None:
    started = time.perf_counter()
    context.getIntegrator().step(STEPS_PER_REPORT)
    context.getState(getPositions=True)
    until = started + (time.perf_counter() - started) * (1 + delay)
    while time.perf_counter() < until:  # A sleep would overshoot.
        pass


def main() -> None:
    context, reports = water_cube(float(sys.argv[1])), int(sys.argv[2]) // STEPS_PER_REPORT
    report(context, 0)
    started = time.perf_counter()
    for _ in range(reports):
        report(context, float(sys.argv[3]))
    print(f"{(time.perf_counter() - started) / (reports * STEPS_PER_REPORT) * 1e6:.1f}")


if __name__ == "__main__":
    main()
