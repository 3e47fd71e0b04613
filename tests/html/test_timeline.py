"""What the timeline draws, and how the mouse and the keys move it."""
import random

from browser import SHIFT
from evlog_test import Exact
from page_test import MS, US, PageTest, main, small_trace


FILTERS = [[], ["--from", "300us", "--to", "700us"], ["--name", "a"], ["--min-duration", "20us"],
           ["--kind", "end"], ["--thread", "t1"]]

# Of each phase's name, the longest span; the peak of live bytes; and whether each row is in order.
DRAWN = """{
    const longest = {};
    let isOrdered = true;
    for (const [track, spans] of trace.lanes.flatMap((lane) => [...lane.whole.tracks])) {
        isOrdered &&= spans.every((span, i) => span.end >= span.start &&
            (!i || track === Track.HOLDS || spans[i - 1].end <= span.start));
        for (const { name, busy } of track >= Track.PHASES ? spans.filter(hasDuration) : []) {
            longest[name.text] = Math.max(longest[name.text] || 0, busy);
        }
    }
    const live = trace.plots.flatMap((plot) => plot.series).find(({ kind }) => kind === 'live');
    [longest, Math.max(0, ...(live?.whole.points || []).map((point) => point.max)), isOrdered];
}"""


def disorderly_trace(seed):
    """Begins, ends, locks, calls and frees that need not match, with losses among them."""
    pick, trace = random.Random(seed), Exact(status=["complete", "recovered"][seed % 2])
    for index in range(3):
        thread, cpu, time = trace.thread(f"t{index}"), 0, 0
        for _ in range(200):
            step, name, address = pick.randrange(10 * US), pick.choice("abc"), pick.choice([8, 16])
            time, cpu = time + step, cpu + pick.randrange(step + 1)
            method, *arguments = pick.choice([
                *[("begin", name), ("end", name)] * 8, ("cpu", cpu), ("emit", name),
                ("lock", pick.choice(["wait", "acquired", "failed"]), name, address),
                ("lock_released", address), ("call_begin", name), ("call_end",),
                ("alloc", name, address, step, step), ("free", name, address),
                ("task", pick.choice(["begin", "step", "end"]), name, address),
                pick.choice([("lost", 1), ("gap",), ("counter", name, step)])])
            getattr(thread, method)(time, *arguments)
    return trace


class SmallTrace(PageTest):
    def setUp(self):
        super().setUp()
        self.show(self.write(small_trace()), status=3)

    def assert_range(self, start, end):
        """To within two pixels of the whole trace."""
        for shown, wanted in zip(self.range(), (start, end)):
            self.assertAlmostEqual(shown, wanted, delta=20 * US)

    def test_the_header_and_the_labels(self):
        self.assertEqual(self.browser.evaluate("document.title"), "shop – evlog")
        self.assertRegex(self.browser.text("#facts"), "^10.0 ms elapsed .* 2 threads .* 5 dropped$")
        self.assertEqual(self.browser.texts(".label b"), ["memory", "depth", "main", "worker"])
        self.assertEqual(self.browser.text("#notice"), "")

    def test_each_kind_is_drawn_in_its_place(self):
        for thread, track, time, colour in [
            ("main", "OFF_CPU", 5 * MS, "running"), ("main", "OFF_CPU", 8 * MS, "off-cpu"),
            ("main", "PHASES", 5 * MS, "name-0"), ("main", "PHASES + 1", 5 * MS, "name-1"),
            ("main", "PHASES + 1", 2500 * US, "page"), ("main", "CALLS", 8800 * US, "call"),
            ("worker", "LOCKS", 5800 * US, "lock"),
        ]:
            with self.subTest(thread=thread, track=track, time=time):
                self.assertEqual(self.pixel(self.at(thread, track, time)), self.colour(colour))

    def test_hovering_gives_the_details(self):
        for thread, track, time, words in [
            ("main", "PHASES + 1", 4 * MS, ["parse", "3.00 ms", "Text second", "main (100)"]),
            ("main", "PHASES", 4 * MS, ["serve", "Duration 10.0 ms Off CPU 2.00 ms"]),
            ("main", "OFF_CPU", 8 * MS, ["off the CPU", "2.00 ms"]),
            ("main", "CALLS", 8 * MS, ["read", "error EAGAIN"]),
            ("main", "MARKS", 2500 * US, ["order", 'items 3 note "rush"']),
            ("main", "MARKS", 6500 * US, ["served 42"]),
            ("worker", "LOCKS", 5 * MS, ["queue", "lock wait", "2.00 ms", "0x10"]),
            ("worker", "PHASES", 8 * MS, ["events lost", "lost 5"]),
        ]:
            tooltip = self.tooltip(self.at(thread, track, time))
            for word in words:
                self.assertIn(word, tooltip)
        self.assertEqual(self.tooltip(self.at("main", "PHASES + 1", 8 * MS)), "")

    def test_plots_hold_their_last_reading(self):
        self.assertIn("Value 7", self.tooltip(self.on_plot("depth", 5 * MS)))
        self.assertIn("Value 2", self.tooltip(self.on_plot("depth", 7 * MS)))
        self.assertIn("live 2.00 KiB heap 4.00 KiB RSS 1.00 MiB",
                      self.tooltip(self.on_plot("memory", 5 * MS)))
        self.assertIn("live 0 B", self.tooltip(self.on_plot("memory", 7 * MS)))

    def test_the_wheel_zooms_about_the_pointer(self):
        point = self.at("main", "PHASES", 2 * MS)
        self.browser.wheel(point, -300)
        start, end = self.range()
        self.assertLess(end - start, 6 * MS)
        self.assertAlmostEqual(self.at("main", "PHASES", 2 * MS)[0], point[0], delta=2)
        self.browser.wheel(point, 100, SHIFT)
        self.assertGreater(self.range()[0], start)
        self.browser.wheel(point, 1000)
        self.assertEqual(self.range(), (0, 10 * MS))

    def test_dragging_chooses_a_range_and_pans(self):
        def drag(start, end, modifiers=0):
            self.browser.drag(*(self.at("main", "PHASES", t) for t in (start, end)), modifiers)

        drag(2 * MS, 6 * MS, SHIFT)
        self.assert_range(2 * MS, 6 * MS)
        drag(5 * MS, 4 * MS)
        self.assert_range(3 * MS, 7 * MS)
        left, top, width, _ = self.browser.box("#overview")
        self.browser.drag((left + width * 0.8, top + 9), (left + width * 0.9, top + 9))
        self.assert_range(8 * MS, 9 * MS)
        self.browser.click_on("#zoom-all")
        self.assertEqual(self.range(), (0, 10 * MS))

    def test_the_keys_zoom_and_pan_within_the_trace(self):
        self.browser.hover((5, 5))
        self.browser.press("w")
        self.assert_range(1875 * US, 8125 * US)
        self.browser.press(*["ArrowRight"] * 5)
        self.assert_range(3750 * US, 10 * MS)
        self.browser.press(*"a" * 9)
        self.assert_range(0, 6250 * US)
        self.browser.press(*"+" * 40)
        self.assertIn("(20 ns)", self.browser.text("#range"))
        self.browser.press("0")
        self.assertEqual(self.range(), (0, 10 * MS))
        self.browser.press("?")
        self.assertIn("Mouse and keys", self.browser.text("#help"))

    def test_a_selection_steps_along_its_row(self):
        self.browser.click(self.at("main", "PHASES + 1", 1500 * US))
        self.assertIn("Text first", self.selection())
        self.browser.press(".", "f")
        self.assertIn("Text second", self.selection())
        self.assertEqual(self.range(), (1500 * US, 7500 * US))
        self.browser.press("Escape")
        self.assertEqual(self.selection(), "")

    def test_a_task_is_followed_across_threads(self):
        between = self.at("worker", "MARKS", 3500 * US)
        before = self.pixel(between)
        self.browser.click(self.at("main", "MARKS", 500 * US))
        self.assertIn("event begin id 0x1f", self.selection())
        self.assertNotEqual(self.pixel(between), before)

    def test_search_dims_the_rest_and_steps_through_matches(self):
        self.browser.press(*"/ PARS")
        self.assertEqual(self.browser.text("#matches"), "3 found")
        self.assertEqual(self.pixel(self.at("main", "PHASES", 5 * MS)), self.colour("dimmed"))
        self.assertEqual(self.pixel(self.at("main", "PHASES + 1", 5 * MS)), self.colour("name-1"))
        self.browser.press("Enter", "Enter", "Enter")
        self.assertEqual(self.browser.text("#matches"), "3 of 3 found")
        self.assertIn("worker", self.selection())
        self.browser.press("Enter", modifiers=SHIFT)
        self.assertIn("Text second", self.selection())
        self.browser.press("Escape", *"/rush", "Enter")
        self.assertIn("order", self.selection())

    def test_a_thread_folds_into_one_row(self):
        height = self.browser.box(".label", "main")[3]
        self.browser.click_on(".label", "main")
        self.assertLess(self.browser.box(".label", "main")[3], height / 2)
        self.assertIn("parse", self.tooltip(self.at("main", "PHASES", 5 * MS)))

    def test_the_theme_follows_the_system_and_the_button(self):
        def brightness():
            return int(self.pixel(self.at("main", "PHASES + 1", 2500 * US))[1:3], 16)

        self.addCleanup(self.browser.prefer, "light")
        self.assertGreater(brightness(), 200)
        self.browser.prefer("dark")
        self.assertLess(brightness(), 50)
        self.browser.click_on("#theme")
        self.assertGreater(brightness(), 200)


class OtherTraces(PageTest):
    def test_a_window_clips_phases(self):
        self.show(self.write(small_trace()), "--from", "4ms", "--to", "5ms", status=None)
        self.assertEqual(self.range(), (4 * MS, 5 * MS))
        self.assertIn("1.00 ms in the window",
                      self.tooltip(self.at("main", "PHASES + 1", 4500 * US)))

    def test_an_unclosed_phase_has_no_duration(self):
        trace = Exact(status="recovered")
        trace.thread("main").begin(0, "stuck").emit(1 * MS, "last")
        self.show(self.write(trace))
        self.assertIn("recovered trace", self.browser.text("#facts"))
        self.assertIn("Duration unknown: unclosed", self.tooltip(self.at("main", "PHASES", MS / 2)))

    def test_lanes_are_by_process_and_name(self):
        first, second = Exact(pid=100), Exact(pid=200)
        for name, tid in [("pool-10", 101), ("pool-9", 102), ("server", 100)]:
            first.thread(name, tid).phase(0, MS, "work")
        second.thread("client").phase(0, MS, "work")
        self.show(self.write(second, "b.evl"), self.write(first, "a.evl"))
        self.assertEqual(self.browser.texts(".label b"), ["server", "pool-9", "pool-10", "client"])
        self.assertEqual(self.browser.texts("#legend li"), [])

    def test_the_timeline_agrees_with_the_tables_on_any_events(self):
        for seed, filters in enumerate(FILTERS * 2):
            with self.subTest(seed=seed, filters=filters):
                trace = self.write(disorderly_trace(seed))
                summary = self.summary(trace, *filters, status=None)
                self.show(trace, *filters, status=None)
                self.assertEqual(self.browser.evaluate(DRAWN), [
                    {row["name"]: row["max_ns"] for row in summary["phases"]
                     if row["max_ns"] is not None},
                    summary["memory"]["peak_live_bytes"] or 0, True])

    def test_a_killed_program_through_the_real_library(self):
        self.show(self.play([("thread_name", "main"), ("begin", "load"), ("sleep", 2000),
                             ("end", "load"), ("begin", "crash"), ("kill",)]))
        self.assertIn("recovered trace", self.visit_everything())
        self.tab("Phases")
        self.browser.click_on("tbody tr", "load")
        self.assertIn("Off CPU", self.selection())


if __name__ == "__main__":
    main()
