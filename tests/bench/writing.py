"""What an event costs the traced program."""
import os
import tempfile
from unittest import mock

from measure import EVENTS, heading, printed, row

# For each figure: what must hold, and the aim.
TARGETS = {
    "phases": {"call": (1.1, 1.0), "wall": (1.25, 1.03), "cpu": (1.35, 1.2), "bytes": (0.4, 0.15)},
    "messages": {"call": (1.1, 1.0), "wall": (1.5, 1.03), "cpu": (1.75, 1.5), "bytes": (2.0, 1.6)},
}
LABELS = {"call": "the call, C", "wall": "wall time, C", "cpu": "CPU, C", "bytes": "bytes"}
IDLE_SECONDS = 5


def targets(bench):
    heading(f"writing (C = {bench.counter():.1f} ns)", "evlog", "must", "aim")
    for workload, limits in TARGETS.items():
        figures = bench.medians(lambda: bench.evlog(workload))
        for key, (must, aim) in limits.items():
            bench.target(f"{workload}: {LABELS[key]}", figures[key], must, aim)

    off = bench.medians(lambda: bench.untraced("phases", 200_000_000))
    bench.target("tracing off: the call, C", off["call"], 0.06, 0.01, digits=3)
    bench.target("a name that is not a literal: the call, C",
                 bench.medians(lambda: bench.evlog("made-name"))["call"], 2.5)
    bench.target("evlog_printf of two integers: the call, C",
                 bench.medians(lambda: bench.evlog("text"))["call"], 2)

    latency = bench.program("latency")
    bench.target("open, one event and close, ms",
                 printed(latency, "open", bench.trace, 101)["p50"] / 1e6, 2)
    idle = printed(latency, "idle", bench.trace, IDLE_SECONDS)["cpu"] / (IDLE_SECONDS * 1e9)
    bench.target("an idle process, % of a core", 100 * idle, 0.1, digits=3)


def control(bench):
    """What events cost that are switched off, and how soon a command holds."""
    latency = bench.program("latency")

    def under(options, *command):
        bench.trace.unlink(missing_ok=True)
        with mock.patch.dict(os.environ, EVLOG_OPTIONS=options):
            return printed(*command)

    def calls(options, workload, events=100_000_000):
        return under(options, bench.program("throughput-evlog"), workload, 1, events, 0,
                     bench.trace)

    def paused():
        return {"ratio": calls("start=paused", "phases")["call"]
                / bench.untraced("phases", 100_000_000)["call"]}

    heading("control", "evlog", "must")
    # A call that takes a cycle or two differs by this much from run to run.
    bench.target("paused over no trace: the call", bench.medians(paused)["ratio"], 1.2)
    for workload in ["phases", "messages", "text"]:
        bench.target(f"{workload}, switched off: the call, C",
                     bench.medians(lambda: calls("disable=*", workload))["call"], 0.35)
    for workload, limits in TARGETS.items():
        bench.target(f"{workload}, another name off: the call, C", bench.medians(
            lambda: calls("disable=other", workload, EVENTS[workload]))["call"], limits["call"][0])
    idle = under("start=paused", latency, "idle", bench.trace, IDLE_SECONDS)["cpu"]
    bench.target("a paused process, % of a core", 100 * idle / (IDLE_SECONDS * 1e9), 0.1, digits=3)
    delays = printed(latency, "control", bench.trace, bench.tool("ctl"), 100)
    bench.target("from the start of evlog-ctl to its effect, ms", delays["p99"] / 1e6, 20)


def fields(bench):
    """Three numbers by evlog_emit_fields, over an evlog_emit of the same struct."""
    def ratios():
        listed, whole = (bench.evlog(workload, events=EVENTS["messages"])
                         for workload in ["fields", "struct"])
        return {key: listed[key] / whole[key] for key in ["call", "cpu", "bytes"]}

    heading("evlog_emit_fields over evlog_emit", "evlog", "must")
    figures = bench.medians(ratios, in_c=())
    bench.target("three numbers: the call", figures["call"], 1.15)
    bench.target("three numbers: CPU", figures["cpu"], 1.15)
    # Two runs differ by a few percent in the bytes that their times take.
    bench.target("three numbers: bytes", figures["bytes"], 1.03)


def threads(bench):
    heading("threads", "call, C", "wall, C", "CPU, C", "bytes")
    results = {}
    for workload in ["phases", "messages", "nested", "mixed"]:
        base = bench.medians(lambda: bench.untraced(workload, EVENTS[workload]))
        row(f"{workload}, tracing off", base["call"], base["wall"], base["cpu"])
        for count in [1, 2, 16]:
            figures = results[workload, count] = bench.medians(lambda: bench.evlog(workload, count))
            row(f"{workload}, {count} thread{'s' * (count > 1)}", *(figures[k] for k in LABELS))

    heading("scaling", "evlog", "must")
    for workload in TARGETS:
        one, two, sixteen = (results[workload, count] for count in [1, 2, 16])
        bench.target(f"{workload}: CPU, 2 threads over 1", two["cpu"] / one["cpu"], 1.2)
        bench.target(f"{workload}: throughput, 16 threads over 2", two["wall"] / sixteen["wall"], 1,
                     at_least=True)

        def sustained():
            """The runs above last a tenth of a second, in which starting 16 threads shows."""
            few, many = (bench.evlog(workload, count, 10 * EVENTS[workload]) for count in [2, 16])
            return {"ratio": few["wall"] / many["wall"]}

        bench.target(f"{workload}: the same, 10 times the events",
                     bench.medians(sustained)["ratio"], 1, at_least=True)


def latency(bench):
    """The gapped run on disk is long enough for the kernel to write the live file back."""
    program = bench.program("latency")
    bench.trace.unlink(missing_ok=True)
    heading("single calls with a clock reading, ns", "p50", "p99", "p99.9", "worst")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        for label, count, gap in [("back to back", 10**7, 0), ("100 us apart", 400_000, 10**5)]:
            fewer = count // 8 if gap else count
            row(f"{label}, no call", *printed(program, "clock", fewer, gap).values())
            for place, options in [("disk", ""), ("tmpfs", f"buffer-dir={memory}")]:
                figures = printed(program, "calls", bench.trace, options,
                                  fewer if options else count, gap)
                row(f"{label}, live file on {place}", *figures.values())
