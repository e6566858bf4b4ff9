"""The field's Python libraries at sizes that fill a large GPU. Arguments: workload, divisor of its size, rounds."""

import sys
from pathlib import Path

import numpy

# Two arrays of this many floats overflow every GPU's cache.
ELEMENTS = 1 << 24
SHRINK, ROUNDS = map(int, sys.argv[2:])

sys.path.append(str(Path(__file__).resolve().parent.parent / "field/drivers"))


def random(*shape: int) -> numpy.ndarray:
    return numpy.random.default_rng(1).random(shape, numpy.float32)


def openmm() -> None:
    from openmm_water import water_cube

    context = water_cube(max(2, 7 / SHRINK))
    context.getIntegrator().step(4 * ROUNDS)
    context.getState(getPositions=True)


def clesperanto() -> None:
    import pyclesperanto as cle

    stack = cle.push(random(64, 512 // SHRINK, 512 // SHRINK))
    for _ in range(ROUNDS):
        smooth = cle.gaussian_blur(stack, sigma_x=2, sigma_y=2, sigma_z=2)
        peaks = cle.top_hat(smooth, radius_x=3, radius_y=3, radius_z=3)
        edges = cle.greater_constant(cle.sobel(peaks), scalar=0.1)
        cle.pull(cle.maximum_z_projection(cle.multiply_images(peaks, edges)))


def sasmodels() -> None:
    from sasmodels import core, direct_model

    scattering_vectors = numpy.logspace(-3, -0.3, (1 << 18) // SHRINK**2)
    kernel = core.load_model("cylinder").make_kernel([scattering_vectors])
    for _ in range(ROUNDS):
        direct_model.call_kernel(kernel, {})


def reikna() -> None:
    import pyopencl
    from reikna.algorithms import Reduce, predicate_sum
    from reikna.cluda import ocl_api
    from reikna.fft import FFT
    from reikna.linalg import MatrixMul

    thread = ocl_api().Thread(pyopencl.get_platforms()[0].get_devices()[0])
    rows = random(8192 // SHRINK, 1024).astype(numpy.complex64)
    square, values = random(1024 // SHRINK, 1024 // SHRINK), random(2 * ELEMENTS // SHRINK)
    for computation, *inputs in [
        (FFT(rows, axes=(1,)), rows),
        (MatrixMul(square, square), square, square),
        (Reduce(values, predicate_sum(values.dtype)), values),
    ]:
        compiled, output = computation.compile(thread), thread.empty_like(computation.parameter.output)
        arrays = [thread.to_device(array) for array in inputs]
        for _ in range(ROUNDS):
            compiled(output, *arrays)
        output.get()


def pyopencl() -> None:
    import pyopencl as cl
    from pyopencl import array
    from pyopencl_arrays import step

    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    x, y = (array.to_device(queue, values) for values in random(2, ELEMENTS // SHRINK))
    for _ in range(ROUNDS):
        x, _ = step(x, y)


def saxpy() -> None:
    from saxpy import run

    run(ELEMENTS // SHRINK, ROUNDS)


{workload.__name__: workload for workload in (openmm, clesperanto, sasmodels, reikna, pyopencl, saxpy)}[sys.argv[1]]()
