"""How often `cltop diff --fail-above 5` is right, on a pool of equal runs and of runs with a quarter more work.

Comparisons draw on the same few runs, so they are not independent, and the targets are for the field as a whole.
"""

import json
import random
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from column import Cell, Column
from runs import RunFailed, Runner

MORE_WORK = 1.25
EQUAL_RUNS = 10
HEAVIER_RUNS = 5
PASSED = 0
TRIPPED = 3
# It ends by itself if the benchmark is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100_000))"


@dataclass(frozen=True)
class Check:
    name: str
    runs_a_side: int
    has_more_work: bool
    # The share of right verdicts that the field must reach.
    target: float
    options: tuple[str, ...] = ()


CHECKS = [
    Check("equal runs pass, one a side", 1, False, 0.99),
    Check("equal runs pass, five a side", 5, False, 0.99),
    Check("more work is caught, five a side", 5, True, 0.95),
    Check("equal runs pass --counts", 1, False, 1, ("--counts",)),
    Check("more work is caught by --counts", 1, True, 1, ("--counts",)),
]
made: Counter[Check] = Counter()
right: Counter[Check] = Counter()


def add_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("the gate's column")
    group.add_argument("--pool", type=Path, metavar="DIRECTORY", help="keep the snapshots; record only those it lacks")
    group.add_argument("--busy-core", action="store_true", help="keep one core busy while recording")
    group.add_argument("--work", type=float, default=1, help="that of the equal runs (1)")
    group.add_argument("--comparisons", type=int, default=100, metavar="N", help="for each check and program (100)")


@contextmanager
def busy_core(is_wanted: bool) -> Iterator[None]:
    spinner = subprocess.Popen([sys.executable, "-c", SPIN]) if is_wanted else None
    try:
        yield
    finally:
        if spinner:
            spinner.kill()
            spinner.wait()


def fill_pool(runner: Runner, options: Namespace) -> tuple[list[Path], list[Path]]:
    """Returns the equal runs and the heavier ones."""
    directory = (options.pool or runner.directory / "pool") / runner.program.name
    directory.mkdir(parents=True, exist_ok=True)
    equal = [directory / f"equal-{run}.json" for run in range(EQUAL_RUNS)]
    heavier = [directory / f"heavier-{run}.json" for run in range(HEAVIER_RUNS if runner.program.amount else 0)]
    works = {file: options.work * (MORE_WORK if file in heavier else 1) for file in equal + heavier}
    missing = [file for file in works if not file.exists()]
    if missing:
        # A driver may compile for each work size, so both amounts fill its cache first.
        for work in {works[file] for file in missing}:
            runner.untraced(work)
        # The two kinds are mixed, so that a slow minute affects both.
        random.Random(0).shuffle(missing)
        with busy_core(options.busy_core):
            for file in missing:
                # `diff` reads neither, and they are most of the file.
                file.write_text(json.dumps(runner.traced(works[file]).snapshot | {"timeline": [], "buffers": []}))
    return equal, heavier


def is_right(cltop: Path, check: Check, equal: list[Path], heavier: list[Path], draw: random.Random) -> bool:
    both = draw.sample(equal, 2 * check.runs_a_side)
    old, new = both[: check.runs_a_side], both[check.runs_a_side :]
    if check.has_more_work:
        new = draw.sample(heavier, check.runs_a_side)
    command = [cltop, "diff", "--fail-above", "5", *check.options, *old, "--vs", *new]
    judged = subprocess.run(command, capture_output=True, text=True)
    # That is a wrong verdict on sound runs. Any other refusal means that the pool is faulty.
    if "may be noise" in judged.stderr:
        return False
    if judged.returncode not in (PASSED, TRIPPED):
        raise RunFailed(f"{check.name}: {judged.stderr.strip()}")
    return (judged.returncode == TRIPPED) == check.has_more_work


def measure(runner: Runner, options: Namespace) -> Cell:
    equal, heavier = fill_pool(runner, options)
    draw, rates = random.Random(0), []
    for check in CHECKS:
        if check.has_more_work and not heavier:
            rates.append("–")
            continue
        count = sum(is_right(runner.cltop, check, equal, heavier, draw) for _ in range(options.comparisons))
        made[check] += options.comparisons
        right[check] += count
        rates.append(f"{count / options.comparisons:.0%}")
    return Cell(" ".join(rate.rjust(4) for rate in rates))


def conclude() -> Cell:
    rates = {check: right[check] / made[check] for check in CHECKS if made[check]}
    lines = [f"  {check.name}: {rate:.1%} of {made[check]} (target {check.target:.0%})" for check, rate in rates.items()]
    missed = [f"gate: under its target: {check.name}" for check, rate in rates.items() if rate < check.target]
    return Cell("\n".join(["The gate's rates, in the order of its column:", *lines]), missed)


COLUMN = Column("gate", measure, width=24, is_default=False, add_options=add_options, conclude=conclude)
