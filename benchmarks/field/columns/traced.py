"""Is the output under `cltop run` the same as without it, bit for bit?"""

from argparse import Namespace

from column import Cell, Column
from runs import Run, Runner


def compare(run: Run, reference: Run) -> Cell:
    if run.output == reference.output:
        return Cell("same")
    return Cell("DIFFERS", [f"the output in {run.directory} is not that in {reference.directory}"])


def measure(runner: Runner, _: Namespace) -> Cell:
    return compare(runner.first_traced, runner.reference)


COLUMN = Column("traced", measure)
