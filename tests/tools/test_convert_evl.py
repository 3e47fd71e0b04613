"""evlog-convert to evl: the result reads as its inputs do."""
import os
import unittest

import samples
from evlog_test import SANITIZED, SHARED, Exact, ToolTest

# Keeps every event, but makes the tool encode them anew.
REWRITE = ["--name", "*"]


def by_thread(events):
    """Threads take turns in any order within one nanosecond, so only their own order counts."""
    return sorted(events, key=lambda event: (event["time_ns"], event["pid"], event["tid"]))


class Evl(ToolTest):
    def reading(self, *arguments, status):
        """All that the tools say, but for what describes the file or the command's filters."""
        lines = self.tool("dump", *arguments, status=status).stdout.splitlines()
        events = self.events("--date", *arguments, status=status)
        summary = self.summary(*arguments, status=status)
        # That the filters leave a part of the events, or none, is a finding about the command.
        summary["findings"] = [item for item in summary["findings"]
                               if item["kind"] not in ("empty", "part")]
        summary["threads"].sort(key=lambda thread: (thread["pid"], thread["tid"]))
        return [sorted(lines), by_thread(events),
                {**summary, "processes": None, "process_count": None, "part": None}]

    def assert_reads_the_same(self, *arguments):
        status = self.tool("convert", *arguments, "-o", "out.evl", status=None).returncode
        self.assertIn(status, (0, 3))
        for copy, original in zip(self.reading("out.evl", status=status),
                                  self.reading(*arguments, status=status)):
            self.assertEqual(copy, original)
        return status

    def test_samples(self):
        for make in samples.every_kind, samples.flawed, samples.hostile, Exact:
            for filters in [], REWRITE:
                with self.subTest(make.__name__, filters=filters):
                    self.assert_reads_the_same(self.write(make()), *filters)

    def test_random_traces_through_each_filter(self):
        for seed, filters in enumerate([
            REWRITE, ["--from", "200ms"], ["--to", "300ms"], ["--from", "0.3s", "--to", "0.4s"],
            ["--from", "-100ms"], ["--thread", "t1"], ["--name", "phase1*"], ["--kind", "counter"],
            ["--min-duration", "20ms"], ["--where", "flags>100"], ["--kind", "lock"],
        ]):
            for flaws in False, True:
                with self.subTest(filters=filters, flaws=flaws):
                    trace = self.write(samples.random_trace(seed, flaws=flaws))
                    self.assert_reads_the_same(trace, *filters)

    def test_a_cut_can_be_cut_again(self):
        trace = self.write(samples.random_trace(1, flaws=True))
        self.tool("convert", trace, "--from", "100ms", "--to", "900ms", "-o", "cut.evl", status=3)
        window = ["--from", "300ms", "--to", "500ms"]
        self.assert_reads_the_same("cut.evl", *window)
        self.assertEqual(by_thread(self.events("out.evl", status=3)),
                         by_thread(self.events(trace, *window, status=3)))

    def test_a_filter_for_ends_keeps_phases_whole(self):
        self.tool("convert", self.write(samples.every_kind()), "--kind", "end", "-o", "out.evl")
        self.assertEqual(self.events("out.evl"),
                         self.events("trace.evl", "--kind", "begin", "--kind", "end"))

    def test_a_release_keeps_its_name_without_its_acquisition(self):
        trace = self.write(samples.every_kind())
        self.tool("convert", trace, "--kind", "lock-released", "-o", "out.evl")
        self.assertEqual([(event["kind"], event["name"]) for event in self.events("out.evl")],
                         [("lock-released", "queue")])

    def test_merged_processes(self):
        traces = [samples.random_trace(n, pid=10 * n, start_ns=n * 10**8, boot=n // 3 + 1)
                  for n in (1, 2, 3)]
        paths = [self.write(trace, f"{trace.pid}.evl") for trace in traces]
        for filters in [], REWRITE, ["--from", "250ms"], ["--pid", "20"], ["--to", "150ms"]:
            with self.subTest(filters=filters):
                self.assert_reads_the_same(*paths, *filters)

    def test_a_crashed_trace_becomes_one_file(self):
        steps = [("thread", [("begin", "p"), ("end", "p")]), ("join",), ("begin", "stuck"),
                 ("flush",), ("repeat", 1000, [("emit", "m", b"abc")]), ("kill",)]
        trace = self.play(steps)
        for filters in [], REWRITE:
            self.assertEqual(self.assert_reads_the_same(trace, *filters), 0)
            self.assertEqual(len(self.events("out.evl")), 1003)
            self.assertEqual(self.summary("out.evl")["status"], "recovered")
        self.assertEqual(sorted(os.listdir(self.folder)),
                         ["out.evl", "trace.evl", "trace.evl.live"])

    def test_cut_off_and_damaged_traces_stay_so(self):
        whole = self.write(samples.random_trace(2)).read_bytes()
        middle = len(whole) // 2
        for flawed in whole[:middle], whole[:middle] + bytes(50) + whole[middle + 50:]:
            (self.folder / "flawed.evl").write_bytes(flawed)
            for filters in [], REWRITE:
                with self.subTest(size=len(flawed), filters=filters):
                    self.assertEqual(self.assert_reads_the_same("flawed.evl", *filters), 3)

    def test_many_blocks_and_renames(self):
        trace = self.play([("begin", "all"), ("repeat", 40, [
            ("thread_name", "one"), ("repeat", 500, [("counter", "c", 1)]),
            ("thread_name", "two"), ("emit", "large", bytes(20_000))]), ("end", "all")])
        self.assert_reads_the_same(trace, *REWRITE)

    @unittest.skipIf(SANITIZED, "sanitizers take memory of their own")
    def test_memory_is_bounded_with_many_busy_threads(self):
        busy = [("repeat", 60, [("emit", "m", bytes(4000)), ("sleep", 1000)])]
        trace = self.play([("thread", busy)] * 250)
        reading = self.peak_memory("dump", trace)
        converting = self.peak_memory("convert", "--format", "evl", *REWRITE, trace)
        self.assertLess(converting - reading, 40 << 20)

    @unittest.skipUnless((SHARED / "ghc").is_dir(), "there are no GHC eventlogs to read")
    def test_an_eventlog_alone_and_with_a_trace(self):
        eventlog = SHARED / "ghc" / "public" / "time-prof.eventlog"
        self.assert_reads_the_same(eventlog)
        self.assert_reads_the_same(eventlog, self.write(samples.every_kind()))


if __name__ == "__main__":
    unittest.main()
