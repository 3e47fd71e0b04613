"""A trace is rotated away, and its writer does not live to begin another file."""
import errno
import json
import os
import select
import shutil
import signal
import sys
import unittest

from evlog_test import ROOT, TIMEOUT
from subject import TRACE, FaultTest

# Together they fit in one chunk, so that only a flush writes any of them.
FLUSHED, BUFFERED = 400, 80
CRASH = "trace.evl.crash-1"


def copytruncate(path, copy):
    shutil.copy(path, copy)
    os.truncate(path, 0)


def create(path, copy):
    path.rename(copy)
    path.touch(0o600)


def nocreate(path, copy):
    path.rename(copy)


class RotatedCrash(FaultTest):
    options = "flush=1h"

    def crash(self, more_options="", path=TRACE):
        subject = self.tracing(self.options + more_options, path)
        subject.emit(FLUSHED)
        subject.flush()
        subject.emit(BUFFERED)
        subject.kill()

    def rotate(self, method, name=TRACE):
        method(self.folder / name, self.folder / "rotated")

    def messages(self, *paths, status=3):
        return self.events("--kind", "message", *paths, status=status)

    def assert_has_the_buffered(self, path):
        audit = self.audit(path, None)
        self.assertEqual((audit.status, audit.read, audit.lanes[0].next),
                         ("truncated", BUFFERED, FLUSHED + BUFFERED))

    def keeps_every_event_after(self, method):
        self.crash()
        whole = self.messages(TRACE, status=0)
        self.rotate(method)
        if TRACE in self.files():
            self.assert_has_the_buffered(TRACE)
            self.assertEqual(self.messages("rotated", TRACE), whole)
        self.tracing(self.options).finish()
        self.assertEqual(self.files(), ["rotated", TRACE, CRASH])
        self.assert_has_the_buffered(CRASH)
        self.assertEqual(self.messages("rotated", CRASH), whole)
        self.assertEqual(self.audit().read, 0)

    def test_copytruncate(self):
        self.keeps_every_event_after(copytruncate)

    def test_create(self):
        self.keeps_every_event_after(create)

    def test_nocreate(self):
        self.keeps_every_event_after(nocreate)

    def test_the_second_decoder_agrees(self):
        self.crash()
        self.rotate(create)
        for paths in [TRACE], ["rotated", TRACE]:
            decoded = self.run_program(sys.executable, ROOT / "spec" / "decode.py", *paths,
                                       status=3)
            self.assertEqual([json.loads(line) for line in decoded.stdout.splitlines()],
                             self.events(*paths, status=3))

    def test_after_an_earlier_rotation(self):
        subject = self.tracing(self.options)
        subject.emit(FLUSHED // 2)
        subject.flush()
        with subject.stopped():
            create(self.folder / TRACE, self.folder / "earlier")
        subject.emit(FLUSHED // 2)
        subject.flush()
        subject.emit(BUFFERED)
        subject.kill()
        whole = self.messages("earlier", TRACE, status=0)
        self.rotate(create)
        self.assertEqual(self.messages("earlier", "rotated", TRACE), whole)

    def test_after_the_live_file_was_replaced(self):
        subject = self.tracing(self.options)
        subject.emit(FLUSHED)
        subject.flush()
        live = self.folder / "trace.evl.live"
        live.unlink()
        self.wait_until(live.exists)
        subject.emit(BUFFERED)
        subject.kill()
        self.rotate(create)
        self.assert_has_the_buffered(TRACE)

    def test_a_kill_at_any_step_of_the_next_open_loses_nothing(self):
        self.crash()
        self.rotate(create)
        for _ in self.kills_of_the_next_open():
            self.assert_has_the_buffered(CRASH if CRASH in self.files() else TRACE)
            self.tracing().finish()
            self.assert_has_the_buffered(CRASH)

    def test_a_full_disk_puts_off_the_fold(self):
        self.crash()
        self.rotate(create)
        subject = self.subject()
        subject.writes("fail")
        self.assertEqual(subject.attempt("open", TRACE, self.options)[0], errno.ENOSPC)
        subject.finish()
        self.assert_has_the_buffered(CRASH)
        self.tracing(self.options).finish()
        self.assertEqual(self.files(), ["rotated", TRACE, CRASH])
        self.assert_has_the_buffered(CRASH)

    def test_a_backup_has_a_link_to_the_live_file(self):
        self.crash()
        self.rotate(create)
        os.link(self.folder / "trace.evl.live", self.folder / "backup")
        self.tracing(self.options).finish()
        self.assert_has_the_buffered(CRASH)

    def test_a_name_that_ends_as_a_part_does(self):
        self.crash(path="trace.123")
        self.rotate(create, "trace.123")
        self.assert_has_the_buffered("trace.123")

    def test_the_copy_leads_to_a_live_file_that_is_elsewhere(self):
        self.crash(f",buffer-dir={self.new_folder()}")
        create(self.folder / TRACE, self.folder / "trace.evl.1")
        self.assert_whole("trace.evl.1", "recovered")

    def test_a_child(self):
        self.keeps_the_events_of_a_child_after(create)

    def test_a_child_with_nocreate(self):
        self.keeps_the_events_of_a_child_after(nocreate)

    def keeps_the_events_of_a_child_after(self, method):
        subject = self.tracing(self.options)
        child = subject.daemon()
        subject.emit(FLUSHED)
        subject.flush()
        subject.emit(BUFFERED)
        subject.process.wait()
        name = f"trace.{child}.evl"
        with open(os.pidfd_open(child)) as death:
            os.kill(child, signal.SIGKILL)
            self.assertTrue(select.select([death], [], [], TIMEOUT)[0])
        self.rotate(method, name)
        self.tracing(self.options).finish()
        self.assertNotIn(f"{name}.live", self.files())
        self.assert_has_the_buffered(name)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_logrotate_gives_the_new_file_to_another_user(self):
        self.crash()
        self.rotate(create)
        os.chown(self.folder / TRACE, 65534, 65534)
        self.tracing(self.options).finish()
        self.assert_has_the_buffered(CRASH)

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_the_live_file_of_another_user_does_not_become_a_trace(self):
        self.crash()
        self.rotate(nocreate)
        os.chown(self.folder / "trace.evl.live", 65534, 65534)
        self.tracing(self.options).finish()
        self.assertEqual(self.files(), ["rotated", TRACE])


class OfARecorder(RotatedCrash):
    options = "flush=1h,max-size=64M"

    def test_it_follows_the_finished_parts(self):
        subject = self.tracing("flush=1h,max-size=256K")
        while "trace.evl.2" not in self.files():
            subject.emit(800)
            subject.flush()
        subject.emit(BUFFERED)
        subject.kill()
        whole = self.messages(TRACE, status=0)
        self.rotate(create)
        self.assertEqual(self.messages("rotated", TRACE), whole)


if __name__ == "__main__":
    unittest.main()
