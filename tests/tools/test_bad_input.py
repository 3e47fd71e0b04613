"""What the reading tools make of files that are cut, damaged, huge or no trace at all."""
import gzip
import os
import random
import unittest

import samples
from evlog_test import SANITIZED, Exact, ToolTest

EXPORTS = ["evl", "perfetto", "chrome", "folded", "otlp"]
BLOCKS = 12


def small_blocks():
    """Each block has a name of its own, and one that the first block used."""
    trace = Exact()
    thread = trace.thread()
    for number in range(BLOCKS):
        thread.phase(10 * number, 10 * number + 5, "shared")
        thread.emit(10 * number + 6, f"own{number}", bytes([number])).new_block()
    return trace


class BadInput(ToolTest):
    def save(self, data):
        (self.folder / "bad.evl").write_bytes(data)
        return "bad.evl"

    def kept(self, data):
        """The program's events in a file that lacks some, which every export takes too."""
        self.assertIn("bad.evl", self.tool("dump", self.save(data), status=3).stderr)
        for name in EXPORTS:
            self.tool("convert", "--format", name, "bad.evl", "-o", "out", status=3)
        return [event for event in self.events("bad.evl", status=3) if event["kind"] != "lost"]

    def test_a_cut_file_gives_its_whole_blocks(self):
        whole = self.write(small_blocks()).read_bytes()
        events, counts = self.events("trace.evl"), []
        for size in [*range(len(whole) // 8, len(whole), 97), len(whole) - 1]:
            kept = self.kept(whole[:size])
            self.assertEqual(kept, events[:len(kept)])
            counts.append(len(kept))
        self.assertEqual(counts, sorted(counts))
        self.assertLessEqual(set(range(6, 3 * BLOCKS + 1, 3)), set(counts))

    def test_damage_costs_one_block(self):
        whole = self.write(small_blocks()).read_bytes()
        events = self.events("trace.evl")
        choices = [events[:at] + events[at + 3:] for at in range(0, len(events) + 1, 3)]
        for at in random.Random(1).sample(range(len(whole) // 16, len(whole)), 25):
            with self.subTest(at=at):
                self.assertIn(self.kept(whole[:at] + bytes([whole[at] ^ 0xff]) + whole[at + 1:]),
                              choices)

    def test_what_is_no_trace_is_named(self):
        whole = self.write(samples.every_kind()).read_bytes()
        for run in ["dump"], ["convert", "-o", "out.json"]:
            for cause, data in [("is empty", b""), ("gzip", gzip.compress(whole)),
                                ("within its header", whole[:30]), ("not a trace", b"hello\n" * 9)]:
                self.assertIn(cause, self.tool(*run, self.save(data), status=1).stderr)
            self.assertRegex(self.tool(*run, ".", status=1).stderr, "folder|directory")
        self.assertFalse((self.folder / "out.json").exists())

    def test_a_header_alone_and_another_traces_live_file(self):
        trace = self.play([("kill",)])
        self.play([("emit", "foreign", b""), ("kill",)], "other.evl")
        self.assertIn("is a live file", self.tool("dump", "other.evl.live", status=1).stderr)
        os.replace(self.folder / "other.evl.live", self.folder / "trace.evl.live")
        result = self.tool("dump", trace, status=3)
        self.assertRegex(result.stderr, "only a header.*another trace")
        self.assertNotIn("foreign", result.stdout)

    @unittest.skipIf(SANITIZED, "sanitizers take memory of their own")
    def test_a_long_trace_takes_no_more_memory(self):
        steps = [("task_begin", "job", 1), ("begin", "p"), ("emit", "m", bytes(100)), ("end", "p"),
                 ("task_end", "job", 1)]
        traces = [self.play([("repeat", count, steps)], f"{count}.evl")
                  for count in (30_000, 300_000)]
        for run in [["dump"], *(["convert", "--format", name] for name in EXPORTS)]:
            short, long = (self.peak_memory(*run, "--name", "*", trace) for trace in traces)
            self.assertLess(long - short, 4 << 20, run)


if __name__ == "__main__":
    unittest.main()
