"""evlog-convert to folded stacks."""
import unittest

import samples
from evlog_test import Exact, ToolTest

MS = 10**6


def sleepy_trace():
    trace = Exact()
    main = trace.thread("main").cpu(0, 0)
    main.cpu(1 * MS, 1 * MS).begin(1 * MS, "request").alloc(1 * MS, "malloc", 8, 100, 112)
    main.cpu(3 * MS, 3 * MS).begin(3 * MS, "sleep")
    main.cpu(10 * MS, 3 * MS).end(10 * MS, "sleep").begin(10 * MS, "parse")
    main.alloc(10 * MS, "malloc", 16, 30, 32)
    main.cpu(14 * MS, 7 * MS).end(14 * MS, "parse").end(14 * MS, "request")
    worker = trace.thread("worker").cpu(0, 0).begin(0, "request")
    worker.cpu(5 * MS, 5 * MS).end(5 * MS, "request")
    return trace


class Folded(ToolTest):
    def stacks(self, trace, *arguments):
        self.result = self.tool("convert", "--format", "folded", self.write(trace), *arguments)
        pairs = [line.rsplit(" ", 1) for line in self.result.stdout.splitlines()]
        return {stack: int(weight) for stack, weight in pairs}

    def test_by_cpu(self):
        self.assertEqual(self.stacks(sleepy_trace()),
                         {"request": 7 * MS, "request;parse": 4 * MS, "(no phase)": 1 * MS})

    def test_by_elapsed_time(self):
        self.assertEqual(self.stacks(sleepy_trace(), "--weight", "elapsed"), {
            "request": 7 * MS, "request;sleep": 7 * MS, "request;parse": 4 * MS,
            "(no phase)": 1 * MS})

    def test_by_bytes(self):
        self.assertEqual(self.stacks(sleepy_trace(), "--weight", "bytes"),
                         {"request": 100, "request;parse": 30})

    def test_per_thread(self):
        self.assertEqual(self.stacks(sleepy_trace(), "--per-thread"), {
            "main;request": 2 * MS, "main;request;parse": 4 * MS, "main;(no phase)": 1 * MS,
            "worker;request": 5 * MS})

    def test_weights_add_up_to_the_summarys(self):
        stacks = self.stacks(samples.random_trace(3))
        self.assertEqual(sum(stacks.values()), self.summary("trace.evl")["cpu_ns"])

    def test_says_what_the_trace_lacks(self):
        trace = Exact()
        trace.thread().phase(0, 5, "p")
        self.assertEqual(self.stacks(trace), {"p": 5})
        self.assertIn("by elapsed time", self.result.stderr)
        self.assertEqual(self.stacks(trace, "--weight", "bytes"), {})
        self.assertIn("no allocations", self.result.stderr)

    def test_a_hostile_name_is_one_frame(self):
        stacks = self.stacks(samples.hostile())
        self.assert_safe_text(self.result.stdout)
        self.assertEqual(len(self.result.stdout.splitlines()), len(samples.HOSTILE_NAMES))
        self.assertNotIn(";", self.result.stdout)
        self.assertLessEqual({"step_2", "a:=1", "(no name)", r"\n"}, set(stacks))


if __name__ == "__main__":
    unittest.main()
