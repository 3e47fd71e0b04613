"""Debian's redis under redis-benchmark: the summary names what perf and heaptrack name.

Each run has a server of its own, on a free port of loopback.
"""
import os
import re
import signal
import unittest
from collections import Counter
from pathlib import Path

from evlog_test import TIMEOUT
from peers import heaptrack_stacks, sum_under, weight_under
from record_test import RECORD, RecordTest, needs, needs_tool, unsanitized
from test_servers import LOOPBACK, find_server, needs_server, reserve_port


@needs_tool
@unsanitized
@needs_server("redis-server")
@needs_server("redis-benchmark")
class Redis(RecordTest):
    def run_under(self, *tool, commands="set,get", requests=400_000):
        """Loads a server that the tool runs, asks it for all its keys, and shuts it down."""
        port = reserve_port(self)
        address = ["-h", LOOPBACK, "-p", port]
        server = self.start(*tool, find_server("redis-server"), "--bind", LOOPBACK, "--port", port,
                            "--save", "", "--loglevel", "warning", start_new_session=True)

        def is_listening():
            self.assertIsNone(server.poll(), "the server has ended")
            return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()

        try:
            self.wait_until(is_listening)
            self.run_program(find_server("redis-benchmark"), *address, "-q", "-t", commands,
                             "-n", requests, "-r", 1_000_000, "-P", 16)
            self.run_program(find_server("redis-cli"), *address, "keys", "*")
            self.run_program(find_server("redis-cli"), *address, "shutdown", "nosave")
            server.communicate(timeout=TIMEOUT)
            self.assertEqual(server.returncode, 0)
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)

    def recorded_under_load(self, **load):
        self.run_under(RECORD, "-q", "--", **load)
        return self.whole_summary()

    def test_the_summary_says_which_code(self):
        summary = self.recorded_under_load()
        findings = {row["kind"]: row["text"] for row in summary["findings"]}
        self.assertIn("dictFind", findings["function"])
        self.assertRegex(findings["memory"], r"\w+ via z\w*alloc\w* holds ")
        # A turn in which the server was kept off the CPU may have taken longer still.
        busiest = max(summary["stalls"], key=lambda stall: stall["sampled_ns"])
        self.assertGreater(sum_under(busiest["sites"], "keysCommand", "cpu_ns"),
                           busiest["sampled_ns"] / 2)
        self.assertIn("keysCommand" if busiest is summary["stalls"][0] else "stalled",
                      findings["stall"])
        self.assertEqual(sum(row["self_cpu_ns"] for row in summary["functions"]), summary["cpu_ns"])
        self.assertNotIn("libevlog", str([row["module"] for row in summary["functions"]]))
        self.assertLess(summary["sampling"]["not_unwound_ns"], summary["cpu_ns"] / 50)
        self.assertNotIn("(no phase)", self.tool("summary", "trace.evl").stdout)

    @needs("perf")
    def test_the_hottest_functions_are_those_of_perf(self):
        """Of the server's own code, since perf has the kernel apart and evlog adds to malloc."""
        perf = ["perf", "record", "-q", "--no-buildid-cache", "-e", "cpu-clock:u", "-F", "999",
                "-o", "perf.data", "--"]
        if self.run_program(*perf, "true", status=None).returncode:
            self.skipTest("perf may not sample here")
        self.run_under(*perf)
        report = self.run_program("perf", "report", "-i", "perf.data", "--stdio", "-n", "--sort",
                                  "dso,sym").stdout
        theirs = Counter({name: int(count) for count, name in
                          re.findall(r"(\d+) +redis\S* +\[\.\] (\S+)", report)})
        ours = Counter({row["name"]: row["self_cpu_ns"]
                        for row in self.recorded_under_load()["functions"]
                        if (row["module"] or "").startswith("redis")})
        self.assertEqual(ours.most_common(1)[0][0], theirs.most_common(1)[0][0])
        for name, count in theirs.most_common(3):
            self.assertAlmostEqual(ours[name] / ours.total(), count / theirs.total(), delta=0.2)

    @needs("heaptrack")
    def test_the_memory_is_where_heaptrack_finds_it(self):
        """The keys are random, so two runs have nearly but not quite as many."""
        load = {"commands": "set", "requests": 100_000}
        self.run_under("heaptrack", "-o", "heap", **load)
        sites = self.recorded_under_load(**load)["memory"]["sites"]
        for cost, key in ("peak", "peak_bytes"), ("leaked", "leaked_bytes"):
            stacks = heaptrack_stacks(self, cost)
            for name in "dictAddRaw", "dbAdd", "createEmbeddedStringObject":
                with self.subTest(cost, function=name):
                    expected = weight_under(stacks, name)
                    self.assertGreater(expected, 2**20)
                    self.assertAlmostEqual(sum_under(sites, name, key), expected,
                                           delta=expected / 50)


if __name__ == "__main__":
    unittest.main()
