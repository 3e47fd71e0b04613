"""evlog-convert to OpenTelemetry's JSON."""
import json
import math
import struct
import unittest

import samples
from evlog_test import Exact, ToolTest
from exact_trace import START_DATE_NS

SPAN_KEYS = {"traceId", "spanId", "name", "kind", "startTimeUnixNano", "endTimeUnixNano",
             "attributes"}
OPTIONAL_SPAN_KEYS = {"parentSpanId", "events", "droppedEventsCount", "links"}
VALUE_TYPES = {"stringValue": str, "intValue": str, "boolValue": bool,
               "doubleValue": (int, float, str)}


def every_type():
    trace = Exact().describe("p", "u64 big, f64 nan, f32 half, i8 low, bool yes, ptr at, u8 rest[]")
    trace.thread().phase(0, 1, "p", struct.pack("<Qdfb?2xQB", 2**64 - 1,
                                                math.nan, 0.5, -128, True, 16, 255))
    return trace


def huge_fields():
    trace = Exact().describe("p", "u32 id, i8 many[]")
    trace.thread().phase(0, 1, "p", bytes(65_536))
    return trace


def long_task():
    trace = Exact()
    thread = trace.thread().task(0, "begin", "job", 1)
    for time in range(200):
        thread.task(time, "step", "job", 1)
    thread.task(200, "end", "job", 1)
    return trace


class Otlp(ToolTest):
    def requests(self, *arguments, **options):
        text = self.tool("convert", "--format", "otlp", *arguments, **options).stdout
        self.assert_safe_text(text)
        return [json.loads(line) for line in text.splitlines()]

    def attributes(self, owner):
        found = {}
        for attribute in owner["attributes"]:
            (kind, value), = attribute["value"].items()
            self.assertIsInstance(value, VALUE_TYPES[kind])
            self.assertNotIn(attribute["key"], found)
            found[attribute["key"]] = int(value) if kind == "intValue" else value
        return found

    def spans_of(self, request):
        """Checks each span's structure, and gives it plain attributes and times."""
        for resource in request["resourceSpans"]:
            (scope,), process = resource["scopeSpans"], self.attributes(resource["resource"])
            self.assertEqual(scope["scope"]["name"], "evlog")
            for span in scope["spans"]:
                self.assertEqual(set(span) - OPTIONAL_SPAN_KEYS, SPAN_KEYS)
                self.assertRegex(span["traceId"], r"\A(?!0+\Z)[0-9a-f]{32}\Z")
                self.assertRegex(span["spanId"], r"\A(?!0+\Z)[0-9a-f]{16}\Z")
                times = [int(span[f"{edge}TimeUnixNano"], 10) - START_DATE_NS
                         for edge in ("start", "end")]
                yield {**span, **process, **self.attributes(span), "times": times}

    def spans(self, *arguments, **options):
        return [span for request in self.requests(*arguments, **options)
                for span in self.spans_of(request)]

    def test_phases_and_a_task(self):
        parse, job, request = self.spans(self.write(samples.every_kind()))
        self.assertEqual([(span["name"], span["times"]) for span in (parse, job, request)], [
            ("parse", [2000, 43_000]), ("job", [1500, 57_000]), ("request", [1000, 1_500_001_000])])
        self.assertEqual((parse["traceId"], parse["parentSpanId"]),
                         (request["traceId"], request["spanId"]))
        self.assertNotIn("parentSpanId", request)
        self.assertEqual([request[key] for key in ("id", "thread.name", "service.name",
                                                   "process.pid")], [7, "main", "demo", 100])
        self.assertEqual([(e["name"], self.attributes(e)["thread.name"]) for e in job["events"]],
                         [("task-begin", "main"), ("task-step", "worker"), ("task-end", "worker")])
        self.assertEqual(job["links"], [{key: request[key] for key in ("traceId", "spanId")}])

    def test_counts_and_durations_equal_the_summarys(self):
        paths = [self.write(samples.random_trace(n, pid=n), f"{n}.evl") for n in (10, 20)]
        spans, summary = self.spans(*paths), self.summary(*paths)
        self.assertEqual(len({span["spanId"] for span in spans}), len(spans))
        self.assertEqual({span["process.pid"] for span in spans}, {10, 20})
        for row in summary["phases"]:
            times = [span["times"] for span in spans if span["name"] == row["name"]]
            self.assertEqual((len(times), sum(end - start for start, end in times)),
                             (row["count"], row["total_ns"]))
        jobs, (row,) = [span for span in spans if span["name"] == "job"], summary["tasks"]
        self.assertEqual((len(jobs), sum("evlog.unclosed" in job for job in jobs)),
                         (row["count"], row["unclosed"]))

    def test_no_span_reaches_across_a_loss(self):
        trace = samples.flawed()
        thread = trace.thread().task(5, "begin", "job", 1)
        thread.task(7, "step", "job", 1).task(99, "end", "job", 1)
        spans = self.spans(self.write(trace), status=3)
        self.assertEqual(sorted((*span["times"], *(key for key in span if key.startswith("evlog.")))
                                for span in spans),
                         [(5, 7, "evlog.unclosed"), (20, 40), (30, 40, "evlog.unclosed"),
                          (50, 60, "evlog.unclosed"), (60, 80, "evlog.resumed"),
                          (90, 100, "evlog.unclosed")])

    def test_values_that_need_care(self):
        span, = self.spans(self.write(every_type()))
        self.assertEqual([span[key] for key in ("big", "nan", "half", "low", "yes", "at", "rest")],
                         [str(2**64 - 1), "NaN", 0.5, -128, True, "0x10", "ff"])

    def test_a_task_keeps_its_first_steps_and_its_end(self):
        span, = self.spans(self.write(long_task()))
        self.assertEqual((len(span["events"]), span["droppedEventsCount"]), (128, 74))
        self.assertEqual(span["events"][-1]["name"], "task-end")

    def test_no_line_is_too_long_for_a_collector(self):
        trace = huge_fields()
        thread = trace.thread()
        for time in range(5000):
            thread.phase(time, time + 1, "short" if time % 50 else "\x01" * 4000)
        path = self.write(trace)
        for options in [], ["--batch", 100_000]:
            result = self.tool("convert", "--format", "otlp", *options, path)
            lines = result.stdout.splitlines()
            self.assertLess(max(map(len, lines)), 1 << 20)
            self.assertEqual("post each line" in result.stderr, not options)
            spans = [span for line in lines for resource in json.loads(line)["resourceSpans"]
                     for span in resource["scopeSpans"][0]["spans"]]
            self.assertEqual(len(spans), 5001)
            self.assertEqual([span["droppedAttributesCount"] for span in spans
                              if "droppedAttributesCount" in span], [1])
        self.assertEqual(len(self.requests(path, "--batch", "all")), 1)

    def test_batches(self):
        trace = self.write(samples.every_kind())
        for batch, sizes in (1, [1, 1, 1]), (2, [2, 1]), (3, [3]):
            batches = [list(self.spans_of(r)) for r in self.requests(trace, "--batch", batch)]
            self.assertEqual(list(map(len, batches)), sizes)
            self.assertEqual(sum(batches, []), self.spans(trace))

    def test_no_spans(self):
        self.assertEqual(self.requests(self.write(Exact())), [{"resourceSpans": []}])
        self.assertIn("no spans", self.tool("convert", "trace.evl", "-o", "out.otlp").stderr)

    def test_hostile_names(self):
        names = [span["name"] for span in self.spans(self.write(samples.hostile()))]
        self.assertEqual(names[::2], [name.decode(errors="backslashreplace") or "(no name)"
                                      for name in samples.HOSTILE_NAMES])


if __name__ == "__main__":
    unittest.main()
