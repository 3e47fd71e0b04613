"""Makes those of spec/samples that are not there. A sample that is there must never change.

    PYTHONPATH=tests/support unshare -u sh -c 'hostname example; python3 tests/spec/make_samples.py'
"""
import random
import shutil
import socket
import struct
import unittest

import craft
from agreement import SAMPLES, records
from evlog_test import ROOT, ToolTest
from exact_trace import words
from scripts import column_script

DESCRIBE = [("describe", "packet", "u64 bytes, u32 fd"), ("describe", "request", "u32 id")]


def request(number):
    return [("begin_with", "request", struct.pack("<I", number)), ("begin", "parse"),
            ("emit", "packet", struct.pack("<QI", 1500 + number, 3)), ("end", "parse"),
            ("counter", "queue depth", number % 5), ("end", "request")]


def requests(first, count):
    return [step for number in range(first, first + count) for step in request(number)]


def stored(text):
    return struct.pack("<I", len(text)) + text


class Make(ToolTest):
    def keep(self, trace, name):
        """Copies a trace with its live file and its parts, and writes its dump."""
        self.assertEqual(socket.gethostname(), "example")
        if (SAMPLES / f"{name}.evl").exists():
            self.skipTest("it is there")
        for file in self.folder.glob(trace.name + "*"):
            shutil.copyfile(file, SAMPLES / file.name.replace(trace.name, f"{name}.evl"))
        dump = self.tool("dump", "--format", "jsonl", "--stacks", SAMPLES / f"{name}.evl",
                         status=None)
        (SAMPLES / f"{name}.jsonl").write_text(dump.stdout)

    def keep_bytes(self, name, *pieces):
        (self.folder / "made.evl").write_bytes(b"".join(pieces))
        self.keep(self.folder / "made.evl", name)

    def test_kinds(self):
        every_type = "u8 a, i8 b, u16 c, i16 d, bool e, u32 f, i32 g, f32 h, u64 i, i64 j, " \
                     "f64 k, ptr l, char m[4], u8 n[2]"
        values = struct.pack("BbHh?IifQqdP4s2s", 255, -1, 65535, -2, True, 7, -3, 0.5, 2**64 - 1,
                             -2**63, 0.1, 0x7000, b"ab", b"\x1f\x8b")
        worker = [
            ("thread_name", "worker"), ("task_step", "job", 42), ("lock_wait", "queue", 0x1000),
            ("lock_acquired", "queue", 0x1000), ("lock_released", 0x1000),
            ("lock_failed", "queue", 0x1000), ("call_begin", "read", 1), ("sleep", 30000),
            ("call_end", 11), ("task_end", "job", 42), ("thread_name", "idle"),
            ("begin", "never ended")]
        heap = [("thread_name", "heap"), ("alloc", "malloc", 0x2000, 100, 104),
                ("memory", 135168, 0), ("free", "malloc", 0x2000)]
        self.keep(self.play([
            *DESCRIBE, ("describe", "types", every_type),
            ("describe", "open", "packed u8 op, u32 fd, char path[]"), ("thread_name", "main"),
            ("task_begin", "job", 42), ("thread", worker), ("thread", heap), *request(1),
            ("emit", "types", values), ("emit", "packet", b"no fit"), ("emit", "empty", b""),
            *[("emit", "open", b"\1\3\0\0\0" + path) for path in (b"a.txt", b"notes.md", b"")],
            ("emit", b"caf\xc3\xa9 \xff", b"\0\1"), ("printf", "line %lld of %-8s|", 3, "a.ini"),
            ("counter", "balance", -5), ("begin", "outer"), ("begin", "inner"), ("end", "outer"),
            ("end", "stray"), ("begin", "broken"), ("emit", "huge", bytes(65537)), ("flush",),
            ("end", "broken"),
            *[("emit", "packet", struct.pack("<QI", 64 * n, 3 + n % 2)) for n in range(100)],
            ("join",)]), "kinds")

    def test_crashed(self):
        self.keep(self.play([
            *DESCRIBE, ("thread_name", "main"), ("begin", "serve"), *requests(1, 2),
            ("thread", [("thread_name", "worker"), *request(3)]), ("join",), ("flush",),
            *request(4), ("emit", "huge", bytes(65537)), *request(5)[:3], ("kill",)]), "crashed")

    def three_blocks(self):
        return self.play([*DESCRIBE, ("thread_name", "main"), ("begin", "serve"),
                          *request(1), ("flush",), *request(2), ("flush",), *request(3),
                          ("end", "serve")]).read_bytes()

    def test_damaged(self):
        data = bytearray(self.three_blocks())
        bodies = [record.body for _, record in records.sound_headers(data)]
        data[bodies[2].start + 20] ^= 1
        self.keep_bytes("damaged", data)

    def test_truncated(self):
        data = self.three_blocks()
        self.keep_bytes("truncated", data[:list(records.sound_headers(data))[3][1].body.start + 20])

    def test_cut(self):
        trace = self.play([
            *DESCRIBE, ("thread_name", "main"), ("begin", "serve"), *request(1),
            ("begin", "0x401000"), ("sleep", 100), *request(2), ("emit", "huge", bytes(65537)),
            *request(3), ("end", "0x401000"), ("begin", "drain"), ("sleep", 100), ("end", "drain"),
            ("end", "serve")])
        times = {(e["kind"], e["name"]): e["time_ns"] for e in self.events(trace, status=3)}
        self.tool("convert", "--from", f"{times['begin', '0x401000'] + 1000}ns",
                  "--to", f"{times['begin', 'drain'] + 1000}ns", trace, "-o", "cut.evl", status=3)
        data = (self.folder / "cut.evl").read_bytes()
        trace_id = records.read_header(data, 0).trace
        self.keep_bytes("cut", data, craft.alias("0x401000", "handle", trace=trace_id))

    def test_recorder(self):
        rng = random.Random(1)
        steps = [step for number in range(12) for step in
                 [*request(number), ("emit", "noise", rng.randbytes(8200 if number < 9 else 8)),
                  ("flush",)]]
        trace = self.play([*DESCRIBE, ("thread_name", "main"), ("begin", "serve"),
                           ("emit", "huge", bytes(65537)), *steps, ("end", "serve")],
                          options="max-size=64K")
        for part in sorted(self.folder.glob("trace.evl.*"), key=lambda p: int(p.suffix[1:]))[:-1]:
            part.unlink()
        self.keep(trace, "recorder")

    def test_text(self):
        def real(*values):
            return struct.pack(f"<{len(values)}d", *values)
        texts = [
            ("%d %hhd %hu %ld %#x %#o %c", words(-1, 511, -1, -2**63, 255, 8, 65)),
            ("%.2f %e %g %a %F", real(2.675, 1e100, 0.0001, 1.5, float("inf"))),
            ("%*d|%-*.*s|", words(5, 42, 6, 2) + stored(b"ab")),
            ("%2$s %1$d", stored(b"second") + words(1)),
            ("%p %p %s", words(0x1000, 0) + b"\xff" * 4),
            ("%m, %Lf, %'d, %ls", b"".join(map(stored, [b"Success", b"1.5", b"1,000", b"wide"]))),
            ("100%% %n%y %d", words(7)),
            ("%d and then %s, %d", words(1))]
        rows = [(10 * n, "text", *text) for n, text in enumerate(texts, 1)]
        self.keep_bytes("text", craft.start(), craft.block(rows), craft.end())

    def test_later(self):
        more = b"from a later version"
        rows = [(10, "begin", "request", b""), (20, 20, "an event of a later version", more),
                (30, "counter", "queue depth", words(5) + more), (40, 200, None, b""),
                (50, "alloc", "malloc", words(0x2000, 100, 104, 9)), (55, "cpu", None, words(1, 2)),
                (60, "message", "0x401000", b"\7"), (70, "end", None, b"")]
        self.keep_bytes(
            "later", craft.start(flags=128, more=more), craft.record(99, more, flags=0x8000),
            craft.block(rows, flags=1 | 1 << 31, more_header=more, more_preamble=more,
                        more_columns=more),
            craft.record(100, body=craft.raw_frame(more)), craft.alias("0x401000", "tick", more),
            craft.end(flags=128, ending=77, more=more))

    def refused(self, name, record):
        self.keep_bytes(name, craft.start(), craft.block([(10, "message", "unseen", b"")]), record,
                        craft.end())

    def test_required(self):
        self.refused("required", craft.record(99, flags=1))

    def test_version_2_columns(self):
        self.keep(self.play([("thread_name", "main"), *column_script(random.Random(2), 40),
                             *[("emit", "pair", words(n * n, n % 7)) for n in range(130)],
                             *[("counter", "total", 2**40 + 3 * n) for n in range(520)]]),
                  "v2-columns")

    def quiet_threads(self, *ending):
        def worker(number):
            return [("thread_name", f"worker {number}"), ("begin", "serve"), *request(number),
                    ("sleep", 20_000), ("printf", "job %lld of %s", number, "users"),
                    ("sleep", 200_000), *request(number + 10), ("sleep", 200_000),
                    *request(number + 20), ("end", "serve"), ("sleep", 200_000)]

        return self.play([*DESCRIBE, *[("thread", worker(number)) for number in range(4)],
                          *[("sleep", 110_000), ("flush",), ("sleep", 110_000)] * 2,
                          ("sleep", 100_000), *ending], options="flush=1h")

    def test_version_2_shared(self):
        data = bytearray(self.quiet_threads(("join",)).read_bytes())
        self.keep_bytes("v2-shared", data)
        shared = [record for _, record in records.sound_headers(data)
                  if record.type == records.SHARED]
        data[shared[1].body.start + 20] ^= 1
        self.keep_bytes("v2-damaged", data)

    def test_version_2_crashed(self):
        self.keep(self.quiet_threads(("kill",)), "v2-crashed")

    def test_version_2_stacks(self):
        self.run_program("cc", "-O2", "-g", f"-ffile-prefix-map={ROOT}=/src", "-pthread",
                         ROOT / "tests/stacks/subject.c", "-o", "subject")
        self.tool("record", "--only", "memory,sleep", "--", "./subject", "sample")
        self.keep(self.folder / "trace.evl", "v2-stacks")

    def test_version_3(self):
        self.refused("version-3", craft.record(records.SHARED, version=3))

    def test_version(self):
        self.refused("version-2", craft.record(records.ALIAS, b"\0\0", version=2))


if __name__ == "__main__":
    unittest.main()
