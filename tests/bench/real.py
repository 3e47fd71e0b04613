"""Workloads that resemble real programs, other than their log lines."""
import os
import shutil
import subprocess
import sys

from measure import EVENTS, heading, printed, row, skip, timed

LITERALS, BUSY_LITERALS = 50_000, 64

JSON_ROUND_TRIP = """
import json
rows = [{"id": i, "name": f"user {i}", "tags": [str(i * n) for n in range(5)]}
        for i in range(80000)]
json.loads(json.dumps(rows))
"""


def beside_spall(bench, workload, label):
    """spall writes its events uncompressed, which makes it the fastest peer on such payloads."""
    heading(label, "thread, C", "wall, C", "CPU, C", "bytes")
    results = {"evlog": bench.medians(lambda: bench.evlog(workload))}
    for name, path in bench.peers_with(workload).items():
        results[name] = bench.medians(lambda: bench.peer(path, workload, 1, EVENTS[workload]))
    for name, figures in results.items():
        row(name, *(figures[key] for key in ["thread", "wall", "cpu", "bytes"]))

    ours, spall = results["evlog"], results.get("spall")
    if not spall:
        skip(f"{label} over spall's", "since no --peer is named spall")
        return
    bench.target(f"{label}: wall time over spall's", ours["wall"] / spall["wall"], 1.5, 1)
    bench.target(f"{label}: bytes over spall's", ours["bytes"] / spall["bytes"], 0.5)


def mixed(bench):
    beside_spall(bench, "mixed", "mixed")


def quiet_server(bench):
    """32 threads each serve 20 requests of 3 events, which takes about 10 seconds."""
    heading("a quiet server", "evlog", "must", "aim")
    figures = bench.evlog("quiet", 32, 32 * 60)
    bench.target("a quiet server: bytes an event", figures["bytes"], 10, 6)


def many_literals(bench):
    """Every literal is used once, and then a few from all over the program are used a lot."""
    def calls(numbers):
        return "".join(f'TRACE_BYTES(0, "literal number {n}", 0, 0);\n' for n in numbers)

    groups = range(0, LITERALS, 100)
    busy = range(LITERALS - 1, 0, -(LITERALS // BUSY_LITERALS + 1))
    source = "".join(f'__attribute__((optimize("O0"))) static void group_{first}(void) '
                     f"{{\n{calls(range(first, first + 100))}}}\n" for first in groups)
    source += f"""
        size_t replay(void)
        {{
            static int calls;
            size_t events = 16 * {len(busy)};

            if (!calls++) {{
                {"".join(f"group_{first}();" for first in groups)}
                events += {LITERALS};
            }}
            for (int i = 0; i < 16; i++) {{
                {calls(busy)}
            }}
            return events;
        }}
    """
    program = bench.compile_replay("literals", source, 16 * len(busy))
    heading("a large program", "evlog", "must", "aim")
    figures = bench.medians(lambda: bench.evlog("replay", 1, 10_000_000, program=program))
    bench.target(f"a call among {LITERALS:,} literals, C", figures["call"], 1.3, 1.0)


def allocations(bench):
    command = [sys.executable, bench.folder / "round_trip.py"]
    command[1].write_text(JSON_ROUND_TRIP)
    quietly = {"env": os.environ | {"PYTHONMALLOC": "malloc"}, "check": True,
               "stdout": subprocess.DEVNULL}

    def seconds(*report):
        return bench.medians(lambda: timed(*report), in_c=())["wall"] / 1e9

    bench.trace.unlink(missing_ok=True)
    subprocess.run([bench.tool("record"), "-o", bench.trace, "--", *command], **quietly)
    summary = printed(bench.tool("summary"), "--format", "json", bench.trace)
    heading(f"the report of {summary['memory']['allocations']:,} allocations", "seconds", "MB")
    ours = seconds(bench.tool("summary"), bench.trace)
    row("evlog-summary", ours, bench.trace.stat().st_size / 1e6)
    if not shutil.which("heaptrack"):
        skip("heaptrack_print", "since heaptrack is not installed")
        return
    subprocess.run(["heaptrack", "-o", bench.folder / "heap", *command], **quietly,
                   stderr=subprocess.DEVNULL)
    recording, = bench.folder.glob("heap.*")
    theirs = seconds("heaptrack_print", recording)
    row("heaptrack_print", theirs, recording.stat().st_size / 1e6)
    bench.target("allocations: report time over heaptrack's", ours / theirs, 1, 0.5)
