"""What dead processes leave is folded into their traces, and stays within max-size."""
import os
import shutil
import unittest

from evlog_test import ROOT, SANITIZED
from own_memory import MEMORY, use_own_memory
from subject import TRACE, FaultTest

MAX_SIZE = 256 << 10
BOUNDED = f"max-size={MAX_SIZE}"


def setUpModule():
    use_own_memory()


class LeftoverTest(FaultTest):
    def crash(self, options="", count=800):
        subject = self.tracing(options)
        subject.emit(count)
        subject.kill()

    def live_files(self):
        return [name for name in self.files() if name.endswith(".live")]

    def disk(self):
        """Of all but the live file of the process that has the path."""
        return sum(path.stat().st_blocks * 512 for path in self.folder.iterdir()
                   if path.name != "trace.evl.live")


class Folding(LeftoverTest):
    def test_the_next_open_folds_a_crash_with_the_same_events(self):
        subject = self.tracing()
        subject.describe("packet", "u32 size")
        subject.park(3, 801)
        subject.emit(80000)
        subject.message("too large", 70000)
        subject.message("packet", 4)
        subject.kill()
        before = self.events(TRACE, status=None)
        self.tracing().finish()
        self.assertEqual(self.files(), [TRACE, "trace.evl.crash-1"])
        self.assertEqual(self.events("trace.evl.crash-1", status=None), before)
        self.audit("trace.evl.crash-1", "recovered")

    def test_a_record_that_the_crash_cut_off_is_left_out(self):
        subject = self.tracing("flush=1h")
        subject.emit(80)
        subject.kill()
        with open(self.folder / TRACE, "r+b") as file:
            start = file.read(60)
            file.seek(0, os.SEEK_END)
            file.write(start)
        self.tracing().finish()
        self.assert_whole("trace.evl.crash-1", "recovered")
        self.run_program("zstd", "-tq", "trace.evl.crash-1")

    def test_a_kill_at_any_step_of_it_loses_nothing(self):
        subject = self.tracing()
        subject.park(3, 800)
        subject.kill()
        for _ in self.kills_of_the_next_open():
            moved = "trace.evl.crash-1" in self.files()
            self.assert_whole("trace.evl.crash-1" if moved else TRACE, "recovered")
            self.tracing().finish()
            self.assert_whole("trace.evl.crash-1", "recovered")
            self.assertEqual(self.live_files(), [])

    def test_a_running_parent_folds_its_dead_children(self):
        subject = self.tracing()
        subject.workers(2, 4, 800, "kill")
        self.wait_until(lambda: self.live_files() == ["trace.evl.live"])
        lanes = [self.audit(path, "recovered").lanes for path in self.folder.glob("trace.*.evl")]
        self.assertEqual(sorted((n, lane.read) for some in lanes for n, lane in some.items()),
                         [(n, 800) for n in range(8)])

    def test_siblings_that_fold_at_once_do_it_once(self):
        subject = self.tracing("max-size=1900K")
        subject.workers(6, 8, 80, "_exit")
        subject.finish()
        self.assertEqual(self.live_files(), [])
        self.assertEqual([self.audit(path, "recovered").read
                          for path in self.folder.glob("trace.*.evl")], [80] * 48)

    def test_a_running_child_is_left_alone(self):
        subject = self.tracing()
        child = subject.daemon()
        subject.emit(800)
        subject.process.wait()
        self.tracing().finish()
        self.assertEqual(self.live_files(), [f"trace.{child}.evl.live"])
        self.assert_whole(f"trace.{child}.evl", "live")

    def test_a_crash_of_version_1_keeps_its_live_file(self):
        samples = ROOT / "spec" / "samples"
        sample = min(samples.rglob("crashed.evl"), key=lambda path: path.read_bytes()[20])
        for suffix in ["", ".live"]:
            shutil.copy(f"{sample}{suffix}", self.folder / f"{TRACE}{suffix}")
        before = self.events(TRACE, status=None)
        self.tracing(BOUNDED).finish()
        self.assertEqual(self.live_files(), ["trace.evl.crash-1.live"])
        self.assertEqual(self.events("trace.evl.crash-1", status=None), before)


class Bounds(LeftoverTest):
    def test_a_crash_loop_keeps_the_first_and_the_newest(self):
        crashes = 30 if SANITIZED else 200
        for _ in range(crashes):
            self.crash(BOUNDED, 16000)
        self.tracing(BOUNDED).finish()
        self.assertLess(self.disk(), 1.25 * MAX_SIZE)
        for number in [1, crashes]:
            audit = self.audit(f"trace.evl.crash-{number}", "recovered")
            self.assertEqual(audit.lanes[number - 1].next, 16000)

    def test_a_busy_run_does_not_push_those_out(self):
        for _ in range(3):
            self.crash(BOUNDED)
        subject = self.tracing(BOUNDED)
        subject.emit(800000)
        subject.finish()
        self.assertEqual([name for name in self.files() if "crash" in name],
                         ["trace.evl.crash-1", "trace.evl.crash-3"])
        self.assertLess(self.disk(), 1.25 * MAX_SIZE)

    def test_a_crash_that_is_larger_than_max_size_keeps_its_newest(self):
        for _ in range(3):
            subject = self.tracing("max-size=1G")
            subject.park(1, 1)
            subject.emit(400000)
            subject.kill()
        self.assertGreater(self.size(TRACE), 1 << 19)
        self.tracing("max-size=1M").finish()
        self.assertLess(self.disk(), 1.25 * (1 << 20))
        for number, lane in [(1, 1), (3, 5)]:
            audit = self.audit(f"trace.evl.crash-{number}", "recovered")
            self.assertEqual(audit.lanes[lane].next, 400000)
            self.assertTrue(0 < audit.lanes[lane].first < 390000)
            threads = self.summary(f"trace.evl.crash-{number}")["threads"]
            self.assertIn(("step", 1), [(phase["name"], phase["unclosed"]) for thread in threads
                                        for phase in thread["phases"]])

    def many_children(self, ending):
        subject = self.tracing(BOUNDED)
        for _ in range(2 if SANITIZED else 10):
            subject.workers(100, 1, 16, ending)
            self.assertLess(len(self.live_files()), 4)
            self.assertLess(len(self.files()), 1.25 * MAX_SIZE / 4096)
        subject.finish()
        self.assertLess(self.disk(), 1.25 * MAX_SIZE)
        return {lane for path in self.folder.glob("trace.*.evl")
                for lane in self.audit(path, None).lanes}

    def test_children_that_close(self):
        kept = self.many_children("close")
        self.assertIn(max(self.ledger.returned()), kept)

    def test_children_that_are_killed(self):
        kept = self.many_children("kill")
        self.assertLessEqual({0, max(self.ledger.returned())}, kept)

    def test_busy_children_share_it(self):
        subject = self.tracing("max-size=1M")
        subject.workers(1, 6, 400000, "close")
        subject.finish()
        self.assertLess(self.disk(), 1.25 * (1 << 20))

    def test_a_path_with_the_pid_in_it(self):
        for _ in range(30):
            subject = self.tracing(BOUNDED, "run-%p.evl")
            subject.emit(16000)
            subject.kill()
        self.tracing(BOUNDED, "run-%p.evl").finish()
        self.assertEqual(self.live_files(), [])
        self.assertLess(self.disk(), 1.25 * MAX_SIZE)

    def test_it_removes_only_what_a_recorder_wrote_under_that_name(self):
        self.crash()
        self.tracing(BOUNDED).finish()
        shutil.copy(self.folder / TRACE, self.folder / "trace.7.evl")
        shutil.copy(self.folder / TRACE, self.folder / "trace.evl.3")
        (self.folder / "trace.8.evl").write_text("precious" * MAX_SIZE)
        for _ in range(30):
            self.crash(BOUNDED, 16000)
        self.assertLessEqual({"trace.7.evl", "trace.8.evl", "trace.evl.3", "trace.evl.crash-1"},
                             set(self.files()))


@unittest.skipUnless(os.access(MEMORY, os.W_OK), "there is no /dev/shm")
class InMemory(LeftoverTest):
    def in_memory(self):
        """The live files there that name a trace of this test."""
        found = []
        for path in MEMORY.glob("evlog-*.live"):
            try:
                with open(path, "rb") as file:
                    found += [path] * (bytes(self.folder) in file.read(32768))
            except OSError:
                pass
        return found

    def test_drop_keeps_its_buffers_off_the_disk(self):
        self.crash("on-full=drop")
        self.assertEqual((self.files(), len(self.in_memory())), ([TRACE], 1))
        self.assert_whole(status="recovered")
        self.tracing().finish()
        self.assertEqual(self.in_memory(), [])
        self.assert_whole("trace.evl.crash-1", "recovered")

    def test_dead_children_are_folded_from_there(self):
        subject = self.tracing("on-full=drop")
        subject.workers(3, 2, 80, "kill")
        subject.finish()
        self.assertEqual((self.in_memory(), self.live_files()), ([], []))
        self.assertEqual([self.audit(path, "recovered").read
                          for path in self.folder.glob("trace.*.evl")], [80] * 6)

    def test_a_crash_is_folded_by_a_run_with_another_path(self):
        self.crash("on-full=drop")
        self.tracing("on-full=drop", "other.evl").finish()
        self.assertEqual(self.in_memory(), [])
        self.assert_whole(status="recovered")

    def test_those_whose_traces_are_gone_do_not_pile_up(self):
        for _ in range(12):
            self.crash("on-full=drop")
            (self.folder / TRACE).unlink()
        left = self.in_memory()
        for path in left:
            path.unlink(missing_ok=True)
        self.assertLessEqual(len(left), 5)


if __name__ == "__main__":
    unittest.main()
