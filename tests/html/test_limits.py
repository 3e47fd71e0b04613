"""Traces with more than a page can hold: it stays small, and says what it leaves out."""
from evlog_test import BUILD, Exact
from page_test import MS, PageTest, main

MOST_BYTES = 20_000_000


class Limits(PageTest):
    def show(self, *arguments, **options):
        super().show(*arguments, **options)
        self.assertLess(self.page.stat().st_size, MOST_BYTES)

    def check_command(self):
        """The command for full detail gives that, whatever window it has had to choose."""
        self.assertRegex(self.browser.text("#notice"), "^Aggregated below .* full detail of the ")
        command = self.browser.evaluate("byId('command').textContent")
        self.run_program("bash", "-c", f'PATH="$0:$PATH"; {command}', BUILD / "tools")
        self.open(self.folder / "detail.html")
        self.assertEqual(self.browser.text("#notice"), "")

    def test_a_busy_thread_is_aggregated_and_the_command_undoes_that(self):
        def burst(count):
            return ("repeat", count, [("begin", "step"), ("emit", "tick", "t" * 40),
                                      ("counter", "level", 3), ("end", "step")])

        name = "-it's a\ttrace $(exit 1).evl"
        self.play([burst(200_000), ("begin_with", "step", "needle"), ("sleep", 1000),
                   ("end", "step"), ("emit", "rare", "kept"), burst(200_000)], name)
        slowest = self.summary("--", name)["phases"][0]
        self.show("--name", "*", "--", name)
        self.browser.press(*"/step")
        self.assertRegex(self.browser.text("#matches"), "^400,001 found; [0-9,]+ not searched$")
        self.browser.press("Escape", *"/rare", "Enter")
        self.assertIn("Text kept", self.selection())

        self.browser.click_on("tbody tr", "step")
        self.assertEqual(self.browser.evaluate("view.selected.span.busy"), slowest["max_ns"])
        start, end = self.range()
        self.assertTrue(start < slowest["slowest"]["start_ns"] < end)

        # The slowest may hold a pause of the writer, so long that its margins fill a page.
        self.browser.press(*"/needle", "Enter", "0")
        self.assertIn("Text needle", self.selection())
        self.assertIn(" --name '*' -- ", self.browser.text("#command"))
        self.check_command()

    def test_a_search_says_what_it_could_not_look_at(self):
        def burst(count):
            return ("repeat", count, [("emit", "tick", "t" * 40)])

        self.show(self.play([burst(200_000), ("emit", "tick", "needle"), burst(200_000)]))
        self.browser.press(*"/needle")
        self.assertRegex(self.browser.text("#matches"), "^(1 found|0 found; [0-9,]+ not searched)")
        self.browser.click_on("#list")
        self.assertRegex(self.browser.text("#section"), "could not be searched.* evlog-view /")

    def test_the_offered_window_has_both_edges_of_a_stall(self):
        """The other thread fills more than a page during the stall."""
        busy = ("repeat", 300_000, [("emit", "tick", "t" * 60)])
        self.show(self.play([("sleep", 50_000), ("begin", "stall"), ("thread", [busy]), ("join",),
                             ("end", "stall"), ("sleep", 50_000)]))
        self.browser.click_on("tbody tr", "stall")
        duration = self.browser.evaluate("view.selected.span.busy")
        self.check_command()
        self.assertEqual(self.browser.evaluate(
            "trace.slowest[Slowest.PHASE].get('stall')"
            ".map(({span}) => [span.busy, span.flags & Flag.CLIPPED])"),
            [[duration, 0]])

    def test_a_range_of_aggregated_phases_is_an_estimate(self):
        self.show(self.play([("repeat", 600_000, [("begin", "step"), ("end", "step")])]))
        start, end = self.range()
        self.choose_range(start, start + (end - start) * 0.9)
        self.assertRegex(self.browser.text("#section"), "^≈ marks an estimate")
        self.assertRegex(self.rows()[0]["Count"], "^≈ ")

    def test_payloads_that_grow_when_escaped(self):
        self.show(self.play([("repeat", 40_000, [("emit", "markup", "<" * 290)])]))
        self.tab("Messages")
        self.assertEqual(self.rows()[0]["Count"], "40,000")
        self.check_command()

    def test_many_long_names(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(15_000):
            thread.phase(i * MS, i * MS + i, f"{i} {'<' * 240}")
        self.show(self.write(trace))
        self.assertRegex(self.browser.text("#section"), "200 of 15,000 rows")
        self.browser.click_on("tbody tr")
        self.assertRegex(self.selection(), "^14999 <.* Duration 15.0 µs")

    def test_many_threads_counters_and_levels(self):
        trace = Exact()
        deep = trace.thread("deep")
        for i in range(600):
            deep.counter(0, f"counter {i}", i)
        for time in range(50):
            deep.begin(time, "level")
        for time in range(50):
            deep.end(MS + time, "level")
        for i in range(2100):
            trace.thread(f"thread {i}").phase(100, MS, "work")
        self.show(self.write(trace))
        self.assertIn("2,101 threads", self.browser.text("#facts"))
        self.assertEqual(self.browser.text("#notice"),
                         "No lane for 53 threads; choose with --thread. "
                         "No plot for 88 readings; choose with --name. "
                         "No row for 2 deeply nested phases.")

    def test_short_threads_take_turns_in_a_lane(self):
        trace = Exact()
        for i in range(300):
            trace.thread(f"short {i}").phase(i * MS, i * MS + 1000 + i, "work").exit(i * MS + 2000)
        self.show(self.write(trace))
        self.assertLess(self.browser.evaluate("bands.length"), 150)
        self.browser.click_on("tbody tr", "work")
        self.assertIn("short 299", self.selection())


if __name__ == "__main__":
    main()
