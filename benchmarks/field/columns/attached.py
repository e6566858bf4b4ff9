"""Is the output the same if cltop attaches and detaches again and again, from the loader's loading to the exit?"""

import json
import os
import subprocess
import time
from argparse import Namespace
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from column import Cell, Column
from runs import RunFailed, Runner, launches

from .traced import compare

ATTACHED_SECONDS = 0.25
DETACHED_SECONDS = 0.03
TIMEOUT_SECONDS = 60
# On a fast device, the launches may be over before an attachment begins.
WORK_TO_TRY = (1, 4, 16)


def opencl_processes(session: int) -> list[int]:
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(process.name)) == session and b"libOpenCL" in (process / "maps").read_bytes():
                found.append(int(process.name))
    return found


@dataclass
class Attacher:
    runner: Runner
    attempts: int = 0

    def __call__(self, session: int, directory: Path) -> None:
        """A refusal is no fault, since the process may have no driver yet, or be ending."""
        time.sleep(DETACHED_SECONDS)
        for pid in opencl_processes(session):
            self.attempts += 1
            options = ["--no-tui", "--duration", str(ATTACHED_SECONDS), "-o", f"attachment-{self.attempts}.json"]
            with (directory / "attachments.log").open("a") as log:
                try:
                    subprocess.run(
                        [self.runner.cltop, "attach", str(pid), *options],
                        cwd=directory,
                        env=self.runner.environment(),
                        stdout=log,
                        stderr=log,
                        timeout=TIMEOUT_SECONDS,
                    )
                except subprocess.TimeoutExpired:
                    raise RunFailed(f"cltop attach hung: see {log.name}") from None


def measure(runner: Runner, _options: Namespace) -> Cell:
    # Filling the kernel caches under hundreds of attachments would take minutes.
    _ = runner.reference
    for work in WORK_TO_TRY:
        run = runner.untraced(work, Attacher(runner))
        cell = compare(runner, run, work)
        snapshots = (json.loads(file.read_text()) for file in run.directory.glob("attachment-*.json"))
        if cell.failures or any(map(launches, snapshots)):
            return cell
    raise RunFailed(f"no attachment saw a launch: see {run.directory}/attachments.log")


COLUMN = Column("attached", measure)
