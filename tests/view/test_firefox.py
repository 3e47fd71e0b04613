"""The main paths in Firefox, of the page in a file and as evlog-view serves it."""
import re
import time

from evlog_test import TIMEOUT, ToolTest
from firefox import ENTER, FIREFOX, Firefox
from page_test import small_trace
from served import Served, main

COLOURS = ("((c) => new Set(new Uint32Array(c.getContext('2d')"
           ".getImageData(0, 0, c.width, c.height).data.buffer)).size)"
           "(document.getElementById('plot'))")


class MainPaths(Served, ToolTest):
    @classmethod
    def setUpClass(cls):
        cls.browser = Firefox()
        cls.addClassCleanup(cls.browser.close)

    def expect(self, selector, pattern):
        deadline = time.monotonic() + TIMEOUT
        while not re.search(pattern, self.browser.text(selector)) and time.monotonic() < deadline:
            time.sleep(0.02)
        self.assertRegex(self.browser.text(selector), pattern)

    def explore(self, url):
        self.browser.open(url)
        self.expect("#section", "parse 3 4.50 ms")
        self.wait_until(lambda: self.browser.evaluate(COLOURS) > 20)

        left, top, width, _ = self.browser.box("#axis")
        self.browser.drag((left + width * 0.05, top + 9), (left + width * 0.25, top + 9))
        self.expect("#section", "parse 1 1.00 ms")
        self.browser.click_on("#clear-range")

        self.browser.click_on("#findings li:nth-child(2)")
        self.expect("#selection", "lock wait.* Held by main")

        self.browser.click_on("#search")
        self.browser.press("second" + ENTER)
        self.expect("#selection", "Text second")
        self.browser.press("f")
        self.expect("#range", r"\(6.00 ms\)")
        self.browser.click_on("#list")
        self.expect("#section", "^1 match.* parse")

        self.wait_until(lambda: "tab=Matches" in self.browser.evaluate("location.hash"))
        self.browser.open(self.browser.evaluate("location.href"))
        self.expect("#selection", "Text second")
        self.expect("#range", r"\(6.00 ms\)")

    def test_the_file(self):
        self.tool("summary", "-o", "page.html", self.write(small_trace()), status=3)
        self.explore((self.folder / "page.html").as_uri())

    def test_the_viewer(self):
        self.explore(self.serve(self.write(small_trace())))


if __name__ == "__main__":
    main(browser=FIREFOX)
