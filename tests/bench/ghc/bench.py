#!/usr/bin/env python3
"""Measures evlog's tools on two GHC eventlogs of about 100 MB, beside ghc-events and zstd.

Needs Debian's ghc, libghc-ghc-events-dev, zstd and time. Exits with 1 if a target is missed.
"""
import argparse
import hashlib
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MIB = 1 << 20
PACKAGES = {"ghc": "ghc", "ghc-events": "libghc-ghc-events-dev", "zstd": "zstd", "time": "time"}

Command = list[str | Path]


class Workload(NamedTuple):
    program: str
    argument: int
    about: str


WORKLOADS = [
    Workload("Loader", 4400, "mostly user messages"),
    Workload("Server", 500_000, "mostly short phases and thread switches"),
]


class Result(NamedTuple):
    name: str
    measured: str
    target: str
    met: bool


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.wall_s:6.2f} s {self.cpu_s:6.2f} s CPU {self.peak_bytes / MIB:7.1f} MiB"


def run_once(command: Command) -> Cost:
    """GNU time reports the peak, since a child of Python would start with Python's own."""
    with tempfile.NamedTemporaryFile("r") as figures:
        start = time.perf_counter()
        subprocess.run(["time", "-o", figures.name, "-f", "%U %S %M", *command], check=True,
                       stdout=subprocess.DEVNULL)
        wall_s = time.perf_counter() - start
        user_s, system_s, peak_kib = figures.read().split()
    return Cost(wall_s, float(user_s) + float(system_s), int(peak_kib) * 1024)


def measure(label: str, command: Command, runs: int) -> Cost:
    costs = [run_once(command) for _ in range(runs)]
    cost = Cost(statistics.median(each.wall_s for each in costs),
                statistics.median(each.cpu_s for each in costs),
                max(each.peak_bytes for each in costs))
    print(f"{label:<24}{cost}", flush=True)
    return cost


def output_digest(command: Command) -> tuple[bytes, int]:
    """The hash of a command's output, and its lines."""
    digest, lines = hashlib.sha256(), 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        while chunk := process.stdout.read(MIB):
            digest.update(chunk)
            lines += chunk.count(b"\n")
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return digest.digest(), lines


def make_log(workload: Workload, folder: Path) -> tuple[Path, str]:
    """The eventlog, and what the runtime's own -s says."""
    program, log = folder / workload.program, folder / "run.eventlog"
    subprocess.run(["ghc", "-v0", "-O", "-threaded", "-eventlog", "-rtsopts", "-outputdir", folder,
                    "-o", program, Path(__file__).with_name(workload.program + ".hs")], check=True)
    run = subprocess.run([program, str(workload.argument), "+RTS", "-N2", "-l", f"-ol{log}", "-s"],
                         check=True, capture_output=True, text=True)
    return log, run.stderr


def agrees_with_runtime(summary: Path, log: Path, stats: str) -> bool:
    gc = json.loads(subprocess.check_output([summary, "--format", "json", log]))["gc"]
    ours = [gc[key + "_bytes"] for key in ("allocated", "copied", "max_residency", "max_slop")]
    ours += [row[key] for row in gc["generations"] for key in ("collections", "parallel")]
    theirs = re.findall(r"([\d,]+) (?:bytes (?:allocated|copied|maximum)|colls|par )", stats)
    return ours == [int(figure.replace(",", "")) for figure in theirs]


def benchmark(tools: Path, workload: Workload, folder: Path, runs: int) -> list[Result]:
    dump, trace, packed = tools / "evlog-dump", folder / "run.evl", folder / "run.zst"
    log, stats = make_log(workload, folder)
    digest, events = output_digest([dump, log])
    print(f"{workload.program}, {workload.about}: {log.stat().st_size / 1e6:.1f} MB, "
          f"{events:,} events\n")

    peer = measure("ghc-events show", ["ghc-events", "show", log], 1)
    ours = measure("evlog-dump", [dump, log], runs)
    measure("evlog-summary", [tools / "evlog-summary", log], runs)
    measure("evlog-convert", [tools / "evlog-convert", log, "-o", trace], 1)
    measure("zstd -3", ["zstd", "-q", "-3", log, "-o", packed], 1)
    measure("evlog-dump of the evl", [dump, trace], runs)

    speed, cpu_speed = peer.wall_s / ours.wall_s, peer.cpu_s / ours.cpu_s
    size, zstd_size = trace.stat().st_size, packed.stat().st_size
    same = output_digest([dump, trace])[0] == digest
    exact = agrees_with_runtime(tools / "evlog-summary", log, stats)
    return [
        Result("dump speed", f"{speed:.1f}x ghc-events ({cpu_speed:.1f}x by CPU)", "15x or more",
               speed >= 15),
        Result("dump memory", f"{ours.peak_bytes / MIB:.1f} MiB", "under 64 MiB",
               ours.peak_bytes < 64 * MIB),
        Result("converted size",
               f"1/{zstd_size / size:.2f} of zstd -3 ({size / 1e6:.2f} of "
               f"{zstd_size / 1e6:.2f} MB)",
               "1/3 at most", 3 * size <= zstd_size),
        Result("converted dump", "the same" if same else "different", "the same", same),
        Result("+RTS -s figures", "exact" if exact else "different", "exact", exact),
    ]


def print_results(results: list[Result]) -> None:
    verdicts = {True: "ok", False: "MISSED"}
    print(f"\n{'':<17}{'MEASURED':<42}TARGET")
    for result in results:
        print(f"{result.name:<17}{result.measured:<42}{result.target:<15}{verdicts[result.met]}")
    print(flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="meson's build folder")
    parser.add_argument("--runs", type=int, default=5, help="of each quick command (default 5)")
    options = parser.parse_args()
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program)]
    if missing:
        sys.exit("install these Debian packages first: " + " ".join(missing))
    missed = False
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory(prefix="evlog-bench-") as folder:
            results = benchmark(options.build / "tools", workload, Path(folder), options.runs)
        print_results(results)
        missed |= any(not result.met for result in results)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
