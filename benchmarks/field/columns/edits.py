"""Does replay catch wrong edits of the hot kernel, and call a harmless one rounding?"""

import json
import subprocess
import tempfile
import tomllib
from argparse import Namespace
from pathlib import Path
from typing import Any

from column import Cell, Column
from paths import HERE, HOME, PYTHON
from runs import TIMEOUT_SECONDS, RunFailed, Runner

EDITS = tomllib.loads((HERE / "edits.toml").read_text())
HARMLESS = "harmless"
# The most that cltop suggests for floats.
WIDEST_TOLERANCE = 1e-4
DIFFERS = 3


class UncachedRunner(Runner):
    """A program that finds its binaries in a cache has no source to capture. The driver keeps its own cache."""

    def environment(self) -> dict[str, str]:
        home = tempfile.mkdtemp(prefix="home-", dir=self.directory)
        return super().environment() | {"HOME": home, "POCL_CACHE_DIR": str(HOME / ".cache/pocl/kcache")}


def output_of(runner: Runner, command: list[Any], statuses: tuple[int, ...] = (0,)) -> str:
    words = [str(word) for word in command]
    result = subprocess.run(words, env=runner.environment(), capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    if result.returncode not in statuses:
        raise RunFailed(f"status {result.returncode} from {' '.join(words)}: {result.stderr.strip()[-500:]}")
    return result.stdout


def plant(runner: Runner, capture: Path, edits: dict[str, list[str]]) -> dict[str, Path]:
    """The edited sources. A library may choose other code on another device, so an edit may find no place."""
    original = capture.with_name("source") / "original.cl"
    output_of(runner, [runner.cltop, "replay", capture, "--write-source", original])
    text = original.read_text()
    sources = {name: original.with_stem(name) for name, (old, _) in edits.items() if old in text}
    for name, path in sources.items():
        path.write_text(text.replace(*edits[name]))
    return sources


def replay(runner: Runner, capture: Path, source: Path, tolerance: float = 0) -> dict[str, Any]:
    options = ["--json", "--no-gpm", "-d", "0:0", "--source", source, "--tolerance", tolerance]
    printed = output_of(runner, [runner.cltop, "replay", capture, *options], (0, DIFFERS))
    source.with_suffix(".json").write_text(printed)
    return json.loads(printed)


def suggested_tolerance(report: dict[str, Any]) -> float | None:
    differences = [buffer["difference"] for buffer in report["buffers"] if buffer["difference"]]
    shares = [difference["rounding_tolerance"] for difference in differences if difference["beyond_tolerance"]]
    return max(shares) if shares and all(shares) else None


def judge(runner: Runner, capture: Path, sources: dict[str, Path], report: dict[str, Any]) -> dict[str, str]:
    """Of cltop's report it takes only the buffers' types."""
    types = {buffer["argument"]: buffer["type"] for buffer in report["buffers"] if buffer["argument"] is not None}
    command = [PYTHON, HERE / "judge_edits.py", capture, json.dumps(types), *sources.values()]
    return dict(zip(sources, output_of(runner, command).split(), strict=True))


def measure(runner: Runner, _: Namespace) -> Cell:
    program = runner.program
    edits = EDITS.get(program.name) or EDITS.get(program.name.partition("-")[0])
    if not edits:
        return Cell("no source")
    uncached = UncachedRunner(program, runner.cltop, runner.device, runner.directory)
    run = uncached.traced(work=0.25, options=["--capture", program.hot_kernel, "--capture-to", "hot.clcap"])
    capture = run.directory / "hot.clcap"
    sources = plant(runner, capture, edits)
    if HARMLESS not in sources:
        return Cell("other code")
    harmless = replay(runner, capture, sources[HARMLESS])
    if not harmless["change"]["original_matches"]:
        return Cell("DIFFERS", [f"the unchanged kernel does not match {capture}"])
    truths, suggested = judge(runner, capture, sources, harmless), suggested_tolerance(harmless)

    wrong = [name for name, truth in truths.items() if name != HARMLESS and truth in ("wrong", "integers")]
    reports = {name: replay(runner, capture, sources[name], suggested or WIDEST_TOLERANCE) for name in wrong}
    missed = [name for name, report in reports.items() if report["matches"] or suggested_tolerance(report)]
    failures = [f"the wrong edit {sources[name]} passes as rounding" for name in missed]
    failures += [] if wrong else [f"no wrong edit changes the output of {capture}"]
    if harmless["matches"] or suggested:
        outcome = f"{suggested:.0e}" if suggested else "matches"
    else:
        outcome = "integers" if truths[HARMLESS] == "integers" else "DIFFERS"
        failures += [f"{sources[HARMLESS]} is not called rounding"] if outcome == "DIFFERS" else []
    return Cell(f"{len(wrong) - len(missed)} of {len(wrong)}, {outcome}", failures)


COLUMN = Column("edits", measure, width=16, is_default=False)
