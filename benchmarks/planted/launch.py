"""Launches each kernel of planted.cl and shapes.cl once. Argument: log2 of the work-items."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

HERE = Path(__file__).resolve().parent
GROUP = 256
IMAGE_WIDTH = 2048
BLUR_RADIUS = 8
COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR


def launch(queue: cl.CommandQueue, kernel: cl.Kernel, values: np.ndarray) -> None:
    contents = (values, np.zeros_like(values))
    if kernel.function_name == "blur":
        shape = (IMAGE_WIDTH, values.size // IMAGE_WIDTH)
        pixel = cl.ImageFormat(cl.channel_order.R, cl.channel_type.FLOAT)
        images = [cl.create_image(queue.context, COPIED, pixel, shape, hostbuf=data) for data in contents]
        kernel(queue, shape, (32, GROUP // 32), *images, np.int32(BLUR_RADIUS))
    else:
        buffers = [cl.Buffer(queue.context, COPIED, hostbuf=data) for data in contents]
        kernel(queue, values.shape, (GROUP,), *buffers, np.uint32(values.size))
    queue.finish()


def main() -> None:
    queue = cl.CommandQueue(cl.create_some_context(interactive=False))
    values = np.random.default_rng(0).random(1 << int(sys.argv[1]), np.float32)
    for file in ("planted.cl", "shapes.cl"):
        program = cl.Program(queue.context, (HERE / file).read_text()).build(["-I", str(HERE)])
        for kernel in program.all_kernels():
            launch(queue, kernel, values)


if __name__ == "__main__":
    main()
