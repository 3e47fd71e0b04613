"""What the tests of evlog-record and of <evlog/mutex.h> share."""
import errno
import os
import shlex
import shutil
import unittest
from collections import Counter
from pathlib import Path

from evlog_test import BUILD, ROOT, SANITIZED, ToolTest, tool_path

SOURCES = Path(__file__).resolve().parent
PROGRAMS = BUILD / "tests" / "record"
RECORD = tool_path("record")
CC = shlex.split(os.environ.get("EVLOG_CC", "cc"))
INCLUDE = f"-I{ROOT}/libevlog/include"
LINK = [f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog"]

needs_tool = unittest.skipUnless(RECORD.exists(), "evlog-record is not built")
unsanitized = unittest.skipIf(SANITIZED, "a sanitized library does not load into a plain program")
needs_root = unittest.skipIf(os.geteuid(), "only root can do this")


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return unittest.skipIf(missing, f"not installed: {' '.join(missing)}")


def by_name(rows):
    return {row["name"]: row for row in rows}


def tries(summary):
    """Each lock's tries and collisions."""
    return {lock["name"]: (lock["tries"], lock["collisions"]) for lock in summary["locks"]}


def calls(summary):
    """Each call's count and errors."""
    return {call["name"]: (call["calls"], call["errors"]) for call in summary["calls"]}


class RecordTest(ToolTest):
    def record(self, *command, options=(), **how):
        """Records into trace.evl, and returns the command's result."""
        return self.tool("record", *options, "--", *command, **how)

    def recorded(self, program, *arguments, **how):
        """The summary of a run of a test program, which prints nothing and loses nothing."""
        result = self.record(PROGRAMS / program, *arguments, **how)
        self.assertEqual((result.stdout, result.stderr), ("", ""))
        return self.whole_summary()

    def whole_summary(self, status="complete"):
        summary = self.summary("trace.evl")
        self.assertEqual((summary["status"], summary["dropped"]), (status, 0))
        return summary

    def partial_summary(self, unseen):
        """The summary of a trace that says what could not be seen, in words that include these."""
        self.assertIn(str(unseen), self.tool("summary", "trace.evl", status=3).stdout)
        return self.summary("trace.evl", status=3)

    def private_recorder(self):
        """A copy of evlog-record whose libraries are out of every other user's reach."""
        copy = self.new_folder()
        for path in [RECORD, BUILD / "tools/record/preload/libevlog-record.so",
                     *BUILD.glob("libevlog/libevlog.so.?")]:
            (copy / path.parent.relative_to(BUILD)).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy / path.relative_to(BUILD))
        return copy / RECORD.relative_to(BUILD)

    def steps(self, *kinds):
        """Each event of these kinds, as its kind and its name."""
        return [(event["kind"], event["name"]) for event in self.events("trace.evl")
                if event["kind"] in kinds]

    def errors(self):
        """How often each call ended with each errno."""
        return Counter((event["name"], errno.errorcode[event["errno"]])
                       for event in self.events("trace.evl")
                       if event["kind"] == "call-end" and event["errno"])

    def compile(self, source, *flags, compiler=CC, name="program"):
        self.run_program(*compiler, "-D_GNU_SOURCE", "-pthread", "-Wall", "-Wextra", "-Werror",
                         INCLUDE, SOURCES / source, *flags, "-o", name)
        return self.folder / name

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())
