"""<evlog/mutex.h> and the calls by which a program tells of its own locks, memory and calls."""
import unittest

from evlog_test import SANITIZED
from record_test import LINK, PROGRAMS, RecordTest, by_name, calls, needs, tries, unsanitized


class OwnCalls(RecordTest):
    def traced(self, *command):
        self.run_program(*command, env={"EVLOG": "trace.evl"})
        return self.whole_summary()

    def test_collisions(self):
        summary = self.traced(PROGRAMS / "instrumented", "collisions")
        self.assertEqual(tries(summary), {"run queue": (20, 12), "quiet 1": (1000, 0)})
        lock = by_name(summary["locks"])["run queue"]
        self.assertGreaterEqual(lock["wait_ns"], 7 * 1_990_000)
        self.assertGreaterEqual(lock["hold_ns"], 7 * 1_990_000)

    def test_a_condition_wait_lets_the_mutex_go(self):
        summary = self.traced(PROGRAMS / "instrumented", "conditions")
        self.assertEqual(tries(summary), {"run queue": (4, 0)})
        self.assertEqual(self.errors(), {("pthread_cond_timedwait", "ETIMEDOUT"): 3})

    @unittest.skipIf(SANITIZED, "AddressSanitizer misreads a stack that a cancellation unwound")
    def test_a_cancelled_wait_has_the_mutex_again(self):
        self.traced(PROGRAMS / "instrumented", "cancellation")
        self.assertEqual([kind for kind, _ in self.steps("lock-acquired", "lock-released",
                                                         "call-begin", "call-end")],
                         ["lock-acquired", "lock-released", "call-begin", "call-end",
                          "lock-acquired", "lock-released"])

    def test_own_allocator_and_calls(self):
        summary = self.traced(PROGRAMS / "instrumented", "pool-and-calls")
        memory = summary["memory"]
        self.assertEqual([memory[key] for key in ("allocations", "allocated_bytes",
                                                  "peak_live_bytes", "slop_bytes")],
                         [100, 4000, 4000, 2400])
        self.assertEqual(by_name(summary["phases"])["fill"]["alloc_bytes"], 4000)
        self.assertEqual(calls(summary), {"fetch": (5, 2)})

    def test_locks_with_no_trace_open(self):
        for scenario in ("collisions", "conditions", "pool-and-calls"):
            self.run_program(PROGRAMS / "instrumented", scenario)
        self.assertEqual(self.files(), [])

    def test_disabled_needs_no_library(self):
        program = self.compile("instrumented.c", "-DEVLOG_DISABLE", "-std=c11", "-Wpedantic")
        for scenario in ("collisions", "conditions", "cancellation"):
            self.run_program(program, scenario, env={"EVLOG": "trace.evl"})
        self.assertEqual(self.files(), ["program"])

    @unsanitized
    @needs("c++")
    def test_as_a_mutex_of_cplusplus(self):
        program = self.compile("standard_library.cpp", "-std=c++17", "-Wpedantic", "-DWITH_EVLOG",
                               *LINK, compiler=["c++"])
        self.assertEqual(tries(self.traced(program))["wrapped"][0], 3)


if __name__ == "__main__":
    unittest.main()
