"""Another program shortens, overwrites, renames or removes a trace that is being written."""
import json
import os
import shutil
import sys
import unittest

from evlog_test import ROOT, size_or_zero, tool_path
from subject import TRACE, FaultTest

BEFORE, AFTER = 24000, 8000


class Meddling(FaultTest):
    options = ""

    def setUp(self):
        super().setUp()
        self.path = self.folder / TRACE

    def started(self):
        subject = self.tracing(self.options)
        for _ in range(3):
            subject.emit(BEFORE // 3)
            subject.flush()
        return subject

    def goes_on_after(self, meddle, ending="finish"):
        """Returns what a reader finds under the trace's name."""
        subject = self.started()
        # A meddling of several steps would otherwise meet the writer's answer to its first.
        with subject.stopped():
            meddle()
        subject.emit(AFTER // 2)
        subject.flush()
        subject.emit(AFTER // 2)
        getattr(subject, ending)()

        audit = self.audit(status=None)
        self.assertEqual((audit.status, audit.lanes[0].next), ("truncated", BEFORE + AFTER))
        self.assertGreaterEqual(audit.read, AFTER)
        self.assertIn("another program", self.tool("dump", TRACE, status=3).stderr)
        self.run_program("zstd", "-tq", self.path.resolve())
        decoded = self.run_program(sys.executable, ROOT / "spec" / "decode.py", TRACE, status=3)
        self.assertEqual(len(decoded.stdout.splitlines()), audit.read + audit.missing)
        self.assertNotIn(bytes(512), self.path.read_bytes())

        self.tracing(self.options).finish()
        self.audit()
        return audit

    def test_emptied(self):
        audit = self.goes_on_after(lambda: os.truncate(self.path, 0))
        self.assertEqual((audit.read, audit.missing), (AFTER, 1))

    def test_emptied_and_then_killed(self):
        self.goes_on_after(lambda: os.truncate(self.path, 0), "kill")
        self.assertEqual(self.audit("trace.evl.crash-1", None).read, AFTER)

    def test_cut_within_its_start(self):
        self.assertEqual(self.goes_on_after(lambda: os.truncate(self.path, 70)).read, AFTER)

    def test_cut_within_its_last_block(self):
        audit = self.goes_on_after(lambda: os.truncate(self.path, self.size(TRACE) - 10))
        self.assertTrue(AFTER < audit.read < BEFORE + AFTER)

    def test_overwritten(self):
        self.goes_on_after(lambda: self.path.write_text("precious\n" * 100000))
        self.assertEqual((self.folder / "trace.evl.found-1").read_text(), "precious\n" * 100000)

    def test_replaced(self):
        (self.folder / "notes").write_text("precious")
        self.goes_on_after(lambda: (self.folder / "notes").rename(self.path))
        self.assertEqual((self.folder / "trace.evl.found-1").read_text(), "precious")

    def test_removed(self):
        self.goes_on_after(self.path.unlink)

    def test_its_folder_made_anew(self):
        def remake():
            shutil.rmtree(self.folder / "logs")
            (self.folder / "logs").mkdir()

        (self.folder / "logs").mkdir()
        self.path.symlink_to("logs/trace.evl")
        self.goes_on_after(remake)

    def test_lengthened(self):
        subject = self.started()
        os.truncate(self.path, 1 << 20)
        subject.emit(AFTER)
        subject.finish()
        self.assert_whole()

    def test_renamed_it_reads_alone_and_with_its_sequel(self):
        subject = self.started()
        self.path.rename(self.folder / "saved.evl")
        self.wait_until(self.path.exists)
        subject.emit(AFTER)
        subject.finish()
        self.assertEqual(self.audit("saved.evl").read, BEFORE)
        (self.folder / "both").write_bytes((self.folder / "saved.evl").read_bytes()
                                           + self.path.read_bytes())
        self.assert_whole("both")

    def test_emptied_again_and_again_under_load(self):
        subject = self.tracing(self.options + ",flush=1ms")
        subject.start(2)
        for _ in range(50):
            subject.advance(2000)
            with open(self.path, "wb"):
                pass
        subject.stop()
        subject.emit(AFTER)
        subject.finish()
        audit = self.audit(status=None)
        self.assertEqual((audit.status, audit.lanes[2].read), ("truncated", AFTER))

    def test_a_follower_keeps_up(self):
        subject = self.tracing(self.options)
        follower = self.start(tool_path("dump"), "--follow", "--format", "jsonl", TRACE)
        meddlings = [lambda: None, lambda: os.truncate(self.path, 0),
                     lambda: self.path.rename(self.folder / "saved.evl"), self.path.unlink]
        for number, meddle in enumerate(meddlings):
            meddle()
            subject.message(f"after {number}", 0)
            subject.flush()
            self.assertEqual(json.loads(follower.stdout.readline())["name"], f"after {number}")
        subject.finish()
        self.assertEqual(follower.communicate()[0], b"")

    def rotate_by(self, method):
        if not shutil.which("logrotate"):
            self.skipTest("logrotate is not installed")
        elsewhere = self.new_folder()
        (elsewhere / "rules").write_text(f"{self.path} {{\n{method}\nrotate 5\n}}\n")
        (elsewhere / "rules").chmod(0o644)
        subject = self.started()
        for _ in range(2):
            # logrotate complains if the writer makes the new file first.
            with subject.stopped():
                self.run_program("logrotate", "-f", "-s", elsewhere / "state", elsewhere / "rules")
            subject.emit(AFTER)
            subject.flush()
        subject.finish()
        self.assertEqual(self.audit(status=None).lanes[0].next, BEFORE + 2 * AFTER)

        copies = {name: (self.folder / name).read_bytes()
                  for name in ["trace.evl.1", "trace.evl.2"]}
        for _ in range(2):
            self.tracing(self.options).finish()
        self.audit()
        self.assertEqual({name: (self.folder / name).read_bytes() for name in copies}, copies)
        self.assertEqual(self.audit("trace.evl.2", None).read, BEFORE)

    def test_logrotate_takes_the_live_file_too_and_a_crash_still_loses_nothing(self):
        subject = self.started()
        with subject.stopped():
            for name in [TRACE, "trace.evl.live"]:
                (self.folder / name).rename(self.folder / f"{name}.1")
                (self.folder / name).touch()
        self.wait_until(lambda: size_or_zero(self.folder / "trace.evl.live"))
        subject.emit(AFTER)
        subject.kill()
        self.assertEqual(self.audit(status=None).lanes[0].next, BEFORE + AFTER)
        self.tracing(self.options).finish()
        self.assertLessEqual({"trace.evl.1", "trace.evl.live.1"}, set(self.files()))
        self.assertEqual(self.audit("trace.evl.1").read, BEFORE)

    def test_logrotate_with_copytruncate(self):
        self.rotate_by("copytruncate")

    def test_logrotate_with_create(self):
        self.rotate_by("create")


class MeddlingWithARecorder(Meddling):
    options = "max-size=64M"


if __name__ == "__main__":
    unittest.main()
