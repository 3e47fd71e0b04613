"""Writes GHC eventlogs for tests.

    log = Log()
    log.block(0).run(10, 7).user(20, "START parse").user(30, "STOP parse").stop(40, 7, FINISHED)
    path.write_bytes(log.encode())
"""
import struct

from evlog_test import ToolTest

GLOBAL = 0xFFFF
VARIABLE = 0xFFFF
YIELD, FINISHED, BLOCKED_ON_MVAR, BLOCKED_ON_BLACK_HOLE = 3, 5, 7, 8

# The sizes that GHC 9.0 declares.
SIZES = {0: 4, 1: 4, 2: 10, 4: 6, 9: 0, 10: 0, 18: 14, 19: VARIABLE, 30: VARIABLE, 31: VARIABLE,
         32: 8, 43: 16, 44: VARIABLE, 46: 2, 49: 12, 50: 12, 51: 12, 52: 38, 53: 58, 58: VARIABLE,
         161: VARIABLE, 162: 8, 163: VARIABLE, 164: VARIABLE, 165: 8, 166: 16,
         167: VARIABLE, 168: 8, 169: VARIABLE, 181: VARIABLE}


def to_bytes(text):
    return text.encode() if isinstance(text, str) else text


def strings(*texts):
    return b"".join(to_bytes(text) + b"\0" for text in texts)


class Block:
    def __init__(self, log, cap):
        self.log, self.cap, self.records = log, cap, []

    def add(self, time, number, payload=b""):
        size = self.log.types[number][0]
        assert size in (VARIABLE, len(payload))
        length = struct.pack(">H", len(payload)) if size == VARIABLE else b""
        self.records.append((time, struct.pack(">HQ", number, time) + length + payload))
        return self

    def pack(self, time, number, layout, *values):
        return self.add(time, number, struct.pack(">" + layout, *values))

    def create(self, time, thread):
        return self.pack(time, 0, "I", thread)

    def run(self, time, thread):
        return self.pack(time, 1, "I", thread)

    def stop(self, time, thread, status=YIELD, detail=0):
        return self.pack(time, 2, "IHI", thread, status, detail)

    def migrate(self, time, thread, cap):
        return self.pack(time, 4, "IH", thread, cap)

    def label(self, time, thread, text):
        return self.add(time, 44, struct.pack(">I", thread) + to_bytes(text))

    def user(self, time, text):
        return self.add(time, 19, to_bytes(text))

    def heap(self, time, number, size):
        return self.pack(time, number, "IQ", 0, size)

    def help_collect(self, start, end):
        return self.add(start, 9).add(end, 10)

    def collect(self, start, end, generation, copied=0, slop=0, threads=1):
        """As the runtime does, writes the end after the statistics, with an earlier time."""
        figures = struct.pack(">IHQQQIQQQ", 0, generation, copied, slop, 0, threads, 0, copied, 0)
        return self.add(start, 9).add(end + 1, 53, figures[:self.log.types[53][0]]).add(end, 10)

    def cost_centre(self, time, number, label, module="Main", source="Main.hs:1:1"):
        return self.add(time, 161, struct.pack(">I", number) + strings(label, module, source, ""))

    def sample(self, time, *stack):
        return self.pack(time, 167, f"IQB{len(stack)}I", 0, 1, len(stack), *stack)

    def census(self, time, bands, is_done=True):
        self.pack(time, 162, "Q", 0)
        for label, size in bands.items():
            self.add(time, 164, struct.pack(">BQ", 0, size) + strings(label))
        return self.pack(time, 165, "Q", 0) if is_done else self

    def encode(self):
        times = [time for time, _ in self.records]
        body = b"".join(record for _, record in self.records)
        return struct.pack(">HQIQH", 18, times[0], 24 + len(body), max(times), self.cap) + body


class Log:
    def __init__(self):
        self.types = {number: (size, f"Type {number}") for number, size in SIZES.items()}
        self.blocks = []

    def declare(self, number, size, description=""):
        self.types[number] = (size, description)

    def block(self, cap):
        self.blocks.append(Block(self, cap))
        return self.blocks[-1]

    def header(self):
        declarations = (b"etb\0" + struct.pack(">HHI", number, size, len(text)) + text.encode() +
                        b"\0\0\0\0ete\0" for number, (size, text) in self.types.items())
        return b"hdrbhetb" + b"".join(declarations) + b"hetehdredatb"

    def encode(self):
        return self.header() + b"".join(block.encode() for block in self.blocks) + b"\xff\xff"


class EventlogTest(ToolTest):
    def save(self, log, name="test.eventlog"):
        path = self.folder / name
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return path

    def named(self, path, *names, **options):
        return [event for event in self.events(path, **options) if event["name"] in names]

    def phases(self, path, *arguments, **options):
        return {row["name"]: row for row in self.summary(path, *arguments, **options)["phases"]}

    def assert_converts(self, path, status=0):
        """The converted trace has the same dump and the same summary. Returns its path."""
        trace = self.folder / "converted.evl"
        self.tool("convert", path, "-o", trace, status=status)
        for command in (["dump"], ["dump", "--format", "jsonl"], ["summary", "--format", "json"]):
            direct, converted = (
                self.tool(*command, file, status=status).stdout.replace(str(file), "FILE")
                for file in (path, trace))
            for number, lines in enumerate(zip(direct.splitlines(), converted.splitlines())):
                self.assertEqual(*lines, f"line {number + 1} of {command}")
            self.assertEqual(len(direct), len(converted), command)
        return trace
