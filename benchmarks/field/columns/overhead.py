"""How much longer the whole command takes under `cltop run`, with cltop's start, summary and snapshot."""

import statistics
from argparse import Namespace

from column import Cell, Column
from runs import Runner


def measure(runner: Runner, options: Namespace) -> Cell:
    # A first traced run may fill caches of its own. After it, the two kinds alternate, so that load affects both.
    _ = runner.first_traced
    pairs = [(runner.untraced().seconds, runner.traced().seconds) for _ in range(options.pairs)]
    untraced, traced = (statistics.median(seconds) for seconds in zip(*pairs))
    return Cell(f"{traced / untraced:.2f}× {untraced:.1f} s")


COLUMN = Column("overhead", measure, width=14)
