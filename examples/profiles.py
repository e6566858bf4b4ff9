"""Reduces detector frames to a coarse and a fine radial profile each, with pyFAI on OpenCL.

With --keep, each resolution has an integrator of its own.
"""

import sys
import time

import numpy as np
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

METHOD = ("bbox", "csr", "opencl")


def new_integrator():
    return AzimuthalIntegrator(dist=0.1, poni1=0.02, poni2=0.04, detector="Pilatus100k")


def profile(integrator, frame, points):
    return integrator.integrate1d(frame, points, unit="2th_deg", method=METHOD).intensity


coarse = new_integrator()
fine = new_integrator() if "--keep" in sys.argv else coarse
frames = np.random.default_rng(1).poisson(100, (30, *coarse.detector.shape)).astype(np.float32)
total, times = 0.0, []
for frame in frames:
    started = time.perf_counter()
    total += profile(coarse, frame, 100).sum()
    total += profile(fine, frame, 1000).sum()
    times.append(time.perf_counter() - started)
print(f"sum {total:.6g}, {np.median(times) * 1e3:.1f} ms a frame")
