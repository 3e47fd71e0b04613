"""Where events cannot be kept, read + dropped = emitted, and the trace says where and why."""
import errno
import os
import re
import shutil
import subprocess
import unittest
from pathlib import Path

from evlog_test import SANITIZED
from subject import TRACE, FaultTest

FAILED = "write failed"
KERNEL = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]


class LossTest(FaultTest):
    def assert_loses(self, reason, path=TRACE, status="complete", turned_away=False):
        audit = self.audit(path, status)
        self.assert_accounted(audit, turned_away=turned_away)
        self.assertEqual(list(audit.losses), [reason])
        return audit


class FailingWrites(LossTest):
    def outage(self, subject, begin, end, error=errno.ENOSPC):
        """Threads begin and end before, within and after it."""
        subject.emit(800)
        subject.start(2)
        subject.advance(800)
        subject.flush()
        begin()
        subject.advance(30000)
        subject.emit(8000)
        self.assertEqual(subject.attempt("flush")[0], error)
        subject.stop()
        subject.churn(300, 8)
        subject.attempt("flush")
        end()
        subject.churn(2, 800)
        subject.emit(800)
        self.assertEqual(subject.attempt("close"),
                         [error, f"cannot write to '{self.trace}': {os.strerror(error)}"])

    def setUp(self):
        super().setUp()
        self.trace = self.folder / TRACE

    def assert_recovers(self):
        audit = self.assert_loses(FAILED)
        self.assertGreaterEqual(audit.lanes[0].read, 1600)
        self.run_program("zstd", "-tq", TRACE)

    def test_they_fail_and_then_work(self):
        for kind, options in [("fail", ""), ("tear", ""), ("fail", "max-size=16M")]:
            with self.subTest(kind=kind, options=options):
                self.setUp()
                subject = self.tracing(options)
                # A recorder that had finished a part by then would rightly give it up for room.
                subject.ration(150000)

                def begin():
                    subject.writes(kind)
                    subject.ration()

                self.outage(subject, begin, lambda: subject.writes("work"))
                self.assert_recovers()

    def test_every_other_one_fails_and_each_gap_is_counted_where_it_is(self):
        # A small buffer has small chunks, which are written several at a time. With many phases
        # open they do not fit one record, so a record may follow a failed one of the same thread.
        for depth in [0, 900]:
            with self.subTest(depth=depth):
                self.setUp()
                subject = self.tracing("buffer=384K")
                for _ in range(depth):
                    subject.begin("deep")
                subject.emit(1600)
                subject.flush()
                subject.writes("falter")
                subject.emit(80000)
                subject.writes("work")
                subject.emit(800)
                self.assertEqual(subject.attempt("close")[0], errno.ENOSPC)
                self.assert_recovers()

    def test_the_file_size_limit_raises_no_signal(self):
        subject = self.tracing()
        self.outage(subject, lambda: subject.limit_file_size(self.size(TRACE)),
                    subject.limit_file_size, errno.EFBIG)
        self.assert_recovers()

    def on_small_disk(self, namespaces, mount):
        """A subject that traces to a disk of its own, and the path of that disk."""
        through = ["unshare", namespaces, "sh", "-c", f'mount {mount} disk && "$@"', "-"]
        (self.folder / "disk").mkdir()
        if subprocess.run([*through, "true"], cwd=self.folder).returncode:
            self.skipTest("this user cannot mount a small disk")
        self.trace = self.folder / "disk" / TRACE
        subject = self.tracing(path=self.trace, through=through)
        return subject, Path(f"/proc/{subject.pid}/cwd/disk")

    def test_a_real_disk_fills_and_has_room_again(self):
        subject, disk = self.on_small_disk("-Urm", "-t tmpfs -o size=64M -")

        def fill():
            with self.assertRaises(OSError), open(disk / "filler", "wb") as filler:
                filler.write(bytes(64 << 20))
            # The trace has taken some room ahead.
            while not subject.attempt("flush")[0]:
                subject.advance(8000)

        self.outage(subject, fill, (disk / "filler").unlink)
        shutil.copy(disk / TRACE, self.folder)
        self.assert_recovers()

    @unittest.skipUnless(shutil.which("mkfs.btrfs") and KERNEL >= [6, 17],
                         "this takes mkfs.btrfs, and a kernel whose Btrfs can overwrite when full")
    def test_a_full_copy_on_write_disk_raises_no_signal(self):
        self.run_program("truncate", "-s", "128M", "image")
        self.run_program("mkfs.btrfs", "-q", "image")
        subject, disk = self.on_small_disk("-m", "-o loop image")
        subject.emit(800)
        # Once a page is written back, the next store to it asks the file system for room.
        self.run_program("sync", disk / f"{TRACE}.live")
        with self.assertRaises(OSError), open(disk / "filler", "wb") as filler:
            filler.write(bytes(128 << 20))
        # A page or two, since Btrfs looks long for room before it overwrites each.
        subject.emit(80)
        (disk / "filler").unlink()
        self.run_program("sync", "-f", disk)
        subject.attempt("close")
        for path in disk.iterdir():
            shutil.copy(path, self.folder)
        self.assert_accounted(self.audit(status=None))

    def fail_to_the_end(self):
        subject = self.tracing()
        subject.churn(1, 800)
        subject.park(1, 800)
        subject.emit(800)
        subject.flush()
        subject.writes("fail")
        subject.emit(80000)
        subject.churn(40, 8)
        return subject

    def test_they_fail_to_the_end_and_exit_says_so(self):
        self.assertRegex(self.fail_to_the_end().finish(), r"\Aevlog: .*No space left on device\n\Z")
        self.assert_loses(FAILED, status="recovered")
        self.assertIn(FAILED, self.tool("dump", TRACE, status=3).stdout)

    def test_they_fail_until_a_kill(self):
        subject = self.fail_to_the_end()
        subject.attempt("flush")
        subject.emit(8)
        subject.kill()
        self.assert_loses(FAILED, status="recovered")

    def test_a_trace_that_could_not_end_makes_way_for_the_next(self):
        subject = self.fail_to_the_end()
        self.assertEqual(subject.attempt("close")[0], errno.ENOSPC)
        subject.writes("work")
        subject.open(TRACE)
        self.assert_loses(FAILED, "trace.evl.crash-1", "recovered")

    def test_they_fail_at_the_open(self):
        subject = self.subject()
        subject.writes("fail")
        self.assertEqual(subject.attempt("open", TRACE)[0], errno.ENOSPC)
        subject.writes("work")
        subject.open(TRACE)
        subject.finish()
        self.assertEqual(self.files(), [TRACE])

    def test_short_and_interrupted_ones_lose_nothing(self):
        subject = self.subject()
        subject.writes("stutter")
        subject.open(TRACE, "max-size=4M")
        subject.churn(4, 40000)
        subject.close()
        self.assert_whole()


class SlowWrites(LossTest):
    def test_wait_loses_nothing_in_bounded_memory(self):
        subject = self.tracing("buffer=512K")
        subject.start(2)
        subject.writes("stall")
        self.wait_until(lambda: self.ledger.stalled() and
                        all(subject.status("State", task) == "S" for task in subject.tasks()))
        self.assertLess(self.size("trace.evl.live"), 4 << 20)
        subject.writes("work")
        subject.advance(8000)
        subject.stop()
        subject.finish()
        self.assert_whole()

    def fall_behind(self):
        subject = self.tracing("on-full=drop,buffer=64K")
        subject.start(3)
        for _ in range(3):
            subject.writes("work")
            subject.flush()
            subject.advance(8)
            subject.writes("stall")
            subject.advance(30000)
        # These join while every worker that compresses is stuck.
        subject.churn(24, 30000)
        subject.stop()
        return subject

    def test_drop_counts_thread_by_thread(self):
        subject = self.fall_behind()
        subject.writes("work")
        subject.close()
        audit = self.assert_loses("buffers full")
        self.assertEqual([lane.dropped > 0 for lane in audit.lanes.values()], [True] * 27)
        summary = self.summary(TRACE, status=3)
        self.assertEqual(summary["events"] + summary["dropped"],
                         sum(self.ledger.returned().values()))

    def test_its_counts_outlive_a_kill(self):
        self.fall_behind().kill()
        self.assert_loses("buffers full", status="recovered")

    def test_drop_never_waits_for_ended_threads(self):
        subject = self.tracing("on-full=drop")
        subject.writes("stall")
        subject.churn(1500, 8)
        subject.writes("work")
        subject.close()
        self.assert_loses("buffers full", turned_away=True)

    def test_their_count_outlives_a_change_of_the_live_file(self):
        subject = self.tracing("on-full=drop,buffer-dir=.")
        subject.writes("stall")
        subject.churn(1500, 8)
        live, = self.folder.glob("*.live")
        live.unlink()
        self.wait_until(lambda: live.exists() and live.stat().st_size)
        subject.writes("work")
        subject.close()
        self.assert_loses("buffers full", turned_away=True)

    def test_a_thread_that_is_turned_away_counts_both_ends_of_a_scope(self):
        subject = self.tracing("on-full=drop")
        subject.writes("stall")
        subject.scopes(1500)
        subject.writes("work")
        subject.close()
        summary = self.summary(TRACE, status=3)
        self.assertEqual(summary["events"] + summary["dropped"], 3000)


class Limits(LossTest):
    def test_payloads_of_no_size_the_largest_and_more(self):
        subject = self.tracing("buffer=4K,flush=100s")
        for size in [0, 65536, 65537, 1 << 28, 65536]:
            subject.message("payload", size)
        subject.finish()
        self.assertEqual([len(e["payload"]) // 2 if "payload" in e else (e["name"], e["count"])
                          for e in self.events(TRACE, status=3)],
                         [0, 65536, ("too large", 2), 65536])

    def test_millions_of_names(self):
        count = 300000 if SANITIZED else 1500000
        subject = self.tracing()
        subject.emit(8)
        subject.distinct_names(count)
        memory, live = subject.peak_memory(), self.size("trace.evl.live")
        subject.distinct_names(count)
        self.assertLess(subject.peak_memory(), memory + (4 << 20))
        self.assertLess(self.size("trace.evl.live"), live + (4 << 20))
        subject.emit(8)
        subject.kill()
        audit = self.assert_loses("too many names", status="recovered")
        self.assertEqual(audit.others["distinct"], 262143 - 8)
        self.assertEqual(audit.others["distinct"] + audit.losses["too many names"], 2 * count)

    def test_phases_past_the_deepest_are_kept(self):
        subject = self.tracing()
        for step in [subject.begin] * 4100 + [subject.end] * 4100:
            step("deep")
        subject.finish()
        audit = self.audit()
        self.assertEqual((audit.others, audit.losses), ({"deep": 8200}, {}))


if __name__ == "__main__":
    unittest.main()
