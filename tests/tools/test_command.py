"""What the reading tools share: options, exit statuses, and the care that they take of files."""
import os
import pty
import resource
import signal
import stat
import unittest
from pathlib import Path

import samples
from evlog_test import TIMEOUT, Exact, ToolTest, tool_path

RUNS = [["dump", "--format", name] for name in ["text", "jsonl", "csv"]] + [
    ["convert", "--format", name] for name in ["evl", "perfetto", "chrome", "folded", "otlp"]
] + [["convert", "--format", "evl", "--from", "0"]]


def long_trace():
    trace = Exact()
    thread = trace.thread().cpu(0, 0)
    for time in range(0, 4000, 2):
        thread.phase(time, time + 1, os.urandom(100).hex())
    thread.cpu(4000, 4000)
    return trace


class Usage(ToolTest):
    def test_help_and_version(self):
        for name in "dump", "convert":
            text = self.tool(name, "--help").stdout
            self.assertRegex(text, f"(?s)^Usage: evlog-{name} .*--where.*Examples:\n  evlog-{name}")
            self.assertLessEqual(max(map(len, text.splitlines())), 80)
            self.assertRegex(self.tool(name, "--version").stdout, rf"^evlog-{name} \d+\.\d+\.\d+$")

    def test_the_extension_of_the_output_chooses_the_format(self):
        trace = self.write(long_trace())
        for tool, name, chosen in [
            ("summary", "r.html", "html"), ("summary", "r.JSON", "json"), ("summary", "r", "text"),
            ("dump", "e.csv", "csv"), ("dump", "e.jsonl", "jsonl"), ("dump", "e.json", "jsonl"),
            ("dump", "e.log", "text"),
        ]:
            self.tool(tool, trace, "-o", name)
            self.assertEqual((self.folder / name).read_text(),
                             self.tool(tool, trace, "--format", chosen).stdout)
        self.tool("dump", trace, "--format", "text", "-o", "e.csv")
        self.assertEqual((self.folder / "e.csv").read_text(), self.tool("dump", trace).stdout)

    def test_mistakes_are_named(self):
        trace = self.write(samples.every_kind())
        for cause, *arguments in [
            ("no file to read", "dump"),
            ("'--bogus'", "dump", "--bogus", trace),
            ("'-z'", "dump", "-z", trace),
            ("--from needs a value", "dump", trace, "--from"),
            ("--date takes no value", "dump", "--date=1", trace),
            ("'xml' is not text, jsonl or csv", "dump", "--format", "xml", trace),
            ("soon", "dump", "--from", "soon", trace),
            ("name is empty", "dump", "-o", "", trace),
            (r"'\x1b[2J'", "dump", "--format", "\x1b[2J", trace),
            ("give -o OUT", "convert", trace),
            ("'out.txt' does not tell the format", "convert", trace, "-o", "out.txt"),
            ("cpu, elapsed, bytes, peak, leaked or wait", "convert", trace, "--weight", "joy"),
            ("for the formats folded and pprof", "convert", trace, "--weight", "cpu",
             "-o", "out.json"),
            ("a number of spans", "convert", trace, "--batch", "0", "-o", "out.otlp"),
        ]:
            result = self.tool(*arguments, status=2)
            self.assertIn(cause, result.stderr)
            self.assertEqual(result.stdout, "")
        self.assertEqual(os.listdir(self.folder), ["trace.evl"])

    def test_values_as_people_type_them(self):
        trace = self.write(samples.every_kind())
        self.assertEqual(self.tool("dump", trace, "--format= CSV ").stdout,
                         self.tool("dump", "--format", "csv", trace).stdout)

    def test_standard_input_and_output(self):
        trace = self.write(samples.every_kind())
        self.assertEqual(self.tool("dump", "-", "-o", "-", input=trace.read_bytes()).stdout,
                         self.tool("dump", trace).stdout)

    def test_a_terminal_neither_gives_nor_takes_binary(self):
        leader, terminal = pty.openpty()
        self.addCleanup(os.close, leader)
        self.addCleanup(os.close, terminal)
        self.assertIn("is a terminal", self.tool("dump", "-", stdin=terminal, status=2).stderr)
        result = self.tool("convert", "--format", "perfetto", self.write(Exact()), stdout=terminal,
                           status=2)
        self.assertIn("not for a terminal", result.stderr)


class Statuses(ToolTest):
    def test_a_missing_file(self):
        for run in RUNS:
            self.assertIn("absent.evl", self.tool(*run, "absent.evl", status=1).stderr)

    def test_missing_events_are_remarked_on(self):
        dropped = self.write(samples.flawed(), "dropped.evl")
        cut = self.write(samples.every_kind(), "cut.evl")
        os.truncate(cut, cut.stat().st_size - 1)
        for run in RUNS:
            for trace, word in (dropped, "dropped"), (cut, "truncated"):
                with self.subTest(run=run, word=word):
                    result = self.tool(*run, trace, "-o", "out", status=3)
                    self.assertIn(word, result.stderr.replace(str(trace), ""))
                    self.assertTrue((self.folder / "out").read_bytes())

    def test_a_closed_pipe_is_a_quiet_stop(self):
        trace = self.write(long_trace())
        for name, *arguments in RUNS:
            process = self.start(tool_path(name), *arguments, trace)
            self.assertTrue(process.stdout.read(1))
            process.stdout.close()
            self.assertEqual((process.stderr.read(), process.wait(TIMEOUT)), (b"", 0), arguments)

    def test_a_full_disk(self):
        trace = self.write(long_trace())
        for run in [*RUNS, ["dump", "--help"]]:
            with open("/dev/full", "wb") as full:
                self.assertIn("No space left", self.tool(*run, trace, stdout=full, status=1).stderr)


class Files(ToolTest):
    def test_output_is_private(self):
        trace, out = self.write(samples.every_kind()), self.folder / "out"
        for run in RUNS:
            out.write_text("old")
            out.chmod(0o666)
            self.tool(*run, trace, "-o", out, umask=0)
            self.assertEqual(stat.S_IMODE(out.stat().st_mode), 0o600)
            self.assertNotEqual(out.read_bytes(), b"old")

    def test_a_long_file_is_what_a_pipe_gets(self):
        trace = self.write(long_trace())
        for run in RUNS[:-1]:
            self.tool(*run, trace, "-o", "out")
            self.assertTrue((self.folder / "out").read_bytes()
                            == self.tool(*run, trace, binary=True).stdout, run)

    def test_inputs_are_never_overwritten(self):
        trace = self.play([("emit", "m", b""), ("kill",)])
        (self.folder / "soft").symlink_to(trace)
        os.link(trace, self.folder / "hard")
        before = {path.name: path.read_bytes() for path in self.folder.iterdir()}
        for run in ["dump"], ["convert", "--format", "evl"]:
            for out in "trace.evl", "./soft", "hard", "trace.evl.live", "trace.evl.7":
                self.assertIn("will not write", self.tool(*run, trace, "-o", out, status=1).stderr)
            with open(trace, "ab") as appended:
                self.tool(*run, trace, stdout=appended, status=1)
            with open(trace, "rb") as redirected:
                self.tool(*run, "-", "-o", "hard", stdin=redirected, status=1)
        self.assertEqual({path.name: path.read_bytes() for path in self.folder.iterdir()}, before)

    def test_another_programs_open_trace_is_left_alone(self):
        player = self.start_playing([("wait",)], "busy.evl")
        self.await_player(player)
        for out, cause in ("busy.evl", "in use"), ("busy.evl.live", "live file"):
            self.assertIn(cause, self.tool("dump", self.write(Exact()), "-o", out, status=1).stderr)

    def test_a_failed_run_leaves_the_earlier_file(self):
        trace, out = self.write(long_trace()), self.folder / "out"
        out.write_text("old")
        for run in RUNS:
            self.tool(*run, "absent.evl", "-o", out, status=1)
            result = self.tool(*run, trace, "-o", out, status=1, preexec_fn=lambda:
                               resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
            self.assertIn("File too large", result.stderr)
        self.assertEqual(out.read_text(), "old")
        self.assertEqual(sorted(os.listdir(self.folder)), ["out", "trace.evl"])

    def test_an_interrupted_run_leaves_nothing(self):
        # The remark on the loss comes before the file is put in place, and blocks on a full pipe.
        trace = self.write(samples.flawed())
        reading, writing = os.pipe2(os.O_NONBLOCK)
        self.addCleanup(os.close, reading)
        self.addCleanup(os.close, writing)
        os.write(writing, bytes(1 << 22))
        os.set_blocking(writing, True)
        process = self.start(tool_path("dump"), trace, "-o", "out", stderr=writing)
        self.wait_until(lambda: any(self.folder.glob(".evlog-*")))
        # ThreadSanitizer holds back a signal that comes just before the write until that returns.
        call = Path(f"/proc/{process.pid}/syscall")
        self.wait_until(lambda: call.read_text().split()[1:2] == [hex(pty.STDERR_FILENO)])
        process.terminate()
        self.assertEqual(process.wait(TIMEOUT), -signal.SIGTERM)
        self.assertEqual(os.listdir(self.folder), ["trace.evl"])

    def test_a_link_is_followed_and_a_fifo_is_written(self):
        trace = self.write(samples.every_kind())
        expected = self.tool("dump", trace).stdout
        (self.folder / "target").write_text("old")
        (self.folder / "link").symlink_to("target")
        self.tool("dump", trace, "-o", "link")
        self.assertEqual((self.folder / "target").read_text(), expected)
        os.mkfifo(self.folder / "fifo")
        self.start(tool_path("dump"), trace, "-o", "fifo")
        self.assertEqual((self.folder / "fifo").read_text(), expected)

    def test_a_place_that_takes_no_file(self):
        trace = self.write(Exact())
        for out, cause in ("absent/out", "No such file"), (".", "Is a directory"):
            self.assertIn(cause, self.tool("dump", trace, "-o", out, status=1).stderr)


if __name__ == "__main__":
    unittest.main()
