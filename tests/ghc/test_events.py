"""What each kind of record becomes, on logs that the tests write."""
import random
import struct
import unittest

from eventlog import (BLOCKED_ON_BLACK_HOLE, BLOCKED_ON_MVAR, FINISHED, GLOBAL, VARIABLE, YIELD,
                      EventlogTest, Log, strings)


def outline(events):
    return [(event["time_ns"], event["thread"], event["kind"]) for event in events]


class Order(EventlogTest):
    def test_blocks_are_merged_by_time(self):
        log = Log()
        log.block(1).user(40, "d").user(60, "f")
        log.block(0).user(50, "e")
        log.block(0).user(10, "a").user(30, "c")
        log.block(1).user(20, "b")
        events = self.named(self.save(log), "user message")
        self.assertEqual([(event["time_ns"], event["fields"]["text"]) for event in events],
                         list(zip(range(10, 70, 10), "abcdef")))

    def test_a_collection_ends_before_its_statistics_wherever_a_read_or_a_block_ends(self):
        log = Log()
        block = log.block(0)
        for start in range(100, 300_100, 100):
            block.collect(start, start + 50, 0).user(start + 60, "x" * (start // 100 % 23))
        log.block(0).records = block.records[-2:]
        del block.records[-2:]
        log.blocks[1].records.insert(0, (300_052, struct.pack(">HQH", 19, 300_052, 0)))
        events = self.named(self.save(log), "GC", "GC statistics")
        self.assertEqual([(event["time_ns"] % 100, event["kind"]) for event in events],
                         [(0, "begin"), (50, "end"), (51, "message")] * 3000)

    def test_records_outside_any_block_are_global(self):
        log = Log()
        log.block(0).create(20, 2)
        loose = struct.pack(">HQI", 0, 10, 1), struct.pack(">HQI", 0, 30, 3)
        data = log.header() + loose[0] + log.blocks[0].encode() + loose[1] + b"\xff\xff"
        events = self.named(self.save(data), "create thread")
        self.assertEqual([event["thread"] for event in events],
                         ["runtime", "cap 0", "runtime"])

    def test_standard_input(self):
        log = Log()
        log.block(0).user(10, "a")
        self.assertEqual(self.events("-", input=log.encode()), self.events(self.save(log)))

    def test_a_random_schedule_gives_exact_phases_and_converts(self):
        chance = random.Random(6)
        log = Log()
        blocks = [log.block(cap) for cap in range(4)]
        running, started, expected = {}, {}, []
        now = 1
        for _ in range(20_000):
            cap = chance.randrange(4)
            now += chance.choice([0, 0, 1, 30, 200_000])
            if chance.random() < 0.01 and blocks[cap].records:
                blocks[cap] = log.block(cap)
            thread = running.get(cap)
            if thread is None:
                now += 1
                thread = chance.choice([t for t in range(1, 9) if t not in running.values()])
                running[cap] = thread
                blocks[cap].run(now, thread)
            elif chance.random() < 0.3:
                blocks[cap].stop(now, running.pop(cap))
            elif thread in started:
                blocks[cap].user(now, "STOP work")
                expected.append((now, thread, now - started.pop(thread)))
            else:
                blocks[cap].user(now, "START work")
                started[thread] = now
        path = self.save(log)
        self.assertEqual(sorted((event["time_ns"], event["tid"], event["duration_ns"])
                                for event in self.named(path, "work") if event.get("duration_ns")),
                         sorted(row for row in expected if row[2]))
        self.assert_converts(path)


class Threads(EventlogTest):
    def test_a_phase_follows_its_thread_to_another_capability(self):
        log = Log()
        (log.block(1).run(100, 8).user(150, "START work").stop(400, 8)
         .run(600, 7).user(900, "STOP work").stop(950, 7, FINISHED))
        (log.block(0).label(50, 7, "worker").run(100, 7).user(200, "START work").stop(300, 7)
         .migrate(310, 7, 1).run(500, 8).user(550, "STOP work").stop(560, 8, FINISHED))
        path = self.save(log)
        self.assertEqual(outline(self.named(path, "work")),
                         [(150, "thread 8", "begin"), (200, "worker", "begin"),
                          (550, "thread 8", "end"), (900, "worker", "end")])
        work = self.phases(path)["work"]
        self.assertEqual((work["count"], work["total_ns"], work["cpu_ns"]), (2, 1100, 700))
        threads = {row["name"]: row for row in self.summary(path)["threads"]}
        self.assertEqual((threads["worker"]["tid"], threads["worker"]["cpu_ns"]), (7, 550))
        self.assertIsNone(threads["cap 0"]["cpu_ns"])
        self.assert_converts(path)

    def test_a_capability_shows_what_runs_and_why_it_stops(self):
        log = Log()
        (log.block(3).run(10, 7).stop(25, 7, BLOCKED_ON_BLACK_HOLE, 9)
         .run(30, 8).stop(40, 8, 99))
        events = [event for event in self.events(self.save(log)) if event["thread"] == "cap 3"]
        self.assertEqual(
            [(event["time_ns"], event["name"], event.get("fields")) for event in events[1:]],
            [(10, "mutator", {"thread": 7}),
             (25, "stop: blocked on black hole", {"thread": 7, "detail": 9}),
             (25, "mutator", {"thread": 7}),
             (30, "mutator", {"thread": 8}),
             (40, "stop", {"thread": 8, "detail": 0, "status": 99}),
             (40, "mutator", {"thread": 8})])

    def test_phases_left_open_stop_in_one_order_also_once_converted(self):
        log = Log()
        block = log.block(0)
        for time, thread in enumerate([9, 3, 2_000_000_000, 5], 1):
            block.run(time, thread).user(time, "START serve").stop(time, thread)
        log.block(GLOBAL).pack(100, 46, "H", 0)
        path = self.save(log)
        lines = [line.split() for line in self.tool("dump", path).stdout.splitlines()]
        self.assertEqual([int(words[1]) for words in lines if words[0] == "0.000000100"],
                         [3, 5, 9, 2_000_000_000, 2_000_000_000, 2_001_000_000])
        self.assert_converts(path)
        self.assert_converts(self.save(log.encode()[:-2]), status=3)

    def test_a_label_renames_a_thread_and_is_cut_between_characters(self):
        log = Log()
        log.block(0).run(10, 7).user(20, "a").label(30, 7, "é" * 40).user(40, "b")
        path = self.save(log)
        self.assertEqual([event["thread"] for event in self.named(path, "user message")],
                         ["thread 7", "é" * 31])
        self.assert_converts(path)

    def test_without_scheduler_events_phases_pair_on_the_capability(self):
        log = Log()
        log.block(2).user(10, "START work").collect(20, 30, 0).user(50, "STOP work")
        self.assertEqual(outline(self.named(self.save(log), "work")),
                         [(10, "threads on cap 2", "begin"), (50, "threads on cap 2", "end")])

    def test_short_threads_share_timelines_and_keep_their_phases(self):
        log = Log()
        block = log.block(0)
        for thread in range(1, 20_001):
            now = 100 * thread
            block.run(now, thread).user(now + 1, "START job").stop(now + 2, thread, BLOCKED_ON_MVAR)
            if thread > 2:
                block.run(now + 10, thread - 2)
                if thread % 5000:
                    block.user(now + 11, "STOP job")
                block.stop(now + 12, thread - 2, FINISHED)
        path = self.save(log)
        job = self.phases(path)["job"]
        self.assertEqual([job[key] for key in "count unclosed unmatched min_ns max_ns".split()],
                         [20_000, 4 + 2, 0, 210, 210])
        events = self.named(path, "job", "switch to thread")
        self.assertLess(len({event["tid"] for event in events}), 1010)
        self.assertEqual([event["fields"]["thread"] for event in events if "fields" in event],
                         list(range(1001, 20_001)))
        self.assertLess(self.assert_converts(path).stat().st_size, path.stat().st_size / 5)

    def test_a_late_thread_gets_its_own_timeline_by_a_label_or_by_running_long(self):
        log = Log()
        block = log.block(0)
        for thread in range(1, 1001):
            block.run(2 * thread, thread).stop(2 * thread + 1, thread, FINISHED)
        block.label(3000, 5000, "late").run(3001, 5000).user(3002, "a").stop(3003, 5000)
        block.run(4000, 5001).user(4001, "b").stop(20_000_000, 5001, YIELD)
        block.run(20_000_001, 5001).user(20_000_002, "c")
        self.assertEqual([event["thread"] for event in self.named(self.save(log), "user message")],
                         ["late", "short threads 0", "thread 5001"])


class Payloads(EventlogTest):
    def test_binary_messages_come_back_byte_for_byte(self):
        payloads = [b"", bytes(range(256)), b"START x", random.Random(1).randbytes(65535)]
        log = Log()
        block = log.block(0).run(1, 7)
        for time, payload in enumerate(payloads, 2):
            block.add(time, 181, payload)
        path = self.save(log)
        self.assertEqual([bytes.fromhex(event["payload"])
                          for event in self.named(path, "user binary message")], payloads)
        self.assert_converts(path)

    def test_text_that_cannot_name_a_phase_stays_a_message(self):
        texts = [b"START ", b"STOP", b"start x", b"START a\0b", b"START " + b"x" * 5000,
                 b"\xff\x1b[2J"]
        log = Log()
        block = log.block(0).run(1, 7).add(2, 58, b"START marker")
        for text in texts:
            block.user(3, text)
        path = self.save(log)
        self.assertEqual([bytes.fromhex(event["payload"])
                          for event in self.named(path, "user marker", "user message")],
                         [b"START marker", *texts])
        self.assert_safe_text(self.tool("dump", path).stdout)

    def test_starts_past_the_depth_limit_stay_messages(self):
        log = Log()
        block = log.block(0).run(1, 7)
        for time in range(2, 4102):
            block.user(time, "START again")
        summary = self.summary(self.save(log))
        counts = {row["name"]: row["count"] for row in summary["phases"] + summary["messages"]}
        self.assertEqual((counts["again"], counts["user message"]), (4096, 4))

    def test_an_unknown_type_has_its_declared_name_and_its_bytes(self):
        log = Log()
        log.declare(300, 3, "Something new")
        log.declare(65000, VARIABLE)
        log.block(0).add(10, 300, b"\1\2\3").add(20, 65000, b"\xfe\xff").create(30, 4)
        path = self.save(log)
        self.assertEqual([(event["name"], event["payload"]) for event in self.events(path)[1:]],
                         [("Something new", "010203"), ("event type 65000", "feff"),
                          ("create thread", "04000000")])
        self.assert_converts(path)

    def test_a_known_type_may_be_longer_or_shorter_than_expected(self):
        log = Log()
        log.declare(0, 6, "Create thread")
        log.declare(1, 2, "Run thread")
        log.declare(2, 6, "Stop thread")
        log.block(0).pack(10, 0, "IH", 7, 0xABCD).pack(20, 1, "H", 7).pack(30, 2, "IH", 7, YIELD)
        self.assertEqual([(event["name"], event.get("fields"))
                          for event in self.events(self.save(log))[1:]],
                         [("create thread", {"thread": 7, "extra": "abcd"}), ("Run thread", None),
                          ("stop: yield", {"thread": 7})])

    def test_strings_of_any_length_become_fields(self):
        log = Log()
        block = log.block(GLOBAL)
        sources = ["", "x" * 16, "y" * 17, "z" * 3000]
        for source in sources:
            block.add(10, 169, struct.pack(">Q", 0x40) + strings("n", "1", "t", "l", "M", source))
        path = self.save(log)
        self.assertEqual([event["fields"] for event in self.named(path, "info table")],
                         [{"address": "0x40", "name": "n", "closure": "1", "type": "t",
                           "label": "l", "module": "M", "source": source} for source in sources])
        self.assert_converts(path)

    def test_arguments_and_the_environment_are_withheld(self):
        log = Log()
        (log.block(GLOBAL).pack(10, 32, "II", 0, 4121).pack(500, 43, "IQI", 1, 1_700_000_000, 500)
         .add(600, 30, bytes(4) + strings("/opt/hunter2/server", "--password=hunter2"))
         .add(700, 31, bytes(4) + strings("TOKEN=hunter2", "A=1", "B=2")))
        path = self.save(log)
        events = self.named(path, "program arguments", "program environment")
        self.assertEqual([(event["pid"], event["payload"], event["fields"]) for event in events],
                         [(4121, "02000000", {"withheld": 2}), (4121, "03000000", {"withheld": 3})])
        for file in (path, self.assert_converts(path)):
            self.assertIn("server", self.tool("summary", file).stdout)
            for command in (["dump"], ["summary"], ["summary", "--format", "json"]):
                self.assertNotIn("hunter2", self.tool(*command, file).stdout)


if __name__ == "__main__":
    unittest.main()
