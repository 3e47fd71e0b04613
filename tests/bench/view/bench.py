#!/usr/bin/env python3
"""Measures evlog-view on a large trace of nested phases, and prints each figure beside its target.

usage: bench.py BUILD_DIR [EVENTS]

The trace has a billion events unless told otherwise. Times run from the start of the server, with a
headless Chromium that is already open. A zoom or a pan lasts from the change of the view until all
that is in sight is drawn at full detail; "answered" is the part of that spent on requests.
The exit status is 1 if a target is missed.
"""
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
RUNS = 3
MOVES = 200

# Gives the milliseconds until the view is drawn, and those that its requests took.
MOVE = """(async (from, to) => {
    const paint = () => view.painters.forEach((painter) => painter());
    const start = performance.now();

    performance.clearResourceTimings();
    showRange(from, to);
    wantDetail();
    while (server.fetching) {
        await new Promise((resolve) => setTimeout(resolve));
    }
    paint();
    if (!isDetailSettled() || byId('notice-text').textContent) {
        throw new Error(`not at full detail: ${byId('notice-text').textContent}`);
    }
    return [performance.now() - start,
        performance.getEntriesByType('resource').reduce((sum, { duration }) => sum + duration, 0)];
})"""

# Whether the longest phase is that long and, in the whole trace, has a box or a flag of its own.
STALL_SHOWS = """((length) => {
    const [stall] = trace.slowest[Slowest.PHASE].get('fetch');
    const { top, height } = rowBox(stall.lane, stall.track);
    const x = xOf((stall.span.start + stall.span.end) / 2, byId('plot').clientWidth);
    const flag = rowBox(stall.lane, Track.OFF_CPU).top;
    const [r, g, b] = byId('plot').getContext('2d').getImageData(x, flag, 1, 1).data;
    const isFlagged = parseInt(colourOf('gap').slice(1), 16) === (r << 16 | g << 8 | b);
    const isWide = stall.span.busy >= (trace.to - trace.from) / 40 &&
        isSameItem(pick({ x, y: top + height / 2 }).item, stall);

    return stall.span.busy >= length && (isFlagged || isWide);
})"""


def make_trace(build, folder, events):
    """Returns its path, and the least that its stall took."""
    stall = subprocess.check_output([build / "tests/bench/writer/server", "phases",
                                     folder / "trace.evl", str(events)])
    return folder / "trace.evl", int(stall)


def seconds(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def moves(length):
    """Zooms to lengths from all of the trace to a microsecond, each followed by a pan."""
    pick = random.Random(1)
    for _ in range(MOVES // 2):
        shown = 1000 * (length / 1000) ** pick.random()
        start = pick.uniform(0, length - shown)
        yield start, start + shown
        yield start + shown * 0.6, start + shown * 1.6


def explore(browser, stall, server):
    shows = browser.evaluate(f"{STALL_SHOWS}({stall})")
    drawn, answered = zip(*(browser.evaluate(f"{MOVE}({start}, {end})")
                            for start, end in moves(browser.evaluate("trace.to"))))
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
    return {"shows": shows, "memory": int(peak[1]) / 1024,
            "drawn": statistics.quantiles(drawn, n=20)[-1],
            "answered": statistics.quantiles(answered, n=20)[-1],
            "events": browser.evaluate("trace.report.summary.events")}


def view(build, trace, browser, then):
    """The seconds to the first picture and to the whole overview, and the figures of `then`."""
    start = time.perf_counter()
    with subprocess.Popen([build / "tools/evlog-view", "--no-browser", trace], text=True,
                          stdout=subprocess.PIPE) as server:
        try:
            browser.open(server.stdout.readline().strip())
            browser.wait_for("trace.lanes.some((lane) => lane.whole.tracks.has(Track.PHASES))")
            first = time.perf_counter() - start
            browser.wait_for("trace.isDone")
            figures = {"first": first, "whole": time.perf_counter() - start, **then(server)}
            if browser.problems:
                sys.exit(f"the page failed: {browser.problems[0]}")
            browser.open("about:blank")
            return figures
        finally:
            server.terminate()


def row(label, figure, target, unit, detail=""):
    is_met = figure <= target
    print(f"{label:<34}{f'{figure:.2f} {unit}':>11}{f'{target} {unit}':>9}  "
          f"{'met' if is_met else 'MISSED':<8}{detail}")
    return is_met


def measure(build, folder, wanted, browser):
    trace, stall = make_trace(build, folder, wanted)
    summaries, runs = [], []
    for run in range(RUNS):
        summaries.append(seconds(build / "tools/evlog-summary", trace))
        runs.append(view(build, trace, browser,
                         lambda server: explore(browser, stall, server) if run == RUNS - 1 else {}))
    last, summary = runs[-1], statistics.median(summaries)
    first, whole = (statistics.median(run[key] for run in runs) for key in ("first", "whole"))
    if last["events"] < wanted:
        sys.exit("the viewer does not count every event")
    seconds(build / "tools/evlog-summary", "-o", folder / "page.html", trace)

    title = f"VIEWER ON {last['events']:,} EVENTS"
    print(f"{title:<45}{'AT MOST':>9}")
    results = [
        row("first picture", first, 2, "s"),
        row("whole overview, over the summary", whole / summary, 1.5, "x",
            f"{whole:.2f} s and {summary:.2f} s"),
        row("95% of zooms and pans answered", last["answered"], 100, "ms",
            f"drawn in {last['drawn']:.0f} ms"),
        row("server's memory", last["memory"], 256, "MiB"),
        row("page in one file", (folder / "page.html").stat().st_size / 1e6, 20, "MB"),
        last["shows"],
    ]
    print(f"{'stall visible from the overview':<56}{'met' if last['shows'] else 'MISSED'}")
    return all(results)


def main():
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/html"))
    from browser import CHROMIUM, Browser

    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    build = Path(sys.argv[1]).resolve()
    if not CHROMIUM or not (build / "tools/evlog-view").exists():
        sys.exit("this needs chromium and evlog-view")
    browser = Browser()
    try:
        # Beside the build, since /tmp may be in memory.
        with tempfile.TemporaryDirectory(prefix="bench-", dir=build) as folder:
            wanted = int(sys.argv[2]) if len(sys.argv) == 3 else 1_000_000_000
            return int(not measure(build, Path(folder), wanted, browser))
    finally:
        browser.close()


if __name__ == "__main__":
    sys.exit(main())
