"""What the field knows about a program."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Program:
    name: str
    # Split as a shell would. It and `environment` may hold {amount}, {python}, {drivers}, {built},
    # {directory} (the working one), {device_type} and {device} (its name, in lower-case letters and digits).
    command: str
    # A kernel that has a large share of the device's time.
    hot_kernel: str
    # The steps, frames or rows that are a work of 1. None if the program cannot be given more.
    amount: int | None
    debian: tuple[str, ...] = ()
    # The Python modules that it imports. requirements.txt has their packages.
    modules: tuple[str, ...] = ()
    # A C or C++ file in `drivers`, which becomes {built}, and the libraries that it links with.
    source: str | None = None
    libraries: tuple[str, ...] = ()
    environment: dict[str, str] = field(default_factory=dict)
    # Writes the input for an amount into the working directory.
    write_input: Callable[[Path, int], None] | None = None
    # The files that are its output, as well as what it prints.
    output_files: str = "*.out"
    # What it prints that differs between equal runs, such as its own times.
    varying_text: re.Pattern[bytes] | None = None
    status: int = 0
