"""Drives the traced program (subject.h), and holds its traces against its ledger."""
import itertools
import json
import mmap
import os
import re
import select
import signal
from pathlib import Path
from types import SimpleNamespace

from evlog_test import BUILD, TIMEOUT, ToolTest, stopped

PROGRAMS = BUILD / "tests" / "faults"
THREAD_SANITIZER = "thread" in os.environ.get("EVLOG_SANITIZE", "")
STAGES = ["open", "flush", "name", "rotation", "close", "switch"]
TRACE = "trace.evl"
PF_EXITING = 4


class Died(Exception):
    pass


def running_threads(pid):
    """Without those that have ended, which the kernel lists for a while even after a join."""
    def runs(task):
        try:
            text = Path(f"/proc/{pid}/task/{task}/stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return False
        return not int(text.rpartition(")")[2].split()[6]) & PF_EXITING

    return [int(task) for task in os.listdir(f"/proc/{pid}/task") if runs(task)]


class Ledger:
    """struct ledger."""

    def __init__(self, path):
        self.path = path
        with open(path, "w+b") as file:
            file.truncate(8 * (10 + (1 << 17)))
            self.words = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")

    def inside(self, stage):
        return self.words[STAGES.index(stage)] > 0

    def signals_begun(self):
        return self.words[6]

    def signals_returned(self):
        return self.words[7]

    def stalled(self):
        return self.words[8] > 0

    def returned(self):
        """From each lane that has begun, to its calls that have returned."""
        return dict(enumerate(self.words[10:10 + self.words[9]].tolist()))


class Subject:
    """Any other attribute is a step, which returns its answer."""

    def __init__(self, process):
        self.process = process
        self.pid = self.receive()

    def send(self, *words):
        try:
            self.process.stdin.write("\t".join(map(str, words)).encode() + b"\n")
        except BrokenPipeError:
            raise Died(self.process.stderr.read()) from None

    def receive(self):
        if not select.select([self.process.stdout], [], [], TIMEOUT)[0]:
            raise TimeoutError("the subject hangs")
        line = self.process.stdout.readline()
        if not line:
            raise Died(self.process.stderr.read())
        return json.loads(line)

    def attempt(self, *words):
        """For a call of the library: its errno, and evlog_error()."""
        self.send(*words)
        return self.receive()

    def __getattr__(self, step):
        def take(*words):
            answer = self.attempt(step, *words)
            if step in ("open", "flush", "close", "describe") and answer[0]:
                raise AssertionError(answer)
            return answer
        return take

    def finish(self, step="exit", status=0):
        """Ends it with a step, or waits for its end. Returns what it wrote to stderr."""
        if step:
            self.send(step)
        self.process.wait(TIMEOUT)
        complaints = self.process.stderr.read().decode()
        if self.process.returncode != status:
            raise AssertionError(f"status {self.process.returncode}: {complaints}")
        return complaints

    def kill(self):
        self.process.kill()
        self.finish(None, -signal.SIGKILL)

    def stopped(self):
        return stopped(self.process)

    def status(self, key, task=None):
        """A line of its /proc/PID/status, without the key or a unit."""
        text = Path(f"/proc/{self.pid}/task/{task or self.pid}/status").read_text()
        return re.search(rf"^{key}:\s*(\S+)", text, re.MULTILINE)[1]

    def tasks(self):
        return running_threads(self.pid)

    def peak_memory(self):
        return int(self.status("VmHWM")) << 10


def parse_audit(text):
    *lanes, totals = map(json.loads, text.splitlines())
    audit = SimpleNamespace(**totals, lanes={lane["lane"]: SimpleNamespace(**lane)
                                             for lane in lanes})
    assert len(audit.lanes) == len(lanes), "a thread has two timelines"
    audit.read = sum(lane["read"] for lane in lanes)
    return audit


class FaultTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.ledger = Ledger(self.new_folder() / "ledger")

    def subject(self, program="subject", through=(), **environment):
        environment = {"LEDGER": str(self.ledger.path), **environment}
        return Subject(self.start(*through, PROGRAMS / program, env=environment, bufsize=0))

    def tracing(self, options="", path=TRACE, **arguments):
        """A subject that has opened its trace."""
        subject = self.subject(**arguments)
        subject.open(path, options)
        return subject

    def files(self, folder="."):
        return sorted(os.listdir(self.folder / folder))

    def size(self, name):
        return (self.folder / name).stat().st_size

    def kills_of_the_next_open(self):
        """Kills an open at each of its steps in turn, each time from the files as they are now."""
        left = {name: (self.folder / name).read_bytes() for name in self.files()}
        for calls in itertools.count(1):
            for name in self.files():
                (self.folder / name).unlink()
            for name, content in left.items():
                (self.folder / name).write_bytes(content)
            subject = self.subject()
            subject.doom_at_call(calls)
            try:
                subject.open(TRACE)
                break
            except Died:
                subject.finish(None, -signal.SIGKILL)
            yield
        self.assertGreater(calls, 8)
        subject.kill()

    def fifo(self):
        """Makes the trace's path a FIFO, and returns its reading end."""
        os.mkfifo(self.folder / TRACE)
        reader = open(os.open(self.folder / TRACE, os.O_RDONLY | os.O_NONBLOCK), "rb")
        os.set_blocking(reader.fileno(), True)
        self.addCleanup(reader.close)
        return reader

    def audit(self, path=TRACE, status="complete"):
        """Checks the trace's events and its status, unless that is None."""
        audit = parse_audit(self.run_program(PROGRAMS / "audit", path).stdout)
        if status:
            self.assertEqual((audit.status, audit.missing), (status, 0), audit.remark)
        return audit

    def assert_accounted(self, audit, lanes=None, turned_away=False):
        """Read + dropped = emitted, for the given lanes or for all, and no others are there.

        A lane that has no event left to be known by counts in the sum alone. With `turned_away`,
        so do the events of a thread from before it was let into the trace.
        """
        returned = self.ledger.returned()
        lanes = returned.keys() if lanes is None else set(lanes)
        self.assertLessEqual(audit.lanes.keys(), lanes)
        for number, lane in audit.lanes.items():
            self.assertEqual(lane.next, returned[number], lane)
            self.assertTrue(turned_away or lane.first == 0, lane)
        self.assertEqual(audit.unplaced, sum(audit.lanes[n].first if n in audit.lanes
                                             else returned[n] for n in lanes))

    def assert_whole(self, path=TRACE, status="complete", lanes=None):
        """Every event of those lanes, or of all, is in the trace."""
        audit = self.audit(path, status)
        self.assertEqual(audit.losses, {})
        self.assert_accounted(audit, lanes)
        return audit

    def assert_kept(self, audit, owed=None, since=None, aged=False):
        """For threads that were busy: each lane has all of its events up to `owed`.

        `owed` and `since` are readings of the ledger, by default from its end and its start. A call
        that was in progress at either may be there or not. With `aged`, only the newest must be.
        """
        returned = self.ledger.returned()
        self.assertFalse(audit.losses.keys() - {"interrupted by a signal"})
        for number, lane in audit.lanes.items():
            self.assertLessEqual(lane.next, returned[number] + 1, lane)
        for number, end in (returned if owed is None else owed).items():
            start = since[number] + 1 if since and number in since else 0
            lane = audit.lanes.get(number)
            if lane:
                self.assertGreaterEqual(lane.next, end, lane)
                self.assertTrue(aged or lane.first <= start, (lane, start))
            elif not aged:
                # An end alone does not tell its lane.
                self.assertLessEqual(end - start, min(audit.unplaced, 1), f"lane {number} is gone")
