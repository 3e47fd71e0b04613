"""evlog-convert to perfetto and chrome, judged by Perfetto's own engine where that is at hand."""
import json
import re
import shutil
import unittest

import samples
from evlog_test import ROOT, SANITIZED, SHARED, Exact, ToolTest

ENGINE = SHARED / "perfetto-sql"
EVENTLOG = SHARED / "ghc" / "work" / "work.eventlog"
THREAD_SLICES = ("slice join thread_track on track_id = thread_track.id join thread using (utid) "
                 "join process using (upid)")
ERRORS = "select name from stats where severity in ('error', 'data_loss') and value > 0"


def take_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def decode(data):
    """A protocol buffer as lists of values by field number."""
    fields, at = {}, 0
    while at < len(data):
        tag, at = take_varint(data, at)
        value, at = (8, at) if tag & 7 == 1 else take_varint(data, at)
        if tag & 7:
            assert tag & 7 in (1, 2) and at + value <= len(data)
            value, at = data[at:at + value], at + value
        fields.setdefault(tag >> 3, []).append(value)
    return fields


class Structure(ToolTest):
    def chrome(self, *arguments, **options):
        text = self.tool("convert", "--format", "chrome", *arguments, **options).stdout
        self.assert_safe_text(text)
        return json.loads(text, parse_float=str)["traceEvents"]

    def test_chrome_events(self):
        events = self.chrome(self.write(samples.every_kind()))
        self.assertEqual("".join(event["ph"] for event in events), "MMBiXBiECMXbebeCiiXE")
        self.assertEqual(events[3], {
            "ph": "i", "pid": 100, "tid": 100, "ts": "1.001", "cat": "message", "name": "packet",
            "s": "t", "args": {"bytes": 1500, "fd": -1}})

    def test_chrome_with_hostile_names(self):
        events = self.chrome(self.write(samples.hostile()))
        self.assertEqual([event["name"] for event in events if event["ph"] == "B"],
                         [name.decode(errors="backslashreplace") for name in samples.HOSTILE_NAMES])

    def test_chrome_keeps_threads_with_one_tid_apart(self):
        trace = Exact()
        for index in range(3):
            trace.thread(f"t{index}", tid=7).phase(10 * index, 10 * index + 1, "p").exit(
                10 * index + 2)
        tids = [event["tid"] for event in self.chrome(self.write(trace)) if event["ph"] == "B"]
        self.assertEqual((tids[0], len(set(tids))), (7, 3))

    def test_chrome_with_no_events(self):
        self.assertEqual(self.chrome(self.write(Exact())), [])

    def test_perfetto_with_hostile_names(self):
        self.tool("convert", self.write(samples.hostile()), "-o", "out.pftrace")
        names, begun = {}, []
        for packet in map(decode, decode((self.folder / "out.pftrace").read_bytes())[1]):
            for name in (decode(item) for data in packet.get(12, [])
                         for item in decode(data).get(2, [])):
                names[name[1][0]] = name[2][0].decode()
            begun += [(packet[8][0], names[event[10][0]])
                      for event in map(decode, packet.get(11, [])) if event[9] == [1]]
        self.assertEqual(begun, [(100 * index, name.decode(errors="backslashreplace"))
                                 for index, name in enumerate(samples.HOSTILE_NAMES)])

    def test_the_extension_tells_the_format(self):
        trace = self.write(samples.random_trace(1, steps=10))
        for out, name in [("a.evl", "evl"), ("a.pftrace", "perfetto"), ("A.JSON", "chrome"),
                          ("a.perfetto-trace", "perfetto"), ("a.folded", "folded"),
                          ("a.otlp.json", "otlp")]:
            self.tool("convert", trace, "-o", out)
            self.assertEqual((self.folder / out).read_bytes(),
                             self.tool("convert", "--format", name, trace, binary=True).stdout)


@unittest.skipUnless(ENGINE.exists() and shutil.which("node"), "Perfetto's engine is not at hand")
@unittest.skipIf(SANITIZED, "the plain build runs the engine")
class Engine(ToolTest):
    def assert_answers(self, paths, answers, status=0):
        """`answers` has the rows that each query must give, in any order, in both formats."""
        answers = {ERRORS: [], **answers}
        queries = [part for query in answers for part in (query, "select '#'")]
        for out in "out.pftrace", "out.json":
            self.tool("convert", *paths, "-o", out, status=status)
            results = self.run_program(ENGINE, out, *queries).stdout.split("#\n")[:-1]
            for (query, rows), result in zip(answers.items(), results, strict=True):
                with self.subTest(out, query=query):
                    self.assertEqual(sorted(result.splitlines()),
                                     sorted("|".join(map(str, row)) for row in rows))

    def test_counts_and_durations_equal_the_summarys(self):
        # The two have the same pid and tids, as processes of two containers may.
        paths = [self.write(samples.random_trace(n, steps=2000, start_ns=n), f"{n}.evl")
                 for n in (1, 2)]
        paths.append(self.play([("repeat", 3, [("thread", [("repeat", 500, [
            ("begin", "real"), ("emit", "m", b"x"), ("end", "real")])])])]))
        for arguments in paths[:2], [paths[2], "--from", "-20us"]:
            summary = self.summary(*arguments)
            self.assert_answers(arguments, {
                "select name, count(*), sum(dur) from slice where category = 'phase' group by 1":
                    [(row["name"], row["count"], row["total_ns"]) for row in summary["phases"]],
                "select name, count(*) from slice where category = 'message' group by 1":
                    [(row["name"], row["count"]) for row in summary["messages"]],
                "select count(*), min(value), max(value) from counter having count(*) > 0":
                    [(row["count"], row["min"], row["max"]) for row in summary["counters"]],
            })

    def assert_the_manuals_query_gives_the_summary(self, path, status=0):
        manual = (ROOT / "docs" / "convert.md").read_text()
        query, = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
        rows = [(row["name"], row["count"], row["total_ns"])
                for row in self.summary(path, status=status)["phases"] if row["count"]]
        self.assertTrue(rows)
        self.assert_answers([path], {query: rows}, status=status)

    def test_flawed_and_recursive_phases_equal_the_summarys(self):
        trace = samples.random_trace(3, steps=1000, flaws=True)
        trace.thread().begin(1, "again").phase(2, 5, "again").end(11, "again")
        self.assert_the_manuals_query_gives_the_summary(self.write(trace), status=3)

    @unittest.skipUnless(EVENTLOG.exists(), "there is no GHC eventlog to read")
    def test_an_eventlogs_phases_equal_the_summarys(self):
        self.assert_the_manuals_query_gives_the_summary(EVENTLOG)

    def test_events_a_nanosecond_apart_stay_so(self):
        trace = Exact()
        thread = trace.thread()
        times = [start + ns for start in (0, 30 * 86_400 * 10**9) for ns in range(2000)]
        for time in times:
            thread.phase(time, time + 1, "p")
        self.assert_answers([self.write(trace)],
                            {"select ts, dur, depth from slice": [(time, 1, 0) for time in times]})

    def test_threads_fields_flows_and_waits(self):
        self.assert_answers([self.write(samples.every_kind())], {
            f"select slice.name, depth, tid, thread.name, pid, process.name from {THREAD_SLICES} "
            "where category = 'phase'":
                [("request", 0, 100, "main", 100, "demo"), ("parse", 1, 100, "main", 100, "demo")],
            "select name, replace(replace(key, 'debug.', ''), 'args.', ''), display_value "
            "from slice join args using (arg_set_id) where name in ('request', 'packet', 'note')":
                [("request", "id", 7), ("packet", "bytes", 1500), ("packet", "fd", -1),
                 ("note", "text", "hello")],
            "select a.ts, b.ts from flow join slice a on slice_out = a.id "
            "join slice b on slice_in = b.id": [(1_500, 45_000), (45_000, 57_000)],
            "select name, ts, dur from slice where category in ('call', 'lock-wait')":
                [("queue", 46_000, 1000), ("read", 52_000, 1000)],
            "select trim(name), ts, value from counter join counter_track t on track_id = t.id":
                [("depth", 44_000, -5), ("heap bytes", 54_000, 4096)],
        })

    def test_flaws_are_marked(self):
        paths = [self.write(samples.flawed()), self.write(samples.hostile(), "hostile.evl")]
        self.assert_answers(paths, {
            "select name, ts, dur from slice join args using (arg_set_id) "
            "where key like '%.unclosed'":
                [("crossed", 30, 10), ("lossy", 50, 10), ("open", 90, 10)],
            "select name, ts from slice where category in ('unmatched', 'lost')":
                [("orphan", 10), ("lost events", 60)],
            "select count(*) from slice where category = 'phase' and dur = 9":
                [(len(samples.HOSTILE_NAMES),)],
        }, status=3)


if __name__ == "__main__":
    unittest.main()
