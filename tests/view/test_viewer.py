"""The page as evlog-view serves it, in Chromium."""
from browser import CHROMIUM
from page_test import MS, PageTest, small_trace
from served import Served, busy_steps, main

AT_REST = ("trace.isDone && isDetailSettled() && !ranging.fetching && "
           "(!view.searching || search.matches)")


class Viewer(Served, PageTest):
    def visit(self, *arguments, until=AT_REST):
        self.addCleanup(self.browser.open, "about:blank")
        self.browser.open(self.serve(*arguments))
        self.page = self.url
        self.browser.wait_for(until)

    def rest(self):
        self.browser.settle()
        self.browser.wait_for(AT_REST)

    def check_quiet(self):
        self.assertEqual(self.browser.problems, [])
        self.assertEqual([url for url in self.browser.requests if not url.startswith(self.url)], [])

    def test_it_shows_what_the_file_shows(self):
        trace = self.write(small_trace())
        self.tool("summary", "-o", "page.html", trace, status=3)
        self.browser.open(self.folder / "page.html")
        wanted = self.browser.text("body")
        self.visit(trace)
        self.assertEqual(self.browser.text("body"), wanted)
        self.visit_everything()
        self.browser.press("0")
        self.browser.click(self.at("worker", "LOCKS", 5 * MS))
        self.assertIn("Held by main", self.selection())

    def test_an_event_among_many_is_found_shown_and_kept_in_the_url(self):
        self.visit(self.play(busy_steps(100_000)))
        self.browser.press(*"/needle", "Enter")
        self.browser.wait_for("view.selected")
        self.assertEqual(self.browser.text("#matches"), "1 of 1 found")
        time = self.browser.evaluate("view.selected.span.start")
        self.browser.press("Escape")
        self.browser.evaluate(f"showRange({time} - 100, {time} + 100)")
        self.rest()
        self.browser.click(self.at("main", "MARKS", time))
        self.assertRegex(self.selection(), "Text a Needle .* Inside all › outer")
        self.assertEqual(self.browser.text("#notice"), "")
        self.reload()
        self.browser.wait_for("view.selected")
        self.assertIn("a Needle", self.selection())
        self.assertEqual(self.range(), (time - 100, time + 100))

    def test_a_range_has_its_own_tables_and_flame_graph(self):
        trace = self.play(busy_steps(60_000))
        self.visit(trace)
        # A share of the trace's length might hold nothing but a pause of its writer.
        ticks = self.events(trace, "--thread", "main", "--name", "tick")
        start, end = self.choose_range(ticks[6_000]["time_ns"], ticks[42_000]["time_ns"])
        self.rest()
        summary = self.summary(trace, "--from", f"{start}ns", "--to", f"{end}ns")
        self.assertEqual({row["Phase"]: row["Count"] for row in self.rows()},
                         {row["name"]: f"{row['count']:,}" for row in summary["phases"]})
        self.browser.click_on("tbody tr", "inner")
        self.browser.wait_for("view.selected")
        self.assertIn("Text hay", self.selection())
        self.tab("Flame graph")
        self.assertEqual(self.browser.evaluate("drawer.report.summary.tree"), summary["tree"])

    def test_steps_go_on_past_the_ends_of_the_list(self):
        self.visit(self.play([("repeat", 2500, [("emit", "tick"), ("spin", 1)])]))
        self.browser.press(*"/tick")
        self.rest()
        self.browser.evaluate("showMatch(999)")
        for button, place in ("#next", "1,001"), ("#previous", "1,000"):
            self.browser.click_on(button)
            self.rest()
            self.assertEqual(self.browser.text("#matches"), f"{place} of 2,500 found")
        self.browser.click_on("#list")
        self.assertIn("The list has 1,000 of them", self.browser.text("#section"))
        self.group_by("#name")
        self.rest()
        self.assertEqual(self.rows(), [{"name": "tick", "Count": "2,500"}])

    def test_it_follows_a_trace_that_is_being_written(self):
        player = self.start_playing([("thread_name", "main"), ("begin", "first"), ("sleep", 1000),
                                     ("emit", "tick"), ("flush",), ("wait",), ("end", "first"),
                                     ("begin", "second"), ("end", "second")])
        self.await_player(player)
        self.visit("trace.evl", until="trace.report && trace.lanes[0]?.usedTracks.length > 2")
        self.assertIn("live trace", self.browser.text("#facts"))
        self.assertIn("still open", self.tooltip(self.at("main", "PHASES", "trace.to - 500000")))
        self.resume_player(player)
        self.rest()
        self.assertCountEqual([row["Phase"] for row in self.rows()], ["first", "second"])


if __name__ == "__main__":
    main(browser=CHROMIUM)
