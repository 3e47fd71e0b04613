"""The command line of evlog-record, its files, and what it says that it cannot see."""
import os
import shutil
import subprocess
import unittest

from evlog_test import BUILD, TIMEOUT
from record_test import PROGRAMS, RECORD, RecordTest, needs_tool, tries, unsanitized

PROCESSES = PROGRAMS / "processes"


@needs_tool
class Refusals(RecordTest):
    def assert_refused(self, status, cause, *arguments, **how):
        before = self.files()
        self.assertIn(cause, self.tool("record", *arguments, status=status, **how).stderr)
        self.assertEqual(self.files(), before)

    def test_wrong_usage(self):
        self.assert_refused(2, "no command")
        self.assert_refused(2, "lokcs", "--only", "lokcs", "touch", "ran")
        self.assert_refused(2, "locks, memory", "--without", "", "touch", "ran")
        self.assert_refused(2, "standard output", "-o", "-", "touch", "ran")
        self.assert_refused(2, "on-ful", "--options", "on-ful=drop", "touch", "ran")
        self.assert_refused(2, "soon", "touch", "ran", env={"EVLOG_OPTIONS": "flush=soon"})

    def test_a_command_that_cannot_run(self):
        (self.folder / "data").touch()
        self.assert_refused(127, "command not found", "no-such-command")
        self.assert_refused(127, "No such file", "./missing")
        self.assert_refused(126, "Permission denied", "./data")
        self.assert_refused(126, "Permission denied", "/")

    def test_an_output_that_cannot_be_had(self):
        (self.folder / "notes.txt").write_text("mine")
        self.assert_refused(1, "notes.txt", "-o", "notes.txt", "touch", "ran")
        self.assert_refused(1, "No such file", "-o", "no/trace.evl", "touch", "ran")
        self.assertEqual((self.folder / "notes.txt").read_text(), "mine")

    def test_help_says_what_it_cannot_see(self):
        self.assertRegex(self.tool("record", "--help").stdout, "(?s)static.*set-uid")


@needs_tool
@unsanitized
class Files(RecordTest):
    def count(self, trace):
        return tries(self.summary(trace))["tally"][0]

    def test_earlier_traces_are_set_aside(self):
        self.record(PROCESSES, "crash", 9, status=-9)
        self.record(PROCESSES, "family")
        self.record(PROCESSES, "count")
        self.assertEqual({name: self.count(name) for name in self.files()},
                         {"trace.evl": 10, "trace.evl.old": 60, "trace.evl.crash-1": 11})

    def test_an_output_in_use(self):
        first = self.start(RECORD, PROCESSES, "wait")
        first.stdout.readline()
        self.assertIn("in use", self.record("true", status=1).stderr)
        first.communicate(b"\n", TIMEOUT)
        self.assertEqual(self.count("trace.evl"), 10)

    def test_a_pid_in_the_name(self):
        recorder = self.start(RECORD, "-o", "run-%p.evl", PROCESSES, "count")
        self.assertEqual(recorder.wait(TIMEOUT), 0)
        self.assertEqual(self.files(), [f"run-{recorder.pid}.evl"])

    def test_a_percent_sign_in_the_folder(self):
        (self.folder / "100%p").mkdir()
        self.record(PROCESSES, "family", cwd=self.folder / "100%p")
        self.assertEqual(self.count("100%p/trace.evl"), 60)

    def test_a_fifo(self):
        os.mkfifo(self.folder / "pipe")
        copier = self.start("sh", "-c", "cat pipe > copy.evl")
        self.record(PROCESSES, "count", options=["-o", "pipe"])
        copier.wait(TIMEOUT)
        self.assertEqual(self.count("copy.evl"), 10)

    def test_a_full_disk(self):
        result = self.record(PROCESSES, "count", options=["-o", "/dev/full"], status=1)
        self.assertIn("No space left", result.stderr)

    def test_options_win_over_the_environment(self):
        self.record(PROCESSES, "count", options=["--options", "cpu-time=off"],
                    env={"EVLOG_OPTIONS": "cpu-time=on,"})
        self.assertEqual([thread["cpu_ns"] for thread in self.whole_summary()["threads"]], [None])

    def test_a_flight_recorder_keeps_names(self):
        self.record(PROGRAMS / "unmodified", "load", options=["--options", "max-size=1M"])
        self.assertEqual(set(tries(self.whole_summary())), {"make_session", "run_queue"})
        self.assertLessEqual(sum(path.stat().st_size for path in self.folder.iterdir()), 1 << 20)

    def test_a_build_that_was_moved_to_a_folder_with_a_space(self):
        moved = self.folder / "my build"
        (moved / "tools/record/preload").mkdir(parents=True)
        (moved / "libevlog").symlink_to(BUILD / "libevlog")
        for name in ("tools/evlog-record", "tools/record/preload/libevlog-record.so"):
            shutil.copy(BUILD / name, moved / name)
        self.run_program(moved / "tools/evlog-record", PROCESSES, "family")
        self.assertEqual(self.count("trace.evl"), 60)


@needs_tool
@unsanitized
class Unseen(RecordTest):
    def test_a_static_program(self):
        self.compile("processes.c", "-static")
        (self.folder / "script").write_text(f"#! {self.folder}/program count\n")
        (self.folder / "script").chmod(0o755)
        for command in (["./program", "count"], ["./script"], ["sh", "-c", "./program count"]):
            with self.subTest(command):
                self.assertRegex(self.record(*command).stderr,
                                 r"^evlog-record: .*program, which is statically linked\n$")
                self.assertEqual(self.partial_summary("statically linked")["locks"], [])
        self.assertEqual(self.record("./program", "count", options=["-q"]).stderr, "")

    def test_what_was_not_seen_is_no_thread(self):
        self.compile("processes.c", "-static")
        recorder = self.start(RECORD, "sh", "-c", "./program wait; true")
        self.assertEqual(recorder.stdout.readline(), b"ready\n")
        # The recorder can find the program's parent only while the program is there.
        self.wait_until(lambda: "statically" in self.tool("dump", "trace.evl", status=None).stdout)
        recorder.communicate(b"\n", TIMEOUT)
        self.assertEqual(recorder.returncode, 0)
        self.tool("convert", "trace.evl", "--to", "1h", "-o", "copy.evl", status=3)
        for trace in "trace.evl", "copy.evl":
            with self.subTest(trace):
                summary = self.summary(trace, status=3)
                shell = summary["processes"][0]["pid"]
                self.assertEqual([row["tid"] for row in summary["threads"]].count(shell), 1)
                self.assertEqual([row["tid"] for row in summary["losses"]], [shell])
                page = self.tool("summary", "--format", "html", trace, status=3).stdout
                self.assertEqual(page.count('"kind":"lane"'), len(summary["threads"]))

    @unittest.skipUnless(os.geteuid() == 0, "only root can give a file away")
    def test_a_set_uid_program(self):
        if os.statvfs(self.folder).f_flag & os.ST_NOSUID:
            self.skipTest("the folder is mounted nosuid")
        program = shutil.copy(PROCESSES, self.folder)
        os.chown(program, 65534, 65534)
        os.chmod(program, 0o4755)
        result = self.record(program, "count", stdin=subprocess.DEVNULL)
        self.assertRegex(result.stderr, r"^evlog-record: .*processes, which is set-uid\n$")
        self.assertEqual(self.partial_summary("set-uid")["locks"], [])


if __name__ == "__main__":
    unittest.main()
