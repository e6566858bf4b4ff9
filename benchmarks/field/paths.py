"""Where the field keeps its things."""

from pathlib import Path

HERE = Path(__file__).resolve().parent
DRIVERS = HERE / "drivers"
TARGET = (HERE.parent.parent / "target/field").resolve()
VENV = TARGET / "venv"
PYTHON = VENV / "bin/python"
BUILDS = TARGET / "builds"
# The programs' home directory, so that the kernel caches of drivers and libraries last between runs.
HOME = TARGET / "home"
