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
        self.assertRegex(self.browser.text("#notice"), "^Aggregated below .* detail of the middle")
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
        self.assertEqual(self.browser.text("#matches"), "400,001 found")
        self.browser.press("Escape", *"/rare", "Enter")
        self.assertIn('"kept"', self.selection())

        self.browser.click_on("tbody tr", "step")
        self.assertEqual(self.browser.evaluate("view.selected.span.busy"), slowest["max_ns"])
        start, end = self.range()
        self.assertTrue(start < slowest["slowest"]["start_ns"] < end)

        self.browser.press("0")
        self.assertIn(" --name '*' -- ", self.browser.text("#command"))
        self.check_command()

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
