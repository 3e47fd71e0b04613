"""max-size: the newest events, in bounded disk and memory."""
import contextlib
import unittest

from evlog_test import SANITIZED
from subject import TRACE, FaultTest

MAX_SIZE = 1 << 20


class FlightRecorder(FaultTest):
    def parts(self):
        return sorted((path for path in self.folder.iterdir() if path.suffix[1:].isdigit()),
                      key=lambda path: int(path.suffix[1:]))

    @contextlib.contextmanager
    def between_rotations(self, subject):
        """Holds it still. Even after a flush, its timer may begin the next part at any time."""
        while True:
            with subject.stopped():
                if "trace.evl.next" not in self.files():
                    yield
                    return
            self.wait_until(lambda: "trace.evl.next" not in self.files())

    def disk(self, subject):
        """Of a recorder that has just flushed."""
        with self.between_rotations(subject):
            return sum(path.stat().st_blocks * 512 for path in [*self.parts(), self.folder / TRACE])

    def run_past(self, subject, part):
        while not self.parts() or int(self.parts()[-1].suffix[1:]) < part:
            subject.emit(40000)
            subject.flush()
            self.assertLess(self.disk(subject), 1.25 * MAX_SIZE)

    def recording(self):
        subject = self.tracing(f"max-size={MAX_SIZE},buffer=512K")
        self.run_past(subject, 12)
        return subject

    def test_disk_and_memory_stay_bounded(self):
        subject = self.recording()
        memory = subject.peak_memory()
        self.run_past(subject, 30 if SANITIZED else 100)
        self.assertGreater(self.disk(subject), 0.7 * MAX_SIZE)
        self.assertLess(self.size("trace.evl.live"), 2 << 20)
        self.assertTrue(SANITIZED or subject.peak_memory() < memory + (3 << 20))
        subject.finish()
        audit = self.audit()
        self.assert_kept(audit, aged=True)
        self.assertGreater(audit.lanes[0].first, 0)
        self.assertEqual(self.summary(TRACE)["dropped"], 0)

    def test_each_part_reads_alone(self):
        self.recording().finish()
        whole = self.audit().read
        alone = self.new_folder() / "part"
        for part in [*self.parts(), self.folder / TRACE]:
            part.rename(alone)
            self.run_program("zstd", "-tq", alone)
            whole -= self.audit(alone).read
        self.assertEqual(whole, 0)

    def test_a_crash_keeps_the_newest_and_what_a_silent_thread_was_inside(self):
        subject = self.tracing(f"max-size={MAX_SIZE}")
        subject.park(1, 1)
        subject.flush()
        self.run_past(subject, 12)
        subject.emit(8)
        subject.kill()
        audit = self.audit(status="recovered")
        self.assertEqual((list(audit.lanes), audit.lanes[1].next), ([1], self.ledger.returned()[1]))
        threads = self.summary(TRACE)["threads"]
        self.assertEqual([(phase["name"], phase["unclosed"]) for thread in threads
                          if not thread["events"] for phase in thread["phases"]], [("step", 1)])

    def test_losses_that_aged_out_are_not_reported(self):
        subject = self.tracing(f"max-size={MAX_SIZE}")
        subject.message("too large", 70000)
        self.run_past(subject, 12)
        subject.finish()
        self.assertEqual(self.audit().losses, {})

    def test_it_goes_on_when_its_files_are_removed(self):
        subject = self.recording()
        with self.between_rotations(subject):
            for path in [*self.parts(), self.folder / TRACE]:
                path.unlink()
        subject.emit(160000)
        subject.kill()
        audit = self.audit(status=None)
        self.assertEqual((audit.status, audit.missing), ("truncated", 1))
        self.assert_kept(audit, aged=True)
        self.assertGreater(audit.read, 0)


if __name__ == "__main__":
    unittest.main()
