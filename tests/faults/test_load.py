"""64 threads, with forks, signals, and opens and closes that race against their events.

By default it makes three traces, with threads that rest. With LOAD_SECONDS they run flat out.
"""
import itertools
import os
import time
import unittest

from evlog_test import SANITIZED
from subject import FaultTest

THREADS = 64
DEFAULT_BUFFER = 2 << 20
SECONDS = float(os.environ.get("LOAD_SECONDS", 0))
CPUS_AND_OPTIONS = [(8, "flush=5ms"), (2, "buffer=64K"), (1, "clock=monotonic,cpu-time=off")]


def count_signals(audit):
    return audit.others.get("signal", 0) + sum(audit.losses.values())


class Load(FaultTest):
    def one_trace(self, subject, options):
        """Makes and checks a trace and those of two children, and returns its audit."""
        signals_before = self.ledger.signals_returned()
        subject.open("trace.evl", options)
        since, signals_since = self.ledger.returned(), self.ledger.signals_begun()
        subject.forks(2)
        subject.churn(8, 80)
        subject.advance(800)
        subject.flush()
        owed, signals_owed = self.ledger.returned(), self.ledger.signals_returned()
        subject.close()
        signals_after = self.ledger.signals_begun()

        audit = self.audit()
        children = [len(since), len(since) + 1]
        self.assert_kept(audit, {lane: owed[lane] for lane in owed
                                 if lane < THREADS or lane > children[-1]}, since)
        signals = count_signals(audit)
        for path in self.folder.glob("trace.*.evl"):
            child = self.audit(path, None)
            self.assertEqual(child.status, ["complete", "recovered"][min(child.lanes) - len(since)])
            self.assert_accounted(child, [min(child.lanes)])
            children.remove(min(child.lanes))
            # The thread sanitizer hands a signal that it has put off to the child as well.
            signals += count_signals(child)
        self.assertGreaterEqual(signals, signals_owed - signals_since)
        self.assertLessEqual(signals, signals_after - signals_before)
        self.assertEqual(children, [])
        return audit

    def assert_none_twice(self, audit):
        for number, lane in audit.lanes.items():
            self.assertGreaterEqual(lane.first, self.reached.get(number, 0))
            self.reached[number] = lane.next

    def race(self, subject):
        """A sanitizer's own locks do not survive a fork while threads start."""
        subject.race(4, 0 if SANITIZED else 8)
        audits = [self.audit(path, None) for path in self.folder.glob("race-*.evl")]
        for audit in sorted(audits, key=lambda audit: audit.start_monotonic_ns):
            self.assert_kept(audit, {})
            self.assert_none_twice(audit)
            if audit.pid == subject.pid:
                self.assertEqual((audit.status, audit.missing), ("complete", 0))
            else:
                self.assertEqual((audit.read, audit.missing), (64, 0))

    def test_counts_are_exact_and_memory_is_flat(self):
        end = time.monotonic() + SECONDS
        subject = self.subject()
        if not SECONDS:
            subject.rest(16 if SANITIZED else 128)
        subject.start(THREADS)
        subject.pester()
        self.reached, idle_memory, events = {}, [], 0
        for cpus, options in itertools.cycle(CPUS_AND_OPTIONS):
            subject.cpus(cpus)
            audit = self.one_trace(subject, options)
            self.assert_none_twice(audit)
            self.race(subject)
            events += audit.read
            idle_memory.append(int(subject.status("RssAnon")) << 10)
            for path in self.folder.iterdir():
                path.unlink()
            if len(idle_memory) >= len(CPUS_AND_OPTIONS) and time.monotonic() > end:
                break
        subject.stop()
        peak = subject.peak_memory()
        self.assertEqual(subject.finish(), "")
        print(f"{len(idle_memory)} traces, {events} events, {self.ledger.signals_returned()} "
              f"signals; MiB after each close: {[size >> 20 for size in idle_memory]}, "
              f"at most {peak >> 20}")
        if not SANITIZED:
            self.assertLess(max(idle_memory), 16 << 20)
            self.assertLess(peak, THREADS * DEFAULT_BUFFER + (64 << 20))


if __name__ == "__main__":
    unittest.main()
