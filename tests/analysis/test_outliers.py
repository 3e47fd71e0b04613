"""The finding that says what the slowest 1% of a phase have in common."""
import random
import struct
import unittest
from types import SimpleNamespace

from evlog_test import Exact, ToolTest

US = 1000


def server(seed, count, plant=None):
    """Requests with long-tailed noise. `plant` may add to a request's time in one of its steps."""
    chance = random.Random(seed)
    trace = Exact().describe("request", "u32 id,u32 size,u8 op,char peer[3]")
    threads = [trace.thread(f"worker-{i}").cpu(0, 0) for i in range(4)]
    asleep = [0] * len(threads)
    for number in range(count):
        it = SimpleNamespace(worker=chance.randrange(4), op=chance.randrange(30), own=0, inner=0,
                             size=chance.randrange(10_000), lock=0, call=0, sleep=0,
                             peer=b"p%02d" % chance.randrange(40), is_rare=chance.random() < 0.02)
        if plant:
            plant(it)
        thread, noise = threads[it.worker], int(30 * US * chance.lognormvariate(0, 0.8))
        payload = struct.pack("<IIB3s", number, it.size, it.op, it.peer)
        thread.begin(thread.last_ns, "request", payload).begin(thread.last_ns, "query")
        if it.inner:
            thread.phase(thread.last_ns, thread.last_ns + it.inner, "compact")
        if it.lock:
            thread.lock(thread.last_ns, "wait", "table", 1)
            thread.lock(thread.last_ns + it.lock, "acquired", "table", 1)
            thread.lock_released(thread.last_ns, 1)
        if it.call:
            thread.call_begin(thread.last_ns, "fsync", 1).call_end(thread.last_ns + it.call)
        asleep[it.worker] += it.sleep
        now = thread.last_ns + noise + it.own + it.sleep
        thread.cpu(now, now - asleep[it.worker]).end(now, "query").end(now, "request")
    return trace


def slow_if(condition, step="own"):
    return lambda it: setattr(it, step, 2000 * US * condition(it))


class OutlierTest(ToolTest):
    def sentence(self, trace):
        findings = self.summary(self.write(trace))["findings"]
        return " ".join(finding["text"] for finding in findings if finding["kind"] == "outlier")

    def causes(self, trace):
        outliers = self.summary(self.write(trace))["outliers"]
        return [row for row in outliers if row["name"] == "request"]

    def test_planted_causes_are_named_and_nothing_else(self):
        cases = [
            (slow_if(lambda it: it.op == 7), "value", "op", "7"),
            (slow_if(lambda it: it.op == 29), "value", "op", "29"),
            (slow_if(lambda it: it.peer == b"p13"), "value", "peer", "p13"),
            (slow_if(lambda it: it.size >= 9700), "above", "size", r"97\d\d"),
            (slow_if(lambda it: it.size < 300), "below", "size", r"\d\d?"),
            (slow_if(lambda it: 4000 <= it.size < 4300), "between", "size", r"40\d\d"),
            (slow_if(lambda it: it.worker == 2 and it.is_rare or it.worker == 2 and it.op < 2),
             "thread", "worker-2", "102"),
            (slow_if(lambda it: it.is_rare, "inner"), "phase", "compact", None),
            (slow_if(lambda it: it.is_rare, "lock"), "lock", "table", None),
            (slow_if(lambda it: it.is_rare, "call"), "call", "fsync", None),
            (slow_if(lambda it: it.is_rare, "sleep"), "off-cpu", None, None),
        ]
        for seed, (plant, cause, subject, value) in enumerate(cases):
            with self.subTest(f"{cause} {subject}"):
                found = [row for row in self.causes(server(seed, 3000, plant))
                         if cause != "thread" or row["subject"] != "op"]
                self.assertEqual([(row["cause"], row["subject"]) for row in found],
                                 [(cause, subject)])
                self.assertRegex(str(found[0]["value"]), f"^{value}$")
                self.assertGreater(found[0]["slow_share"], 0.9)

    def test_the_sentence(self):
        sentence = self.sentence(server(1, 3000, slow_if(lambda it: it.op == 7, "lock")))
        self.assertRegex(
            sentence, r"^request: the slowest 1% take about 2\.0\d ms, and 100% of them have op=7, "
            r"against 2\.\d% of the rest; 100% of them mostly wait for the lock table, against "
            r"2\.\d% of the rest$")

    def test_a_few_hundred_phases_are_enough(self):
        self.assertIn("op=7", self.sentence(server(3, 400, slow_if(lambda it: it.op == 7))))

    def test_noise_is_met_with_silence(self):
        spoken = [seed for seed in range(100)
                  if self.sentence(server(seed, (250, 600, 1500)[seed % 3],
                                          slow_if(lambda it: it.is_rare) if seed % 2 else None))]
        self.assertLessEqual(len(spoken), 2, spoken)


if __name__ == "__main__":
    unittest.main()
