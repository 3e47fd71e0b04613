"""decode.py and evlog-dump agree on bodies of version 2, also on those that no writer makes."""
import struct
import unittest

import craft
from agreement import SAMPLES, AgreementTest, bodies, records
from scripts import column_script, exact_trace
from test_agreement import seeded


def with_body(data, at, record, body):
    """The trace with another body for the record at `at`, and checksums that are right."""
    header = data[at:record.body.start]
    return (data[:at] + craft.record(record.type, header[40:], craft.raw_frame(body), version=2,
                                     trace=record.trace) + data[record.body.stop:])


def blocks_with_sections(data):
    """Each large block's trace, place, record and body, and where its sections start in that."""
    for at, record in records.sound_headers(data):
        if record.unpacked_size > 300:
            body = bodies.unpack(data[record.body], record.unpacked_size).data
            sections = 4 + struct.unpack_from("<I", body)[0]
            if sections < len(body):
                yield data, at, record, body, sections


class Columns(AgreementTest):
    @seeded
    def test_long_columns(self, rng):
        events, statuses = self.agree(self.play(column_script(rng, 700)))
        self.assertEqual((len(events), statuses), (700 * 7, ["complete"]))

    def test_quiet_threads_share_a_record(self):
        steps = [("thread", [("counter", "depth", n), ("sleep", 300_000)]) for n in range(8)]
        trace = self.play([*steps, ("sleep", 100_000), ("flush",), ("join",)])
        self.assertEqual(len(self.agree(trace)[0]), 8)
        shared = [record for _, record in records.sound_headers(trace.read_bytes())
                  if record.type == records.SHARED]
        self.assertGreater(max(len(record.fields) for record in shared), 1)

    @seeded
    def test_a_changed_byte_in_the_sections(self, rng):
        """The traces do not depend on timing, so a seed always tries the same changes."""
        exact = self.write(exact_trace(rng, 25))
        found = [block for path in (SAMPLES / "v2-columns.evl", SAMPLES / "v2-shared.evl", exact)
                 for block in blocks_with_sections(path.read_bytes())]
        seen = set()
        for _ in range(30):
            data, at, record, body, sections = rng.choice(found)
            body, place = bytearray(body), rng.randrange(sections, len(body))
            body[place] = rng.choice([0, 1, body[place] ^ 1 << rng.randrange(8)])
            with self.subTest(at=at, place=place, value=body[place]):
                (self.folder / "changed.evl").write_bytes(with_body(data, at, record, bytes(body)))
                seen.update(self.agree(self.folder / "changed.evl")[1])
        self.assertEqual(seen, {"complete", "damaged"})


if __name__ == "__main__":
    unittest.main()
