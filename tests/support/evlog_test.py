"""What the tests of the tools share: running the tools, and making traces for them to read.

    class Phases(ToolTest):
        def test_through_the_real_library(self):
            trace = self.play([("begin", "parse"), ("spin", 500), ("end", "parse")])
            self.assertEqual([event["kind"] for event in self.events(trace)], ["begin", "end"])

        def test_with_chosen_times(self):
            trace = Exact()
            trace.thread("main").begin(100, "parse").end(350, "parse")
            self.assertEqual(self.events(self.write(trace))[1]["duration_ns"], 250)
"""
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from exact_trace import Exact

__all__ = ["ALL_BYTES", "BUILD", "ROOT", "SANITIZED", "SHARED", "TIMEOUT", "Exact", "ToolTest",
           "size_or_zero", "stopped", "tool_path"]

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("EVLOG_BUILD", ROOT / "build")).resolve()
SANITIZED = os.environ.get("EVLOG_SANITIZE", "none") != "none"

# Outside test files. A test that needs one is skipped where it is missing.
SHARED = ROOT.parent / "shared"

# Every byte that a name can hold.
ALL_BYTES = bytes(range(1, 256))

# Only ends a hang.
TIMEOUT = 120


def tool_path(name):
    """The executable of "dump", "summary", "convert" or "record"."""
    return BUILD / "tools" / f"evlog-{name}"


def size_or_zero(path):
    """For waiting on a file whose name may lead nowhere for a moment, while it is replaced."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


@contextlib.contextmanager
def stopped(process):
    """None of the threads of this child runs meanwhile."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def script_lines(steps):
    for verb, *arguments in steps:
        body = arguments.pop() if verb in ("thread", "repeat") else None
        words = [str(a) if isinstance(a, int) else "x" + os.fsencode(a).hex() for a in arguments]
        yield " ".join([verb, *words]) + "\n"
        if body is not None:
            yield from script_lines([*body, ("done",)])


class ToolTest(unittest.TestCase):
    """Each test has an empty `folder`, in which its programs run."""

    maxDiff = None

    def setUp(self):
        self.folder = self.new_folder()
        self._scripts = self.new_folder()
        self._numbers = itertools.count(1)

    def new_folder(self):
        folder = tempfile.TemporaryDirectory(prefix="evlog-test-")
        self.addCleanup(folder.cleanup)
        return Path(folder.name).resolve()

    def start(self, *command, env=None, **options):
        """A process with pipes, which does not outlive the test. `env` adds to the environment."""
        inherited = {k: v for k, v in os.environ.items() if k not in ("EVLOG", "EVLOG_OPTIONS")}
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        words = [str(word) if isinstance(word, int) else word for word in command]
        process = subprocess.Popen(words, env={**inherited, **(env or {})},
                                   **{"cwd": self.folder, **pipes, **options})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def run_program(self, *command, status=0, input=None, binary=False, **options):
        """Runs to the end and checks the exit status, unless that is None.

        The result's stdout is text, which must be valid UTF-8, unless `binary`.
        """
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(input, timeout=TIMEOUT)
        stderr = stderr and stderr.decode()
        if status is not None:
            self.assertEqual(process.returncode, status, f"{command}: {stderr}")
        if stdout is not None and not binary:
            stdout = stdout.decode()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr or "")

    def tool(self, name, *arguments, **options):
        """run_program() for a tool: self.tool("dump", trace, status=3).stderr"""
        return self.run_program(tool_path(name), *arguments, **options)

    def events(self, *arguments, **options):
        """The objects of evlog-dump --format jsonl."""
        lines = self.tool("dump", "--format", "jsonl", *arguments, **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def summary(self, *arguments, **options):
        """The object of evlog-summary --format json."""
        return json.loads(self.tool("summary", "--format", "json", *arguments, **options).stdout)

    def peak_memory(self, name, *arguments):
        """The most bytes that a tool has resident. A child's own figure starts at its parent's."""
        if not shutil.which("time"):
            self.skipTest("GNU time is not installed")
        command = "time", "-f", "%M", tool_path(name), *arguments
        return 1024 * int(self.run_program(*command, stdout=subprocess.DEVNULL).stderr.split()[-1])

    def _support_command(self, program, steps):
        script = self._scripts / str(next(self._numbers))
        script.write_text("".join(script_lines(steps)))
        return BUILD / "tests" / "support" / program, script

    def start_playing(self, steps, name="trace.evl", options=""):
        """As play(), but returns the running process. See await_player() and resume_player()."""
        opening = ("open", self.folder / name, options)
        return self.start(*self._support_command("play", [opening, *steps]))

    def await_player(self, player):
        """Returns once the player has reached its next ("wait",)."""
        self.assertEqual(player.stdout.readline(), b"waiting\n")

    def resume_player(self, player):
        player.stdin.write(b"\n")
        player.stdin.flush()

    def play(self, steps, name="trace.evl", options=""):
        """Makes a trace through the real library, and returns its path.

        A step is a call of <evlog.h> without its prefix, with numbers for addresses and no sizes:
        ("emit", "packet", b"..."), ("lock_acquired", "queue", 0x10), ("flush",). Or it is one of:

        ("printf", format, number, text)  the format takes a long long and then a string, or fewer
        ("enable", glob), ("disable", glob)
        ("thread", steps)                 starts a thread, which the end of the enclosing list joins
        ("join",)                         joins them now
        ("repeat", count, steps)
        ("sleep", us), ("spin", us)       passes time off or on the CPU
        ("wait",)                         until resume_player()
        ("kill",)                         dies of SIGKILL
        """
        player = self.start_playing(steps, name, options)
        _, stderr = player.communicate(timeout=TIMEOUT)
        self.assertEqual(player.returncode, -signal.SIGKILL if ("kill",) in steps else 0, stderr)
        return self.folder / name

    def write(self, trace, name="trace.evl"):
        """Writes an Exact trace, and returns its path."""
        with open(self.folder / name, "wb") as file:
            self.run_program(*self._support_command("exact", trace.steps()), stdout=file)
        return self.folder / name

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            self.assertLess(time.monotonic(), deadline, "the condition never held")
            time.sleep(0.002)

    def assert_safe_text(self, text):
        """Nothing in it can command a terminal or reorder a line."""
        self.assertNotRegex(text, "[\0-\t\v-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e"
                                  "\u2066-\u2069]")
