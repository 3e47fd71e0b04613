"""The span messages of the Haskell library opentelemetry, as phases."""
import json
import random
import struct
import unittest

from eventlog import EventlogTest, Log


def binary(action, serial, rest=b""):
    return b"OT\3" + struct.pack("<BQ", action, serial) + rest


class Spans(EventlogTest):
    def durations(self, path):
        return sorted((event["name"], event["duration_ns"]) for event in self.events(path)
                      if event["kind"] == "end")

    def test_both_forms_become_phases_and_spans(self):
        log = Log()
        block = log.block(0).run(1, 7).add(10, 181, binary(1, 1, b"type check"))
        block.user(20, "ot2 begin span 2 parse it").user(21, "ot2 set tag 2 file A B.hs")
        block.add(22, 181, binary(4, 2, b"note\0hello")).user(30, "ot2 end span 2")
        block.add(50, 181, binary(2, 1))
        path = self.save(log)
        self.assertEqual([(event["name"], event["fields"]) for event in
                          self.named(path, "span tag", "span event")],
                         [("span tag", {"span": 2, "key": "file", "value": "A B.hs"}),
                          ("span event", {"span": 2, "key": "note", "value": "hello"})])
        self.assertEqual(self.durations(path), [("parse it", 10), ("type check", 40)])
        request = json.loads(self.tool("convert", "--format", "otlp", path).stdout)
        scope, = request["resourceSpans"][0]["scopeSpans"]
        spans = {span["name"]: span for span in scope["spans"]}
        self.assertEqual(spans["parse it"]["parentSpanId"], spans["type check"]["spanId"])
        self.assert_converts(path)

    def test_spans_that_overlap_or_end_on_another_thread_keep_their_durations(self):
        choose, log, wanted, begun = random.Random(1), Log(), [], {}
        blocks = [log.block(cap).run(1, 7 + cap) for cap in range(3)]
        for step in range(1, 2000):
            block, time = choose.choice(blocks), step * 10_000
            if step < 1500 and (not begun or choose.random() < 0.5):
                begun[step] = choose.choice("ab")
                block.user(time, f"ot2 begin span {step} {begun[step]}")
            elif begun:
                serial = choose.choice(list(begun))
                wanted.append((begun.pop(serial), time - serial * 10_000))
                block.user(time, f"ot2 end span {serial}")
        path = self.save(log)
        self.assertEqual(self.durations(path), sorted(wanted))
        phases = self.phases(path)
        self.assertEqual([(phases[name]["count"], phases[name]["unclosed"]) for name in "ab"],
                         [(sum(own == name for own, _ in wanted), 0) for name in "ab"])
        self.assert_converts(path)

    def test_more_open_spans_than_a_thread_can_nest(self):
        log = Log()
        block = log.block(0)
        for serial in range(5000):
            block.user(serial, f"ot2 begin span {serial} job")
        for serial in range(5000):
            block.user(10_000 + serial, f"ot2 end span {serial}")
        self.assertEqual(self.durations(self.save(log)), [("job", 10_000)] * 5000)

    def test_what_is_no_span_stays_a_message(self):
        texts = ["ot2 end span 9", "ot2 begin span x y", "ot2 begin span 1", "ot2 set tag",
                 f"ot2 begin span {2**64} y", "ot2 set traceid 1 00ff"]
        log = Log()
        block = log.block(0).add(1, 181, b"OT\3\1\1").add(1, 181, binary(9, 1))
        for text in texts:
            block.user(2, text)
        self.assertEqual([event["name"] for event in self.events(self.save(log))[1:]],
                         ["user binary message"] * 2 + ["user message"] * len(texts))


if __name__ == "__main__":
    unittest.main()
