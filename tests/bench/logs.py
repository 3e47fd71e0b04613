"""Real log lines: through evlog_printf, as finished text, and read back."""
import functools
import os
import shlex
import subprocess

import real
from measure import EVENTS, heading, row, skip, timed

PRINTER = """
#include <stdio.h>
#define LOG(...) (printf(__VA_ARGS__), putchar('\\n'))
%s
int main(void) { return !replay(); }
"""


def why_absent(bench):
    return f"since there is no {bench.logs / 'replay'} (see --logs)"


@functools.cache
def replay_source(bench):
    return subprocess.check_output([bench.logs / "replay", *sorted(bench.logs.glob("*.csv"))],
                                   text=True)


@functools.cache
def provide_text(bench):
    """Writes the lines out for the workloads that take text, and returns them, or else None."""
    if not (bench.logs / "replay").exists():
        return None
    printer, path = bench.folder / "printer", bench.folder / "lines.txt"
    subprocess.run(["cc", "-w", "-xc", "-o", printer, "-"], input=PRINTER % replay_source(bench),
                   text=True, check=True)
    text = subprocess.check_output([printer])
    path.write_bytes(text)
    os.environ["BENCH_TEXT"] = str(path)
    return text


@functools.cache
def replay_program(bench):
    """The benchmark's program that writes the lines with evlog_printf, or None without them."""
    text = provide_text(bench)
    return text and bench.compile_replay("logs", replay_source(bench), text.count(b"\n"))


def writing(bench, program, lines):
    tracers = {"evlog": functools.partial(bench.evlog, program=program)}
    tracers |= {name: functools.partial(bench.peer, path)
                for name, path in bench.peers_with("replay").items()}
    heading("log lines", "thread, C", "wall, C", "CPU, C", "bytes", "one pass", "C, ns")
    floods, once = {}, {}
    for name, run in tracers.items():
        floods[name] = bench.medians(lambda: run("replay", 1, EVENTS["replay"]))
        once[name] = bench.medians(lambda: run("replay", 1, lines))["bytes"]
        row(name, *(floods[name][key] for key in ["thread", "wall", "cpu", "bytes"]), once[name],
            floods[name]["c"])

    heading("log lines through evlog_printf", "evlog", "must", "aim")
    bench.target("log lines: the thread's CPU, C", floods["evlog"]["thread"], 3, 2)
    bench.target("log lines: wall time in a flood, C", floods["evlog"]["wall"], 4.5, 2.4)
    bench.target("log lines: CPU of the process, C", floods["evlog"]["cpu"], 9, 4.7)
    bench.target("log lines: bytes in one pass", once["evlog"], 6.0, 5.0)
    bench.target("log lines: bytes in a flood", floods["evlog"]["bytes"], 14, 7)


def searched_words(text):
    """Two words that few lines have: a plain one, and one with a digit, as an argument would be."""
    words = [word.decode() for word in text.split() if len(word) >= 8 and word.isalnum()]
    plain, mixed = ([word for word in words if word.isalpha() == alone] for alone in (True, False))
    return [min(some[::len(some) // 20 + 1], key=lambda word: text.count(word.encode()))
            for some in (plain, mixed) if some]


def reading(bench, program, text, lines):
    """Each pass of the text is compressed alone, so that zstd gains nothing by the repetition."""
    events = bench.evlog("replay", program=program)["events"]
    packed = bench.folder / "lines.zst"
    packed.write_bytes(subprocess.check_output(["zstd", "-3"], input=text) * (events // lines))

    def wall(*command):
        return bench.medians(lambda: timed(*command), in_c=("wall",))["wall"] / events

    heading("reading log lines", "evlog", "must", "aim")
    bench.target("evlog-dump of a log line, C", wall(bench.tool("dump"), bench.trace), 8, 4)
    for word in searched_words(text):
        # grep stops at the first match if its output is /dev/null.
        theirs = wall("sh", "-c", f"zstd -dc {shlex.quote(str(packed))} | grep -F {word} | cat")
        ours = wall(bench.tool("dump"), "--where", f"text=*{word}*", bench.trace)
        bench.target(f"search for {word[:12]}, over zstd | grep", ours / theirs, 1, 0.25)


def measure(bench):
    text = provide_text(bench)
    if not text:
        heading("log lines")
        skip("log lines", why_absent(bench))
        return
    lines, program = text.count(b"\n"), replay_program(bench)
    writing(bench, program, lines)
    real.beside_spall(bench, "lines", "finished lines")
    reading(bench, program, text, lines)
