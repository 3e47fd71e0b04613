"""Runs the benchmark's programs, and prints tables."""
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent

# The events of one run of each workload.
EVENTS = {"phases": 20_000_000, "messages": 10_000_000, "nested": 5_000_000, "mixed": 5_000_000,
          "made-name": 10_000_000, "text": 10_000_000, "lines": 3_200_000, "replay": 3_200_000}


def printed(*command):
    """The JSON that a program prints."""
    return json.loads(subprocess.check_output([str(word) for word in command]))


def timed(*command, quietly=False):
    """Runs a program, and gives its wall and CPU nanoseconds."""
    begin = time.perf_counter_ns()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                               stderr=subprocess.DEVNULL if quietly else None)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter_ns() - begin
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return {"wall": wall, "cpu": (usage.ru_utime + usage.ru_stime) * 1e9}


def measured(*command, prints_json=False):
    """Its wall nanoseconds and peak bytes of memory, and the figures that it prints, if any.

    GNU time reports the memory, since a child of Python would start with Python's own.
    """
    begin = time.perf_counter_ns()
    done = subprocess.run(["time", "-f", "%M", *map(str, command)], check=True,
                          stdout=subprocess.PIPE if prints_json else subprocess.DEVNULL,
                          stderr=subprocess.PIPE)
    figures = {"wall": time.perf_counter_ns() - begin,
               "memory": int(done.stderr.split()[-1]) * 1024}
    return figures | (json.loads(done.stdout) if prints_json else {})


def peak_memory(*command):
    return measured(*command)["memory"]


def heading(title, *columns):
    print(f"\n{title:<44}" + "".join(f"{column:>10}" for column in columns), flush=True)


def skip(what, why):
    print(f"  {what}: SKIPPED, {why}", flush=True)


def row(label, *figures, digits=2):
    cells = [f"{f:10.{digits}f}" if isinstance(f, float) else f"{f:>10}" for f in figures]
    print(f"  {label:<42}" + "".join(cells), flush=True)


class Bench:
    def __init__(self, build, folder, runs, extra_peers, logs, lua=None, first_recorder=None):
        self.build, self.folder, self.runs, self.extra_peers = build, folder, runs, extra_peers
        self.logs, self.lua, self.first_recorder = logs, lua, first_recorder
        self.trace = folder / "trace.evl"
        self.missed = []

    def program(self, name):
        return self.build / "tests" / "bench" / "writer" / name

    def tool(self, name):
        return self.build / "tools" / f"evlog-{name}"

    def compile_replay(self, name, source, length):
        """writer/throughput.c with `source` as its REPLAY, linked with the shared library."""
        program, library = self.folder / name, self.build / "libevlog"
        program.with_suffix(".c").write_text(source)
        subprocess.run(["cc", "-O2", "-pthread", "-D_GNU_SOURCE", '-DTRACER="with_evlog.h"',
                        f'-DREPLAY="{program}.c"', f"-DREPLAY_LENGTH={length}",
                        "-I", HERE.parents[1] / "libevlog" / "include", "-o", program,
                        HERE / "writer" / "throughput.c", HERE / "writer" / "workloads.c",
                        "-L", library, f"-Wl,-rpath,{library}", "-levlog"], check=True)
        return program

    def counter(self):
        return printed(self.program("throughput-evlog"), "counter", 1, 2_000_000, 0)["call"]

    def medians(self, measure, in_c=("call", "thread", "wall", "cpu")):
        """Each run has its own C, since the CPU's speed drifts."""
        runs = []
        for _ in range(self.runs):
            before = self.counter()
            figures = measure()
            c = min(before, self.counter())
            runs.append({"c": c} | {k: v / c if k in in_c else v for k, v in figures.items()})
        return {key: statistics.median(run[key] for run in runs) for key in runs[0]}

    def peer(self, program, workload, threads, events, size=0):
        """One run of a build of writer/throughput.c."""
        log = self.folder / "peer.log"
        # Some tracers print remarks of their own.
        lines = subprocess.check_output([program, workload, str(threads), str(events), str(size),
                                         log], text=True).splitlines()
        figures = json.loads(next(line for line in lines if line.startswith("{")))
        # Some tracers add to the name that they are given.
        files = list(self.folder.glob("peer.log*"))
        figures["bytes"] = sum(path.stat().st_size for path in files) / figures["events"]
        for path in files:
            path.unlink()
        return figures

    def peers_with(self, workload):
        """The programs given by --peer that have a workload, by their names."""
        return {path.name: path for path in self.extra_peers
                if workload in subprocess.check_output([path, "list"], text=True).split()}

    def evlog(self, workload, threads=1, events=None, size=0, program=None):
        """One run, whose trace is read back."""
        self.trace.unlink(missing_ok=True)
        figures = printed(program or self.program("throughput-evlog"), workload, threads,
                          events or EVENTS[workload], size, self.trace)
        figures["bytes"] = self.trace.stat().st_size / figures["events"]
        summary = printed(self.tool("summary"), "--format", "json", self.trace)
        if (summary["events"], summary["dropped"]) != (figures["events"], 0):
            raise SystemExit(f"{workload}: wrote {figures['events']} events, "
                             f"read {summary['events']}, and {summary['dropped']} were dropped")
        return figures

    def untraced(self, workload, events):
        return printed(self.program("throughput-evlog"), workload, 1, events, 0)

    def target(self, label, figure, must, aim="", at_least=False, digits=2):
        holds = figure >= must if at_least else figure <= must
        row(label, float(figure), f"{'>=' if at_least else '<='} {must}", str(aim),
            "" if holds else "MISSED", digits=digits)
        if not holds:
            self.missed.append(label)
