"""--by, --value, --every and --histogram, the ranges of fields and the slowest phases."""
import math
import random
import sqlite3
import struct
import unittest

from evlog_test import Exact, ToolTest

MS = 10**6
PEERS = [b"alpha", b"beta", b"\x1b[2Jgamma", b""]


def traffic(seed):
    """A trace, and a table with a row for each of its requests and packets."""
    chance = random.Random(seed)
    trace = Exact().describe("request", "u8 op")
    trace.describe("packet", "i64 delta,f64 cost,char peer[]")
    table = sqlite3.connect(":memory:")
    table.execute("CREATE TABLE events "
                  "(name, thread, phase, time, duration, op, delta, cost, peer)")
    rows = []
    for thread in trace.thread("left"), trace.thread("right"):
        now = chance.randrange(MS)
        for _ in range(600):
            op, duration = chance.randrange(4), int(chance.lognormvariate(10, 2))
            inside = chance.random() < 0.5
            delta, cost = chance.randint(-10**12, 10**6), chance.uniform(-1, 3)
            peer = chance.choice(PEERS)
            thread.begin(now, "request", bytes([op]))
            rows.append(("request", thread.name, None, now, duration, op, None, None, None))
            if not inside:
                thread.end(now + duration, "request")
            thread.emit(now + duration, "packet", struct.pack("<qd", delta, cost) + peer)
            rows.append(("packet", thread.name, "request" if inside else None, now + duration,
                         None, None, delta, cost, peer.decode()))
            if inside:
                thread.end(now + duration, "request")
            now += duration + 1
    table.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    return trace, table


class AgainstSqliteTest(ToolTest):
    def check(self, name, keys, value=None, every_ns=None):
        trace, table = traffic(len(name) + len(keys))
        self.addCleanup(table.close)
        options = [*(["--by", ",".join(keys)] if keys else []),
                   *(["--value", value] if value else []),
                   *(["--every", f"{every_ns}ns"] if every_ns else [])]
        groups = self.summary(self.write(trace), "--name", name, "--histogram", *options)["groups"]
        column = value or "duration"
        columns = [*keys, f"time / {every_ns} * {every_ns}" if every_ns else "NULL"]
        expected = table.execute(
            f"SELECT {', '.join(columns)}, count(*), sum({column}), min({column}), max({column}) "
            f"FROM events WHERE name = ? GROUP BY {', '.join(columns)}", [name]).fetchall()
        found = {(*(group["key"][key] for key in keys), group.get("start_ns")): group
                 for group in groups}
        self.assertEqual((len(groups), set(found)), (len(expected), {row[:-4] for row in expected}))
        for *key, count, total, least, most in expected:
            group = found[tuple(key)]
            self.assertEqual([group["count"], group["min"], group["max"]], [count, least, most])
            if total is None:
                self.assertEqual([group["sum"], group["p99"], group["histogram"]], [None, None, []])
                continue
            self.assertAlmostEqual(group["sum"], total, places=9)
            members = table.execute(
                f"SELECT {column}, time FROM events WHERE name = ? AND "
                f"{' AND '.join(f'{each} IS ?' for each in columns)} ORDER BY 1, 2 DESC",
                [name, *key]).fetchall()
            self.check_spread(group, members)

    def check_spread(self, group, members):
        self.assertEqual(group["max_time_ns"], members[-1][1])
        for percent in 50, 99:
            exact = members[math.ceil(len(members) * percent / 100) - 1][0]
            self.assertAlmostEqual(group[f"p{percent}"], exact, delta=abs(exact) / 100)
        bars = group["histogram"]
        self.assertEqual([bar["high"] for bar in bars[:-1]], [bar["low"] for bar in bars[1:]])
        self.assertEqual([bar["count"] for bar in bars],
                         [sum(bar["low"] <= value < bar["high"] for value, _ in members)
                          for bar in bars])
        self.assertEqual(sum(bar["count"] for bar in bars), len(members))

    def test_durations_by_a_field(self):
        self.check("request", ["op"])

    def test_two_keys_and_intervals(self):
        self.check("request", ["thread", "op"], every_ns=20 * MS)

    def test_negative_integers(self):
        self.check("packet", ["peer"], "delta")

    def test_fractions_over_time(self):
        self.check("packet", [], "cost", every_ns=30 * MS)

    def test_small_integers(self):
        self.check("request", ["thread"], "op")

    def test_messages_are_only_counted(self):
        self.check("packet", ["peer", "name"])


class GroupTest(ToolTest):
    def groups(self, trace, *options):
        return self.summary(self.write(trace), *options)["groups"]

    def test_each_kind_has_its_own_value(self):
        trace = Exact()
        thread = trace.thread().begin(0, "serve").task(0, "begin", "job", 1).call_begin(1, "read")
        thread.call_end(4).counter(5, "depth", -7).printf(6, "got %d", 3).task(20, "end", "job", 1)
        thread.end(100, "serve").begin(100, "unclosed")
        self.assertEqual(
            [(group["name"], group["kind"], group["key"]["phase"], group["sum"])
             for group in self.groups(trace, "--by", "phase")],
            [("serve", "phase", None, 100), ("job", "task", "serve", 20),
             ("read", "call", "serve", 3), ("depth", "counter", "serve", -7),
             ("got %d", "text", "serve", None)])

    def test_the_arguments_of_a_text_are_fields(self):
        trace = Exact()
        thread = trace.thread().emit(0, "unrelated")
        for size, path in (5, b"/a"), (6, b"/b"), (7, b"/a"):
            thread.printf(size, "%d bytes of %s", size, path)
        groups = self.groups(trace, "--by", "arg2", "--value", "arg1")
        self.assertEqual([(group["key"], group["sum"]) for group in groups],
                         [({"arg2": "/a"}, 12), ({"arg2": "/b"}, 6)])
        self.assertEqual(len(self.groups(trace, "--by", "arg2")), 2)

    def test_integer_sums_are_exact_past_64_bits(self):
        trace = Exact().describe("big", "u64 n")
        thread = trace.thread()
        for time in range(3):
            thread.emit(time, "big", struct.pack("<Q", 2**64 - 1 - time))
        group, = self.groups(trace, "--value", "n")
        self.assertEqual([group["sum"], group["min"]], [3 * 2**64 - 6, 2**64 - 3])

    def test_groups_past_the_limit_share_a_row(self):
        trace = Exact().describe("hit", "u32 key")
        thread = trace.thread()
        for key in range(100_020):
            thread.emit(key, "hit", struct.pack("<I", key))
        groups = self.groups(trace, "--by", "key", "--value", "key")
        self.assertEqual(len(groups), 100_001)
        self.assertEqual([groups[-1]["key"], groups[-1]["count"]], [None, 20])
        self.assertEqual(sum(group["sum"] for group in groups), sum(range(100_020)))

    def test_what_no_event_has_gets_a_remark(self):
        path = self.write(traffic(1)[0])
        self.assertIn("no event has 'opp'", self.tool("summary", path, "--by", "opp").stderr)
        self.assertIn("number called 'peer'", self.tool("summary", path, "--value", "peer").stderr)
        self.assertEqual(self.tool("summary", path, "--by", "op, thread").stderr, "")
        for wrong in ["--by", "op,"], ["--by", "op,op"], ["--every", "5"], ["--every", "0s"]:
            self.tool("summary", path, *wrong, status=2)

    def test_the_text_shows_when_it_got_slow_and_the_shape(self):
        trace = Exact()
        thread = trace.thread()
        for step in [0, 1, 2, 4, 5]:
            thread.phase(step * MS, step * MS + (800_000 if step == 4 else 1000), "request")
        text = self.tool("summary", self.write(trace), "--every", "1ms", "--histogram").stdout
        self.assertIn("▁▁▁ █▁", text)
        self.assertRegex(text, r"request +4ms +1 +800 µs")
        self.assertRegex(text, r"(?s)HISTOGRAM.* 4  █{60}\n.* 1  █{15}\n")

    def test_keys_are_safe_in_a_terminal(self):
        path = self.write(traffic(1)[0])
        for width in 40, 100:
            text = self.tool("summary", path, "--by", "peer", "--value", "cost", "--histogram",
                             "--every", "1ms", "--width", width).stdout
            self.assert_safe_text(text)
            self.assertLessEqual(max(map(len, text.splitlines())), width)


class PlainSummaryTest(ToolTest):
    def test_the_range_of_each_numeric_field(self):
        trace = Exact().describe("sample", "i16 level,u16 port,f32 load,char note[]")
        thread = trace.thread().emit(0, "sample", b"short")
        for level, port, load in (-3, 65535, 0.1), (7, 80, math.nan), (0, 443, -2.5):
            thread.emit(1, "sample", struct.pack("<hHf", level, port, load) + b"x" * (port % 7))
        path = self.write(trace)
        self.assertEqual(self.summary(path)["messages"][0]["fields"],
                         [{"name": "level", "min": -3, "max": 7},
                          {"name": "port", "min": 80, "max": 65535},
                          {"name": "load", "min": -2.5, "max": 0.1}])
        self.assertRegex(self.tool("summary", path).stdout, r"sample +port +80 +65,535")

    def test_the_slowest_phases_have_their_times_and_fields(self):
        trace, table = traffic(2)
        self.addCleanup(table.close)
        path = self.write(trace)
        expected = table.execute("SELECT duration, time, thread, op FROM events "
                                 "ORDER BY duration DESC LIMIT 5").fetchall()
        self.assertEqual([(row["duration_ns"], row["start_ns"], row["thread"], row["fields"]["op"])
                          for row in self.summary(path)["slowest_phases"]], expected)
        self.assertRegex(self.tool("summary", path).stdout,
                         rf"SLOWEST.*\nrequest .* {expected[0][2]} +op={expected[0][3]}\n")


if __name__ == "__main__":
    unittest.main()
