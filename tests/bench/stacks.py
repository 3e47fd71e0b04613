"""What the stack of every allocation costs evlog-record, beside heaptrack and release 1.0.0."""
import shutil
import sys

from measure import heading, printed, row, skip, timed
from real import JSON_ROUND_TRIP

INSERTS = """
    create table t(number, word);
    create index by_word on t(word);
    with recursive n(i) as (values (1) union all select i + 1 from n where i < 400000)
    insert into t select i, printf('%020d', i * 2654435761 % 4294967291) from n;
"""


def compare(bench, label, command, environment=()):
    def run(*recorder):
        """Gives the CPU seconds of all processes, and the bytes that the recorder wrote."""
        def once():
            for path in output():
                path.unlink()
            cpu_ns = timed("env", *environment, *recorder, *command, quietly=True)["cpu"]
            return {"cpu": cpu_ns / 1e9, "bytes": sum(path.stat().st_size for path in output())}

        return bench.medians(once, in_c=())

    def output():
        return [*bench.folder.glob(bench.trace.name), *bench.folder.glob("heap.*")]

    def show(name, *recorder):
        figures = run(*recorder)
        row(name, figures["cpu"] - alone, figures["bytes"] / 1e6)
        return figures["cpu"] - alone, figures["bytes"]

    alone = run()["cpu"]
    heading(f"{label}, {alone:.2f} s alone", "added CPU", "MB")
    record = bench.tool("record"), "-o", bench.trace
    show("evlog-record, stacks=off", *record, "--options", "stacks=off", "--")
    cpu, size = show("evlog-record", *record, "--")
    memory = printed(bench.tool("summary"), "--format", "json", bench.trace)["memory"]
    if not memory["sites"]:
        raise SystemExit(f"{label}: the recording has no stacks")
    if shutil.which("heaptrack"):
        theirs, _ = show("heaptrack", "heaptrack", "-o", bench.folder / "heap")
        bench.target(f"{label}: CPU over heaptrack's", cpu / theirs, 0.5, 0.25)
    else:
        skip("heaptrack", "since it is not installed")
    if bench.first_recorder:
        _, earlier = show("1.0.0, with no stacks", bench.first_recorder, "-o", bench.trace, "--")
        bench.target(f"{label}: bytes over 1.0.0's", size / earlier, 1.3, 0.5)
    else:
        skip("the size beside 1.0.0's", "since --first-recorder is not given")


def measure(bench):
    script = bench.folder / "round_trip.py"
    script.write_text(JSON_ROUND_TRIP)
    compare(bench, "Python", [sys.executable, script], ["PYTHONMALLOC=malloc"])
    if shutil.which("sqlite3"):
        compare(bench, "sqlite3", ["sqlite3", "-init", "/dev/null", "-batch", ":memory:", INSERTS])
    else:
        skip("sqlite3", "since it is not installed")
