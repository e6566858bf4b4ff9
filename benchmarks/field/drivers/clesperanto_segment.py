"""Segments stacks of images with pyclesperanto, which makes new buffers at each step.

Arguments: edge, depth, rounds.
"""

import hashlib
import sys

import numpy
import pyclesperanto


def main() -> None:
    edge, depth, rounds = map(int, sys.argv[1:])
    random, digest = numpy.random.default_rng(1), hashlib.sha256()
    for _ in range(rounds):
        stack = pyclesperanto.push(random.random((depth, edge, edge), numpy.float32))
        smooth = pyclesperanto.gaussian_blur(stack, sigma_x=1, sigma_y=1)
        edges = pyclesperanto.greater_constant(pyclesperanto.sobel(smooth), scalar=0.3)
        projection = pyclesperanto.maximum_z_projection(pyclesperanto.multiply_images(smooth, edges))
        digest.update(pyclesperanto.pull(projection).tobytes())
    print(digest.hexdigest())


main()
