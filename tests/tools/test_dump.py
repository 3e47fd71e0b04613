"""evlog-dump: what each format prints."""
import csv
import io
import json
import math
import random
import re
import shutil
import signal
import struct
import unittest

import samples
from evlog_test import ROOT, TIMEOUT, Exact, ToolTest, tool_path

REST_COLUMN = len("  0.000001000     100 main            ")


class Text(ToolTest):
    def lines(self, trace, *arguments, **options):
        return self.tool("dump", self.write(trace), *arguments, **options).stdout.splitlines()

    def rests(self, trace, *arguments, **options):
        """What follows the time and the thread."""
        return [line[REST_COLUMN:] for line in self.lines(trace, *arguments, **options)]

    def test_every_kind(self):
        self.assertEqual(self.lines(samples.every_kind()), [
            "  0.000001000     100 main            begin         request  id=7",
            "  0.000001001     100 main            message         packet  bytes=1500 fd=-1",
            "  0.000001500     100 main            task-begin      job  id=0x2a",
            "  0.000002000     100 main            begin           parse",
            "  0.000002500     100 main            text              3 of ten",
            "  0.000043000     100 main            end             parse  41.0 µs",
            "  0.000044000     100 main            counter         depth  -5",
            "  0.000045000     101 worker          task-step     job  id=0x2a",
            "  0.000046000     101 worker          lock-wait     queue  address=0x1000",
            "  0.000047000     101 worker          lock-acquired queue  address=0x1000",
            "  0.000048000     101 worker          alloc         malloc  address=0x2000"
            " requested_bytes=100 usable_bytes=112",
            "  0.000049000     101 worker          free          malloc  address=0x2000",
            "  0.000050000     101 worker          lock-released queue  address=0x1000",
            "  0.000051000     101 worker          lock-failed   queue  address=0x1000",
            "  0.000052000     101 worker          call-begin    read  wait=\"io\"",
            "  0.000053000     101 worker          call-end      read  errno=2"
            " (No such file or directory)",
            "  0.000054000     101 worker          memory        heap_bytes=4096 rss_bytes=?",
            "  0.000055000     101 worker          message       note  \"hello\"",
            "  0.000056000     101 worker          message       blob  00ff",
            "  0.000057000     101 worker          task-end      job  id=0x2a",
            "  1.500001000     100 main            end           request  1.50 s",
        ])

    def test_flaws_are_marked_and_get_no_duration(self):
        self.assertEqual(self.rests(samples.flawed(), status=3), [
            "end           orphan  (unmatched)",
            "begin         outer",
            "begin           crossed",
            "unclosed        crossed",
            "end           outer  20 ns",
            "begin         lossy",
            "unclosed      lossy",
            "lost          buffers full  9 events",
            "resumed       lossy",
            "message         after",
            "end           lossy  (duration unknown)",
            "begin         open",
            "message         last",
            "unclosed      open",
        ])

    def test_a_window_clips_phases(self):
        trace = Exact()
        trace.thread().begin(0, "long").emit(150, "inside").end(1000, "long")
        self.assertEqual(self.rests(trace, "--from", "100ns", "--to", "300ns"), [
            "begin         long  (clipped)",
            "message         inside",
            "end           long  200 ns  (clipped)",
        ])

    def test_a_payload_is_text_only_if_printable(self):
        shown = {b"": "m", b"a\tb\n": r'm  "a\tb\n"', b'say "\\"': r'm  "say \"\\\""',
                 b"C string\0": r'm  "C string\0"', b"A\0": "m  4100", b"a\x1b": "m  611b",
                 "größe".encode(): 'm  "größe"', b"gr\xf6\xdfe": "m  6772f6df65"}
        trace = Exact()
        thread = trace.thread()
        for payload in shown:
            thread.emit(0, "m", payload)
        self.assertEqual(self.rests(trace), ["message       " + rest for rest in shown.values()])

    def test_durations_round_to_three_digits(self):
        shown = {0: "0 ns", 999: "999 ns", 1000: "1.00 µs", 9_996: "10.0 µs", 99_960: "100 µs",
                 999_499: "999 µs", 999_500: "1.00 ms", 999_500_000: "1.00 s",
                 7_200 * 10**9: "7200 s"}
        trace = Exact()
        for duration in shown:
            trace.thread().phase(0, duration, "p")
        lines = self.lines(trace, "--kind", "end")
        self.assertEqual([line.split("p  ")[1] for line in lines], list(shown.values()))

    def test_columns_stay_aligned(self):
        trace = Exact()
        trace.thread("a", tid=1).emit(0, "m").emit(12_345 * 10**9, "m")
        trace.thread("fifteen-columns", tid=4_194_304).emit(5, "m")
        trace.thread("größe").emit(6, "m")
        trace.thread("尺寸").emit(7, "m")
        lines = [line.replace("尺寸", "wide") for line in self.lines(trace)]
        self.assertEqual(len({line.index("message") for line in lines}), 1, lines)

    def test_deep_nesting_is_a_number(self):
        trace = Exact()
        thread = trace.thread()
        for _ in range(100):
            thread.begin(0, "p")
        self.assertEqual(self.rests(trace)[99], "begin         " + " " * 32 + "[99] p")

    def test_several_processes_show_their_pids(self):
        traces = [Exact(pid=7), Exact(pid=8, start_ns=500)]
        for trace in traces:
            trace.thread(tid=trace.pid * 10).emit(1, "m")
        paths = [self.write(trace, f"{trace.pid}.evl") for trace in traces]
        lines = self.tool("dump", *paths).stdout.splitlines()
        self.assertEqual([line.split()[:3] for line in lines],
                         [["0.000000001", "7", "70"], ["0.000000501", "8", "80"]])

    def test_dates_are_local(self):
        trace = Exact()
        trace.thread().emit(5, "m").emit(10**9, "m")
        lines = self.lines(trace, "--date", env={"TZ": "XYZ+3:30"})
        self.assertEqual([line.split()[0] for line in lines], [
            "2023-11-14T18:43:20.000000005-03:30", "2023-11-14T18:43:21.000000000-03:30"])

    def test_hostile_bytes_stay_text_on_one_line(self):
        text = self.tool("dump", self.write(samples.hostile())).stdout
        self.assert_safe_text(text)
        self.assertEqual(len(text.splitlines()), 9 * len(samples.HOSTILE_NAMES))
        for shown in [r"\x1b]0;title\x07", r"\u009b31m", r"\u202egpj.exe", r"cut \xe2\x82",
                      r"\xed\xa0\x80", "größe 尺寸 🧵"]:
            self.assertIn(f"counter         {shown}  1\n", text)

    def test_the_largest_payloads_fit(self):
        trace = Exact().describe("chars", "char text[]")
        trace.thread().emit(0, "chars", b"\x01" * 65536).emit(1, "raw", b"\x01" * 65536)
        self.assertEqual(self.rests(trace), ['message       chars  text="' + r"\x01" * 65536 + '"',
                                             "message       raw  " + "01" * 65536])


class Jsonl(ToolTest):
    def test_keys_of_each_kind(self):
        events = self.events(self.write(samples.every_kind()))
        self.assertEqual(events[1], {
            "time_ns": 1001, "pid": 100, "tid": 100, "thread": "main", "kind": "message",
            "name": "packet", "depth": 1, "payload": "dc05000000000000ffffffff00000000",
            "fields": {"bytes": 1500, "fd": -1}})
        common = {"time_ns", "pid", "tid", "thread", "kind", "name", "depth"}
        own = {event["kind"]: {k: v for k, v in event.items() if k not in common}
               for event in reversed(events)}
        address, task = {"address": "0x1000"}, {"id": "0x2a"}
        del own["message"]
        self.assertEqual(own, {
            "begin": {"payload": "07000000", "fields": {"id": 7}}, "end": {"duration_ns": 41000},
            "counter": {"value": -5}, "text": {"text": "3 of ten\n"},
            "task-begin": task, "task-step": task, "task-end": task,
            "lock-wait": address, "lock-acquired": address, "lock-failed": address,
            "lock-released": address, "free": {"address": "0x2000"},
            "alloc": {"address": "0x2000", "requested_bytes": 100, "usable_bytes": 112},
            "call-begin": {"wait": "io"}, "call-end": {"errno": 2},
            "memory": {"heap_bytes": 4096, "rss_bytes": None}})

    def test_only_the_programs_own_begins_and_ends(self):
        events = self.events(self.write(samples.flawed()), status=3)
        self.assertEqual([(e["time_ns"], e["kind"]) for e in events], [
            (10, "end"), (20, "begin"), (30, "begin"), (40, "end"), (50, "begin"), (60, "lost"),
            (70, "message"), (80, "end"), (90, "begin"), (100, "message")])
        self.assertEqual([(e["duration_ns"], e.get("unmatched")) for e in events
                          if e["kind"] == "end"], [(None, True), (20, None), (None, None)])
        self.assertEqual(events[5]["count"], 9)

    def test_clipped_events_are_marked(self):
        trace = Exact()
        trace.thread().phase(0, 1000, "long")
        events = self.events(self.write(trace), "--from", "100ns")
        self.assertEqual([(e["time_ns"], e.get("clipped"), e.get("duration_ns")) for e in events],
                         [(100, True, None), (1000, None, 900)])

    def test_a_renamed_thread(self):
        trace = Exact()
        trace.thread("old").emit(1, "m").rename(2, "new").emit(3, "m")
        self.assertEqual([e["thread"] for e in self.events(self.write(trace))], ["old", "new"])

    def test_one_name_with_two_layouts(self):
        traces = Exact(pid=1).describe("m", "u8 a, u8 b"), Exact(pid=2).describe("m", "u16 c")
        for trace in traces:
            trace.thread().emit(trace.pid, "m", b"\1\2").emit(trace.pid + 2, "m", b"\3\0")
        events = self.events(*(self.write(trace, f"{trace.pid}.evl") for trace in traces))
        self.assertEqual([event["fields"] for event in events],
                         [{"a": 1, "b": 2}, {"c": 513}, {"a": 3, "b": 0}, {"c": 3}])

    def test_numbers_read_back(self):
        rng = random.Random(1)
        integers = [10**n + d for n in range(20) for d in (-1, 0)] + [2**63, 2**64 - 1]
        integers += [rng.getrandbits(rng.randint(1, 64)) for _ in range(3000)]
        trace = Exact().describe("n", "u64 u, i64 i, ptr p, f64 d, f32 f, bool b")
        thread = trace.thread()
        for n in integers:
            thread.emit(0, "n", struct.pack("<4QI?", n, n, n, n, n % 2**32, n % 2))
        for n, event in zip(integers, self.events(self.write(trace)), strict=True):
            fields, stored = event["fields"], struct.pack("<Q", n)
            self.assertEqual([fields[key] for key in "uipb"],
                             [n, *struct.unpack("<q", stored), hex(n), bool(n % 2)])
            for code, bits in (("d", stored), ("f", stored[:4])):
                if math.isfinite(struct.unpack(code, bits)[0]) and fields[code]:
                    self.assertEqual(struct.pack(code, fields[code]), bits)

    def test_floats_are_short_and_those_json_lacks_are_strings(self):
        trace = Exact().describe("n", "f64 d, f32 f")
        thread = trace.thread()
        for value in [0.1, 3, math.nan, math.inf, -math.inf]:
            thread.emit(0, "n", struct.pack("<df", value, value))
        self.assertEqual([event["fields"] for event in self.events(self.write(trace))],
                         [{"d": v, "f": v} for v in [0.1, 3, "NaN", "Infinity", "-Infinity"]])

    def test_hostile_bytes_are_valid_json_and_come_back(self):
        text = self.tool("dump", "--format", "jsonl", self.write(samples.hostile())).stdout
        self.assert_safe_text(text)
        events = [json.loads(line) for line in text.splitlines()]
        for index, name in enumerate(samples.HOSTILE_NAMES):
            shown, own = name.decode(errors="backslashreplace"), events[9 * index:9 * index + 9]
            self.assertEqual(own[0]["thread"], name[:63].decode(errors="backslashreplace"))
            self.assertEqual([own[0]["name"], own[4]["fields"]["text"], own[6]["text"]],
                             [shown] * 3)
            self.assertEqual([own[1]["payload"], own[5]["fields"]["data"]], ["00" + name.hex()] * 2)


class LargeIntegers(ToolTest):
    @unittest.skipUnless(shutil.which("perl"), "perl is not installed")
    def test_the_manuals_command_puts_them_in_quotes(self):
        name, large = f'":{2**60},', -2**53 - 1
        trace = self.play([("counter", name, large), ("counter", "small", 10**15 - 1)])
        command, = re.findall(r"\| (perl .*)", (ROOT / "docs" / "dump.md").read_text())
        lines = self.tool("dump", "--format", "jsonl", trace, binary=True).stdout
        quoted = self.run_program("sh", "-c", command, input=lines).stdout
        self.assertEqual([(event["name"], event["value"])
                          for event in map(json.loads, quoted.splitlines())],
                         [(name, str(large)), ("small", 10**15 - 1)])


class Csv(ToolTest):
    def rows(self, *arguments, **options):
        text = self.tool("dump", "--format", "csv", *arguments, **options).stdout
        self.assert_safe_text(text)
        return list(csv.DictReader(io.StringIO(text), strict=True))

    def test_it_holds_what_jsonl_does(self):
        for trace, status in (samples.every_kind(), 0), (samples.flawed(), 3):
            arguments = self.write(trace), "--date", "--from", "25ns"
            events = self.events(*arguments, status=status)
            rows = self.rows(*arguments, status=status)
            for event, row in zip(events, rows, strict=True):
                fields = event.pop("fields", {}) | {k: v for k, v in event.items() if k not in row}
                self.assertEqual(json.loads(row.pop("fields") or "{}"), fields)
                for column, cell in row.items():
                    value = event.get(column)
                    if column == "payload" and value:
                        self.assertEqual(cell[:2], r"\x")
                        cell = cell[2:]
                    self.assertEqual(cell, "" if value is None else json.dumps(value).strip('"'))

    def test_no_cell_is_a_formula(self):
        rows = self.rows(self.write(samples.hostile()))
        self.assertEqual(len(rows), 9 * len(samples.HOSTILE_NAMES))
        for row in rows:
            self.assertEqual(len(row), 16)
            for cell in row.values():
                self.assertNotRegex(cell, r"^\s*[-=+@\uff1d]")
            json.loads(row["fields"] or "{}")
        self.assertLessEqual({"'=cmd|' /C calc'!A0", '"},{"', ","}, {row["name"] for row in rows})

    def test_the_longest_rows_fit(self):
        trace = Exact().describe("chars", "char text[]")
        trace.thread().emit(0, "chars", b"\x01" * 65536).printf(1, "%s" * 3 + "\x01" * 4000,
                                                                *[b'"' * 20_000] * 3)
        self.addCleanup(csv.field_size_limit, csv.field_size_limit(1 << 20))
        message, text = self.rows(self.write(trace))
        self.assertEqual(json.loads(message["fields"]), {"text": "\x01" * 65536})
        self.assertEqual(text["text"], '"' * 60_000 + r"\x01" * 4000)

    def test_no_events_is_a_header(self):
        self.assertRegex(self.tool("dump", "--format", "csv", self.write(Exact())).stdout,
                         r'\A"time_ns",[a-z_,]+\n\Z')

    @unittest.skipUnless(shutil.which("sqlite3"), "sqlite3 is not installed")
    def test_the_manuals_queries(self):
        trace = self.write(samples.every_kind())
        self.tool("dump", "--format", "csv", "-o", "events.csv", trace)
        manual = (ROOT / "docs" / "dump.md").read_text()
        queries = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
        results = [self.run_program("sqlite3", ":memory:", ".import --csv events.csv events",
                                    query).stdout.split() for query in queries]
        self.assertEqual(results, [["request|1|1500000000|1500000000", "parse|1|41000|41000"],
                                   ["-1|1|1500"]])


class Follow(ToolTest):
    def follow(self, steps, *arguments, options=""):
        player = self.start_playing([("wait",), *steps], options="flush=10ms," + options)
        self.await_player(player)
        dump = self.start(tool_path("dump"), "--follow", "trace.evl", *arguments)
        self.resume_player(player)
        return player, dump

    def test_prints_events_as_they_come_and_ends_at_the_close(self):
        player, dump = self.follow([("emit", "first", b""), ("wait",), ("emit", "second", b"")])
        self.assertIn(b"first", dump.stdout.readline())
        self.resume_player(player)
        self.assertIn(b"second", dump.stdout.readline())
        self.assertEqual(dump.communicate(timeout=TIMEOUT), (b"", b""))
        self.assertEqual(dump.returncode, 0)

    def test_ends_when_the_writer_dies(self):
        player, dump = self.follow([("emit", "first", b""), ("wait",), ("emit", "last", b""),
                                    ("kill",)])
        self.assertIn(b"first", dump.stdout.readline())
        self.resume_player(player)
        self.assertIn(b"last", dump.stdout.readline())
        self.assertEqual(player.wait(TIMEOUT), -signal.SIGKILL)
        self.assertIn(b"recovered", dump.communicate(timeout=TIMEOUT)[1])
        self.assertEqual(dump.returncode, 0)

    def test_each_event_comes_once_across_rotations(self):
        rounds, noise = 30, random.Random(1).randbytes
        steps = [step for number in range(rounds) for step in [
            ("emit", "noise", noise(60_000)), ("counter", "round", number), ("flush",), ("wait",)]]
        player, dump = self.follow(steps, "--format", "jsonl", "--kind", "counter",
                                   options="max-size=1M")
        for number in range(rounds):
            self.assertEqual(json.loads(dump.stdout.readline())["value"], number)
            self.await_player(player)
            self.resume_player(player)
        self.assertEqual(dump.communicate(timeout=TIMEOUT), (b"", b""))
        self.assertEqual(dump.returncode, 0)
        self.assertGreater(self.events("trace.evl", "--kind", "counter")[0]["value"], 0)

    def test_busy_threads_give_what_the_closed_trace_does(self):
        burst = ("repeat", 100, [("begin", "p"), ("emit", "m", b"x"), ("end", "p")])
        busy = [("repeat", 100, [burst, ("sleep", 1000)])]
        player, dump = self.follow([("wait",), *[("thread", busy)] * 3],
                                   "--format", "csv", "-o", "followed")
        self.wait_until((self.folder / "followed").exists)
        self.resume_player(player)
        self.assertEqual(dump.wait(TIMEOUT), 0)
        self.tool("dump", "--format", "csv", "-o", "closed", "trace.evl")
        followed, closed = (
            sorted((row.split(",")[2:7] for row in (self.folder / name).read_text().splitlines()),
                   key=lambda cells: cells[0]) for name in ("followed", "closed"))
        self.assertEqual(len(closed), 1 + 3 * 100 * 100 * 3)
        self.assertTrue(followed == closed)

    def test_a_file_grows_as_events_come(self):
        self.follow([("emit", "first", b""), ("wait",)], "-o", "out")
        out = self.folder / "out"
        self.wait_until(lambda: out.exists() and "first" in out.read_text())

    def test_stops_at_a_closed_pipe_while_the_writer_is_idle(self):
        player, dump = self.follow([("emit", "first", b""), ("wait",)])
        self.assertIn(b"first", dump.stdout.readline())
        dump.stdout.close()
        self.assertEqual(dump.wait(TIMEOUT), 0)
        self.assertIsNone(player.poll())


if __name__ == "__main__":
    unittest.main()
