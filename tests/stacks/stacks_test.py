"""What the tests of call stacks share."""
import json
import os
import shlex
import sys
import unittest
from collections import namedtuple
from pathlib import Path

from evlog_test import BUILD, ROOT, SANITIZED, ToolTest, tool_path

SOURCES = Path(__file__).resolve().parent
CC = shlex.split(os.environ.get("EVLOG_CC", "cc"))
CHAIN = ["inlined", "inner", "outer", "main"]

Frame = namedtuple("Frame", "function module file line index is_named is_own is_inlined is_cut")
Event = namedtuple("Event", "kind pid value size time_ns stack")


def functions(stack, module="subject"):
    return [frame.function for frame in stack if frame.is_own and frame.module == module]


def line_of(function):
    lines = (SOURCES / "subject.c").read_text().splitlines()
    return next(n for n, line in enumerate(lines, 1) if f"the line of {function} " in line)


@unittest.skipIf(SANITIZED, "a sanitized library does not load into a plain program")
@unittest.skipUnless(tool_path("record").exists(), "this system has no elfutils or an old glibc")
class StacksTest(ToolTest):
    def compile(self, *flags, source="subject.c", name="subject", compiler=CC):
        self.run_program(*compiler, "-O2", "-g", "-fomit-frame-pointer", "-pthread",
                         "-Wl,--build-id", f"-I{ROOT}/libevlog/include", SOURCES / source, *flags,
                         "-o", name)
        return self.folder / name

    def stored(self, trace="trace.evl", *filters):
        """The events, with only the names that the trace itself has."""
        events = []
        text = self.run_program(BUILD / "tests/stacks/print_stacks", trace, *filters).stdout
        for what, *cells in (line.split("\t") for line in text.splitlines()):
            if what == "event":
                events.append(Event(cells[0], *map(int, cells[1:]), []))
            else:
                events[-1].stack.append(Frame(*cells[:3], *map(int, cells[3:])))
        return events

    def sealed(self, trace="trace.evl"):
        self.tool("convert", trace, "-o", "sealed.evl")
        return self.stored("sealed.evl")

    def assert_decoded_alike(self):
        lines = self.run_program(sys.executable, "-B", ROOT / "spec/decode.py", "trace.evl").stdout
        decoded = [(event["time_ns"], event["stack"])
                   for event in map(json.loads, lines.splitlines())
                   if "stack" in event and event["kind"] != "sample"]
        read = [(event.time_ns, [frame.function for frame in event.stack]
                 + ["(callers unknown)"] * event.stack[0].is_cut)
                for event in self.stored() if event.stack]
        self.assertTrue(read)
        self.assertEqual(sorted(decoded), sorted(read))

    def allocation(self, events, size):
        found, = (event for event in events if event.size == size)
        return found.stack

    def assert_chain(self, stack):
        """The stack is that of the first allocation of subject.c, whole and with every line."""
        self.assertEqual([(f.function, Path(f.file), f.line, f.is_inlined) for f in stack[:4]],
                         [(name, SOURCES / "subject.c", line_of(name), name == "inlined")
                          for name in CHAIN])
        self.assertEqual(functions(stack), CHAIN)
        self.assertEqual((stack[-1].function, stack[-1].is_cut), ("_start", False))

    def assert_paths(self, events):
        """Each stack of walk_paths() is the one that its size spells. Returns their count."""
        walks = [event for event in events if 10000 <= event.size < 11024]
        for event in walks:
            path = ["right" if event.size - 10000 >> bit & 1 else "left" for bit in range(10)]
            self.assertEqual(functions(event.stack)[:11], [*path, "left"])
        return len(walks)

    def assert_call_stacks(self, events):
        """Of make_calls(), in which a quick call may be slow by chance."""
        ends = [event for event in events if event.kind == "call-end"]
        failed = next(at for at, end in enumerate(ends) if end.value)
        for end in ends[failed:failed + 2]:
            self.assertEqual(functions(end.stack), ["make_calls", "main"])
        self.assertGreater(sum(not end.stack for end in ends[failed + 2:]), 80)
