"""Every event call through each language, and every way to read a trace."""
import ctypes
import os
import subprocess
import sys
import time

import logs
import real
from measure import HERE, heading, measured, printed, row

SMALL, USUAL, LARGE = 2_000, 2_000_000, 20_000_000
FFI_EVENTS = 400_000

DUMPS = [[], ["--date"], ["--source"], ["--stacks"], ["--format", "jsonl"], ["--format", "csv"],
         ["--format", "csv", "--columns"]]
FILTERS = [["--thread", "*"], ["--name", "*re*"], ["--exclude", "*e*"], ["--inside", "*r*"],
           ["--level", "warn"], ["--kind", "counter"], ["--from", "-1ms"],
           ["--min-duration", "1ms"], ["--where", "bytes>4000"]]
SUMMARIES = [[], ["--format", "json"], ["--format", "html"], ["--by-thread"], ["--by", "name"],
             ["--every", "10ms"], ["--histogram"]]
EXPORTS = ["evl", "perfetto", "chrome", "folded", "pprof", "otlp"]


def program(bench, name):
    return bench.build / "tests" / "bench" / "features" / name


def compile_as_cpp(bench):
    path, library = bench.folder / "calls-cpp", bench.build / "libevlog"
    subprocess.run(["c++", "-O2", "-pthread", "-xc++", HERE / "features" / "calls.c", "-o", path,
                    "-I", HERE.parents[1] / "libevlog" / "include",
                    "-L", library, f"-Wl,-rpath,{library}", "-levlog"], check=True)
    return path


def through_ctypes(bench):
    """The nanoseconds of a call from Python, and what it costs more while a trace is open."""
    library = ctypes.CDLL(str(bench.build / "libevlog" / "libevlog.so"))

    def loop():
        start = time.thread_time_ns()
        for _ in range(FFI_EVENTS):
            library.evlog_emit(b"received", b"sixteen bytes...", 16)
        return (time.thread_time_ns() - start) / FFI_EVENTS

    untraced = loop()
    bench.trace.unlink(missing_ok=True)
    if library.evlog_open(bytes(bench.trace), None):
        raise SystemExit("cannot open a trace through ctypes")
    traced = loop()
    library.evlog_close()
    return {"untraced": untraced, "added": traced - untraced}


def calls(bench):
    languages = [program(bench, "calls-c"), compile_as_cpp(bench),
                 program(bench, "calls-functions")]
    offered = [subprocess.check_output([path, "list"], text=True).split() for path in languages]

    def run(path, feature, events):
        def once():
            bench.trace.unlink(missing_ok=True)
            return measured(path, feature, events, bench.trace, prints_json=True)
        return bench.medians(once)

    heading("calls: thread CPU of an event, in C", "C", "C++", "functions", "C: small",
            "10x", "10x: CPU", "10x: MiB", "bytes")
    for feature in offered[0]:
        usual = [run(path, feature, USUAL)["thread"] if feature in features else "-"
                 for path, features in zip(languages, offered)]
        small, large = (run(languages[0], feature, events) for events in (SMALL, LARGE))
        row(feature, *usual, small["thread"], large["thread"], large["cpu"],
            large["memory"] / 2**20, bench.trace.stat().st_size / LARGE)
    heading("evlog_emit through Python's ctypes, in C", "no trace", "added")
    figures = bench.medians(lambda: through_ctypes(bench), in_c=("untraced", "added"))
    row("an event", figures["untraced"], figures["added"])


def make_traces(bench):
    """A server of three sizes, a recording of Python, and real log lines if there are any."""
    traces = {}
    for label, events in ("small", SMALL), ("server", USUAL), ("10x", LARGE):
        traces[label] = bench.folder / f"{label}.evl"
        subprocess.run([bench.program("server"), "everything", traces[label], str(events)],
                       check=True, stdout=subprocess.DEVNULL)
    traces["Python"] = bench.folder / "python.evl"
    subprocess.run([bench.tool("record"), "--quiet", "-o", traces["Python"], "--", sys.executable,
                    "-c", real.JSON_ROUND_TRIP], env=os.environ | {"PYTHONMALLOC": "malloc"},
                   check=True)
    if replay := logs.replay_program(bench):
        bench.evlog("replay", program=replay)
        traces["logs"] = bench.trace.rename(bench.folder / "logs.evl")
    return traces


def count_events(bench, path):
    summary = printed(bench.tool("summary"), "--format", "json", path)
    return summary["events"] + summary["probe_events"]


def ways_to_read(bench):
    """Each one's label and command. The filters keep few events, so they mostly show their cost."""
    for mode in "events", "values", "summary":
        yield f"library: {mode}", [program(bench, "library"), mode]
    for tool, choices in ("dump", DUMPS + FILTERS), ("summary", SUMMARIES):
        for options in choices:
            yield " ".join([tool, *options]), [bench.tool(tool), *options]
    for export in EXPORTS:
        yield f"convert --format {export}", [bench.tool("convert"), "--format", export]


def tools(bench):
    """There are many commands, so each runs only once on each trace."""
    traces = make_traces(bench)
    events = {label: count_events(bench, path) for label, path in traces.items()}
    others = list(traces)[1:]
    c = bench.counter()

    heading("reading: wall time of an event, in C", *others, "small, ms", "MiB", "10x: MiB")
    for label, command in ways_to_read(bench):
        runs = {name: measured(*command, path) for name, path in traces.items()}
        row(label, *(runs[name]["wall"] / events[name] / c for name in others),
            runs["small"]["wall"] / 1e6, runs["server"]["memory"] / 2**20,
            runs["10x"]["memory"] / 2**20, digits=1)
