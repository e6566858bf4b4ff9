"""Prints the nanoseconds that creating and releasing a buffer takes, for `calls.py SHAPE DEPTH`.

`python` calls from the main thread, and `thread` from another. Neither holds the GIL in the call.
"""

import statistics
import sys
import threading
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests/callers/programs"))
from opencl import context, create, release  # noqa: E402

ROUNDS, ALLOCATIONS = 41, 200


def timed_round() -> float:
    start = time.perf_counter_ns()
    for _ in range(ALLOCATIONS):
        release(create(context, 0, 4096, None, None))
    return (time.perf_counter_ns() - start) / ALLOCATIONS


def descend(depth: int) -> None:
    if depth > 1:
        descend(depth - 1)
    else:
        print(round(statistics.median([timed_round() for _ in range(ROUNDS)])))


shape, depth = sys.argv[1], int(sys.argv[2])
if shape == "thread":
    threading.Thread(target=descend, args=(depth,)).start()
else:
    descend(depth)
