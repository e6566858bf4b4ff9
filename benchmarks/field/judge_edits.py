"""Says which edits of a captured kernel change its output, with PyOpenCL and NumPy in place of cltop's replay.

    judge_edits.py CAPTURE TYPES SOURCE...

TYPES is a JSON object with each memory argument's OpenCL C type, by its index. For each source it prints a line:
`same`, `rounding`, `integers` if only those are beyond rounding, or `wrong`. It runs in the field's virtual environment.
"""

import io
import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lz4.frame
import numpy as np
import pyopencl as cl
from pyopencl import cltypes

VERDICTS = ["same", "rounding", "integers", "wrong"]
# The magic and the version.
PREAMBLE_BYTES = 12
# Rounding keeps three digits of a value, or of the median where the value is smaller.
MAX_ERROR = 1e-3
MAX_SHARE_OF_PIXELS = 0.1


@dataclass(frozen=True)
class Capture:
    launch: dict[str, Any]
    before: list[bytes]
    after: list[bytes]


def read_capture(path: Path) -> Capture:
    stream = io.BytesIO(lz4.frame.decompress(path.read_bytes()[PREAMBLE_BYTES:]))
    description, _code = (stream.read(int.from_bytes(stream.read(8), "little")) for _ in range(2))
    launch = json.loads(description)
    before, after = ([stream.read(allocation["bytes"]) for allocation in launch["allocations"]] for _ in range(2))
    return Capture(launch, before, after)


def upload(context: cl.Context, allocation: dict[str, Any], contents: bytes) -> cl.MemoryObject:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    if allocation["kind"] == "buffer":
        return cl.Buffer(context, flags, hostbuf=contents)
    image = allocation["kind"]["image"]
    pixel = cl.ImageFormat(image["channel_order"], image["channel_type"])
    return cl.create_image(context, flags, pixel, (image["width"], image["height"]), hostbuf=contents)


def download(queue: cl.CommandQueue, memory: cl.MemoryObject, size: int) -> bytes:
    contents = np.empty(size, np.uint8)
    region = {"origin": (0, 0), "region": memory.shape} if isinstance(memory, cl.Image) else {}
    cl.enqueue_copy(queue, contents, memory, **region)
    return contents.tobytes()


def argument(value: Any, memories: list[cl.MemoryObject]) -> Any:
    match value:
        case {"bytes": contents}:
            return bytes(contents)
        case {"local": local}:
            return cl.LocalMemory(local["bytes"])
        case {"memory": {"allocation": index, "offset": 0}}:
            return memories[index]
        case "null":
            return None
    raise ValueError(f"no support for the argument {value}")


def run(queue: cl.CommandQueue, capture: Capture, source: Path) -> list[bytes]:
    launch = capture.launch
    # With replay's own option, the driver finds the build in its cache.
    options = f"{launch['program']['options']} -cl-kernel-arg-info"
    program = cl._cl._Program(queue.context, source.read_text())
    program._build(options.encode())
    memories = [upload(queue.context, *both) for both in zip(launch["allocations"], capture.before)]
    kernel = cl.Kernel(program, launch["kernel"])
    for index, described in enumerate(launch["arguments"]):
        kernel.set_arg(index, argument(described["value"], memories))
    cl.enqueue_nd_range_kernel(queue, kernel, launch["global"], launch["local"], launch["offset"])
    return [download(queue, memory, len(old)) for memory, old in zip(memories, capture.before)]


def judge(before: bytes, after: bytes, edited: bytes, type_name: str, is_image: bool) -> str:
    scalar = getattr(cltypes, type_name.rstrip("0123456789"), np.uint32)
    old, right, new = (np.frombuffer(contents, scalar, len(after) // np.dtype(scalar).itemsize) for contents in (before, after, edited))
    differs = (right != new) & ~(np.isnan(right) & np.isnan(new))
    if not differs.any():
        return "same"
    errors = np.abs(right[differs].astype(float) - new[differs])
    if not np.issubdtype(scalar, np.floating):
        if not is_image:
            return "integers"
        return "rounding" if errors.max() <= 1 and differs.mean() <= MAX_SHARE_OF_PIXELS else "wrong"
    written = np.abs(right[(right != old) & (right != 0) & np.isfinite(right)])
    sizes = np.maximum(np.abs(right[differs]), np.median(written) if written.size else 0)
    return "rounding" if (errors <= MAX_ERROR * sizes).all() else "wrong"


def main() -> None:
    capture, types = read_capture(Path(sys.argv[1])), json.loads(sys.argv[2])
    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    for source in sys.argv[3:]:
        edited, verdicts = run(queue, capture, Path(source)), []
        for index, type_name in types.items():
            at = capture.launch["arguments"][int(index)]["value"]["memory"]["allocation"]
            is_image = capture.launch["allocations"][at]["kind"] != "buffer"
            verdicts.append(judge(capture.before[at], capture.after[at], edited[at], type_name, is_image))
        print(max(verdicts, key=VERDICTS.index))


if __name__ == "__main__":
    main()
