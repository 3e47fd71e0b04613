"""Figures that are easy to get wrong, or to take for more than they are."""
import json
import os
import random
import struct
import unittest

from evlog_test import BUILD, SANITIZED, Exact, ToolTest, tool_path

MS = 10**6
MIB = 1 << 20


def findings(summary):
    return {finding["kind"]: finding["text"] for finding in summary["findings"]}


class MemoryTest(ToolTest):
    def test_a_child_that_ends_first_keeps_its_leak(self):
        parent, child = Exact(pid=1, end_ns=9 * MS), Exact(pid=2, start_ns=MS, end_ns=MS)
        child.thread().alloc(0, "malloc", 0x10, 10 * MIB, 10 * MIB)
        parent.thread().alloc(0, "malloc", 0x10, 16, 24).free(1, "malloc", 0x10)
        memory = self.summary(self.write(parent), self.write(child, "child.evl"))["memory"]
        self.assertEqual(memory["allocators"][0]["live_bytes"], 10 * MIB)
        self.assertEqual(memory["peak_live_bytes"], 10 * MIB)
        self.assertEqual(memory["timeline"][-1]["live_bytes"], 0)

    def test_the_peak_belongs_to_the_phases_whose_blocks_are_live_then(self):
        trace = Exact()
        thread = trace.thread().alloc(0, "malloc", 0x1, MIB, MIB).begin(0, "churn")
        for time in range(50):
            thread.alloc(time, "malloc", 0x10, 2 * MIB, 2 * MIB).free(time, "malloc", 0x10)
        thread.end(50, "churn").begin(50, "index").alloc(60, "malloc", 0x20, 3 * MIB, 3 * MIB)
        thread.end(70, "index").free(80, "malloc", 0x20).free(80, "malloc", 0x1)
        thread.begin(90, "late").alloc(90, "malloc", 0x30, 3 * MIB, 3 * MIB).end(99, "late")
        summary = self.summary(self.write(trace))
        self.assertEqual(summary["memory"]["peak_phases"],
                         [{"phase": "index", "live_bytes": 3 * MIB},
                          {"phase": None, "live_bytes": MIB}])
        self.assertIn("index allocated 75.0% of that peak", findings(summary)["memory"])

    def test_a_reading_from_far_below_the_peak_does_not_stand_for_it(self):
        def at_peak(read_at_peak):
            trace = Exact()
            thread = trace.thread().memory(0, MIB, 2 * MIB)
            thread.alloc(1, "malloc", 0x10, 9 * MIB, 9 * MIB)
            if read_at_peak:
                thread.memory(2, 10 * MIB, 3 * MIB)
            thread.free(3, "malloc", 0x10).memory(4, MIB, 2 * MIB)
            memory = self.summary(self.write(trace))["memory"]
            return memory["heap_bytes"], memory["rss_bytes"], memory["timeline"][1]["rss_bytes"]

        self.assertEqual(at_peak(False), (None, None, 2 * MIB))
        self.assertEqual(at_peak(True), (10 * MIB, 3 * MIB, 3 * MIB))

    @unittest.skipIf(SANITIZED, "a sanitizer takes memory of its own")
    def test_a_live_allocation_takes_under_40_bytes(self):
        def peak(count):
            trace = Exact()
            thread = trace.thread()
            for serial in range(300_000):
                thread.alloc(serial, "malloc", 0x10000 + serial % count * 48, 40, 40)
            return self.peak_memory("summary", self.write(trace))

        self.assertLess((peak(300_000) - peak(1)) / 300_000, 40)


class WaitTest(ToolTest):
    def test_a_long_gap_is_busy_or_idle_as_the_readings_inside_it_say(self):
        trace = Exact()
        thread = trace.thread().cpu(0, 0).begin(0, "work").cpu(500 * MS, 0).cpu(1000 * MS, 500 * MS)
        thread.end(1000 * MS, "work")
        timeline = self.summary(self.write(trace), "--slices", 4)["threads"][0]["timeline"]
        self.assertEqual([part["cpu_ns"] for part in timeline], [0, 0, 250 * MS, 250 * MS])

    def test_a_call_that_is_open_at_exit_counts_in_every_figure(self):
        trace = Exact()
        trace.thread().call_begin(0, "nap", 2).call_end(MS).call_begin(MS, "nap", 2).exit(900 * MS)
        call = self.summary(self.write(trace))["calls"][0]
        self.assertEqual([call[key] for key in ("calls", "unclosed", "total_ns", "max_ns")],
                         [2, 1, 900 * MS, 899 * MS])

    def test_parked_threads_are_no_finding_beside_a_busy_one(self):
        def kinds(main_cpu_ns, parked):
            trace = Exact()
            trace.thread("main").cpu(0, 0).emit(0, "start").cpu(100 * MS, main_cpu_ns)
            for _ in range(3):
                parked(trace.thread("background").cpu(0, 0))
            return set(findings(self.summary(self.write(trace))))

        def in_call(thread):
            thread.call_begin(0, "pthread_cond_wait").cpu(100 * MS, 0).call_end(100 * MS)

        def in_phase(thread):
            thread.begin(0, "park").cpu(100 * MS, 0).end(100 * MS, "park")

        self.assertEqual([kinds(95 * MS, in_call), kinds(95 * MS, in_phase)], [set(), set()])
        self.assertEqual([kinds(MS, in_call), kinds(MS, in_phase)], [{"wait"}, {"idle"}])

    def test_a_busy_thread_s_own_wait_is_a_finding(self):
        trace = Exact()
        thread = trace.thread().cpu(0, 0).cpu(60 * MS, 60 * MS).call_begin(60 * MS, "fsync", 1)
        thread.cpu(100 * MS, 60 * MS).call_end(100 * MS)
        self.assertIn("fsync", findings(self.summary(self.write(trace)))["wait"])

    def test_a_long_task_keeps_its_longest_steps(self):
        trace, now = Exact(), 0
        thread = trace.thread().task(0, "begin", "job", 1)
        for step in range(500):
            now += {200: 70 * MS, 400: 30 * MS}.get(step, MS)
            thread.task(now, "step", "job", 1)
        thread.task(now, "end", "job", 1)
        path = self.write(trace)
        steps = self.summary(path)["tasks"][0]["slowest"][0]["steps"]
        legs = [after["time_ns"] - before["time_ns"] for before, after in zip(steps, steps[1:])
                if not after["omitted_before"]]
        self.assertEqual(sorted(legs)[-2:], [30 * MS, 70 * MS])
        self.assertEqual(sum(1 + step["omitted_before"] for step in steps), 502)
        self.assertRegex(self.tool("summary", path).stdout, r"(?s)\+70.0 ms.*more.*\+30.0 ms")


class PartTest(ToolTest):
    def setUp(self):
        super().setUp()
        trace = Exact().describe("request", "u8 op")
        thread = trace.thread().cpu(0, 0).alloc(0, "malloc", 0x10, MIB, MIB)
        for start in range(0, 50 * MS, MS):
            thread.phase(start, start + 1000, "request", b"\1")
        thread.alloc(50 * MS, "malloc", 0x20, 8, 8).phase(50 * MS, 104 * MS, "request", b"\2")
        thread.cpu(110 * MS, MS)
        self.trace = self.write(trace)

    def test_a_whole_run_says_nothing_of_parts(self):
        summary = self.summary(self.trace)
        self.assertNotIn("part", findings(summary))
        self.assertFalse(any(summary["part"].values()))
        self.assertIn("but took 54.0 ms", findings(summary)["stall"])

    def test_a_window_says_what_it_cut(self):
        summary = self.summary(self.trace, "--from", "10ms", "--to", "68ms")
        self.assertTrue(summary["part"]["window"])
        self.assertIn("took more than 18.0 ms", findings(summary)["stall"])
        self.assertRegex(findings(summary)["part"],
                         "cuts the slowest request.*allocated before 10ms is not counted")

    def test_a_filter_says_where_the_other_time_went(self):
        summary = self.summary(self.trace, "--where", "op=1")
        self.assertTrue(summary["part"]["filtered"])
        self.assertIn("(no phase)", findings(summary)["part"])

    def test_a_flight_recorder_says_that_it_has_wrapped(self):
        noise = random.Random(1)
        steps = [step for _ in range(60)
                 for step in (("emit", "noise", noise.randbytes(4000)), ("flush",))]
        trace = self.play(steps, "ring.evl", "max-size=64K")
        summary = self.summary(trace)
        self.assertTrue(summary["part"]["wrapped"])
        self.assertIn("flight recorder", findings(summary)["part"])


class ProcessTest(ToolTest):
    def test_a_process_that_calls_exec_counts_once(self):
        def count(**second):
            traces = Exact(pid=7, program="sh", end_ns=50 * MS), Exact(**second, end_ns=50 * MS)
            for trace in traces:
                trace.thread().emit(0, "start")
            paths = [self.write(trace, f"{i}.evl") for i, trace in enumerate(traces)]
            return self.summary(*paths)["process_count"]

        self.assertEqual(count(pid=7, start_ns=51 * MS), 1)
        self.assertEqual(count(pid=8, start_ns=51 * MS), 2)
        self.assertEqual(count(pid=7, start_ns=MS), 2)
        self.assertEqual(count(pid=7, start_ns=9000 * MS), 2)


@unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "needs two cores")
class SeveralCoresTest(ToolTest):
    def check(self, last_events, *options):
        """Busy threads, each with a name of its own, give the same on one core as on all."""
        chance = random.Random(3)
        trace = Exact().describe("request", "u8 op,u8 padding[]").describe("many", "u32 key")
        for number in range(3):
            thread, now = trace.thread(f"t{number}").cpu(0, 0), number
            for _ in range(3000):
                thread.begin(now, "request", bytes([chance.randrange(5)]) + bytes(30))
                thread.counter(now, "depth", chance.randrange(99)).emit(now, f"only-{number}")
                now += 10 * chance.randrange(100, 200)
                thread.cpu(now, now // 2).end(now, "request")
            last_events(thread, number)
        command = tool_path("summary"), "--format", "json", self.write(trace), *options
        core = min(os.sched_getaffinity(0))
        one = self.run_program("taskset", "-c", core, *command, status=None)
        every = self.run_program(*command, status=one.returncode)
        self.assertEqual(json.loads(every.stdout), json.loads(one.stdout))
        self.assertEqual(every.stderr, one.stderr)

    def test_threads_that_have_nothing_in_common(self):
        for options in [], ["--by", "op"], ["--from", "1ms"], ["--name", "only-1"], ["--name", "x"]:
            with self.subTest(options):
                self.check(lambda thread, number: None, *options)

    def test_more_groups_than_the_table_holds(self):
        def keys(thread, number):
            for key in range(100_001) if number == 1 else [100_000]:
                thread.begin(9 * MS + 3 * key, "many", key.to_bytes(4, "little"))
                thread.end(9 * MS + 3 * key + 1, "many")

        self.check(keys, "--by", "key", "--name", "many")

    def test_events_that_relate_threads_at_the_very_end(self):
        def task(thread, number):
            thread.task(9 * MS + number, ["begin", "step", "end"][number], "job", 1)

        def block(thread, number):
            thread.alloc(9 * MS + number, "malloc", 1 + number, MIB, MIB)

        def lock(thread, number):
            thread.lock(9 * MS, "wait", "a", 1).lock(10 * MS + number * 9, "acquired", "a", 1)
            thread.lock_released(10 * MS + number * 9 + 8, 1)

        for last_events in task, block, lock, lambda thread, number: thread.lost(9 * MS, 1):
            self.check(last_events)


class PublicHeaderTest(ToolTest):
    def test_a_program_gets_the_figures_of_the_tool(self):
        trace = Exact()
        thread = trace.thread()
        for number in range(1, 201):
            thread.phase(number * MS, number * MS + number * 1000, "parse")
        path = self.write(trace)
        phase = self.summary(path)["phases"][0]
        self.assertAlmostEqual(phase["p50_ns"], 100_000, delta=1000)
        self.assertEqual(self.run_program(BUILD / "examples/percentiles", path).stdout,
                         f"parse: p50 {phase['p50_ns']} ns, p99 {phase['p99_ns']} ns\n")

    def test_merged_parts_give_the_figures_of_the_whole(self):
        chance = random.Random(5)
        trace = Exact().describe("request", "u8 op").describe("packet", "i32 delta")
        for number in range(5):
            thread, now = trace.thread(f"t{number}").cpu(0, 0), number
            for serial in range(number * 1000, number * 1000 + 400):
                op = chance.randrange(30)
                thread.begin(now, "request", bytes([op])).task(now, "begin", "job", serial)
                thread.emit(now, "packet", struct.pack("<i", chance.randint(-10**6, 10**6)))
                thread.counter(now, "depth", chance.randrange(100))
                thread.alloc(now, "malloc", serial, 9, 9)
                thread.lock(now, "wait", "queue", 1).lock(now + 10, "acquired", "queue", 1)
                thread.lock_released(now + 20, 1).begin(now + 20, "io").call_begin(now + 20, "read")
                now += 10 * chance.randrange(100, 200) + (op == 7) * MS
                thread.cpu(now, now // 2).call_end(now, chance.choice([0, 4, 11])).end(now, "io")
                if serial % 3:
                    thread.free(now, "malloc", serial).task(now, "end", "job", serial)
                thread.end(now, "request")
            thread.lost(now, number + 1)
        path = self.write(trace)
        program = BUILD / "tests/analysis/in_parts"
        whole, *merged = (self.run_program(program, count, path, "op").stdout
                          for count in (1, 2, 7))
        self.assertEqual({line.split()[0] for line in whole.splitlines()},
                         {"run", "phase", "path", "slowest", "outlier", "message", "counter",
                          "group", "task", "lock", "call", "allocator", "loss"})
        for each in merged:
            self.assertEqual(each.splitlines(), whole.splitlines())


if __name__ == "__main__":
    unittest.main()
