"""What the tests of the page share. They use its variables only to find where things are drawn."""
import json
import sys
import unittest

from browser import CHROMIUM, Browser
from evlog_test import Exact, ToolTest

US = 1000
MS = 1000 * US
SKIPPED = 77


def small_trace():
    """10 ms of a main thread, and a worker that waits for its lock and then loses events."""
    trace = Exact(program="shop").describe("order", "u32 items, char note[]")
    main = trace.thread("main").cpu(0, 0).memory(0, 4096, 2**20).counter(0, "depth", 1)
    main.begin(0, "serve").task(500 * US, "begin", "job", 0x1f)
    main.phase(1 * MS, 2 * MS, "parse", b"first").lock(2 * MS, "acquired", "queue", 0x10)
    main.emit(2500 * US, "order", b"\3\0\0\0rush").counter(3 * MS, "depth", 7)
    main.begin(3 * MS, "parse", b"second").alloc(3 * MS, "malloc", 0x100, 2048, 2048)
    main.end(6 * MS, "parse").lock_released(6 * MS, 0x10).counter(6 * MS, "depth", 2)
    main.free(6 * MS, "malloc", 0x100).printf(6500 * US, "served %d", 42).cpu(7 * MS, 7 * MS)
    main.call_begin(7 * MS, "read", 1).cpu(9 * MS, 7 * MS).call_end(9 * MS, 11)
    main.cpu(10 * MS, 8 * MS).end(10 * MS, "serve")
    worker = trace.thread("worker").task(1 * MS, "step", "job", 0x1f)
    worker.lock(4 * MS, "wait", "queue", 0x10).lock(6 * MS, "acquired", "queue", 0x10)
    worker.lock_released(6 * MS, 0x10).phase(6 * MS, 6500 * US, "parse")
    worker.task(7 * MS, "end", "job", 0x1f).lost(8 * MS, 5).emit(9 * MS, "back")
    return trace


class PageTest(ToolTest):
    """A test fails too if its page met an error or asked for anything but its own file."""

    @classmethod
    def setUpClass(cls):
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    def open(self, page):
        self.browser.open(page)
        self.page = page
        self.check_quiet()

    def show(self, *arguments, **options):
        self.tool("summary", "--format", "html", "-o", "page.html", *arguments, **options)
        self.open(self.folder / "page.html")

    def check_quiet(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual([url.split("#")[0] for url in self.browser.requests],
                         [self.page.as_uri()])

    def tearDown(self):
        if hasattr(self, "page"):
            self.check_quiet()

    def range(self):
        return tuple(self.browser.evaluate("[view.from, view.to].map(Math.round)"))

    def _point(self, time, down):
        left, top = self.browser.evaluate(
            "((box) => [box.left, box.top])(byId('plot').getBoundingClientRect())")
        x, y = self.browser.evaluate(f"[xOf({time}, byId('plot').clientWidth), {down}]")
        return left + x, top + y

    def at(self, thread, track, time):
        """The point of the window for a time on a track, such as "MARKS" or "PHASES + 1"."""
        lane = f"trace.lanes.find((lane) => lane.name === {json.dumps(thread)})"
        return self._point(time, f"((r) => r.top + r.height / 2)(rowBox({lane}, Track.{track}))")

    def choose_range(self, start, end):
        """Drags on the axis, and returns the times that the page made of that."""
        top = self.browser.box("#axis")[1] + 9
        self.browser.drag(*((max(self._point(time, 0)[0], 197), top) for time in (start, end)))
        return self.browser.evaluate("view.range")

    def group_by(self, key):
        self.browser.evaluate(f"((e) => (e.value = {json.dumps(key)}, e.dispatchEvent("
                              "new Event('change'))))(document.querySelector('select'))")

    def reload(self):
        """Opens the URL that the page has made, once it has saved it."""
        self.browser.wait_for("currentAddress() === location.hash.slice(1)")
        self.check_quiet()
        self.browser.open(self.browser.evaluate("location.href"))

    def on_plot(self, title, time):
        band = f"bands.find((band) => band.plot?.title === {json.dumps(title)})"
        return self._point(time, f"{band}.top + 20")

    def tooltip(self, point):
        self.browser.hover(point)
        return self.browser.text("#tooltip")

    def pixel(self, point):
        """The timeline's colour there, like "#rrggbb"."""
        return "#" + bytes(self.browser.evaluate(
            f"((box) => [...byId('plot').getContext('2d').getImageData("
            f"{point[0]} - box.left, {point[1]} - box.top, 1, 1).data])"
            f"(byId('plot').getBoundingClientRect())")[:3]).hex()

    def colour(self, name):
        return self.browser.evaluate(
            f"getComputedStyle(document.body).getPropertyValue('--{name}').trim()")

    def tab(self, title):
        self.browser.click_on("#tabs button", title)

    def rows(self):
        """Of the first table, each from its headings to its cells."""
        headings = self.browser.texts("table:first-of-type th")
        cells = self.browser.texts("table:first-of-type td")
        return [dict(zip(headings, cells[i:])) for i in range(0, len(cells), len(headings))]

    def selection(self):
        return self.browser.text("#selection")

    def visit_everything(self):
        """Opens each tab, clicks its first row or frame, and returns what was shown."""
        shown = [self.browser.text("body")]
        for title in self.browser.texts("#tabs button"):
            self.tab(title)
            for selector in ("tbody tr", ".frame + .frame"):
                if self.browser.texts(selector):
                    self.browser.click_on(selector)
            shown.append(self.browser.text("body"))
        text = " ".join(shown)
        self.assertNotRegex(text, r"NaN|undefined|Infinity|\[object|\bnull\b")
        return text


def main():
    if not CHROMIUM:
        print("chromium is not installed")
        sys.exit(SKIPPED)
    unittest.main()
