"""A program, or its worker, gives up root or enters a chroot, and so loses the trace's folder."""
import errno
import os
import re
import resource
import shutil
import signal
import stat
import unittest
from pathlib import Path

from evlog_test import SANITIZED, TIMEOUT
from own_memory import MEMORY, use_own_memory
from subject import PROGRAMS, TRACE, Died, FaultTest, parse_audit, running_threads

MAX_SIZE = 256 << 10
BOUNDED = f"max-size={MAX_SIZE}"


def setUpModule():
    use_own_memory()


def beside(pid):
    return f"trace.{pid}.evl"


@unittest.skipIf(SANITIZED or os.geteuid(), "it takes root, and no sanitizer")
class Rights(FaultTest):
    def setUp(self):
        super().setUp()
        self.jail = self.new_folder()

    def tearDown(self):
        for path in [self.folder, *self.folder.iterdir()]:
            status = path.stat()
            self.assertEqual((status.st_uid, stat.S_IMODE(status.st_mode) & 0o077), (0, 0), path)

    def held_by(self, pid):
        """The names in the folder that any of its threads has open. The folder itself is '.'."""
        links = []
        for task in running_threads(pid):
            for fd in os.scandir(f"/proc/{pid}/task/{task}/fd"):
                try:
                    links.append(os.readlink(fd))
                except FileNotFoundError:
                    pass
        return {os.path.relpath(link, self.folder) for link in links
                if link.startswith(str(self.folder))}

    def disk(self):
        return sum(self.size(name) for name in self.files() if not name.endswith(".live"))

    def worker_is_traced(self, *, before=(), after=(), options=""):
        subject = self.tracing(options)
        subject.emit(8)
        for step in before:
            subject.attempt(*step)
        worker = subject.fork()
        for step in after:
            subject.attempt(*step)
        subject.emit(800)
        self.assertLessEqual(self.held_by(worker), {beside(worker), beside(worker) + ".live"})
        self.assertEqual(subject.attempt("_exit"), 0)
        self.assertEqual(subject.finish(), "")
        self.assert_whole(lanes=[0])
        self.assert_whole(beside(worker), "recovered", [1])

    def test_a_worker_drops_root(self):
        self.worker_is_traced(after=[["drop_root"]])
        self.assertEqual(len(self.files()), 2)

    def test_a_worker_that_must_never_wait(self):
        self.worker_is_traced(after=[["drop_root"]], options="on-full=drop")
        self.assertEqual(len(self.files()), 2)
        worker, = self.folder.glob("trace.*.evl")
        live = re.search(rb"/dev/shm/evlog-\w+\.live", worker.read_bytes())[0]
        self.assertFalse(os.path.exists(live))

    def test_a_worker_enters_a_chroot(self):
        self.worker_is_traced(after=[["chroot", self.jail], ["drop_root"]])
        self.assertEqual(self.files(self.jail), [])

    def test_a_worker_of_root_in_a_chroot(self):
        self.worker_is_traced(before=[["chroot", self.jail]], after=[["drop_root"]])

    def test_a_worker_of_a_parent_that_has_set_root_aside(self):
        self.worker_is_traced(before=[["set_root_aside"]])

    def test_a_daemon_drops_root_once_its_parent_is_gone(self):
        subject = self.tracing()
        subject.daemon()
        daemon = subject.daemon()
        subject.process.wait()
        subject.drop_root()
        subject.emit(800)
        subject.close()
        self.assert_whole(beside(daemon))
        self.assertEqual(len(self.events(*sorted(self.folder.glob("*.evl")))), 800)

    def test_a_worker_that_stays_silent_leaves_nothing(self):
        subject = self.tracing()
        subject.fork()
        subject.drop_root()
        self.assertEqual(subject.exit(), 0)
        subject.finish()
        self.assertEqual(self.files(), [TRACE])

    def test_a_worker_that_runs_another_program_keeps_its_name(self):
        subject = self.subject(EVLOG=TRACE)
        worker = subject.fork()
        subject.exec()
        subject.emit(8)
        subject.close()
        self.assert_whole(beside(worker))

    def test_a_fork_needs_little_stack(self):
        subject = self.tracing(LD_BIND_NOW="1")
        subject.fork_on_a_small_stack()
        subject.drop_root()
        subject.fork_on_a_small_stack()
        self.assertEqual(subject.finish(), "")

    def shares_the_file(self, *steps):
        subject = self.tracing()
        subject.emit(8)
        for step in steps:
            subject.attempt(*step)
        subject.workers(2, 4, 40000, "close")
        subject.emit(8)
        return subject

    def test_the_workers_of_a_dropped_parent_share_its_file(self):
        self.assertEqual(self.shares_the_file(["drop_root"]).finish(), "")
        self.assertEqual(len(self.assert_whole().lanes), 9)

    def test_also_in_a_chroot_from_which_nothing_leads_out(self):
        subject = self.shares_the_file(["chroot", self.jail], ["drop_root"])
        self.wait_until(lambda: "." not in self.held_by(subject.pid))
        self.assertEqual(subject.finish(), "")
        self.assert_whole()

    def test_such_workers_lose_nothing_in_a_crash(self):
        subject = self.shares_the_file(["drop_root"])
        subject.workers(1, 2, 800, "kill")
        self.assert_whole(status=None)
        subject.finish()
        self.assert_whole(status="recovered")

    @unittest.skipUnless(shutil.which("strace"), "this takes strace")
    def test_a_reader_has_a_dead_worker_that_is_folded_while_it_reads(self):
        subject = self.tracing()
        subject.emit(8)
        subject.drop_root()
        subject.workers(1, 1, 800, "kill")
        with subject.stopped():
            # The reader waits at its first look at the live file, unless that is folded already.
            paths = [word for path in MEMORY.glob("evlog-*.live") for word in ("-P", path)]
            reader = self.start("strace", "-e", "inject=%%stat:delay_enter=1s:when=1",
                                *(paths or ["-P", MEMORY]), PROGRAMS / "audit", TRACE)
            reader.stderr.read(1)
        subject.finish()
        self.assertEqual(parse_audit(reader.communicate(timeout=TIMEOUT)[0]).read, 808)

    def test_a_dropped_process_becomes_a_daemon(self):
        subject = self.tracing()
        subject.emit(8)
        subject.drop_root()
        subject.daemon()
        subject.process.wait()
        subject.emit(800)
        self.assert_whole(status="live")
        subject.close()
        self.assert_whole(status="recovered")

    def test_a_silent_worker_drops_root_and_forks(self):
        subject = self.tracing()
        worker = subject.fork()
        subject.drop_root()
        subject.workers(1, 3, 800, "close")
        subject.emit(800)
        subject.close()
        self.assertEqual(len(self.assert_whole(beside(worker)).lanes), 4)

    def keeps_the_newest(self, subject, path):
        for _ in range(20):
            subject.emit(40000)
            subject.flush()
            self.assertLess(self.disk(), 1.25 * MAX_SIZE)
        subject.close()
        audit = self.audit(path)
        self.assert_kept(audit, aged=True)
        self.assertGreater(self.disk(), 0.3 * MAX_SIZE)
        self.assertGreater(audit.lanes[max(self.ledger.returned())].first, 400000)

    def test_a_flight_recorder_drops_root(self):
        subject = self.tracing(BOUNDED)
        subject.emit(200000)
        subject.flush()
        subject.drop_root()
        self.keeps_the_newest(subject, TRACE)
        # That one file may be a little over its limit, and the same limit would then remove it.
        self.tracing(f"max-size={2 * MAX_SIZE}").finish()
        self.assertEqual(self.files(), [TRACE, "trace.evl.old"])

    def test_such_a_recorder_keeps_its_newest_wherever_it_is_killed(self):
        for calls in range(1, 40, 2):
            subject = self.tracing("max-size=64K,buffer=4K")
            subject.drop_root()
            subject.emit(80000)
            subject.flush()
            with self.assertRaises(Died):
                # The library's threads may make the fatal call before this step is answered.
                subject.doom_at_call(calls)
                subject.emit(8000000)
            subject.finish(None, -signal.SIGKILL)
            lane, owed = max(self.ledger.returned().items())
            self.assertGreaterEqual(self.audit(status=None).lanes[lane].next, owed)

    def test_a_flight_recorder_in_a_worker(self):
        subject = self.tracing(BOUNDED)
        worker = subject.fork()
        subject.drop_root()
        self.keeps_the_newest(subject, beside(worker))

    def test_a_flight_recorder_that_workers_share(self):
        subject = self.tracing(BOUNDED)
        subject.drop_root()
        subject.workers(2, 4, 200000, "close")
        self.audit(status="live")
        self.keeps_the_newest(subject, TRACE)

    def test_a_worker_that_closes_every_descriptor_and_stays_root(self):
        subject = self.tracing()
        worker = subject.fork()
        subject.take_descriptors(os.devnull)
        subject.emit(8)
        subject.close()
        self.assert_whole(beside(worker))

    def test_one_that_also_drops_root_says_that_it_is_not_traced(self):
        subject = self.tracing()
        worker = subject.fork()
        subject.take_descriptors(os.devnull)
        subject.drop_root()
        subject.emit(8)
        subject.exit()
        self.assertRegex(subject.finish(), r"\Aevlog: cannot create .*: Permission denied\n\Z")
        self.assertIn(f"process {worker} is truncated: the process could open no file",
                      self.tool("dump", TRACE, status=3).stderr)

    def test_a_daemon_that_closes_all_up_to_its_limit_and_drops_root(self):
        subject = self.tracing()
        resource.prlimit(subject.pid, resource.RLIMIT_NOFILE, (1024, 4096))
        daemon = subject.daemon()
        subject.close_each_descriptor()
        subject.drop_root()
        subject.emit(800)
        subject.close()
        self.assertRegex(Path(f"/proc/{daemon}/limits").read_text(), r"open files +1024 +4096 ")
        self.assert_whole(beside(daemon))

    def test_a_fork_that_waits_for_the_output_holds_up_no_event(self):
        subject = self.tracing("buffer=8M,flush=1ms")
        subject.drop_root()
        subject.writes("stall")
        subject.emit(8)
        self.wait_until(self.ledger.stalled)
        subject.fork_on_another_thread()
        subject.emit(160000)
        subject.writes("work")
        subject.close()
        self.assert_whole(lanes=[0])

    def test_buffers_leave_a_program_its_share_of_locked_memory(self):
        subject = self.tracing()
        resource.prlimit(subject.pid, resource.RLIMIT_MEMLOCK, (4 << 20, 4 << 20))
        subject.drop_root()
        subject.lock_memory()
        subject.emit(1000000)
        subject.flush()
        self.assertLess(int(subject.status("VmLck")), 1024)
        subject.close()
        self.assert_whole()


@unittest.skipIf(SANITIZED, "a sanitizer turns vfork into fork")
class Vfork(FaultTest):
    def test_a_child_cannot_end_or_replace_its_parents_trace(self):
        subject = self.tracing()
        for call, error in [("close", 0), ("flush", 0), ("open", errno.EPERM)]:
            subject.emit(800)
            self.assertEqual(subject.call_in_vfork(call), error)
        subject.emit(800)
        self.assertEqual((subject.finish(), self.files()), ("", [TRACE]))
        self.assert_whole()

    def test_nor_open_one_for_it(self):
        subject = self.subject()
        self.assertEqual(subject.call_in_vfork("open"), errno.EPERM)
        self.assertEqual((subject.enabled(), subject.finish(), self.files()), (0, "", []))


if __name__ == "__main__":
    unittest.main()
