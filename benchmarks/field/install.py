"""Installs the programs, builds those that come as libraries, and says which are absent."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from paths import BUILDS, DRIVERS, HERE, PYTHON, VENV
from program import Program

REQUIREMENTS = HERE / "requirements.txt"
PRINT_MISSING = "import importlib.util, sys; print(*(it for it in sys.argv[1:] if not importlib.util.find_spec(it)))"


def install(programs: list[Program]) -> None:
    """The only step that needs the network."""
    packages = sorted({package for program in programs for package in program.debian if not is_installed(package)})
    if packages:
        as_root = ["sudo"] if os.geteuid() != 0 else []
        for arguments in (["update"], ["install", "-y", "--no-install-recommends", *packages]):
            subprocess.run([*as_root, "apt-get", "-qq", *arguments], stdout=sys.stderr, check=True)
    installed = VENV / REQUIREMENTS.name
    is_current = installed.exists() and installed.read_text() == REQUIREMENTS.read_text()
    if any(program.modules for program in programs) and not is_current:
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "-q", "-r", REQUIREMENTS], stdout=sys.stderr, check=True)
        shutil.copy(REQUIREMENTS, installed)


def is_installed(package: str) -> bool:
    query = subprocess.run(["dpkg-query", "-W", "-f", "${db:Status-Status}", package], capture_output=True)
    return query.stdout == b"installed"


def built(source: str) -> Path:
    """Where the source's executable goes. An edit changes the directory."""
    return BUILDS / hashlib.sha256((DRIVERS / source).read_bytes()).hexdigest()[:8] / Path(source).stem


def make_ready(program: Program) -> str | None:
    """Builds the program if need be. If it is absent, says what is missing."""
    if program.source:
        return build(program.source, program.libraries)
    if program.modules:
        if not PYTHON.exists():
            return f"no {PYTHON}"
        missing = subprocess.check_output([PYTHON, "-c", PRINT_MISSING, *program.modules], text=True).split()
        return f"no module {', '.join(missing)}" if missing else None
    executable = shlex.split(program.command)[0]
    return None if shutil.which(executable) else f"no {executable} on PATH"


def build(source: str, libraries: tuple[str, ...]) -> str | None:
    executable = built(source)
    if executable.exists():
        return None
    compiler = "cc" if source.endswith(".c") else "c++"
    if not shutil.which(compiler):
        return f"no {compiler} on PATH"
    executable.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-g", "-O1", "-w", str(DRIVERS / source), "-o", str(executable)]
    result = subprocess.run([*command, *(f"-l{name}" for name in libraries)], capture_output=True, text=True)
    return None if result.returncode == 0 else f"it does not build: {result.stderr.strip().splitlines()[0]}"
