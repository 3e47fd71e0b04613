"""The rules of format.md that a healthy writer seldom reaches, on traces that are made by hand."""
import functools
import itertools
import struct
import unittest

from agreement import AgreementTest
from craft import alias, block, end, live_file, names_chunk, plane, record, rows_chunk, start
from exact_trace import START_DATE_NS, words

MISSING, CUT_OFF = "missing from the file", "cut off"


def message(time, name="m", payload=b""):
    return time, "message", name, payload


def begin(time, name):
    return time, "begin", name, b""


def close(time, name=None):
    return time, "end", name, b""


def mark(time, flags, name=None):
    return time, "mark", name, words(flags)


def spoiled(data):
    return data[:-1] + bytes([data[-1] ^ 1])


def part(number, *blocks, ending=2):
    return start(part=number, flags=4) + b"".join(blocks) + end(part=number, flags=4, ending=ending)


# One stream's three blocks.
A, B, C = (block([message(n + 1, "abc"[n])], 8 * n, flags=int(n == 2)) for n in range(3))
START, END = start(), end()
NAMES = names_chunk((1, b"a", b""), (2, b"b", b""))
# Its first row is the one in A.
CHUNK = rows_chunk([message(1, 1), message(2, 2)], settled=1)


class RuleTest(AgreementTest):
    def read(self, *pieces, live=None):
        self.folder = self.new_folder()
        (self.folder / "t.evl").write_bytes(b"".join(pieces))
        if live is not None:
            (self.folder / "t.evl.live").write_bytes(live)
        return self.agree(self.folder / "t.evl")

    def check(self, pieces, names, *statuses, live=None):
        events, found = self.read(*pieces, live=live)
        self.assertEqual(([event["name"] for event in events], found), ([*names], [*statuses]))

    def values(self, key, *blocks, live=None):
        events, _ = self.read(START, *blocks, *[END] * (live is None), live=live)
        return [event[key] for event in events if key in event]


class Files(RuleTest):
    def test_gaps(self):
        self.check([START, A, C, END], ["a", MISSING, "c"], "damaged")
        self.check([START, A, END], ["a", MISSING], "damaged")
        self.check([START, spoiled(B), C, END], [MISSING, "c"], "damaged")
        self.check([A, B, C, END], "abc", "damaged")

    def test_a_cut_is_damage_only_if_its_part_goes_on(self):
        other = start(trace=5, pid=200) + end(trace=5, pid=200)
        for cut in B[:3], B[:50], B[:-5]:
            self.check([START, A, cut], ["a", CUT_OFF], "truncated")
            self.check([START, A, cut, other], ["a", CUT_OFF], "complete", "truncated")
            self.check([START, A, cut, B, C, END], "abc", "damaged")
        self.check([START, A, bytes(100)], ["a", CUT_OFF], "damaged")
        self.check([START[:60]], [], "refused")

    def test_endings(self):
        for ending, loss, status in [
                (0, [CUT_OFF], "truncated"), (2, [], "complete"), (3, [], "live"),
                (4, [], "recovered"), (5, [CUT_OFF], "truncated"), (6, [CUT_OFF], "damaged"),
                (7, [MISSING], "damaged")]:
            self.check([START, A, end(ending=ending)], ["a", *loss], status)

    def test_the_longer_copy_holds(self):
        whole = START + A + B + C + END
        for copy in START + A, START + A + B[:-4], whole:
            self.check([copy, whole], "abc", "complete")
            self.check([whole, copy], "abc", "complete")

    def test_parts(self):
        first, second, third = part(1, A), part(2, B), part(3, C, ending=1)
        self.check([third, first, second], "abc", "complete")
        self.check([second, third], "bc", "complete")
        self.check([first, third], ["a", MISSING, "c"], "truncated")

    def test_a_part_with_neither_start_nor_end_is_the_newest(self):
        (self.folder / "t.evl.1").write_bytes(part(1, A))
        (self.folder / "t.evl").write_bytes(spoiled(start(part=2, flags=4)) + B + C)
        events, statuses = self.agree(self.folder / "t.evl")
        self.assertEqual(([event["name"] for event in events], statuses), ([*"abc"], ["damaged"]))

    def test_aliases(self):
        self.check([START, alias("a", "x"), A, B, C, alias("b", "c"), alias("c", "y"), END,
                    alias("a", "z\0z"), record(0)], "zcy", "complete")

    def test_dates(self):
        def time_of_second(**clocks):
            second = {"trace": 5, "pid": 200}
            return self.values("time_ns", block([message(0)]), start(**second, **clocks),
                               block([message(0)], **second), end(**second, **clocks))[1]
        later = {"date": START_DATE_NS + 9, "monotonic": 10**12 + 5}
        self.assertEqual(time_of_second(**later), 5)
        self.assertEqual(time_of_second(**later, boot=b"\2"), 9)
        self.assertEqual(time_of_second(**later | {"monotonic": -1}), 9)
        self.assertEqual(time_of_second(date=-1, boot=b""), 0)


class Blocks(RuleTest):
    def test_every_form_and_plane(self):
        payloads = [bytes([n, 3, n * 37 % 256]) for n in range(21)]
        rows = [message(n**3, "m", payload) for n, payload in enumerate(payloads)]
        blocks = [block(rows, stream=stream, form=form,
                        write_plane=functools.partial(plane, bits=bits, base=3, difference=sums))
                  for stream, (form, bits, sums)
                  in enumerate(itertools.product(range(3), [0, 1, 2, 4, 8], [False, True]), 1)]
        self.assertEqual(self.values("payload", *blocks),
                         [payload.hex() for payload in payloads for _ in blocks])

    def test_broken_rules(self):
        for broken in [
                block([(1, "counter", "c", b"abc")]), block([message(1, "a\0b")]),
                block([message(1)], anchors=[(0, 0)]), block([message(1)], losses=[(7, 0, 1, 1)]),
                block([message(1)], anchors=[(0, 0), (0, 1)]), block([message(1)], thread="t" * 64),
                block([message(1)], phases=[("p", -2)]), block([message(1, "m", b"x")], form=3),
                block([message(1)], write_plane=functools.partial(plane, bits=3)),
                block([message(1)], spoil=lambda body: body[:-1])]:
            self.check([START, broken, END], [MISSING], "damaged")

    def test_time(self):
        rows = [message(4), message(52), (56, "advance", None, words(12)), message(60),
                message(900)]
        self.assertEqual(self.values("time_ns", block(rows, unit=4, times=(2, 200),
                                                      anchors=[(50, 7), (60, 107), (70, 117)])),
                         [2, 27, 119, 200])
        self.assertEqual(self.values("time_ns", block([message(5)], flags=0, times=(5, 8)),
                                     block([message(1), message(9)], 8)), [5, 8, 9])

    def test_losses_with_no_rows(self):
        for flags, times in (3, [5, 7]), (1, [9, 9]):
            empty = block([], times=(5, 9), losses=[(0, 0, 1, 3)], after_time=7, flags=flags)
            self.assertEqual(self.values("time_ns", empty), times)

    def test_open_phases(self):
        opening = block([begin(1, "a"), begin(2, "b")], flags=0)
        for phases, durations in [([("a", 1), ("b", 2)], [3, 5]), ([("a", 1), ("c", 2)], [None, 5]),
                                  ([("a", -1), ("b", 2)], [None, None])]:
            closing = block([close(5), close(6)], 16, phases=phases)
            self.assertEqual(self.values("duration_ns", opening, closing), durations)

    def test_an_overlap_keeps_the_stack(self):
        self.assertEqual(self.values("duration_ns", block([begin(1, "a")], flags=0),
                                     block([begin(1, "a"), close(5)])), [4])

    def test_marks(self):
        def phase(flags):
            rows = [begin(1, "a"), mark(5, flags), close(5)]
            return [(e["duration_ns"], "clipped" in e)
                    for e in self.read(START, block(rows), END)[0][1:]]
        self.assertEqual([phase(flags) for flags in (0, 1, 2, 8, 16, 17, 25)],
                         [[(4, False)], [], [(None, False)], [(None, False)], [(4, True)],
                          [(4, True)], [(None, True)]])
        self.check([START, block([mark(1, 1), mark(1, 64, "why"), message(2)]), END],
                   ["why", "m"], "complete")
        self.assertEqual(self.values("unseen", block([mark(1, 64 | 4, "why")])), [True])


class LiveFiles(RuleTest):
    def test_whole(self):
        self.check([START, A, B[:-3]], "ab", "recovered", live=live_file(NAMES, CHUNK))
        self.check([START, A, end(ending=2)], "ab", "recovered", live=live_file(CHUNK, b"", NAMES))

    def test_rows_that_are_written_but_not_settled(self):
        live = live_file(NAMES, rows_chunk([begin(1, 1), close(5)]))
        self.assertEqual(self.values("duration_ns", block([begin(1, "a")], flags=0), live=live),
                         [4])

    def test_incomplete(self):
        for live, names in [(live_file(NAMES), "a"), (live_file(NAMES, CHUNK, flags=1), "ab"),
                            (live_file(NAMES, CHUNK, trace=4), "a"),
                            (live_file(NAMES, CHUNK)[:2111], "a")]:
            self.check([START, A], [*names, CUT_OFF], "truncated", live=live)

    def test_damaged(self):
        for live, names in [(live_file(CHUNK), "a"), (live_file(NAMES, CHUNK, laid=1), "a"),
                            (live_file(NAMES, struct.pack("<II", 0, 77), CHUNK), "ab"),
                            (live_file(NAMES, CHUNK)[:-100], "ab")]:
            self.check([START, A], [*names, CUT_OFF], "damaged", live=live)

    def test_losses(self):
        dropped = rows_chunk([message(2, 2)], 8, seen=90, losses={0: (4, 0)}, loss_tick=50)
        self.assertEqual(self.values("time_ns", A, live=live_file(NAMES, dropped)), [1, 2, 50])
        unwritten = rows_chunk([message(1, 1), message(5, 1), message(9, 2)], settled=2,
                               losses={1: (1, 0)}, write_loss_tick=5)
        self.check([START, A], ["a", "write failed", "b"], "recovered",
                   live=live_file(NAMES, unwritten))

    def test_the_ring_of_anchors(self):
        anchors = [(100 * k, k * k) for k in [128, 129, *range(2, 128)]]
        live = live_file(NAMES, rows_chunk([message(12850, 1)]), anchors=anchors, laid=130)
        self.assertEqual(self.values("time_ns", live=live), [16512])


if __name__ == "__main__":
    unittest.main()
