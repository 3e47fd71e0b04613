"""What the tests of switches and snapshots share."""
import json
import unittest
from collections import Counter

from evlog_test import BUILD, SANITIZED, TIMEOUT, ToolTest

TRACE = "trace.evl"
LRU = {"lru_bump": 1, "lru_fields": 1, "lru_size": 1, "lru_text %d": 1, "lru_phase": 2}
OTHERS = {"get": 1, "detail": 1, "warning": 1}

forks = unittest.skipIf(SANITIZED, "a sanitizer does not follow a child that starts threads")


class Steered:
    """steered.c. A call takes a step, and returns its answer."""

    def __init__(self, process):
        self.process = process
        self.pid = int(process.stdout.readline())

    def __call__(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")
        return int(self.process.stdout.readline())

    def finish(self):
        _, complaints = self.process.communicate(b"exit\n", timeout=TIMEOUT)
        assert (self.process.returncode, complaints) == (0, b""), complaints


class ControlTest(ToolTest):
    def steered(self, options="", path=TRACE, through=()):
        return Steered(self.start(*through, BUILD / "tests/control/steered", bufsize=0,
                                  env={"EVLOG": path, "EVLOG_OPTIONS": options}))

    def ctl(self, *words, target=TRACE, **how):
        return self.tool("ctl", target, *words, **how)

    def status(self, target=TRACE):
        return json.loads(self.ctl("status", "--format", "json", target=target).stdout)

    def counts(self, path=TRACE, *filters):
        return Counter(event["name"] for event in self.events(path, *filters))

    def steps(self, path=TRACE, *filters):
        return [(event["kind"], event["name"]) for event in self.events(path, *filters)]

    def off(self, path=TRACE):
        return [span["what"] for span in self.summary(path)["switched_off"]]

    def await_part(self, number):
        """Or a later one, since a busy flight recorder keeps a part only for a moment."""
        self.wait_until(lambda: any(int(path.suffix[1:]) >= number
                                    for path in self.folder.glob(f"{TRACE}.[0-9]*")))

    def assert_all_whole(self):
        """After the step `nest`: every end closes its own begin, and nothing is left open."""
        open_on, seen = {}, Counter()
        for event in self.events(TRACE):
            kind, stack = event["kind"], open_on.setdefault(event["tid"], [])
            seen[kind] += 1
            self.assertFalse(event.keys() & {"implied", "unclosed", "unmatched"}, event)
            if kind in ("end", "call-end", "lock-released"):
                opener = stack.pop()
                self.assertEqual(opener["name"], event["name"])
            if kind == "end" and event["name"] == "phase":
                self.assertEqual(event["fields"]["begun"], event["fields"]["ended"])
            elif kind == "call-end":
                self.assertEqual(opener["wait"], ["other", "io", "sleep", "lock"][event["errno"]])
            elif kind == "lock-released":
                self.assertEqual(opener["address"], event["address"])
            elif kind == "lock-acquired" and stack and stack[-1]["kind"] == "lock-wait":
                stack.pop()
            if kind in ("begin", "call-begin", "lock-wait", "lock-acquired"):
                stack.append(event)
        self.assertEqual([stack for stack in open_on.values() if stack], [])
        for kind in "end", "call-end", "lock-wait", "lock-released":
            self.assertGreater(seen[kind], 20)
