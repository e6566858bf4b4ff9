"""A test suite on reikna, whose generated kernels share names within and across processes.

REPEATS in the environment is how often each computation runs. Each test leaves its result in a file.
"""

import os
from pathlib import Path

import numpy
import pyopencl
import pytest
from reikna.algorithms import Reduce, predicate_sum
from reikna.cluda import ocl_api
from reikna.cluda.ocl import Thread
from reikna.core import Computation
from reikna.fft import FFT
from reikna.linalg import MatrixMul


@pytest.fixture
def thread() -> Thread:
    return ocl_api().Thread(pyopencl.get_platforms()[0].get_devices()[0])


def random(*shape: int) -> numpy.ndarray:
    return numpy.random.default_rng(1).random(shape, numpy.float32)


def compute(thread: Thread, computation: Computation, name: str, *inputs: numpy.ndarray) -> numpy.ndarray:
    compiled, output = computation.compile(thread), thread.empty_like(computation.parameter.output)
    arrays = [thread.to_device(values) for values in inputs]
    for _ in range(int(os.environ["REPEATS"])):
        compiled(output, *arrays)
    result = output.get()
    Path(f"{name}.out").write_bytes(result.tobytes())
    return result


@pytest.mark.parametrize("length", [256, 1024])
def test_fft(thread: Thread, length: int) -> None:
    rows = random(64, length).astype(numpy.complex64)
    assert numpy.allclose(compute(thread, FFT(rows, axes=(1,)), f"fft{length}", rows), numpy.fft.fft(rows), atol=1e-2)


def test_product(thread: Thread) -> None:
    square = random(128, 128)
    assert numpy.allclose(compute(thread, MatrixMul(square, square), "product", square, square), square @ square)


def test_sum(thread: Thread) -> None:
    values = random(1 << 16)
    assert numpy.allclose(compute(thread, Reduce(values, predicate_sum(values.dtype)), "sum", values), values.sum())
