"""What a column of the table is."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass, field

from runs import Runner


@dataclass(frozen=True)
class Cell:
    text: str
    # Each is printed under the table, and makes the exit status 1.
    failures: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Column:
    # The heading, and its name for `--columns`.
    name: str
    # Takes the command line's options too. It may raise RunFailed.
    measure: Callable[[Runner, Namespace], Cell]
    width: int = 10
    # Whether it is measured when `--columns` is not given.
    is_default: bool = True
    # Adds the options that only it reads.
    add_options: Callable[[ArgumentParser], None] | None = None
    # Judges the field as a whole, after the last program. Its text is printed under the table.
    conclude: Callable[[], Cell] | None = None
