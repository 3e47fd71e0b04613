"""The whole process tree ends up in one file, and the command behaves as it does alone."""
import os
import pty
import select
import signal
import subprocess
import unittest
from pathlib import Path

from evlog_test import TIMEOUT, tool_path
from record_test import PROGRAMS, RECORD, RecordTest, needs_tool, tries, unsanitized

PROCESSES = PROGRAMS / "processes"


def is_stopped(pid):
    """Its threads run on after a SIGSTOP until one of them has taken the signal."""
    return all("\nState:\tT" in (task / "status").read_text()
               for task in Path(f"/proc/{pid}/task").iterdir())


class ProcessTest(RecordTest):
    def start_ready(self, scenario, *options, **how):
        recorder = self.start(RECORD, *options, PROCESSES, scenario, start_new_session=True, **how)
        self.assertEqual(recorder.stdout.readline(), b"ready\n")
        return recorder

    def assert_counted(self, count, status="complete"):
        self.assertEqual(tries(self.whole_summary(status)), {"tally": (count, 0)})
        self.assertEqual(self.files(), ["trace.evl"])


@needs_tool
@unsanitized
class Tree(ProcessTest):
    def test_fork_vfork_spawn_and_exec_with_any_environment(self):
        summary = self.recorded("processes", "family")
        self.assert_counted(60)
        self.assertEqual(len({thread["pid"] for thread in summary["threads"]}), 7)
        self.assertEqual((self.folder / "trace.evl").stat().st_mode & 0o777, 0o600)

    def test_a_program_ends_before_the_one_that_replaces_it_starts(self):
        self.record("sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done; exec true")
        summary = self.whole_summary()
        shell, successor = sorted(summary["processes"], key=lambda process: process["start_ns"])
        self.assertLess(shell["end_ns"], successor["start_ns"] + 100_000)
        self.assertEqual(summary["process_count"], 1)

    def test_work_after_the_last_event_counts_though_exit_is_bypassed(self):
        summary = self.recorded("processes", "spin")
        self.assertGreater(summary["threads"][0]["cpu_ns"], 40_000_000)
        self.assertGreater(summary["elapsed_ns"], 40_000_000)

    def test_a_shell_with_pipes_and_background_jobs(self):
        self.record("sh", "-c", 'cd /; "$0" count | env -i "$0" count; ("$0" count &); exit 7',
                    PROCESSES, status=7)
        self.assert_counted(30)

    def test_it_reads_while_it_runs(self):
        for options in ([], ["--options", "max-size=1M"]):
            with self.subTest(options):
                recorder = self.start_ready("brood", *options)
                self.wait_until(lambda: tries(self.summary("trace.evl", status=None)) ==
                                {"tally": (60, 0)})
                self.assertEqual(self.summary("trace.evl", status=None)["status"], "live")
                recorder.communicate(b"\n", TIMEOUT)
                self.assert_counted(60)
                (self.folder / "trace.evl").unlink()

    def test_it_can_be_followed_to_its_end(self):
        recorder = self.start_ready("wait")
        follower = self.start(tool_path("dump"), "--follow", "--kind", "lock", "trace.evl")
        self.assertIn(b"tally", follower.stdout.readline())
        recorder.communicate(b"\n", TIMEOUT)
        self.assertEqual(len(follower.stdout.readlines()), 19)
        self.assertEqual(follower.wait(TIMEOUT), 0)

    def test_a_recorded_process_has_one_thread_and_two_more_variables(self):
        self.assertIn("Threads:\t1\n", self.record("cat", "/proc/self/status").stdout)
        alone, recorded = ({line.split("=")[0] for line in result.stdout.split("\0")}
                           for result in (self.run_program("env", "-0"), self.record("env", "-0")))
        self.assertEqual(recorded - alone, {"EVLOG_RECORD", "LD_PRELOAD"})

    def test_a_process_with_a_trace_of_its_own(self):
        self.record("env", "EVLOG=own.evl", PROCESSES, "count")
        self.assertEqual(tries(self.whole_summary()), {})
        self.assertEqual(list(tries(self.summary("own.evl")).values()), [(10, 0)])

    def test_a_process_runs_on_when_its_recorder_dies(self):
        script = 'echo $PPID; read line; "$0" load; "$1" family; echo done'
        recorder = self.start(RECORD, "sh", "-c", script, PROGRAMS / "unmodified", PROCESSES)
        os.kill(int(recorder.stdout.readline()), signal.SIGKILL)
        self.assertEqual(recorder.communicate(b"\n", TIMEOUT), (b"done\n", b""))

    def start_without_descriptors(self):
        front = self.start(RECORD, "-q", "--options", "buffer=64K", PROCESSES, "no-descriptors")
        return front, int(front.stdout.readline())

    def test_so_does_one_that_can_open_no_socket_to_ask(self):
        front, recorder = self.start_without_descriptors()
        os.kill(recorder, signal.SIGKILL)
        self.assertEqual(front.communicate(b"\n", TIMEOUT), (b"done\n", b""))

    def test_a_recorder_that_it_took_for_dead_says_what_is_missing(self):
        front, recorder = self.start_without_descriptors()
        os.kill(recorder, signal.SIGSTOP)
        try:
            self.wait_until(lambda: is_stopped(recorder))
            os.write(front.stdin.fileno(), b"\n")
            self.assertTrue(select.select([front.stdout], [], [], TIMEOUT)[0])
        finally:
            os.kill(recorder, signal.SIGCONT)
        self.assertEqual(front.communicate(timeout=TIMEOUT), (b"done\n", b""))
        self.partial_summary("lost touch with the recorder")

    def test_a_daemon_is_waited_for(self):
        recorder = self.start_ready("daemon")
        self.assertIn(b"still run", recorder.stderr.readline())
        self.assertEqual(recorder.communicate(b"\n", TIMEOUT), (b"done\n", b""))
        self.assertEqual(recorder.returncode, 0)
        self.assert_counted(25)

    def test_a_daemon_outlives_a_stopped_recording_unharmed(self):
        recorder = self.start_ready("daemon")
        recorder.stderr.readline()
        recorder.terminate()
        self.assertEqual(recorder.wait(TIMEOUT), 0)
        self.assertEqual(recorder.communicate(b"\n", TIMEOUT),
                         (b"done\n", b"evlog-record: stopped recording processes that still run\n"))
        self.assert_counted(10)

    def test_no_wait(self):
        recorder = self.start_ready("daemon", "--no-wait", "--quiet")
        self.assertEqual(recorder.wait(TIMEOUT), 0)
        self.assertEqual(self.files(), ["trace.evl"])
        self.assertEqual(recorder.communicate(b"\n", TIMEOUT)[0], b"done\n")

    def test_an_earlier_child_of_the_recorder_is_not_waited_for(self):
        script = 'mkfifo pipe; cat pipe & exec "$0" "$1" count 2>pipe'
        self.run_program("sh", "-c", script, RECORD, PROCESSES)
        self.assertEqual(tries(self.whole_summary()), {"tally": (10, 0)})


@needs_tool
@unsanitized
class Signals(ProcessTest):
    def test_a_crash_keeps_every_event_and_its_signal(self):
        for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGKILL):
            with self.subTest(number):
                self.record(PROCESSES, "crash", int(number), status=-number)
                self.assert_counted(11, "recovered")
                (self.folder / "trace.evl").unlink()

    def test_a_crash_is_kept_from_later_runs_though_its_children_came_after(self):
        self.record("sh", "-c", '"$0" count; kill -9 $$', PROCESSES, status=-9)
        self.record("true")
        self.assertEqual(self.files(), ["trace.evl", "trace.evl.crash-1"])

    def test_ctrl_c_on_a_terminal(self):
        master, slave = pty.openpty()
        self.addCleanup(os.close, master)
        self.addCleanup(os.close, slave)

        def take_terminal():
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.close(os.open(os.ttyname(slave), os.O_RDWR))

        recorder = self.start_ready("wait", stderr=slave, preexec_fn=take_terminal)
        os.write(master, b"\x03")
        self.assertEqual(recorder.wait(TIMEOUT), -signal.SIGINT)
        self.assert_counted(10, "recovered")
        shown = b""
        while b"see it with" not in shown:
            shown += os.read(master, 1000)
        self.assertIn(b"wrote trace.evl", shown)

    def test_a_signal_to_the_recorder_reaches_the_command(self):
        recorder = self.start_ready("wait")
        recorder.terminate()
        self.assertEqual(recorder.wait(TIMEOUT), -signal.SIGTERM)
        self.assert_counted(10, "recovered")

    def test_a_signal_to_the_group_reaches_it_once(self):
        recorder = self.start_ready("count-signals")
        for send in (os.killpg, os.kill, os.killpg):
            send(recorder.pid, signal.SIGRTMIN)
        os.kill(recorder.pid, signal.SIGRTMIN + 1)
        self.assertEqual(recorder.wait(TIMEOUT), 3)

    def start_job(self, *command):
        """In a process group of its own, as a shell with job control starts it."""
        job = self.start(RECORD, *command, preexec_fn=os.setpgrp)
        self.addCleanup(job.send_signal, signal.SIGCONT)
        return job

    def assert_stops(self, job, number):
        stops = []
        self.wait_until(lambda: stops.append(os.waitid(os.P_PID, job.pid, os.WSTOPPED | os.WNOHANG))
                        or stops[-1])
        self.assertEqual(stops[-1].si_status, number)

    def test_a_job_stops_and_goes_on(self):
        job = self.start_job(PROCESSES, "wait")
        self.assertEqual(job.stdout.readline(), b"ready\n")
        for _ in range(3):
            os.killpg(job.pid, signal.SIGTSTP)
            self.assert_stops(job, signal.SIGTSTP)
            os.killpg(job.pid, signal.SIGCONT)
        job.communicate(b"\n", TIMEOUT)
        self.assert_counted(10)

    def test_a_command_that_stops_itself_stops_the_job(self):
        for name, resume, status in ("TSTP", "CONT", 7), ("STOP", "CONT", 7), ("STOP", "KILL", -9):
            with self.subTest(name=name, resume=resume):
                job = self.start_job("sh", "-c", f"echo $$; kill -{name} $$; exit 7")
                command = int(job.stdout.readline())
                self.assert_stops(job, signal.Signals[f"SIG{name}"])
                os.kill(command, signal.Signals[f"SIG{resume}"])
                self.assertEqual(job.wait(TIMEOUT), status)

    def test_killing_the_recorder_kills_the_command_and_keeps_the_trace(self):
        recorder = self.start_ready("wait")
        recorder.kill()
        self.assertEqual(recorder.stderr.read(), b"")
        self.assert_counted(10, "recovered")


@needs_tool
@unsanitized
class Transparency(ProcessTest):
    def assert_same(self, *command, **how):
        alone = self.run_program(*command, status=None, **how)
        recorded = self.record(*command, status=alone.returncode, **how)
        self.assertEqual((recorded.stdout, recorded.stderr), (alone.stdout, alone.stderr))

    def test_input_output_and_status(self):
        self.assert_same("sh", "-c", 'cat; echo "$0" "$@" >&2; exit 42', "-o", "--help", "",
                         input=bytes(range(256)), binary=True)

    def test_descriptors(self):
        self.assert_same(PROCESSES, "descriptors")
        self.assert_same(PROCESSES, "descriptors", preexec_fn=lambda: os.close(0))
        self.record(PROCESSES, "count", preexec_fn=lambda: os.closerange(0, 3))
        self.assertEqual(tries(self.whole_summary()), {"tally": (10, 0)})

    def test_ignored_and_blocked_signals(self):
        def change_signals():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

        self.assert_same("grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status",
                         preexec_fn=change_signals)

    def test_closed_output_is_seen_while_the_command_runs(self):
        recorder = self.start(RECORD, "sh", "-c", "exec >&-; read line", stderr=subprocess.DEVNULL)
        self.assertEqual(recorder.stdout.read(), b"")
        recorder.communicate(b"\n", TIMEOUT)
        self.assertEqual(recorder.returncode, 0)

    def test_any_other_closed_pipe_is_seen_too(self):
        script = 'exec "$0" sh -c "exec 3>&-; read line" 3>&1 >/dev/null'
        recorder = self.start("sh", "-c", script, RECORD, stderr=subprocess.DEVNULL)
        self.assertTrue(select.select([recorder.stdout], [], [], TIMEOUT)[0])
        self.assertEqual(recorder.stdout.read(), b"")
        recorder.communicate(b"\n", TIMEOUT)
        self.assertEqual(recorder.returncode, 0)

    def test_reading_the_rss_takes_none_of_its_descriptors(self):
        self.record(PROCESSES, "lowest-descriptor")
        self.assertGreater(self.whole_summary()["memory"]["peak_rss_bytes"], 0)

    def test_exec_and_exit_fit_a_handlers_small_stack(self):
        alone = self.run_program(PROCESSES, "stacks").stdout.split()
        recorded = self.record(PROCESSES, "stacks").stdout.split()
        self.assertEqual(len(recorded), 2)
        for before, after in zip(alone, recorded):
            self.assertLess(int(after) - int(before), 2048)

    def test_the_users_own_preload_stays(self):
        maps = self.record("cat", "/proc/self/maps", env={"LD_PRELOAD": "libm.so.6"}).stdout
        self.assertIn("libm.so.6", maps)


if __name__ == "__main__":
    unittest.main()
