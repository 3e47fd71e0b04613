"""Someone shortens or overwrites the live file, or its disk fails: the host runs on, traced."""
import os
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from evlog_test import SANITIZED
from subject import TRACE, FaultTest

LIVE = "trace.evl.live"


class DamageTest(FaultTest):
    def subject(self, **arguments):
        return super().subject(FAULTING_ATOMICS="1", **arguments)

    def names(self, path=TRACE):
        """The names of the messages and losses, in order."""
        return [event["name"] for event in self.events(path, status=None)
                if event["kind"] == "lost" or event["name"].startswith("word")]

    def say(self, subject, *words):
        for word in words:
            subject.message(f"word {word}", 8)

    def await_new_live_file(self, old):
        def is_new():
            try:
                now = os.stat(self.folder / LIVE)
            except FileNotFoundError:
                return False
            return now.st_ino != os.fstat(old.fileno()).st_ino and now.st_size > 0
        self.wait_until(is_new)

    def hold_live_file(self):
        file = open(self.folder / LIVE, "r+b", buffering=0)
        self.addCleanup(file.close)
        return file


class Shortened(DamageTest):
    def test_only_the_rows_in_the_file_are_lost(self):
        for threads_block_signals in False, True:
            with self.subTest(threads_block_signals=threads_block_signals):
                self.setUp()
                subject = self.subject()
                if threads_block_signals:
                    subject.block_all_signals()
                subject.open(TRACE, "flush=100s")
                self.say(subject, "flushed")
                subject.flush()
                self.say(subject, "lost")
                os.truncate(self.folder / LIVE, 0)
                self.say(subject, "flushed", "second", "third")
                self.assertEqual(subject.finish(), "")
                self.assertEqual(self.names(), ["word flushed", "missing from the file",
                                                "word flushed", "word second", "word third"])
                self.tool("summary", TRACE, status=3)
                self.assertEqual(self.files(), [TRACE])

    def test_a_crash_afterwards_loses_nothing_more(self):
        subject = self.tracing("flush=100s")
        self.say(subject, "early")
        old = self.hold_live_file()
        old.truncate(0)
        self.await_new_live_file(old)
        self.say(subject, "early", "late")
        subject.kill()
        self.assertEqual(self.names()[-2:], ["word early", "word late"])

    def test_a_file_that_is_only_renamed_costs_nothing(self):
        subject = self.tracing("flush=100s")
        subject.emit(800)
        old = self.hold_live_file()
        (self.folder / LIVE).rename(self.folder / "elsewhere")
        self.await_new_live_file(old)
        subject.emit(800)
        subject.flush()
        subject.emit(800)
        subject.kill()
        self.assert_whole(status="recovered")

    def test_busy_threads_live_through_any_damage(self):
        def copy_back(file):
            saved = Path(f"/proc/self/fd/{file.fileno()}").read_bytes()
            subject.advance(8000)
            file.truncate(0)
            file.write(saved)

        damages = [lambda file: file.truncate(0), lambda file: file.truncate(100000), copy_back,
                   lambda file: file.write(os.urandom(os.fstat(file.fileno()).st_size))]
        subject = self.subject()
        subject.block_all_signals()
        subject.open(TRACE, "buffer=512K")
        subject.start(3)
        for damage in damages:
            subject.advance(8000)
            old = self.hold_live_file()
            damage(old)
            self.await_new_live_file(old)
        subject.advance(8000)
        subject.stop()
        self.say(subject, "last")
        self.assertEqual(subject.finish(), "")
        self.assertEqual(self.events("--name", "word*", "--kind", "message", TRACE,
                                     status=3)[-1]["name"], "word last")

    @unittest.skipUnless(shutil.which("logrotate"), "this takes logrotate")
    def test_logrotate_copies_and_truncates_the_whole_folder(self):
        elsewhere = self.new_folder()
        (elsewhere / "rules").write_text(f"{self.folder}/* {{\n copytruncate\n rotate 2\n}}\n")
        subject = self.tracing()
        subject.emit(8000)
        subject.flush()
        self.run_program("logrotate", "-f", "-s", elsewhere / "state", elsewhere / "rules")
        self.say(subject, *range(1000))
        self.assertEqual(subject.finish(), "")
        self.assertEqual([name for name in self.names() if name.startswith("word")],
                         [f"word {number}" for number in range(1000)])
        self.tool("summary", TRACE, status=3)


@unittest.skipIf(SANITIZED, "a sanitizer has a handler of its own")
class OwnSignals(DamageTest):
    def test_with_no_handler_the_signal_still_ends_it(self):
        for step in "fault_in_own_file", "raise_bus_error":
            with self.subTest(step=step):
                self.setUp()
                self.tracing().finish(step, -signal.SIGBUS)

    def assert_both_are_served(self, subject):
        self.say(subject, "before")
        self.assertEqual((subject.fault_in_own_file(), subject.raise_bus_error()), (1, 2))
        os.truncate(self.folder / LIVE, 0)
        self.say(subject, "before", "after")
        self.assertEqual(subject.fault_in_own_file(), 3)
        subject.close()
        self.assertEqual(subject.has_own_bus_handler(), 1)
        self.assertEqual(self.names()[-2:], ["word before", "word after"])

    def test_a_handler_from_before_the_open(self):
        subject = self.subject()
        subject.handle_bus_errors("strict")
        subject.open(TRACE)
        self.assert_both_are_served(subject)

    def test_a_handler_from_after_the_open(self):
        for manner in "strict", "chain":
            with self.subTest(manner=manner):
                self.setUp()
                subject = self.tracing()
                subject.handle_bus_errors(manner)
                self.wait_until(lambda: not subject.has_own_bus_handler())
                self.assert_both_are_served(subject)

    def test_a_blocked_signal_still_waits(self):
        subject = self.tracing()
        subject.block_all_signals()
        self.say(subject, "any")
        self.assertEqual(subject.send_and_await_bus_error(), signal.SIGBUS)

    def test_also_in_a_trace_that_has_no_live_file(self):
        subject = self.tracing(path=os.devnull)
        subject.block_all_signals()
        self.say(subject, "any")
        subject.process.send_signal(signal.SIGBUS)
        # This gives each of the library's threads the time to take the signal, if it would.
        subject.flush()
        self.assertEqual(subject.send_and_await_bus_error("sent"), signal.SIGBUS)

    @unittest.skipIf(SANITIZED, "a sanitizer has threads of its own")
    def test_damage_after_such_a_signal_is_still_caught(self):
        subject = self.tracing()
        subject.block_all_signals()
        self.say(subject, "early")
        subject.process.send_signal(signal.SIGBUS)
        self.wait_until(lambda: all(int(subject.status("SigBlk", task), 16) >> signal.SIGBUS - 1 & 1
                                    for task in subject.tasks()))
        self.assertEqual(subject.send_and_await_bus_error("sent"), signal.SIGBUS)
        old = self.hold_live_file()
        os.truncate(self.folder / LIVE, 0)
        self.await_new_live_file(old)
        self.say(subject, "late")
        subject.finish()
        self.assertEqual(self.names()[-1], "word late")


@unittest.skipUnless(os.geteuid() == 0, "only root can mount a disk image")
class Disks(DamageTest):
    def on_disk(self, file_system, size, options=""):
        """A subject that traces to a disk of its own, and the path of that disk."""
        if not shutil.which(f"mkfs.{file_system}"):
            self.skipTest(f"this takes mkfs.{file_system}")
        self.run_program("truncate", "-s", size, "image")
        self.run_program(f"mkfs.{file_system}", "-q", "image")
        (self.folder / "disk").mkdir()
        through = ["unshare", "-m", "sh", "-c", 'mount -o loop image disk && exec "$@"', "-"]
        if subprocess.run([*through, "true"], cwd=self.folder).returncode:
            self.skipTest(f"this kernel cannot mount {file_system}")
        subject = self.tracing(options, path=f"disk/{TRACE}", through=through)
        return subject, Path(f"/proc/{subject.pid}/cwd/disk")

    def test_the_live_file_shares_its_blocks_on_a_full_disk(self):
        subject, disk = self.on_disk("xfs", "300M")
        self.say(subject, "before")
        self.run_program("cp", "--reflink=always", disk / LIVE, disk / "copy")
        with open(disk / "filler", "wb", buffering=0) as filler:
            for size in 1 << 24, 1 << 18, 1 << 12:
                with self.assertRaises(OSError):
                    while True:
                        os.posix_fallocate(filler.fileno(), os.fstat(filler.fileno()).st_size, size)
        subject.emit(80000)
        (disk / "filler").unlink()
        self.run_program("sync", "-f", disk)
        subject.attempt("flush")
        self.say(subject, "after")
        subject.attempt("close")
        self.assertEqual(self.names(disk / TRACE)[-1], "word after")

    def test_drop_never_waits_for_a_frozen_disk(self):
        subject, disk = self.on_disk("ext4", "64M", "on-full=drop")
        subject.emit(8000)
        self.run_program("fsfreeze", "--freeze", disk)
        try:
            subject.emit(400000)
            subject.churn(40, 8000)
        finally:
            self.run_program("fsfreeze", "--unfreeze", disk)
        subject.close()
        audit = self.audit(disk / TRACE)
        self.assert_accounted(audit)
        self.assertEqual(list(audit.losses), ["buffers full"])


if __name__ == "__main__":
    unittest.main()
