"""The same workloads through other tracers."""
import contextlib
import functools
import os
import shutil
import subprocess
import time
from pathlib import Path

import logs
from measure import EVENTS, HERE, heading, printed, row, skip, timed

SIZED_BYTES = 256 << 20

# What version 1.0.0 reached, by the size of a message.
LEAST_RATIOS = {64: 3.9, 256: 2.0, 1024: 1.1, 4096: 1.1}


def cpu_of_tree(pid):
    """The CPU nanoseconds of a running process and its descendants."""
    total = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        total += sum(cpu_of_tree(child) for child in (task / "children").read_text().split())
    # The clock id of another process's CPU time, as clock_getcpuclockid() makes it.
    return total + time.clock_gettime_ns(~int(pid) << 3 | 2)


@contextlib.contextmanager
def lttng_daemon(bench):
    os.environ.update(LTTNG_HOME=str(bench.folder), LTTNG_UST_ALLOW_BLOCKING="1")
    daemon = subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"])
    try:
        while subprocess.run(["lttng", "--no-sessiond", "list"], capture_output=True).returncode:
            if daemon.poll() is not None:
                raise SystemExit("lttng-sessiond did not start; is another one running?")
            time.sleep(0.1)
        yield functools.partial(lttng, bench, daemon)
    finally:
        daemon.terminate()
        daemon.wait()


def lttng(bench, daemon, workload, threads, events, size=0):
    """It blocks when its buffers are full, as evlog does. The CPU time includes its daemons."""
    def control(*words):
        subprocess.run(["lttng", "--no-sessiond", *words], check=True, stdout=subprocess.DEVNULL)

    output = bench.folder / "lttng"
    control("create", "evlog-bench", f"--output={output}")
    control("enable-channel", "--userspace", "--blocking-timeout=inf", "--subbuf-size=1M",
            "--num-subbuf=8", "all")
    control("enable-event", "--userspace", "--channel=all", "bench:*")
    control("start")
    cpu = cpu_of_tree(daemon.pid)
    figures = printed(bench.program("throughput-lttng"), workload, threads, events, size, output)
    control("stop")
    figures["cpu"] += (cpu_of_tree(daemon.pid) - cpu) / figures["events"]
    control("destroy")
    size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    shutil.rmtree(output)
    return figures | {"bytes": size / figures["events"]}


@functools.cache
def ghc_program(bench):
    program = bench.folder / "throughput-ghc"
    subprocess.run(["ghc", "-v0", "-O2", "-eventlog", "-rtsopts", "-o", program,
                    "-outputdir", bench.folder / "ghc", HERE / "writer" / "Throughput.hs"],
                   check=True)
    return program


def ghc(bench, workload, threads, events, size=0):
    """Its log is flushed at exit, so the whole process is timed. It has no figure for the call."""
    log = bench.folder / "trace.eventlog"
    figures = timed(ghc_program(bench), workload, events, size, "+RTS", "-lu", f"-ol{log}")
    figures = {"wall": figures["wall"], "cpu": figures["cpu"], "bytes": log.stat().st_size}
    log.unlink()
    return {key: figure / events for key, figure in figures.items()}


def compare(bench):
    with lttng_daemon(bench) as run_lttng:
        # These take several times as long, and so get fewer events.
        slow = {
            "GHC's eventlog": functools.partial(ghc, bench),
            "clock_gettime and fwrite":
                functools.partial(bench.peer, bench.program("throughput-fwrite")),
            "LTTng-UST": run_lttng,
        }
        for workload, threads in [("phases", 1), ("messages", 1), ("nested", 1), ("mixed", 1),
                                  ("phases", 2), ("messages", 2)]:
            heading(f"{workload}, {threads} thread{'s' * (threads > 1)}", "call, C", "wall, C",
                    "CPU, C", "bytes")
            given = {name: functools.partial(bench.peer, path)
                     for name, path in bench.peers_with(workload).items()}
            for name, run in ({"evlog": bench.evlog} | given | slow).items():
                if name.startswith("GHC") and (threads > 1 or workload in ("nested", "mixed")):
                    continue
                events = EVENTS[workload] // (4 if name in slow else 1)
                figures = bench.medians(lambda: run(workload, threads, events))
                row(name, *(figures.get(key, "") for key in ["call", "wall", "cpu", "bytes"]))


def sizes(bench):
    """GHC only copies a payload, so its constant ones stand for real text too."""
    def throughput(run, workload, size):
        events = min(SIZED_BYTES // size, 4_000_000)
        return 1000 * size / bench.medians(lambda: run(workload, 1, events, size), in_c=())["wall"]

    has_text = logs.provide_text(bench)
    heading("messages of one size, MB/s", "constant", "real text", "GHC", "ratio", "of text")
    ratios = {}
    for size in [8, 16, 64, 256, 1024, 4096]:
        ours = throughput(bench.evlog, "sized", size)
        real = throughput(bench.evlog, "pieces", size) if has_text else 0
        theirs = throughput(functools.partial(ghc, bench), "sized", size)
        ratios[size] = ours / theirs
        row(f"{size} bytes", round(ours), round(real) or "", round(theirs), ratios[size],
            real / theirs or "")
    if not has_text:
        skip("real text", logs.why_absent(bench))
    heading("throughput over GHC's", "evlog", "must", "aim")
    for size, must in LEAST_RATIOS.items():
        bench.target(f"constant messages of {size} bytes", ratios[size], must, max(must, 2),
                     at_least=True)
