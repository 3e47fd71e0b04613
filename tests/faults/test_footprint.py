"""What a trace takes from its host, and what it sees of threads that make no events."""
import os
import time
import unittest

from evlog_test import SANITIZED
from subject import TRACE, FaultTest

MIB = 1 << 20
MS = 10 ** 6


class Footprint(FaultTest):
    def space_taken(self, work):
        """The most address space that the process has had, above what it had before the trace."""
        subject = self.subject()
        before = int(subject.status("VmSize")) << 10
        subject.open(TRACE)
        work(subject)
        subject.flush()
        return (int(subject.status("VmPeak")) << 10) - before

    def await_rest(self, subject):
        """Until all its threads sleep at once. A worker may move just after it ends a flush."""
        def look():
            return [(subject.status("State", task), subject.status("voluntary_ctxt_switches", task))
                    for task in subject.tasks()]

        def is_at_rest():
            try:
                first = look()
                return all(state == "S" for state, _ in first) and look() == first
            except (FileNotFoundError, ProcessLookupError):
                return False

        self.wait_until(is_at_rest)

    @unittest.skipIf(SANITIZED, "a sanitizer takes terabytes")
    def test_a_quiet_trace_takes_little_address_space(self):
        def work(subject):
            for _ in range(20):
                subject.emit(80)
                subject.flush()

        self.assertLess(self.space_taken(work), 6 * MIB)

    @unittest.skipIf(SANITIZED, "a sanitizer takes terabytes")
    def test_a_busy_one_takes_its_buffers_and_no_arena(self):
        self.assertLess(self.space_taken(lambda subject: subject.emit(2000000)), 32 * MIB)

    def test_its_threads_are_neither_pinned_nor_real_time(self):
        subject = self.subject()
        cpus = os.sched_getaffinity(subject.pid)
        if subject.become_real_time():
            self.skipTest("this user cannot make a thread real-time")
        subject.open(TRACE)

        def ours():
            return [task for task in subject.tasks()
                    if subject.status("Name", task).startswith("evlog-")]

        self.wait_until(lambda: len(ours()) >= 3)
        self.wait_until(lambda: all((os.sched_getaffinity(task), os.sched_getscheduler(task)) ==
                                    (cpus, os.SCHED_OTHER) for task in ours()))
        self.assertEqual(os.sched_getscheduler(subject.pid), os.SCHED_FIFO)

    def test_a_flood_leaves_its_threads_the_cpus_that_they_were_given(self):
        subject = self.tracing("buffer=1M")
        every_cpu = os.sched_getaffinity(subject.pid)

        def have(cpus):
            return all(os.sched_getaffinity(task) == cpus for task in subject.tasks())

        for cpus in every_cpu, {max(every_cpu)}:
            self.await_rest(subject)
            for task in subject.tasks():
                os.sched_setaffinity(task, cpus)
            subject.emit(400_000)
            subject.flush()
            self.wait_until(lambda: have(cpus))
        subject.finish()
        self.assert_whole()

    def test_a_filter_may_follow_the_open_at_once(self):
        subject = self.subject()
        subject.delay_affinity()
        subject.open(TRACE)
        subject.forbid("affinity")
        subject.emit(8)
        subject.close()
        subject.finish()
        self.assert_whole()

    def test_a_filter_that_arrives_within_a_move_ends_it(self):
        for in_a_container in False, True:
            subject = self.subject()
            if in_a_container:
                subject.forbid("acct")
            subject.open(TRACE)
            before = subject.status("Seccomp_filters")
            subject.forbid_affinity_within_a_move()
            subject.start(3)
            for _ in range(40):
                subject.advance(30_000)
                if has_moved := subject.status("Seccomp_filters") != before:
                    break
            subject.advance(30_000)
            subject.stop()
            subject.finish()
            self.assertEqual(self.audit().losses, {})
            if not has_moved:
                self.skipTest("no worker had a reason to move")

    def test_no_worker_moves_once_a_filter_is_added_to_that_of_a_container(self):
        subject = self.subject()
        subject.forbid("acct")
        subject.open(TRACE)
        subject.emit(100_000)
        subject.flush()
        self.await_rest(subject)
        subject.forbid("affinity")
        for _ in range(40):
            subject.emit(20_000)
        subject.finish()
        self.assert_whole()

    @unittest.skipIf(SANITIZED, "a sanitizer needs its fork handlers")
    def test_forks_on_a_kernel_that_wipes_nothing(self):
        subject = self.tracing(OLD_KERNEL="1")
        subject.emit(800)
        children = []
        for step in "fork", "_Fork":
            children.append(getattr(subject, step)())
            subject.emit(80000)
            self.assertEqual(subject.exit(), 0)
        subject.emit(800)
        subject.finish()
        self.assert_whole(lanes=[0])
        for lane, child in enumerate(children, 1):
            self.assert_whole(f"trace.{child}.evl", lanes=[lane])


class SilentThreads(FaultTest):
    def test_cpu_time_lies_where_it_was_spent(self):
        subject = self.tracing()
        subject.emit(8)
        time.sleep(0.5)
        began = time.monotonic_ns()
        subject.spin(400)
        ended = time.monotonic_ns()
        time.sleep(0.5)
        subject.emit(8)
        subject.finish()
        start = self.audit().start_monotonic_ns

        def cpu(*window):
            thread, = self.summary(*window, TRACE)["threads"]
            return thread["cpu_ns"]

        self.assertAlmostEqual(cpu(), 400 * MS, delta=20 * MS)
        self.assertLess(cpu("--to", f"{began - start}ns"), 20 * MS)
        self.assertLess(cpu("--from", f"{ended - start}ns"), 20 * MS)


if __name__ == "__main__":
    unittest.main()
