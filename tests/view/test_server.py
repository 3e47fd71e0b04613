"""evlog-view's command line and its answers, without a browser."""
import os
import random
import socket
import unittest
from collections import Counter
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

from evlog_test import SANITIZED, Exact, ToolTest
from page_test import MS, small_trace
from served import Served, busy_steps, main

MARKS, PHASES = 8, 9
OPEN_END, GROUP, PLACE = 2, 256, 1024

STACK_KEYS = {"functions", "function_tree", "sampling", "flames", "sites", "waiter_sites",
              "blocker_sites", "failed_paths"}


def spans_of(timeline):
    """Each as its thread's name, track, name, start, length, count, busy time and flags."""
    for band in timeline["bands"]:
        for track in band.get("tracks", []):
            numbers, start = iter(track["spans"]), 0
            for step in numbers:
                start, length = start + step, next(numbers)
                name, flags = timeline["strings"][next(numbers)], next(numbers)
                if flags & PLACE:
                    next(numbers)
                count, busy = (next(numbers), next(numbers)) if flags & GROUP else (1, length)
                yield band["name"], track["kind"], name, start, length, count, busy, flags


class Requests(Served, ToolTest):
    def setUp(self):
        super().setUp()
        self.trace = self.write(small_trace())
        self.serve(self.trace)

    def test_only_its_own_url_is_answered(self):
        secret = urlsplit(self.url).path
        for path in ["/", "/overview", secret[:-2] + "/", secret[:-2] + "x/", secret[:-1] + "0/"]:
            self.assertEqual(self.request(path)[0], 403, path)
        for host in ["example.test", "localhost.test", "127.0.0.1.test", "127.0.0.1:1@x", ""]:
            self.assertEqual(self.request("", Host=host)[0], 403, host)
        self.assertEqual(self.request("", Host="localhost:8123")[0], 200)
        first = self.url
        self.assertNotEqual(urlsplit(self.serve(self.trace)).path, urlsplit(first).path)

    def test_it_listens_on_loopback_only(self):
        with open("/proc/net/tcp") as table:
            listening = [line.split()[1] for line in table if line.split()[3] == "0A"]
        self.assertIn(f"0100007F:{urlsplit(self.url).port:04X}", listening)

    def test_a_bad_request_is_told_its_mistake(self):
        for path, status, words in [
            ("trace.evl", 404, "nothing at this path"), ("../trace.evl", 404, "nothing"),
            ("window", 400, "from and to are needed"), ("window?from=x", 400, "from: expected"),
            ("window?from=5&to=1", 400, "from is after to"), ("tables?to=-1", 400, "to: expected"),
            ("window?from=0&bands=1,99999", 400, "bands"), ("matches", 400, "query"),
            (f"window?from={'9' * 30}", 400, "from"), ("window?to=1&pixels=1e9", 400, "pixels"),
        ]:
            with self.subTest(path):
                self.assertEqual(self.request(path)[0], status)
                self.assertIn(words, self.request(path)[1])
        self.assertEqual(self.request("", "POST")[0], 405)
        with socket.create_connection(("127.0.0.1", urlsplit(self.url).port)) as connection:
            connection.sendall(b"\xff not HTTP\r\n\r\n")
        self.indexed()
        for window in {"from": 0, "to": 0}, {"from": 10**18}, {"from": 0, "pixels": 0}:
            self.assertIn("timeline", self.ask("window", **window))
            self.assertIn("report", self.ask("tables", **window))

    def test_a_port_that_is_taken_is_an_error(self):
        port = urlsplit(self.url).port
        self.assertIn(f"cannot listen on port {port}: Address already in use",
                      self.tool("view", "--port", port, self.trace, status=1).stderr)

    def test_mistakes_in_the_command(self):
        self.assertIn("absent.evl", self.tool("view", "absent.evl", status=1).stderr)
        self.assertIn("a port", self.tool("view", "--port", "70000", self.trace, status=2).stderr)

    def test_the_browser_gets_a_url_that_leads_to_the_page_once(self):
        opener = self.folder / "opener"
        opener.write_text('#!/bin/sh\necho "$1" > opened.part && mv opened.part opened\n')
        opener.chmod(0o700)
        server = self.start(self.server.args[0], self.trace, env={"BROWSER": str(opener)})
        self.wait_until((self.folder / "opened").exists)
        page = server.stdout.readline().decode().strip()
        self.url = (self.folder / "opened").read_text().strip()
        with build_opener(ProxyHandler({})).open(self.url) as response:
            self.assertEqual(response.url, page)
        self.assertEqual((self.request("")[0], self.request("overview")[0]), (403, 403))

    def test_a_range_has_the_figures_of_the_summary(self):
        def without_slices(summary):
            del summary["slice_ns"], summary["memory"]["timeline"]
            for thread in summary["threads"]:
                thread.pop("timeline", None)
            return without_stacks(summary)

        def without_stacks(value):
            """The page gets those as tables and flame graphs, and not as the summary's lists."""
            if isinstance(value, dict):
                return {key: without_stacks(part) for key, part in value.items()
                        if key not in STACK_KEYS}
            return list(map(without_stacks, value)) if isinstance(value, list) else value

        for start, end in (0, 10 * MS), (1500_000, 5 * MS), (7 * MS, 9 * MS):
            report = self.ask("tables", **{"from": start, "to": end})["report"]
            self.assertEqual(
                without_slices(report["summary"]),
                without_slices(self.summary(self.trace, "--from", f"{start}ns", "--to", f"{end}ns",
                                            status=None)))


class LargeTraces(Served, ToolTest):
    def test_every_event_is_in_reach(self):
        trace, pick = self.play(busy_steps(500_000)), random.Random(1)
        self.serve(trace)
        overview, summary = self.indexed(), self.summary(trace)
        counts, sums = Counter(), Counter()
        for _, track, name, _, _, count, busy, _ in spans_of(overview["timeline"]):
            if track >= PHASES:
                counts[name] += count
                sums[name] += busy
        self.assertEqual({name: (counts[name], sums[name]) for name in counts}, {
            row["name"]: (row["count"], row["total_ns"]) for row in summary["phases"]})

        whole, = (row for row in summary["phases"] if row["name"] == "all")
        ticks = [span for span in spans_of(overview["timeline"]) if span[:2] == ("main", MARKS)]
        for tick in pick.sample(ticks, 8):
            start, end = tick[3], tick[3] + 3000
            spans = list(spans_of(self.ask("window", **{"from": start, "to": end})["timeline"]))
            events = self.events(trace, "--from", f"{start}ns", "--to", f"{end}ns")
            self.assertCountEqual(
                [(name, time + length) for _, track, name, time, length, *_ in spans
                 if track >= MARKS and start <= time + length <= end],
                [(event["name"], event["time_ns"]) for event in events
                 if event["kind"] != "begin" and not event.get("clipped")])
            self.assertEqual([span[4] for span in spans if span[2] == "all"], [whole["total_ns"]])

    def test_a_late_event_that_relates_threads_loses_nothing(self):
        """The threads are first read apart, on a core each, and then again in order."""
        self.serve(self.play([*busy_steps(100_000), ("join",), ("counter", "level", 7)]))
        timeline = self.indexed()["timeline"]
        self.assertCountEqual([band["name"] for band in timeline["bands"]],
                              ["main", "other", "level"])
        self.assertEqual(sum(span[5] for span in spans_of(timeline) if span[2] == "tick"), 200_001)

    def test_a_search_covers_the_whole_trace(self):
        self.serve(self.play(busy_steps(60_000)))
        self.indexed()
        found = self.ask("matches", query="NEEDLE")
        self.assertEqual([(item["name"], item["note"]) for item in found["items"]],
                         [("tick", "=a Needle")])

        slowest = self.ask("matches", query="outer", whole=1, sort="#duration", descending=1,
                           by="#thread")
        durations = [item["duration"] for item in slowest["items"]]
        self.assertEqual((slowest["count"], sum(slowest["buckets"]), len(durations)),
                         (120_001, 120_001, 1000))
        self.assertEqual(durations, sorted(durations, reverse=True))
        self.assertEqual(sorted(group["count"] for group in slowest["groups"]), [60_000, 60_001])
        outer, = (row for row in self.summary("trace.evl")["phases"] if row["name"] == "outer")
        self.assertEqual((durations[0], sum(group["sum"] for group in slowest["groups"])),
                         (outer["max_ns"], outer["total_ns"]))

    def test_a_counter_has_each_reading_once_the_view_is_near(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(20_000):
            thread.counter(i * 1000, "level", i)
        self.serve(self.write(trace))
        self.indexed()
        bands = self.ask("window", **{"from": 7_000_500, "to": 7_003_500})["timeline"]["bands"]
        counter, = (band for band in bands if band["kind"] == "counter")
        self.assertEqual(counter["cell_ns"], 0)
        self.assertLessEqual({7000, 7001, 7002, 7003}, set(counter["points"][1::2]))

    @unittest.skipIf(SANITIZED, "it takes too many events")
    def test_a_quiet_band_beside_a_busy_one_needs_no_second_reading(self):
        steps = [("repeat", 700, [("counter", "level", 1)]),
                 ("repeat", 700_000, [("begin", "busy"), ("end", "busy")])]
        trace = self.play([("repeat", 9, steps)])
        self.serve(trace)
        overview = self.indexed()
        counter, = (band for band in overview["timeline"]["bands"] if band["kind"] == "counter")
        os.truncate(trace, 0)
        start = counter["points"][0]
        answer = self.ask("window", **{"from": start, "to": start + 500}, bands=counter["id"])
        self.assertEqual(answer["timeline"]["bands"][0]["cell_ns"], 0)

    def test_a_trace_that_is_being_written_is_followed(self):
        def phases():
            return {name: bool(flags & OPEN_END) for _, track, name, *_, flags
                    in spans_of(self.ask("overview")["timeline"]) if track >= PHASES}

        player = self.start_playing([("begin", "first"), ("flush",), ("wait",), ("end", "first"),
                                     ("begin", "second"), ("end", "second")])
        self.await_player(player)
        self.serve("trace.evl")
        self.wait_until(lambda: phases() == {"first": True})
        self.assertTrue(self.ask("overview")["is_live"])
        self.assertEqual(self.ask("tables")["report"]["summary"]["status"], "live")
        self.resume_player(player)
        self.assertEqual(self.indexed()["report"]["summary"]["status"], "complete")
        self.assertEqual(phases(), {"first": False, "second": False})

    def test_a_damaged_file_is_said_to_be(self):
        trace = self.play(busy_steps(60_000))
        with open(trace, "r+b") as file:
            file.seek(trace.stat().st_size // 2)
            file.write(b"\xff" * 100)
        self.serve(trace)
        self.assertEqual(self.indexed()["report"]["summary"]["status"], "damaged")

    def test_a_file_that_changes_gets_an_error_and_the_server_goes_on(self):
        trace = self.play(busy_steps(60_000))
        self.serve(trace)
        self.indexed()
        os.truncate(trace, 100)
        self.assertRegex(self.ask("tables")["error"], "trace.evl: .*changed")
        self.assertRegex(self.ask("matches", query="x")["error"], "trace.evl: .*changed")
        self.assertTrue(self.ask("overview")["timeline"]["bands"])

    def test_no_room_for_the_index_is_said(self):
        self.serve(self.play(busy_steps(60_000)), env={"TMPDIR": str(self.folder / "absent")})
        self.assertIn("TMPDIR: No such file", self.indexed()["problem"])

    def test_standard_input_and_filters(self):
        with open(self.write(small_trace())) as trace:
            self.serve("-", "--thread", "worker", "--from", "5ms", stdin=trace)
        self.assertEqual([band["name"] for band in self.indexed()["timeline"]["bands"]], ["worker"])
        self.assertEqual(self.ask("matches", query="parse")["count"], 1)
        self.assertEqual(self.ask("tables", to=7 * MS)["report"]["summary"]["from_ns"], 5 * MS)


if __name__ == "__main__":
    main()
