"""Ranges, lists of matches, links to what never ended, the arrangement of lanes, and the URL."""
import random

from browser import SHIFT
from evlog_test import Exact
from page_test import MS, US, PageTest, main, small_trace


def requests_trace():
    """Six requests, of which the two of kind 2 are slow."""
    trace = Exact().describe("request", "u8 kind")
    thread = trace.thread()
    for i, kind in enumerate([1, 2, 1, 1, 2, 1]):
        thread.phase(i * 10 * MS, i * 10 * MS + (kind**2 * 1000 + i) * US, "request", bytes([kind]))
    return trace


def nested_trace():
    """Phases that nest at random, also in themselves."""
    pick, trace = random.Random(5), Exact()
    for name in "first", "second":
        thread, stack, time = trace.thread(name), [], 0
        while time < 10 * MS or stack:
            time += pick.randrange(1, 30 * US)
            if stack and (time >= 10 * MS or len(stack) > 3 or pick.randrange(2)):
                thread.end(time, stack.pop())
            else:
                stack.append(pick.choice("abc"))
                thread.begin(time, stack[-1])
    return trace


class SmallTrace(PageTest):
    def setUp(self):
        super().setUp()
        self.trace = self.write(small_trace())
        self.show(self.trace, status=3)

    def test_a_lock_wait_shows_its_holder_whose_hold_is_drawn(self):
        self.assertEqual(self.pixel(self.at("main", "HOLDS", 5500 * US)), self.colour("hold"))
        self.browser.click(self.at("worker", "LOCKS", 5 * MS))
        self.assertIn("Held by main (100), in serve", self.selection())
        self.browser.click_on("#selection .link", "main")
        self.assertRegex(self.selection(), "^queue ?lock held Duration 4.00 ms")

    def test_the_keys_work_on_a_match(self):
        self.browser.press(*"/second", "Enter", "f")
        self.assertEqual(self.range(), (1500 * US, 7500 * US))
        self.assertEqual(self.browser.evaluate("search.input.value"), "second")

    def test_buttons_step_through_the_matches(self):
        self.browser.press(*"/parse")
        for button, place in [("#next", 1), ("#next", 2), ("#previous", 1), ("#previous", 3)]:
            self.browser.click_on(button)
            self.assertEqual(self.browser.text("#matches"), f"{place} of 3 found")

    def test_lanes_are_pinned_hidden_and_resized(self):
        self.browser.click_on(".label:nth-child(4) .pinned")
        self.browser.click_on(".label:nth-child(2) .hidden")
        self.assertEqual(self.browser.texts(".label b"), ["worker", "depth", "main"])
        left, top, width, height = self.browser.box(".label", "depth")
        self.browser.drag((left + 50, top + height - 3), (left + 50, top + height + 597))
        self.assertAlmostEqual(self.browser.box(".label", "depth")[3], 12 * height, delta=2)
        self.browser.evaluate("byId('scroller').scrollTop = 300")
        self.assertIn("lock wait", self.tooltip(self.at("worker", "LOCKS", 5 * MS)))
        self.reload()
        self.assertEqual(self.browser.texts(".label b")[:2], ["worker", "depth"])
        self.assertGreater(self.browser.box(".label", "depth")[3], 10 * height)
        self.browser.click_on("#show-hidden")
        self.assertEqual(self.browser.evaluate("bands.length"), 4)

    def test_a_reload_keeps_the_view_and_the_selection(self):
        self.choose_range(2 * MS, 8 * MS)
        self.tab("Locks")
        self.browser.press(*"/second", "Enter", "f")
        before = self.range(), self.selection(), self.browser.text("#sections")
        self.reload()
        self.assertEqual((self.range(), self.selection(), self.browser.text("#sections")), before)
        self.assertEqual(self.browser.text("#matches"), "1 found")

    def test_a_url_that_makes_no_sense_shows_the_whole_trace(self):
        self.browser.open(self.page.as_uri() + "#view=a,b&select=9,9&row=%7B&size=1:x&tab=None")
        self.assertEqual(self.range(), (0, 10 * MS))
        self.visit_everything()

    def test_a_finding_leads_to_its_subject(self):
        self.browser.click_on("#findings li", "waited")
        self.assertIn("lock wait", self.selection())
        self.browser.click_on("#findings li", "dropped")
        self.assertIn("events lost", self.selection())

    def test_a_step_of_a_task_leads_there(self):
        self.tab("Tasks")
        self.browser.click_on("tbody tr", "job")
        self.browser.click_on("#selection .link", "worker")
        self.assertEqual(self.range(), (250 * US, 1250 * US))

    def test_filters_are_said(self):
        self.show(self.trace, "--thread", "main", "--from", "1ms", status=None)
        self.assertIn("Only --thread main --from 0.001s --to 0.01s", self.browser.text("#facts"))

    def test_every_control_fits_a_phone(self):
        self.addCleanup(self.browser.resize, 1280, 800)
        self.browser.resize(390, 800)
        self.browser.press(*"/parse", "Enter")
        self.assertEqual(self.browser.evaluate(
            "[...document.querySelectorAll('header *, #toolbar *, #selection *')]"
            ".filter((e) => e.getBoundingClientRect().right > 390).map((e) => e.id)"), [])
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth <= 390"), True)


class OtherTraces(PageTest):
    def test_the_figures_of_a_range_are_those_of_the_summary(self):
        trace = self.write(nested_trace())
        self.show(trace)
        start, end = self.choose_range(3 * MS, 7 * MS)
        summary = self.summary(trace, "--from", f"{start}ns", "--to", f"{end}ns")
        self.assertCountEqual(
            self.browser.evaluate("drawer.report.tables[0].rows.map(({name, figures: f}) => "
                                  "[name, f[1], f[2], f[3], f[5]])"),
            [[row[key] for key in ("name", "count", "total_ns", "self_ns", "max_ns")]
             for row in summary["phases"]])
        keys = ["name", "depth", "count", "total_ns"]
        self.assertCountEqual(
            self.browser.evaluate(f"drawer.report.summary.tree.map((r) => {keys}.map(k => r[k]))"),
            [[row[key] for key in keys] for row in summary["tree"]])
        self.tab("Threads")
        self.assertIn("This is of the whole trace", self.browser.text("#section"))
        self.browser.click_on("#clear-range")
        self.assertNotIn("whole trace", self.browser.text("#section"))

    def test_shift_and_a_drag_zoom_to_the_range(self):
        self.show(self.write(requests_trace()))
        self.browser.drag(*(self.at("main", "PHASES", t * MS) for t in (9, 25)), SHIFT)
        self.assertEqual(self.rows()[0]["Count"], "2")
        self.assertEqual(list(self.range()), self.browser.evaluate("view.range"))

    def test_the_instances_of_a_phase_are_listed_sorted_and_grouped(self):
        self.show(self.write(requests_trace()))
        self.browser.click_on("tbody tr", "request")
        self.browser.click_on("#selection button", "List all")
        self.assertEqual([row["kind"] for row in self.rows()], list("121121"))
        self.assertEqual(sorted(int(title.split()[0]) for title in self.browser.evaluate(
            "[...document.querySelectorAll('.histogram i')].map((bar) => bar.title)"))[-2:], [2, 4])
        self.browser.click_on("th button", "Duration")
        self.assertEqual([row["kind"] for row in self.rows()], list("221111"))
        self.browser.click_on("tbody tr")
        self.assertIn("Start 40.000 000 ms", self.selection())
        self.group_by("kind")
        self.assertEqual([(row["kind"], row["Count"], row["Total"]) for row in self.rows()],
                         [("2", "2", "8.01 ms"), ("1", "4", "4.01 ms")])

    def test_a_click_on_a_highlighted_column_selects_the_match(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(20_000):
            name, length = ("rare", 1) if i == 9000 else ("usual", 900)
            thread.phase(i * US, i * US + length, name)
        self.show(self.write(trace))
        self.browser.press(*"/rare")
        self.browser.click(self.at("main", "PHASES", 9 * MS))
        self.assertRegex(self.selection(), "^rare")

    def test_rows_lead_to_what_never_ended(self):
        trace = Exact(status="recovered", end_ns=9 * MS)
        for name, own, other in ("main", 8, 16), ("auditor", 16, 8):
            trace.thread(name).task(0, "begin", "job", own).begin(0, "transfer") \
                .lock(MS, "acquired", f"lock {own}", own) \
                .lock(2 * MS, "wait", f"lock {other}", other)
        self.show(self.write(trace))
        for tab, row, words in [
            ("Locks", "lock 8", "Held by main .*never released it Duration unknown: unclosed"),
            ("Phases", "transfer", "^transfer.* unclosed"), ("Tasks", "job", "^job.* never ended"),
        ]:
            with self.subTest(tab):
                self.tab(tab)
                self.browser.click_on("tbody tr", row)
                self.assertRegex(self.selection(), words)
        self.browser.click_on("#findings li", "Deadlock")
        self.assertIn("lock wait", self.selection())

    def test_a_row_with_nowhere_to_go_leaves_no_stale_card(self):
        trace = Exact()
        trace.thread().phase(0, MS, "work").lock(MS, "acquired", "idle", 8).lock_released(MS, 8)
        self.show(self.write(trace))
        self.browser.click_on("tbody tr", "work")
        self.tab("Locks")
        self.browser.click_on("tbody tr", "idle")
        self.assertRegex(self.selection(), "^idle")

    def test_memory_leads_to_the_process_of_the_peak(self):
        paths = []
        for pid in range(100, 114):
            trace = Exact(pid=pid, program=f"p{pid}", end_ns=20 * MS)
            size = 9000 if pid == 112 else 9
            trace.thread().alloc((pid - 100) * MS, "malloc", 8, size, size) \
                .free((pid - 100) * MS + US, "malloc", 8)
            paths.append(self.write(trace, f"{pid}.evl"))
        self.show(*paths)
        self.tab("Memory")
        self.browser.click_on("tbody tr", "malloc")
        self.assertRegex(self.selection(), "peak Live 8.79 KiB Time 12.000 000 ms p112 112 8.79")
        self.assertEqual(self.browser.evaluate(
            "[view.marker.time, bandsInSight().some(({plot}) => plot?.pid === 112)]"),
            [12 * MS, True])

    def test_the_heap_at_a_peak_holds_what_is_live(self):
        trace = Exact()
        trace.thread().memory(0, 1024, 1024).alloc(MS, "malloc", 8, 2**20, 2**20) \
            .memory(3 * MS, 2**21, 2**22).free(4 * MS, "malloc", 8)
        self.show(self.write(trace))
        self.assertIn("heap 1.00 KiB", self.tooltip(self.on_plot("memory", MS / 2)))
        self.assertIn("live 1.00 MiB heap 2.00 MiB RSS 4.00 MiB",
                      self.tooltip(self.on_plot("memory", 2 * MS)))

    def test_a_long_task_shows_its_longest_steps_and_what_is_left_out(self):
        trace = Exact()
        thread = trace.thread().task(0, "begin", "job", 1)
        for i in range(1, 499):
            thread.task(i * US + (7 * MS if i >= 300 else 0), "step", "job", 1)
        thread.task(7499 * US, "end", "job", 1)
        self.show(self.write(trace))
        self.tab("Tasks")
        self.browser.click_on("tbody tr", "job")
        self.assertRegex(self.selection(), r"Steps 500, of which \d+ are left out "
                                           r"Longest step 7.00 ms.* shorter steps left out")

    def test_a_plot_is_scaled_to_the_view_and_has_its_unit(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(10):
            thread.counter(i * MS, "level", 1_000_000 + i).counter(i * MS, "sent bytes", i * 2**20)
        self.show(self.write(trace))
        self.assertEqual(self.browser.texts(".scale")[1], "0 B to 9.00 MiB")
        self.browser.evaluate(f"showRange({2.5 * MS}, {4.5 * MS})")
        self.browser.settle()
        self.assertEqual(self.browser.texts(".scale")[0], "1,000,002 to 1,000,004")
        for time, down in (2.7 * MS, 21), (4.3 * MS, -15):
            x, y = self.on_plot("level", time)
            self.assertEqual(self.pixel((x, y + down - 1)), self.colour("name-0"))

    def test_a_stall_narrower_than_a_pixel_is_flagged(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(1000):
            thread.phase(i * 100 * MS, i * 100 * MS + (5 * MS if i == 600 else US), "tick")
        self.show(self.write(trace))
        x, y = self.at("main", "OFF_CPU", 60_002 * MS)
        self.assertEqual(self.pixel((x, y - 2)), self.colour("gap"))
        self.browser.click((x, y))
        self.assertIn("Duration 5.00 ms", self.selection())

    def test_an_event_shows_its_file_and_line(self):
        self.show(self.play([("begin", "load"), ("sleep", 100), ("end", "load")]))
        self.browser.click_on("tbody tr", "load")
        self.assertRegex(self.selection(), r"Source \S*play\.c:\d+")


if __name__ == "__main__":
    main()
