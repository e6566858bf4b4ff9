"""Sets `cltop bench` beside clpeak, and on an NVIDIA card beside CUDA, and judges the targets.

    python3 benchmarks/peaks CLPEAK [--cltop PATH] [-d DEVICE]

It needs only Python's standard library. The exit status is 1 if a target is missed.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import libcuda

Figures = dict[str, float]

CLPEAK_TESTS = {
    "compute.fp32": "single_precision_compute",
    "compute.fp64": "double_precision_compute",
    "compute.int32": "integer_compute",
    "memory.global": "global_memory_bandwidth",
    "memory.local": "local_memory_bandwidth",
}
# Two measurements of one hardware limit differ by about this much.
NOISE = 0.005
# The most by which a GPU's runs may differ. A CPU shares its cores with the rest of the system.
SPREAD = 0.03


@dataclass
class Run:
    seconds: float
    figures: Figures


def timed(command: list[str]) -> tuple[float, str]:
    start = time.monotonic()
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return time.monotonic() - start, output


def find_device(cltop: str, wanted: str) -> dict[str, Any]:
    return json.loads(timed([cltop, "devices", wanted, "--json"])[1])["devices"][0]


def run_cltop(cltop: str, device: str, snapshot: Path) -> Run:
    """A sweep's figure is its largest size, which is the one that no cache holds."""
    seconds, _ = timed([cltop, "bench", "-d", device, "-o", str(snapshot)])
    rows = [row for row in json.loads(snapshot.read_text())["benchmarks"] if row["status"] == "ok"]
    rows.sort(key=lambda row: row["size_bytes"] or 0)
    return Run(seconds, {row["name"]: row["median"] for row in rows})


def run_clpeak(clpeak: str, device: str, results: Path) -> Run:
    """A test's figure is the best of its vector widths."""
    platform, index = device.split(":")
    choice = ["--opencl", "--cl-platform", platform, "--cl-device", index]
    seconds, _ = timed([clpeak, *choice, "--json-file", str(results)])
    entries = [entry for entry in json.loads(results.read_text())["entries"] if "value" in entry]
    values = {
        name: [entry["value"] for entry in entries if entry["test"] == test]
        for name, test in CLPEAK_TESTS.items()
    }
    return Run(seconds, {name: max(found) for name, found in values.items() if found})


def line(cells: list[str], verdict: str) -> None:
    print(f"{cells[0]:24}" + "".join(f"{cell:>12}" for cell in cells[1:]) + f"  {verdict}")


def compare(
    name: str, runs: list[Run], peer: str, theirs: float, least: float, most_spread: float
) -> bool:
    ours = [run.figures[name] for run in runs if name in run.figures]
    if len(ours) < len(runs):
        line([name], "MISSED: cltop gave no reliable figure")
        return False
    median = statistics.median(ours)
    ratio, spread = median / theirs, max(ours) / min(ours) - 1
    checks = {"ratio": ratio >= least, "spread": spread <= most_spread}
    missed = [what for what, holds in checks.items() if not holds]
    figures = [f"{median:,.1f}", peer, f"{theirs:,.1f}", f"{ratio:.3f}", f"{least:.3f}"]
    line([name, *figures, f"{spread:.1%}"], f"MISSED: {', '.join(missed)}" if missed else "met")
    return not missed


def judge(is_cpu: bool, runs: list[Run], clpeak: Run, cuda_runs: list[Figures]) -> bool:
    line(["", "cltop", "peer", "its figure", "ratio", "target", "runs differ"], "")
    seconds, most = statistics.median(run.seconds for run in runs), 15 if is_cpu else 10
    met = [seconds <= most]
    times = [f"{seconds:.1f}", "clpeak", f"{clpeak.seconds:.1f}", f"{seconds / clpeak.seconds:.3f}"]
    line(["whole suite, s", *times, f"{most} s", ""], "met" if met[0] else "MISSED")
    for name, theirs in clpeak.figures.items():
        least = (4 if name == "compute.fp32" else 1) if is_cpu else 1 - NOISE
        met.append(compare(name, runs, "clpeak", theirs, least, math.inf if is_cpu else SPREAD))
    for name in cuda_runs[0] if cuda_runs else []:
        theirs = statistics.median(figures[name] for figures in cuda_runs)
        met.append(compare(name, runs, "CUDA", theirs, 0.97, SPREAD))
    for name in cuda_runs[0] if cuda_runs else []:
        theirs = [figures[name] for figures in cuda_runs]
        print(f"CUDA's own runs of {name} differ by {max(theirs) / min(theirs) - 1:.1%}")
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(prog="peaks", description=__doc__.splitlines()[0])
    parser.add_argument("clpeak", help="the path of clpeak 2")
    parser.add_argument("--cltop", default="target/release/cltop", help="default: %(default)s")
    parser.add_argument("-d", "--device", default="gpu", help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=5, choices=range(1, 21), metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep each run's JSON here")
    args = parser.parse_args()

    device = find_device(args.cltop, args.device)
    print(f"{device['name']}, {device['platform_name']} {device['driver_version']}", flush=True)
    is_nvidia = device["vendor"] == "nvidia" and device["type"] == "gpu"
    with tempfile.TemporaryDirectory() as name:
        directory = args.keep or Path(name)
        directory.mkdir(parents=True, exist_ok=True)
        # This run only fills the driver's cache of compiled kernels.
        run_cltop(args.cltop, device["id"], directory / "cltop-cold.json")
        runs, cuda_runs = [], []
        # They alternate, so that a busy PCIe link affects both equally.
        for number in range(1, args.runs + 1):
            runs.append(run_cltop(args.cltop, device["id"], directory / f"cltop-{number}.json"))
            if is_nvidia:
                cuda_runs.append(libcuda.measure(device["uuid"]))
        clpeak = run_clpeak(args.clpeak, device["id"], directory / "clpeak.json")
    return 0 if judge(device["type"] == "cpu", runs, clpeak, cuda_runs) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"peaks: {error}")
