"""Evaluates sasmodels' cylinder over a range of radii, as a fit does. Arguments: mode, evaluations.

`keep` makes the kernel once. `easy` uses the convenience call, which loads the model each time.
"""

import sys

import numpy
from sasmodels import core, direct_model

Q = numpy.logspace(-3, -0.3, 200)
SPREAD = {"radius_pd": 0.1, "radius_pd_n": 6, "length_pd": 0.1, "length_pd_n": 3}


def main() -> None:
    mode, evaluations = sys.argv[1], int(sys.argv[2])
    kernel = core.load_model("cylinder").make_kernel([Q]) if mode == "keep" else None
    for number in range(evaluations):
        parameters = {"radius": 20 + number / 10, "length": 400, **SPREAD}
        if kernel:
            print(direct_model.call_kernel(kernel, parameters).sum())
        else:
            print(direct_model.Iq("cylinder", Q, **parameters).sum())


main()
