"""Azimuthal integration with pyFAI. Argument: frames.

It changes the number of bins half way, so that its kernels have two variants.
"""

import hashlib
import sys

import numpy
from pyFAI.detectors import Detector
from pyFAI.integrator.azimuthal import AzimuthalIntegrator

SHAPE = (256, 256)
PIXEL_METRES = 1e-4
METHOD = ("bbox", "csr", "opencl", (0, 0))


def main() -> None:
    detector = Detector(PIXEL_METRES, PIXEL_METRES, max_shape=SHAPE)
    integrator = AzimuthalIntegrator(dist=0.1, poni1=0.01, poni2=0.01, detector=detector, wavelength=1e-10)
    random, digest = numpy.random.default_rng(1), hashlib.sha256()
    for bins in (200, 300):
        for _ in range(int(sys.argv[1]) // 2):
            result = integrator.integrate1d(random.random(SHAPE, numpy.float32), bins, method=METHOD)
            digest.update(result.intensity.tobytes())
    print(digest.hexdigest())


main()
