"""Is the output under `cltop run` the same as without it, bit for bit?"""

from argparse import Namespace

from column import Cell, Column
from runs import Run, Runner


def compare(runner: Runner, run: Run, work: float = 1) -> Cell:
    reference = runner.reference if work == 1 else runner.untraced(work)
    if run.output == reference.output:
        return Cell("same")
    if (again := runner.untraced(work)).output != reference.output:
        return Cell("VARIES", [f"even untraced, the output in {again.directory} is not that in {reference.directory}"])
    return Cell("DIFFERS", [f"the output in {run.directory} is not that in {reference.directory}"])


def measure(runner: Runner, _: Namespace) -> Cell:
    return compare(runner, runner.first_traced)


COLUMN = Column("traced", measure)
