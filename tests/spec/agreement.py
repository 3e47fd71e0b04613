"""Holds spec/decode.py against evlog-dump."""
import itertools
import json
import sys

from evlog_test import ROOT, ToolTest

sys.path.insert(0, str(ROOT / "spec"))
import bodies  # noqa: E402, F401
import decode  # noqa: E402
import records  # noqa: E402
import rows  # noqa: E402, F401

SAMPLES = ROOT / "spec" / "samples"


def by_thread(events):
    """The format leaves open the order of different threads' events of one time."""
    return sorted(events, key=lambda event: (event["pid"], event["tid"]))


def parse_lines(text):
    """Which frame stands for a stack is the tool's choice, and no matter of the format."""
    return [{key: value for key, value in json.loads(line).items() if key != "function"}
            for line in text.splitlines()]


class AgreementTest(ToolTest):
    def assert_same_events(self, events, expected):
        pairs = itertools.zip_longest(by_thread(events), by_thread(expected))
        for index, (event, wanted) in enumerate(pairs):
            if event != wanted:
                self.fail(f"event {index} differs:\n{event}\n{wanted}")
        self.assertEqual([e["time_ns"] for e in events], [e["time_ns"] for e in expected])

    def statuses(self, *paths):
        return sorted(p["status"] for p in self.summary(*paths, status=None)["processes"])

    def agree(self, *paths):
        """Returns the events and the statuses, on which the two must agree."""
        dump = self.tool("dump", "--format", "jsonl", "--stacks", *paths, status=None)
        try:
            events, statuses = decode.decode(list(paths))
        except records.Refused:
            self.assertEqual(dump.returncode, 1, dump.stderr)
            return [], ["refused"]
        self.assertNotEqual(dump.returncode, 1, dump.stderr)
        self.assert_same_events(events, parse_lines(dump.stdout))
        names = sorted(records.STATUS_NAMES[status] for status in statuses)
        self.assertEqual(" ".join(names), " ".join(self.statuses(*paths)), dump.stderr)
        self.assertEqual(decode.exit_status(events, statuses), dump.returncode, dump.stderr)
        return events, names
