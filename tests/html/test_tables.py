"""The tables and the flame graph, and text from the trace wherever the page shows it."""
import os
import sys
import unittest

from evlog_test import ALL_BYTES, ROOT, SHARED, Exact
from page_test import MS, US, PageTest, main, small_trace

sys.path.append(str(ROOT / "tests" / "ghc"))
import eventlog  # noqa: E402

GHC_LOG = SHARED / "ghc/work/work.eventlog"

HOSTILE = [
    "</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>", "<!--<script>",
    "\"'`${alert(1)}\\", "&lt;b&gt;", "__proto__", "constructor", "{data}",
]


class SmallTrace(PageTest):
    def setUp(self):
        super().setUp()
        self.trace = self.write(small_trace())
        self.show(self.trace, status=3)

    def test_the_figures(self):
        self.assertEqual(self.browser.texts("#tabs button"), [
            "Phases", "Paths", "Flame graph", "Slowest", "Tasks", "Locks", "Calls", "Threads",
            "Memory", "Messages", "Counters", "Losses"])
        for tab, first, wanted in [
            ("Phases", "parse", {"Count": "3", "Elapsed": "4.50 ms", "Max": "3.00 ms"}),
            ("Paths", "serve › parse", {"Count": "2", "Elapsed": "4.00 ms"}),
            ("Threads", "main", {"CPU": "8.00 ms", "Off CPU": "2.00 ms"}),
            ("Locks", "queue", {"Tries": "2", "Collisions": "1", "Waited": "2.00 ms"}),
            ("Calls", "read", {"Time": "2.00 ms", "By errno": "EAGAIN 1"}),
            ("Tasks", "job", {"Max": "6.50 ms"}),
            ("Memory", "malloc", {"Peak live": "2.00 KiB"}),
            ("Messages", "order", {"Count": "1", "Payload": "8 B"}),
            ("Counters", "depth", {"Min": "1", "Max": "7", "Last": "2"}),
            ("Losses", "worker", {"Events": "5"}),
        ]:
            with self.subTest(tab):
                self.tab(tab)
                row, = (row for row in self.rows() if next(iter(row.values())) == first)
                self.assertEqual({key: row.get(key) for key in wanted}, wanted)

    def test_sorting_by_a_figure_and_by_name(self):
        for heading, order in [("Count", ["parse", "serve"]), ("Count", ["serve", "parse"]),
                               ("Phase", ["parse", "serve"]), ("Elapsed", ["serve", "parse"])]:
            self.browser.click_on("th button", heading)
            self.assertEqual([row["Phase"] for row in self.rows()], order)

    def test_a_row_goes_to_its_slowest_instances_in_turn(self):
        for rank, start, end in [("slowest", 1500, 7500), ("2nd slowest", 500, 2500),
                                 ("3rd slowest", 5750, 6750), ("slowest", 1500, 7500)]:
            self.browser.click_on("tbody tr", "parse")
            self.assertIn(f"Rank {rank}", self.selection())
            self.assertEqual(self.range(), (start * US, end * US))

    def test_the_rows_of_the_other_tables_lead_somewhere(self):
        for tab, row, words in [
            ("Paths", "serve › parse", "Text second"), ("Locks", "queue", "Duration 2.00 ms"),
            ("Calls", "read", "EAGAIN"), ("Tasks", "job", "+6.00 ms worker"),
            ("Messages", "order", "rush"), ("Counters", "depth", "Value 7"),
            ("Losses", "worker", "lost 5"), ("Threads", "main", "serve 1×"),
        ]:
            with self.subTest(tab):
                self.tab(tab)
                self.browser.click_on("tbody tr", row)
                self.assertIn(words, self.selection())

    def test_the_flame_graph(self):
        def width(text):
            return self.browser.box(".frame", text)[2] / self.browser.box(".flame")[2]

        self.tab("Flame graph")
        self.assertAlmostEqual(width("serve"), 10 / 10.5, places=2)
        self.assertAlmostEqual(width("parse 4.00 ms"), 4 / 10.5, places=2)
        self.browser.click_on(".frame", "parse 4.00 ms")
        self.assertAlmostEqual(width("parse 4.00 ms"), 1, places=2)
        self.browser.click_on("#section .joined button", "CPU")
        self.assertAlmostEqual(width("parse 4.00 ms"), 4 / 8, places=2)
        self.browser.click_on(".frame", "parse", times=2)
        self.assertIn("Text second", self.selection())

    def test_a_baseline(self):
        before = Exact()
        before.thread().phase(0, MS, "parse")
        self.show(self.trace, "--baseline", self.write(before, "before.evl"), status=3)
        self.assertIn(("phase parse", "1.00 ms", "4.50 ms", "+350.0%"), [
            (row["What"], row["Before"], row["After"], row["Change"]) for row in self.rows()])


class OtherTraces(PageTest):
    def show_named(self, name):
        """A trace in which everything has that name."""
        trace, raw = Exact(program=name[:60], host=name[:60]), os.fsencode(name)
        trace.thread(name[:60]).cpu(0, 0).begin(0, name, raw).emit(1 * MS, name, raw) \
            .counter(1 * MS, name, 1).printf(2 * MS, "%s", raw).task(3 * MS, "begin", name, 1) \
            .lock(3 * MS, "wait", name, 8).lock(4 * MS, "acquired", name, 8) \
            .alloc(4 * MS, name, 8, 8, 8).call_begin(4 * MS, name).call_end(5 * MS) \
            .task(5 * MS, "end", name, 1).cpu(6 * MS, 6 * MS).end(6 * MS, name)
        path = self.write(trace, raw.replace(b"/", b"_")[:200].decode(errors="surrogateescape"))
        self.show(path, "--baseline", path)

    def test_hostile_names_stay_text(self):
        for name in HOSTILE:
            with self.subTest(name):
                self.show_named(name)
                scripts = self.browser.evaluate("document.scripts.length")
                self.assertEqual(self.browser.evaluate("document.title"), f"{name} – evlog")
                self.assertEqual(self.browser.texts(".label b"), ["memory", name, name])
                self.assertIn(name, self.tooltip(self.at(name, "PHASES", 3 * MS)))
                self.tab("Phases")
                self.assertEqual(self.rows()[0]["Phase"], name)
                self.browser.click_on("tbody tr")
                self.assertIn(name, self.selection())
                self.assertEqual(self.page.read_text().count("<script"), scripts)

    def test_markup_stays_text_in_every_table(self):
        self.show_named(HOSTILE[1])
        self.visit_everything()
        self.assertEqual(self.browser.evaluate("document.images.length"), 0)

    def test_every_byte_is_spelled_out(self):
        self.show_named("\u202eright\u2028".encode() + ALL_BYTES)
        self.page.read_bytes().decode()
        text = self.visit_everything()
        self.assert_safe_text(text)
        for spelling in (r"\u202eright\u2028\x01", r"\x1b", r"\x7f\x80"):
            self.assertIn(spelling, text)
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 1280)

    def test_the_policy_refuses_markup_and_other_scripts(self):
        self.show_named("plain")
        with self.assertRaisesRegex(AssertionError, "TrustedHTML"):
            self.browser.evaluate("document.body.innerHTML = '<b>'")
        changed = self.folder / "changed.html"
        changed.write_text(self.page.read_text().replace(
            "</body>", "<script>document.title = 'ran'</script></body>"))
        self.browser.open(changed)
        self.assertEqual(self.browser.evaluate("document.title"), "plain – evlog")
        self.open(self.page)

    def test_a_phase_has_its_share_of_the_whole_wait(self):
        trace = Exact()
        trace.thread("holder").begin(0, "fill").lock(0, "acquired", "queue", 8) \
            .lock_released(MS, 8).end(MS, "fill")
        trace.thread("waiter").lock(0, "wait", "queue", 8).lock(4 * MS, "acquired", "queue", 8)
        self.show(self.write(trace))
        self.tab("Locks")
        self.assertEqual(self.rows()[0]["While held in"], "fill 25.0%")

    def test_traces_with_next_to_nothing(self):
        instant = Exact()
        instant.thread().emit(0, "").phase(0, 0, "").counter(0, "", 0)
        for arguments in ([self.write(Exact(), "empty.evl")], [self.write(instant)],
                          [self.write(instant), "--name", "absent"]):
            self.show(*arguments)
            self.browser.press(*"wsad0f.")
            self.browser.hover((600, 200))
            self.visit_everything()

    def test_extreme_times_and_values(self):
        month = 30 * 86400 * 10**9
        trace = Exact()
        trace.thread().counter(0, "far", -2**63).counter(1, "far", 2**63 - 1) \
            .phase(month, month + 5, "late")
        self.show(self.write(trace))
        self.browser.click_on("tbody tr", "late")
        self.assertIn("Duration 5 ns", self.selection())
        self.assertIn("9,223,372,036,854,775,807", self.visit_everything())

    def test_a_heap_profile_is_a_stacked_plot(self):
        log = eventlog.Log()
        block = log.block(eventlog.GLOBAL)
        for step, most in (1, 4096), (2, 8192), (3, 2048):
            block.census(step * MS, {HOSTILE[0]: most, **{f"band {n}": 1024 for n in range(11)}})
        (self.folder / "heap.eventlog").write_bytes(log.encode())
        self.show(self.folder / "heap.eventlog")
        self.tab("Heap profile")
        self.assertEqual(len(self.browser.texts(".heap polygon")), 11)
        self.assertEqual(self.browser.text(".heap p"), "19.0 KiB at 2.00 ms, the peak")
        left, top = self.browser.box(".heap svg")[:2]
        self.browser.hover((left + 2, top + 20))
        first, *_, last = self.browser.texts(".heap li")
        self.assertRegex(first, r"^2\.00 KiB\s*\(other bands")
        self.assertRegex(last, r"^4\.00 KiB\s*</script>")
        self.visit_everything()

    @unittest.skipUnless(GHC_LOG.exists(), "the sample eventlog is missing")
    def test_a_ghc_eventlog(self):
        self.show(GHC_LOG)
        self.assertIn("cap 0", self.browser.texts(".label b"))
        self.visit_everything()
        self.tab("GC")
        self.assertEqual([int(row["Collections"]) for row in self.rows()],
                         [g["collections"] for g in self.summary(GHC_LOG)["gc"]["generations"]])


if __name__ == "__main__":
    main()
