"""Whether the top kernels' sampled totals agree with `--exact`, within their intervals.

The exact totals come from other runs, so their own spread counts as part of the interval.
"""

import statistics
from argparse import ArgumentParser, Namespace
from typing import Any

from column import Cell, Column
from runs import Run, Runner

EXACT_RUNS = 3
# A top kernel has this share of all kernels' time.
TOP_SHARE = 0.05
TARGET_HELD = 0.9
TARGET_ERROR = 0.03
SETTLING_NS = 10e9

held: list[bool] = []


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--sampled-runs", type=int, default=10, metavar="N", help="for the accuracy (10)")
    parser.add_argument("--sampled-work", type=float, default=1, metavar="FACTOR", help="for the accuracy (1)")


def kernels(run: Run) -> dict[tuple[str, str], dict[str, Any]]:
    """Those of the process that has the most kernel time, since processes may share a kernel."""
    rows = [row for row in run.snapshot["kernels"] if row["total_ns"]]
    times = {row["process"]: 0 for row in rows}
    for row in rows:
        times[row["process"]] += row["total_ns"]
    main = max(times, key=times.__getitem__, default=None)
    return {(row["name"], row["code"]): row for row in rows if row["process"] == main}


def working_ns(run: Run) -> int:
    return max((it["last_command_ns"] or 0) - (it["first_command_ns"] or 0) for it in run.snapshot["processes"])


def measure(runner: Runner, options: Namespace) -> Cell:
    _ = runner.reference
    exact = [kernels(runner.traced(options.sampled_work, ["--exact"])) for _ in range(EXACT_RUNS)]
    runs = [runner.traced(options.sampled_work) for _ in range(options.sampled_runs)]
    least_ns = TOP_SHARE * sum(row["total_ns"] for row in exact[0].values())
    holds, errors = [], []
    for key in (key for key, row in exact[0].items() if row["total_ns"] >= least_ns):
        totals = [run[key]["total_ns"] for run in exact if key in run]
        rows = [row for run in runs if (row := kernels(run).get(key)) and row["total_error_ns"]]
        holds += [min(totals) - row["total_error_ns"] <= row["total_ns"] <= max(totals) + row["total_error_ns"] for row in rows]
        if rows:
            errors.append(statistics.median(abs(row["total_ns"] / statistics.median(totals) - 1) for row in rows))
    if not holds:
        return Cell("all timed")
    held.extend(holds)
    is_far = max(errors) > TARGET_ERROR and min(map(working_ns, runs)) >= SETTLING_NS
    failures = [f"a top kernel is typically {max(errors):.1%} off after 10 s"] if is_far else []
    return Cell(f"{sum(holds)}/{len(holds)}, {max(errors):.1%}", failures)


def conclude() -> Cell:
    text = f"The interval held the exact total {sum(held)} times of {len(held)}."
    return Cell(text, [text] if sum(held) < TARGET_HELD * len(held) else [])


COLUMN = Column("accuracy", measure, width=14, is_default=False, add_options=add_options, conclude=conclude)
