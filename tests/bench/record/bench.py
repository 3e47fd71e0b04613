#!/usr/bin/env python3
"""Measures what evlog-record costs, and prints each figure beside its target.

usage: bench.py BUILD_DIR [RUNS]

Each time is the median of runs that take turns, and covers all of evlog-record: its start, the
command, and the joining of the trace. The exit status is 1 if a target is missed.
"""
import json
import os
import random
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional

HERE = Path(__file__).resolve().parent

FILL = """
    create table t as with recursive n(i) as
        (values (1) union all select i + 1 from n where i < 2000000)
    select i, printf('%020d', i * 2654435761 % 4294967291) as word from n;
"""
INDEX = "pragma threads = 2; create index by_word on t(word);"
SHORT_PROCESSES = 500


@dataclass
class Timing:
    wall: float
    cpu: float


def timed(command: list[str]) -> Timing:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Timing(wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def row(label: str, figure: str, target: str, is_met: Optional[bool], detail: str) -> None:
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"{label:<28}{figure:>8}{target:>9}  {verdict:<8}{detail}", flush=True)


class Bench:
    def __init__(self, build: Path, runs: int) -> None:
        self.build = build
        self.runs = runs
        self.record = [str(build / "tools/evlog-record"), "-o", "trace.evl", "--"]
        self.has_missed = False

    def summary(self) -> Any:
        """Fails unless the trace is whole."""
        command = [str(self.build / "tools/evlog-summary"), "--format", "json", "trace.evl"]
        return json.loads(subprocess.check_output(command))

    def operations(self) -> int:
        summary = self.summary()
        return int(sum(lock["tries"] for lock in summary["locks"])
                   + sum(call["calls"] for call in summary["calls"])
                   + summary["memory"]["allocations"])

    def compare(self, label: str, command: list[str], target: Optional[float],
                prepare: Callable[[], object] = lambda: None, runs: Optional[int] = None) -> None:
        alone: list[Timing] = []
        recorded: list[Timing] = []
        for _ in range(runs or self.runs):
            for timings, prefix in ((alone, []), (recorded, self.record)):
                prepare()
                timings.append(timed(prefix + command))
        wall, recorded_wall = (statistics.median(t.wall for t in ts) for ts in (alone, recorded))
        cpu, recorded_cpu = (statistics.median(t.cpu for t in ts) for ts in (alone, recorded))
        cost = 100 * (recorded_wall / wall - 1)
        is_met = None if target is None else cost <= target
        self.has_missed |= is_met is False
        row(label, f"{cost:+.1f}%", "" if target is None else f"{target:.0f}%", is_met,
            f"{wall:.2f} s alone; CPU {100 * (recorded_cpu / cpu - 1):+.1f}%; "
            f"{self.operations():,} operations in {Path('trace.evl').stat().st_size:,} B")

    def pigz(self) -> None:
        generator = random.Random(1)
        words = [generator.randbytes(generator.randint(1, 5)).hex() for _ in range(20_000)]
        Path("text").write_text(" ".join(generator.choices(words, k=1_000_000)) * 8)
        self.compare("pigz", ["pigz", "-c", "text"], 5)

    def sqlite3(self) -> None:
        sqlite = ["sqlite3", "-init", "/dev/null", "-batch"]
        subprocess.run([*sqlite, "table.db", FILL], check=True)

        def copy_table() -> None:
            shutil.copy("table.db", "work.db")
            os.sync()

        self.compare("sqlite3, index build", [*sqlite, "work.db", INDEX], 15, copy_table)
        # The worst case: nearly all that this does is allocate under a lock.
        self.compare("sqlite3, inserts", [*sqlite, "work.db", FILL], None,
                     lambda: Path("work.db").unlink(), runs=3)

    def lock_pair(self, label: str, flags: list[str], prefix: list[str], *arguments: str) -> None:
        def measure(command: list[str]) -> tuple[float, ...]:
            runs = [subprocess.check_output(command).split() for _ in range(self.runs)]
            return tuple(statistics.median(map(float, column)) for column in zip(*runs))

        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, "-O2", "-pthread", str(HERE / "lock_pair.c"), *flags,
                        "-o", "pair"], check=True)
        counter, alone, pairs = measure(["./pair", *arguments])
        _, recorded, _ = measure([*prefix, "./pair", *arguments])
        if sum(lock["tries"] for lock in self.summary()["locks"]) != pairs:
            sys.exit("the trace does not hold every pair")
        gain = (recorded - alone) / counter
        self.has_missed |= gain > 3
        row(label, f"{gain:+.2f} C", "3 C", gain <= 3,
            f"{alone:.1f} ns alone, {recorded:.1f} ns recorded; C is {counter:.1f} ns")

    def sampling(self) -> None:
        """What samples take from the thread, and all that they cost the recorder."""
        def share(options: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            command = [*self.record[:-1], "--options", options, "--", "./sampled"]
            interrupted_ns, own_ns = map(int, subprocess.check_output(command).split())
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
            all_ns = 1e9 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
            return 100 * (interrupted_ns + all_ns - own_ns) / own_ns

        compiler = shlex.split(os.environ.get("CC", "cc"))
        subprocess.run([*compiler, "-O2", str(HERE / "sampled.c"), "-o", "sampled"], check=True)
        pairs = [(share("sample=off"), share("sample=250hz")) for _ in range(min(self.runs, 5))]
        off = statistics.median(pair[0] for pair in pairs)
        on = statistics.median(pair[1] for pair in pairs)
        self.has_missed |= on - off > 1
        row("samples at 250 Hz, CPU", f"{on - off:+.2f}%", "1%", on - off <= 1,
            f"the aim is 0.3%; interruptions and the recorder take {off:.2f}% without samples")

    def short_processes(self, label: str, shell: str) -> None:
        """The CPU time that each adds, in itself and in the recorder."""
        command = [shell, "-c", "/bin/true; " * SHORT_PROCESSES + ":"]
        pairs = [(timed(command).cpu, timed(self.record + command).cpu) for _ in range(self.runs)]
        alone, recorded = (1000 * statistics.median(cpu) / SHORT_PROCESSES for cpu in zip(*pairs))
        if len(self.summary()["processes"]) <= SHORT_PROCESSES:
            sys.exit("the trace does not hold every process")
        self.has_missed |= recorded - alone > 0.8
        row(label, f"{recorded - alone:+.2f} ms", "0.8 ms", recorded - alone <= 0.8,
            f"{alone:.2f} ms of CPU alone")

    def run(self) -> None:
        library = self.build / "libevlog"
        print(f"{'RECORDING':<28}{'COST':>8}{'AT MOST':>9}")
        for program, measure in (("pigz", self.pigz), ("sqlite3", self.sqlite3)):
            if shutil.which(program):
                measure()
            else:
                print(f"{program} is not installed, so it is not measured")
        self.short_processes("a short process, by vfork", "dash")
        self.short_processes("  by fork and exec", "bash")
        self.sampling()
        self.lock_pair("lock pair, evlog-record", [], self.record)
        self.lock_pair("  on two threads at once", [], self.record, "two")
        self.lock_pair("lock pair, <evlog/mutex.h>",
                       ["-DWITH_WRAPPER", f"-I{HERE.parents[2]}/libevlog/include", f"-L{library}",
                        f"-Wl,-rpath,{library}", "-levlog"], ["env", "EVLOG=trace.evl"])


def main() -> int:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    bench = Bench(Path(sys.argv[1]).resolve(), int(sys.argv[2]) if len(sys.argv) == 3 else 9)
    with tempfile.TemporaryDirectory(prefix="evlog-bench-") as folder:
        os.chdir(folder)
        bench.run()
    return int(bench.has_missed)


if __name__ == "__main__":
    sys.exit(main())
