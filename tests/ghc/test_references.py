"""Real eventlogs, against the decodings of haskell/ghc-events and the runtime's own statistics."""
import collections
import re
import unittest

from eventlog import EventlogTest
from evlog_test import SHARED

FOLDER = SHARED / "ghc"

# A line of a reference, and the kind and name of its event. A group is the field of that name, or
# else that key of the event. In a pattern, <name> stands for a group that takes a word.
LINES = [
    (r"event block: cap <cap>, end time: <end_ns>", "message", "event block"),
    (r"created capset <set> of type \w+", "message", "create capability set"),
    (r"deleted capset <set>", "message", "delete capability set"),
    (r"created cap <cap>", "message", "create capability"),
    (r"deleted cap <cap>", "message", "delete capability"),
    (r"assigned cap <cap> to capset <set>", "message", "add capability to set"),
    (r"removed cap <cap> from capset <set>", "message", "remove capability from set"),
    (r"capset 1: wall clock time <seconds>s <ns>ns .*", "message", "wall clock time"),
    (r"capset 0: pid <pid>", "message", "process id"),
    (r"capset 0: parent pid <pid>", "message", "parent process id"),
    (r'capset 0: RTS version "(?P<version>.*)"', "message", "runtime version"),
    (r"capset 0: args: .*", "message", "program arguments"),
    (r"task <task> created on cap <cap> with OS kernel thread <os_thread>", "message",
     "create task"),
    (r"task <task> deleted", "message", "delete task"),
    (r"creating thread <thread>", "message", "create thread"),
    (r"running thread <thread>", "begin", "mutator"),
    (r"stopping thread <thread> \(thread finished\)", "message", "stop: finished"),
    (r"starting GC", "begin", "GC"),
    (r"finished GC", "end", "GC"),
    (r"GC working", "message", "GC working"),
    (r"GC idle", "message", "GC idle"),
    (r"GC done", "message", "GC done"),
    (r"all caps stopped for GC", "message", "GC sync"),
    (r"GC stats for heap capset 0: generation <generation>, <copied> bytes copied, <slop> bytes "
     r"slop, <fragmentation> bytes fragmentation, <threads> par threads, <max_copied> bytes max "
     r"par copied, <total_copied> bytes total par copied, <balanced_copied> bytes balanced .*",
     "message", "GC statistics"),
    (r"heap stats for heap capset 0: generations <generations>, <max_heap> bytes max heap size, "
     r"<allocation_area> bytes alloc area size, <megablock> bytes mblock size, <block> bytes .*",
     "message", "heap parameters"),
    (r"allocated on heap capset 0: <value> total bytes till now", "counter", "heap allocated"),
    (r"size of heap capset 0: <value> bytes", "counter", "heap size"),
    (r"blocks size of heap capset 0: <value> bytes", "counter", "heap blocks size"),
    (r"live data in heap capset 0: <value> bytes", "counter", "heap live"),
    (r"memory returned \(mblocks\): current\(<current>\) needed\(<needed>\) returned\(<returned>\)",
     "message", "return megablocks"),
    (r"concurrent mark began", "begin", "GC concurrent mark"),
    (r"concurrent mark ended: marked <objects> objects", "message", "GC concurrent mark"),
    (r"post-mark synchronization began", "begin", "GC concurrent sync"),
    (r"post-mark synchronization ended", "end", "GC concurrent sync"),
    (r"concurrent sweep began", "begin", "GC concurrent sweep"),
    (r"concurrent sweep ended", "end", "GC concurrent sweep"),
    (r"update remembered set flushed by <cap>", "message", "flush remembered set"),
    (r"nonmoving heap census <block_size>: <active_segments> active segments, <filled_segments> "
     r"filled segments, <live_blocks> live blocks", "message", "nonmoving census"),
    (r"(?P<text>.* nonmoving GC.*)", "message", "log message"),
    (r"start heap profiling <profile> at sampling period <interval_ns> .*", "message",
     "heap profile"),
    (r"start heap prof sample <era> at time <time_ns>", "message", "heap census"),
    (r"heap prof sample <profile>, residency <bytes>, label <label>", "message", "heap sample"),
    (r"end prof sample <era>", "message", "heap census done"),
    (r"start time profiling, tick interval <interval_ns> \(ns\)", "message", "time profile"),
    (r"cost centre <id> \S+ in \S+ at (?P<source>\S+)( CAF)?", "message", "cost centre"),
    (r"cap no <cap>, prof sample <tick>, cost centre stack .*", "message", "time sample"),
    (r"Info Table: \w+:<closure>:<name> - (?P<source>.*)", "message", "info table"),
    (r"ticky counter definition \d+, arity: <arity>, def kinds: (?P<kinds>.*), "
     r"name: (?P<name>.*), itbl: \w+", "message", "ticky counter"),
    (r"binary message .*", "message", "user binary message"),
    (r"(?P<text>こんにちは)", "message", "user message"),
]
PATTERNS = [(re.compile(re.sub(r"(?<!P)<(\w+)>", r"(?P<\1>\\w+)", pattern)), kind, name)
            for pattern, kind, name in LINES]

# The second event of a record that gives two.
COMPANIONS = {("sample", ""), ("end", "mutator"), ("end", "GC concurrent mark")}


def reference_events(path):
    """The time, capability and text of each."""
    lines = path.read_text(encoding="utf-8", errors="replace").split("\nEvents:\n")[1]
    return re.findall(r"^(\d+): (?:cap (\d+): )?(.*)$", lines, re.MULTILINE)


@unittest.skipUnless(FOLDER.is_dir(), f"{FOLDER} is missing")
class References(EventlogTest):
    def check_line(self, unclaimed, time, cap, text):
        match, kind, name = next(((match, kind, name) for pattern, kind, name in PATTERNS
                                  if (match := pattern.fullmatch(text))), (None, None, None))
        self.assertTrue(match, f"no pattern for {text!r}")
        self.assertTrue(unclaimed[int(time), kind, name], f"nothing for {time}: {text}")
        event = unclaimed[int(time), kind, name].pop(0)
        values = {**event, **event.get("fields", {})}
        self.assertEqual({key: str(values[key]) for key in match.groupdict()}, match.groupdict())
        if not name.startswith("user"):
            self.assertEqual(event["thread"], f"cap {cap}" if cap else "runtime", text)

    def test_every_event_is_there_once_with_its_time_and_values(self):
        references = sorted(FOLDER.glob("public/*.reference"))
        self.assertTrue(references)
        for reference in references:
            with self.subTest(reference.name):
                unclaimed = collections.defaultdict(list)
                for event in self.events(reference.with_suffix("")):
                    unclaimed[event["time_ns"], event["kind"], event["name"]].append(event)
                for line in reference_events(reference):
                    self.check_line(unclaimed, *line)
                self.assertEqual([key for key, events in unclaimed.items()
                                  if events and key[1:] not in COMPANIONS], [])

    def test_each_converts_to_the_same_dump_and_summary(self):
        for path in sorted(FOLDER.glob("*/*.eventlog")):
            with self.subTest(path.name):
                self.assert_converts(path, status=3 if path.stem == "testlog-part" else 0)

    def test_the_cut_log_is_read_as_far_as_it_goes(self):
        path = FOLDER / "public" / "testlog-part.eventlog"
        self.assertGreater(len(self.events(path, status=3)), 400)
        self.assertEqual(self.summary(path, status=3)["status"], "truncated")

    def test_the_time_profile(self):
        path = FOLDER / "public" / "time-prof.eventlog"
        stacks = re.findall(r"cost centre stack (.*)", path.with_suffix(".eventlog.reference")
                            .read_text(encoding="utf-8"))
        first = self.summary(path)["cost_centres"][0]
        self.assertEqual((first["name"], first["source"], first["self_samples"]),
                         ("Main.fib", "Fib.hs:4:1-50",
                          sum(stack.startswith("1, ") for stack in stacks)))

    def test_the_summary_reproduces_the_runtimes_statistics(self):
        stats = (FOLDER / "work" / "work.stats").read_text()
        gc = self.summary(FOLDER / "work" / "work.eventlog")["gc"]

        def figure(pattern):
            return float(re.search(pattern, stats)[1].replace(",", ""))

        for key, words in [("allocated_bytes", "allocated"), ("copied_bytes", "copied"),
                           ("max_residency_bytes", "maximum residency"),
                           ("max_slop_bytes", "maximum slop")]:
            self.assertEqual(gc[key], figure(r"([\d,]+) bytes " + words), key)
        self.assertEqual(gc["residency_samples"], figure(r"(\d+) sample"))
        self.assertEqual(gc["max_heap_bytes"], figure(r"(\d+) MiB total") * 2**20)
        self.assertEqual(
            [(str(row["collections"]), str(row["parallel"]), f"{row['elapsed_ns'] / 1e9:.3f}",
              f"{row['max_pause_ns'] / 1e9:.4f}") for row in gc["generations"]],
            re.findall(r"(\d+) colls, +(\d+) par +\S+ +(\S+)s +\S+ +(\S+)s", stats))
        for key, row in [("elapsed_ns", "GC"), ("mutator_ns", "MUT"), ("total_ns", "Total")]:
            self.assertAlmostEqual(gc[key] / 1e9, figure(row + r" +time .*\( *(\S+)s"), delta=0.001)
        self.assertAlmostEqual(100 * gc["elapsed_productivity"], figure(r"(\S+)% of total elapsed"),
                               delta=0.5)

    def test_user_phases_of_a_real_run(self):
        build = self.phases(FOLDER / "work" / "work.eventlog")["build"]
        self.assertEqual((build["count"], build["unclosed"], build["unmatched"]), (300, 0, 0))


if __name__ == "__main__":
    unittest.main()
