#!/usr/bin/env python3
"""Measures the HTML page of a large trace, and prints each figure beside its target.

usage: bench.py BUILD_DIR [EVENTS]

The trace has 100 million events unless told otherwise. Opening lasts from the request for the file
until the timeline is drawn, in a new headless Chromium without a GPU, and is the median of five.
The exit status is 1 if a target is missed.
"""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
RUNS = 5

COUNT = "trace.report.summary.events + trace.report.summary.probe_events"

REDRAW = """{
    const start = performance.now();
    zoomBy(0.99, view.from);
    view.painters.forEach((paint) => paint());
    performance.now() - start;
}"""


def make_trace(build, folder, events):
    subprocess.run([build / "tests/bench/writer/server", "everything", folder / "trace.evl",
                    str(events)], check=True, stdout=subprocess.DEVNULL)
    return folder / "trace.evl"


def make_page(build, trace, page):
    """Returns the seconds and the peak bytes that it took."""
    tool = build / "tools/evlog-summary"
    start = time.perf_counter()
    pid = os.posix_spawn(tool, [tool, "--format", "html", "-o", page, trace], os.environ)
    _, status, usage = os.wait4(pid, 0)
    if status:
        sys.exit("evlog-summary failed, or the trace is not whole")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def open_page(browser, page):
    """Returns the seconds to open it and to draw the whole trace again, and its events."""
    try:
        start = time.perf_counter()
        browser.open(page)
        opening = time.perf_counter() - start
        drawing = browser.evaluate(REDRAW) / 1000
        if browser.problems:
            sys.exit(f"the page failed: {browser.problems[0]}")
        return opening, drawing, browser.evaluate(COUNT)
    finally:
        browser.close()


def row(label, figure, target, unit, detail):
    is_met = figure <= target
    print(f"{label:<28}{f'{figure:.2f} {unit}':>9}{f'{target} {unit}':>9}  "
          f"{'met' if is_met else 'MISSED':<8}{detail}")
    return is_met


def main():
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(ROOT / "tests/html"))
    from browser import CHROMIUM, Browser

    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if not CHROMIUM:
        sys.exit("chromium is not installed")
    build = Path(sys.argv[1]).resolve()
    wanted = int(sys.argv[2]) if len(sys.argv) == 3 else 100_000_000
    with tempfile.TemporaryDirectory(prefix="evlog-bench-") as folder:
        trace, page = make_trace(build, Path(folder), wanted), Path(folder) / "page.html"
        making, memory = make_page(build, trace, page)
        opening, drawing, events = zip(*(open_page(Browser(), page) for _ in range(RUNS)))
        if events[0] < wanted:
            sys.exit("the page does not count every event")
        print(f"{f'PAGE OF {events[0]:,} EVENTS':<28}{'':>9}{'AT MOST':>9}")
        small = row("size", page.stat().st_size / 1e6, 20, "MB",
                    f"made in {making:.1f} s and {memory / 2**20:.0f} MiB")
        quick = row("time to open", statistics.median(opening), 2, "s",
                    f"{statistics.median(drawing) * 1000:.0f} ms to draw all of it again")
    return int(not (small and quick))


if __name__ == "__main__":
    sys.exit(main())
