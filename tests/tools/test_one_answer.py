"""Disorderly events of every kind get one answer from every tool: that of a plain model."""
import json
import random
import re
import unittest
from collections import Counter, defaultdict, namedtuple

from evlog_test import SANITIZED, Exact, ToolTest
from exact_trace import words
from test_convert_viewers import decode

SEEDS = range(6 if SANITIZED else 25)
LOCKS = {"lock-a": 0x10, "lock-b": 0x20, "lock-c": 0x30}
OPENERS = {"begin": "phase", "lock-wait": "lock-wait", "call-begin": "call", "task-begin": "task"}

# How it ended: by its "own" end, with "none", or at a "loss".
Span = namedtuple("Span", "what name start end ending")


class ModelThread:
    """Writes rows to a thread, and pairs them by the rules in the reader's manual."""

    def __init__(self, model, thread):
        self.model, self.thread = model, thread
        self.phases, self.waits, self.holds, self.calls = [], [], [], []

    def close(self, what, items, time, ending, keep=0):
        while len(items) > keep:
            name, start, *resumed = items.pop()
            self.model.spans.append(Span(what, name, start, time, "loss" if resumed else ending))

    def close_all(self, time, ending):
        for what, items in [("phase", self.phases), ("lock-wait", self.waits),
                            ("hold", self.holds), ("call", self.calls)]:
            self.close(what, items, time, ending)

    def begin(self, time, pick):
        self.phases.append((pick(["alpha", "beta", "gamma"]), time))
        self.thread.begin(time, self.phases[-1][0])

    def end(self, time, pick):
        name = pick(["alpha", "beta", "gamma", *[phase[0] for phase in self.phases[-1:]] * 6])
        self.thread.end(time, name)
        depths = [depth for depth, phase in enumerate(self.phases) if phase[0] == name]
        if depths:
            self.close("phase", self.phases, time, "none", keep=depths[-1] + 1)
            self.close("phase", self.phases, time, "own", keep=depths[-1])

    def lock(self, time, pick):
        name = pick([*LOCKS, *[wait[0] for wait in self.waits] * 3])
        stage = pick(["wait", "wait", "acquired", "acquired", "failed", "released", "released"])
        if stage == "released":
            self.thread.lock_released(time, LOCKS[name])
            held = [hold for hold in self.holds if hold[0] == name]
            if held:
                self.holds.remove(held[-1])
                self.close("hold", held[-1:], time, "own")
            return
        self.thread.lock(time, stage, name, LOCKS[name])
        if stage == "wait":
            self.close("lock-wait", self.waits, time, "none")
            self.waits.append((name, time))
        elif self.waits and self.waits[0][0] == name:
            self.close("lock-wait", self.waits, time, "own")
        if stage == "acquired":
            # Only the outermost acquisition of a lock counts as a hold.
            nested = any(hold[0] == name for hold in self.holds)
            self.holds.append((name, time, "nested") if nested else (name, time))

    def call(self, time, pick):
        if pick([True, False]):
            self.calls.append((pick(["read", "poll"]), time))
            self.thread.call_begin(time, self.calls[-1][0], 1)
        else:
            self.thread.call_end(time, pick([0, 11]))
            self.close("call", self.calls, time, "own", keep=max(len(self.calls) - 1, 0))

    def task(self, time, pick):
        stage, key = pick(["begin", "step", "end"]), (pick(["job", "fetch"]), pick([1, 2]))
        tasks = self.model.tasks
        self.thread.task(time, stage, *key)
        if stage != "step" and key in tasks:
            self.close("task", [tasks.pop(key)], time, "own" if stage == "end" else "none")
        if stage == "begin":
            tasks[key] = key[0], time

    def other(self, time, pick):
        pick([lambda: self.thread.emit(time, "note", b"x"),
              lambda: self.thread.counter(time, "depth", time % 7),
              lambda: self.thread.printf(time, "step %d", time),
              lambda: self.thread.alloc(time, "malloc", 0x100 * pick([1, 2]), 8, 16),
              lambda: self.thread.free(time, "malloc", 0x100 * pick([1, 2])),
              lambda: self.thread.memory(time, 4096, 8192),
              lambda: self.thread.emit(time, "note").new_block()])()

    def lose(self, time, _):
        resumed = [(phase[0], time, "resumed") for phase in self.phases]
        self.thread.lost(time, 3)
        self.close_all(time, "loss")
        self.phases = resumed
        self.model.tasks = {key: (*task[:2], "lost") for key, task in self.model.tasks.items()}


class Model:
    def __init__(self, seed):
        chance = random.Random(seed)
        self.trace, self.spans, self.tasks = Exact(), [], {}
        self.status = 3 if seed % 3 == 0 else 0
        threads = [ModelThread(self, self.trace.thread(f"t{n}").emit(0, "note")) for n in range(3)]
        steps = [ModelThread.begin, ModelThread.end, ModelThread.lock, ModelThread.lock,
                 ModelThread.call, ModelThread.task, ModelThread.other]
        time = 0
        for number in range(1, 700):
            time += chance.choice([1, 40, 900, 20_000])
            step = ModelThread.lose if self.status and number % 150 == 0 else chance.choice(steps)
            step(chance.choice(threads), time, chance.choice)
        time += 1
        for thread in threads:
            thread.thread.emit(time, "note")
            thread.close_all(time, "none")
        threads[0].close("task", list(self.tasks.values()), time, "none")

    def select(self, *whats, endings=("own", "none", "loss")):
        return [span for span in self.spans if span.what in whats and span.ending in endings]

    def slices(self, *whats, **options):
        return sorted(span[:4] for span in self.select(*whats, **options))

    def figures(self, what, combine, endings):
        by_name = defaultdict(list)
        for span in self.select(what, endings=endings):
            by_name[span.name].append(span.end - span.start)
        return {name: combine(durations) for name, durations in by_name.items()}


def pair_slices(marks):
    """`marks` are (track, time, category, name), with no name at an end."""
    stacks, slices = defaultdict(list), []
    for track, time, category, name in marks:
        if name is None:
            slices.append((*stacks[track].pop(), time))
        else:
            stacks[track].append((category, name, time))
    assert not any(stacks.values()), "every slice ends"
    return sorted(slices)


class Exports(ToolTest):
    def chrome(self, path, status=0):
        text = self.tool("convert", "--format", "chrome", path, status=status).stdout
        return pair_slices(
            ((event["tid"], str(event.get("id2"))), int(event["ts"].replace(".", "")), event["cat"],
             event["name"] if event["ph"] in "Bb" else None)
            for event in json.loads(text, parse_float=str)["traceEvents"] if event["ph"] in "BbEe")

    def perfetto(self, path, status=0):
        data = self.tool("convert", "--format", "perfetto", path, binary=True, status=status).stdout
        texts, marks = {}, []
        for packet in map(decode, decode(data)[1]):
            for items in (items for data in packet.get(12, []) for items in decode(data).values()):
                texts.update((item[1][0], item[2][0].decode()) for item in map(decode, items))
            marks += [(event[11][0], packet[8][0], *([texts[event[3][0]], texts[event[10][0]]]
                                                     if event[9] == [1] else [None, None]))
                      for event in map(decode, packet.get(11, [])) if event[9] in ([1], [2])]
        return pair_slices(marks)

    def otlp(self, path, status=0):
        """The spans that have no mark of a flaw."""
        lines = self.tool("convert", "--format", "otlp", path, status=status).stdout.splitlines()
        zero = self.summary(path, status=status)["processes"][0]["start_date_ns"]
        return sorted(
            ("task" if "events" in span else "phase", span["name"],
             int(span["startTimeUnixNano"]) - zero, int(span["endTimeUnixNano"]) - zero)
            for line in lines for resource in json.loads(line)["resourceSpans"]
            for span in resource["scopeSpans"][0]["spans"]
            if not any(item["key"].startswith("evlog.") for item in span["attributes"]))

    def page(self, path, status=0):
        """The (name, start, end) of what the page draws, by the kind of track."""
        page = self.tool("summary", "--format", "html", path, status=status).stdout
        timeline = json.loads(re.search(r'id="data".*?>(.*?)</script>', page, re.S)[1])["timeline"]
        drawn = defaultdict(list)
        for track in (track for lane in timeline["bands"] for track in lane.get("tracks", [])):
            numbers, start = iter(track["spans"]), 0
            for delta, length, name, flags in zip(numbers, numbers, numbers, numbers):
                self.assertFalse(flags & 1 << 8, "the trace is small enough to have no groups")
                if flags & 1 << 10:
                    next(numbers)
                start += delta
                drawn[track["kind"]].append((timeline["strings"][name], start, start + length))
        return drawn


class OneAnswer(Exports):
    def models(self):
        for seed in SEEDS:
            model = Model(seed)
            yield seed, model, self.write(model.trace)

    def assert_summary(self, model, path):
        summary = self.summary(path, status=model.status)
        timed = "own", "none"
        for rows, key, expected in [
            ("locks", "wait_ns", model.figures("lock-wait", sum, timed)),
            ("locks", "max_wait_ns", model.figures("lock-wait", max, timed)),
            ("locks", "hold_ns", model.figures("hold", sum, timed)),
            ("calls", "total_ns", model.figures("call", sum, timed)),
            ("calls", "calls", model.figures("call", len, (*timed, "loss"))),
            ("tasks", "total_ns", model.figures("task", sum, ["own"])),
            ("tasks", "unclosed", model.figures("task", len, ["none", "loss"])),
            ("phases", "max_ns", model.figures("phase", max, ["own"])),
        ]:
            self.assertEqual({row["name"]: row[key] for row in summary[rows] if row[key]}, expected,
                             f"{rows} {key}")

    def test_the_summary_and_a_copy(self):
        for seed, model, path in self.models():
            with self.subTest(seed=seed):
                self.assert_summary(model, path)
                self.tool("convert", "--name", "*", path, "-o", "copy.evl", status=model.status)
                self.assert_summary(model, "copy.evl")

    def test_the_filters(self):
        for seed, model, path in self.models():
            # The begin of a resumed phase is not shown, and is the only one at the time of a loss.
            losses = {event["time_ns"] for event in self.events("--kind", "lost", path,
                                                                status=model.status)}
            spans = [span for span in model.select(*OPENERS.values()) if span.start not in losses]
            limit = sorted(span.end - span.start for span in spans)[len(spans) // 2]
            for option, expected in [
                (["--min-duration", f"{limit}ns"], [s for s in spans if s.end - s.start >= limit]),
                (["--where", f"duration<{limit}"],
                 [s for s in spans if s.end - s.start < limit and s.ending == "own"]),
            ]:
                with self.subTest(seed=seed, option=option):
                    self.assertEqual(
                        sorted((OPENERS[event["kind"]], event["name"], event["time_ns"])
                               for event in self.events(*option, path, status=model.status)
                               if event["kind"] in OPENERS),
                        sorted(span[:3] for span in expected))

    def test_the_exports(self):
        for seed, model, path in self.models():
            with self.subTest(seed=seed):
                slices = model.slices("phase", "lock-wait", "call")
                self.assertEqual(self.chrome(path, model.status), slices)
                self.assertEqual(self.perfetto(path, model.status), slices)
                self.assertEqual(self.otlp(path, model.status),
                                 model.slices("phase", "task", endings=["own"]))

    def test_folded_stacks(self):
        for seed, model, path in self.models():
            lines = self.tool("convert", "--format", "folded", "--weight", "elapsed", path,
                              status=model.status).stdout.splitlines()
            totals = Counter()
            for stack, weight in (line.rsplit(" ", 1) for line in lines):
                for name in stack.split(";"):
                    totals[name] += int(weight)
            del totals["(no phase)"]
            self.assertEqual(totals, model.figures("phase", sum, ("own", "none", "loss")), seed)

    def test_the_page(self):
        for seed, model, path in self.models():
            # Where something ran into a loss, the page may draw its end anywhere before that.
            lossy = {span.start for span in model.select("lock-wait", "call", endings=["loss"])}
            tracks = [sorted(span for span in spans if span[1] not in lossy)
                      for _, spans in sorted(self.page(path, model.status).items())]

            def drawn(*names):
                return [spans for spans in tracks if spans and spans[0][0] in names]

            def expected(what):
                return [span[1:] for span in model.slices(what) if span[2] not in lossy]

            with self.subTest(seed=seed):
                self.assertEqual(sorted(sum(drawn("alpha", "beta", "gamma"), [])),
                                 expected("phase"))
                # Holds have the names of their locks too, and come on a later track.
                self.assertEqual(drawn(*LOCKS)[0], expected("lock-wait"))
                # Of calls that nest deeply, it leaves out those in the middle.
                self.assertLessEqual(set(sum(drawn("read", "poll"), [])), set(expected("call")))
                self.assertTrue(drawn("read", "poll"))


class CrossedScopes(Exports):
    def test_each_has_its_own_duration(self):
        """One is set aside on its own thread. The other moves, and its thread never notices."""
        trace = Exact()
        first, second = trace.thread("first"), trace.thread("second")
        first.begin(100, "request").begin(200, "request")
        first.row(300, "mark", None, words(129)).row(300, "end").row(300, "end")
        first.row(1200, "late_end", "request", words(1000, 1)).begin(2000, "request").exit(9000)
        second.row(7000, "late_end", "request", words(5000, 1))
        path = self.write(trace)
        self.tool("convert", "--name", "*", path, "-o", "copy.evl")
        for path in path, "copy.evl":
            self.assertEqual([(event["duration_ns"], event.get("crossed"))
                              for event in self.events("--kind", "end", path)],
                             [(200, None), (1000, True), (5000, True)])
            self.assertNotIn("unclosed", self.tool("dump", path).stdout)
            slow = self.events("--min-duration", "900ns", "--kind", "end", path)
            self.assertEqual([event["duration_ns"] for event in slow], [1000, 5000])
            self.assertEqual(self.otlp(path), [("phase", "request", 100, 300),
                                               ("phase", "request", 200, 1200),
                                               ("phase", "request", 2000, 7000)])
            for slices in self.chrome(path), self.perfetto(path):
                self.assertEqual([span[2:] for span in slices if span[0] == "crossed"],
                                 [(200, 1200), (2000, 7000)])
            phase, = self.summary(path)["phases"]
            self.assertEqual([phase[key] for key in ("count", "unclosed", "min_ns", "max_ns")],
                             [3, 0, 200, 5000])


if __name__ == "__main__":
    unittest.main()
