"""evlog-dump and decode.py both read spec/samples as its README says."""
import re
import shutil
import sys
import unittest
from unittest import mock

from agreement import SAMPLES, AgreementTest, decode, parse_lines, bodies, records
from evlog_test import tool_path

TABLE = re.findall(r"^\| `(.+?)` \| (\w+) \| (\d) \|", (SAMPLES / "README.md").read_text(), re.M)


def with_inherited_fields(events):
    """The samples of version 1 list a phase's fields only at its begin. Its end has them too."""
    begins = {}
    for event in events:
        thread = begins.setdefault((event["pid"], event["tid"]), {})
        if event["kind"] == "lost":
            thread.clear()
        elif event["kind"] == "begin":
            thread[event["depth"]] = event.get("fields")
        elif event["kind"] == "end" and (fields := thread.pop(event["depth"], None)):
            event.setdefault("fields", fields)
    return events


class Samples(AgreementTest):
    def check(self, *command):
        for name, status, exit_status in TABLE:
            with self.subTest(name):
                result = self.run_program(*command, SAMPLES / f"{name}.evl",
                                          status=int(exit_status))
                expected = parse_lines((SAMPLES / f"{name}.jsonl").read_text(encoding="utf-8"))
                self.assert_same_events(parse_lines(result.stdout), with_inherited_fields(expected))
                self.assertEqual(self.agree(SAMPLES / f"{name}.evl")[1], [status])

    def test_the_table_has_every_sample(self):
        self.assertCountEqual([row[0] for row in TABLE], [p.stem for p in SAMPLES.glob("*.evl")])

    def test_evlog_dump(self):
        self.check(tool_path("dump"), "--format", "jsonl", "--stacks")

    def test_decode_py(self):
        self.check(sys.executable, decode.__file__)

    def test_zstd_accepts_the_closed_ones(self):
        if not shutil.which("zstd"):
            self.skipTest("zstd is not installed")
        for name, status, _ in TABLE:
            for path in SAMPLES.glob(f"{name}.evl*") if status == "complete" else []:
                self.run_program("zstd", "-t", path)
        self.run_program("zstd", "-t", SAMPLES / "truncated.evl", status=1)

    def test_kinds_has_every_event_and_form(self):
        with mock.patch("bodies.read_payloads", wraps=bodies.read_payloads) as read_payloads:
            part, = records.read_file(SAMPLES / "kinds.evl")
        self.assertEqual({call.args[1] for call in read_payloads.call_args_list}, {0, 1, 2})
        self.assertEqual({row.kind for block in part.blocks for row in block.rows if row.kind < 24},
                         set(range(1, 18)))

    def test_crashed_needs_its_live_file(self):
        events, _ = self.agree(SAMPLES / "crashed.evl")
        shutil.copy(SAMPLES / "crashed.evl", self.folder)
        fewer, statuses = self.agree(self.folder / "crashed.evl")
        self.assertEqual(statuses, ["truncated"])
        self.assertTrue(1 < len(fewer) < len(events))


if __name__ == "__main__":
    unittest.main()
