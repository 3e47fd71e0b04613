"""The program dies: every event whose call had returned is read back."""
import itertools
import signal
import time
import unittest

import kill
from evlog_test import SANITIZED
from subject import TRACE, Died, FaultTest


class Deaths(FaultTest):
    def die_while_busy(self, step, status):
        subject = self.tracing("flush=1ms")
        subject.start(3)
        subject.advance(20000)
        subject.finish(step, status)
        self.assert_kept(self.audit(status="recovered"))

    def test_segfault(self):
        self.die_while_busy("segfault", -signal.SIGSEGV)

    def test_abort(self):
        self.die_while_busy("abort", -signal.SIGABRT)

    def test_immediate_exit(self):
        self.die_while_busy("_exit", 0)

    def test_exec(self):
        subject = self.tracing("flush=1ms")
        subject.start(3)
        subject.advance(20000)
        subject.exec()
        self.assert_kept(self.audit(status="recovered"))

    def test_killed_within_a_write(self):
        subject = self.tracing()
        subject.emit(1000)
        subject.writes("stall")
        subject.send("flush")
        self.wait_until(self.ledger.stalled)
        subject.kill()
        self.assert_whole(status="recovered")

    def test_killed_right_after_the_open(self):
        before = time.time_ns()
        subject = self.tracing()
        subject.kill()
        audit = self.assert_whole(status="recovered")
        self.assertEqual(audit.pid, subject.pid)
        self.assertTrue(before <= audit.start_date_ns <= time.time_ns())

    def test_the_tools_recover_it_and_change_nothing(self):
        subject = self.tracing()
        subject.describe("packet", "u32 size")
        subject.begin("serving")
        subject.begin("stuck here")
        subject.message("packet", 4)
        subject.kill()
        before = [(self.folder / name).read_bytes() for name in self.files()]
        self.assertIn({"size": 0}, [event.get("fields") for event in self.events(TRACE)])
        result = self.tool("summary", TRACE)
        self.assertIn("recovered", result.stderr)
        self.assertRegex(result.stdout, "serving.*stuck here")
        self.assertEqual([(self.folder / name).read_bytes() for name in self.files()], before)

    def test_without_its_live_file_it_is_truncated(self):
        subject = self.tracing()
        subject.emit(800)
        subject.flush()
        subject.kill()
        (self.folder / "trace.evl.live").unlink()
        self.assertEqual(self.summary(TRACE, status=3)["status"], "truncated")

    def test_a_live_file_that_could_not_grow_is_not_taken_for_whole(self):
        subject = self.subject()
        subject.limit_file_size(300 << 10)
        subject.open(TRACE)
        subject.park(20, 8)
        subject.kill()
        self.assertEqual(self.summary(TRACE, status=3)["status"], "truncated")

    def test_the_next_call_that_changes_a_file_is_the_last(self):
        """Each in turn, of a trace that moves another aside, grows, rotates and closes."""
        for count in itertools.count(1, 7 if SANITIZED else 1):
            self.setUp()
            earlier = self.tracing("max-size=64K")
            while "trace.evl.1" not in self.files():
                earlier.emit(8000)
                earlier.flush()
            earlier.emit(8)
            earlier.kill()
            subject, opened = self.subject(), False
            try:
                subject.doom_at_call(count)
                subject.open(TRACE, "max-size=256K")
                opened = True
                while "trace.evl.1" not in self.files():
                    subject.emit(8000)
                    subject.flush()
                subject.close()
                break
            except Died:
                subject.finish(None, -signal.SIGKILL)
            with self.subTest(count=count):
                if opened:
                    audit = self.audit(status=None)
                    self.assertIn(audit.status, ["recovered", "complete"], audit.remark)
                    self.assert_kept(audit, {1: self.ledger.returned().get(1, 0)})
                else:
                    self.tracing().finish()
                self.assert_whole("trace.evl.crash-1", "recovered", lanes=[0])
        self.assertIn("trace.evl.crash-1.1", self.files())


def load_tests(loader, tests, pattern):
    """A short part of the torture."""
    tests.addTests(map(kill.Kill, range(12 if SANITIZED else 48)))
    return tests


if __name__ == "__main__":
    unittest.main()
