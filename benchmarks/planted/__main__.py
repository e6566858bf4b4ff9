"""Checks the line profile on kernels whose faults and counts are known. Needs an NVIDIA card.

    python3 benchmarks/planted CLTOP     needs pyopencl; PYOPENCL_CTX chooses the device

Each planted kernel must show its cause on its marked line, and its corrected twin nowhere. Each
marked line must have exactly the counts of expected.py.
"""

import functools
import json
import operator
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from expected import CAUSES, COUNTS, LOG2_ITEMS

# For a whole replay, which also compiles the kernel and times it.
MAX_SECONDS = 5.0

Json = dict[str, Any]


def capture(cltop: str, directory: str) -> None:
    program = [sys.executable, str(Path(__file__).with_name("launch.py")), str(LOG2_ITEMS)]
    command = [cltop, "run", "--no-tui", "--capture", "*", "--capture-to", directory, "--", *program]
    # PyOpenCL's cache would give the driver a binary, which has no lines.
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, "PYOPENCL_NO_CACHE": "1"})


def replay(cltop: str, file: Path) -> Json:
    command = [cltop, "replay", "--lines", "--json", "--no-gpm", str(file)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def has_cause(line: Json, word: str) -> bool:
    return any(word in cause for cause in line["causes"])


def faults(kernel: str, report: Json) -> Iterator[str]:
    marked = [line for line in report["lines"] if line["text"].endswith(f"// {kernel}")]
    if len(marked) != 1:
        yield f"its marked line has no counts: {report['lines_notes']}"
        return
    for key, wanted in COUNTS[kernel].items():
        counted = functools.reduce(operator.getitem, key.split("."), marked[0]["counts"])
        if counted != wanted:
            yield f"{key} is {counted}, not {wanted}"
    word = CAUSES.get(kernel.removesuffix("_fixed"))
    if kernel in CAUSES and not has_cause(marked[0], CAUSES[kernel]):
        yield f"its marked line has the causes {marked[0]['causes']}"
    elif word and kernel not in CAUSES and any(has_cause(line, word) for line in report["lines"]):
        yield "it has its faulty twin's cause"


def main() -> int:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cltop, failures = sys.argv[1], 0
    with tempfile.TemporaryDirectory() as directory:
        capture(cltop, directory)
        # The first replay on a card also measures its peaks.
        replay(cltop, Path(directory, "scattered.clcap"))
        for kernel in COUNTS:
            start = time.perf_counter()
            report = replay(cltop, Path(directory, f"{kernel}.clcap"))
            seconds = time.perf_counter() - start
            found = list(faults(kernel, report))
            if seconds > MAX_SECONDS:
                found.append(f"it took over {MAX_SECONDS:.0f} s")
            failures += bool(found)
            print(f"{kernel:20} {report['median_ns'] / 1e3:8.0f} µs {seconds:4.1f} s  {'; '.join(found) or 'as expected'}")
    print(f"{len(COUNTS) - failures} of {len(COUNTS)} kernels are as expected")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
