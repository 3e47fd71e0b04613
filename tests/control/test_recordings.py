"""evlog-ctl on a run of evlog-record."""
import json
import unittest
from collections import Counter

from evlog_test import SANITIZED, tool_path
from steering import LRU, OTHERS, TRACE, ControlTest


@unittest.skipIf(SANITIZED or not tool_path("record").exists(), "needs a plain evlog-record")
class Recordings(ControlTest):
    def recorded(self, *options):
        return self.steered(path="", through=[tool_path("record"), *options, "--"])

    def own(self, path=TRACE):
        """What has been recorded of the steps `emit`, `lock` and `nap`."""
        self.ctl("list", status=None)
        return {name: count for name, count in self.counts(path).items()
                if name in {*LRU, *OTHERS, "plain_lock", "usleep"}}

    def test_names_and_groups_obey_from_the_return(self):
        program = self.recorded("--options", "start=paused", "--without", "sleep")
        expected = Counter()
        lock, nap = {"plain_lock": 2}, {"usleep": 2}
        for command, kept in [(["status"], {}), (["resume"], LRU | OTHERS | lock),
                              (["disable", "lru_*", "locks"], OTHERS),
                              (["enable", "sleep"], OTHERS | nap),
                              (["log-level", "error"], {"get": 1} | nap),
                              (["disable", "usleep"], {"get": 1}),
                              (["log-level", "debug"], OTHERS), (["pause"], {}),
                              (["enable", "*"], {}), (["resume"], LRU | OTHERS | lock)]:
            self.ctl(*command)
            for step in "emit", "lock", "unlock", "nap 1":
                program(step)
            expected.update(kept)
            self.assertEqual(self.own(), expected, command)
        program.finish()
        self.assertEqual([path.name for path in self.folder.iterdir()], [TRACE])
        self.assertEqual(self.off()[:3], ["everything", "lru_*", "lru_*, locks"])

    def test_a_hold_is_whole_or_absent(self):
        for off, on in [(["pause"], ["resume"]), (["disable", "locks"], ["enable", "locks"])]:
            program = self.recorded("--only", "locks")
            for step in "lock", off, "lock", "unlock", "unlock", "lock", on, "unlock":
                program(step) if isinstance(step, str) else self.ctl(*step)
            program.finish()
            kinds = [kind for kind, _ in self.steps(TRACE, "--kind", "lock")]
            self.assertIn(kinds, [["lock-acquired"] * n + ["lock-released"] * n for n in (1, 2)])

    def test_threads_are_switched_from_outside(self):
        program = self.recorded("--only", "poll")
        program("nest")
        for _ in range(8):
            for command in "pause", "resume", "disable [pc]*", "disable lock", "enable *":
                self.ctl(*command.split())
        program.finish()
        self.assertEqual(self.summary(TRACE)["dropped"], 0)
        self.assert_all_whole()

    def test_children_obey_and_any_pid_finds_the_recorder(self):
        program = self.recorded()
        self.ctl("disable", "lru_*", target=program.process.pid)
        child = program("fork")
        program("emit")
        self.ctl("pause", target=child)
        program("emit")
        status = self.status(program.pid)
        self.assertEqual((status["state"], status["processes"]), ("paused", 2))
        listed = json.loads(self.ctl("list", "--format", "json").stdout)
        self.assertIn({"name": "lru_size", "on": False, "events": 0}, listed["names"])
        self.assertIn({"name": "locks", "on": True}, listed["groups"])
        self.assertEqual(self.own(), OTHERS)
        program("exit")
        program.finish()

    def test_a_process_switches_itself(self):
        program = self.recorded()
        for step in "pause", "emit", "nap 1", "resume", "disable lru_*", "emit":
            self.assertEqual(program(step), 0)
        program.finish()
        self.assertEqual(self.own(), OTHERS)
        self.assertEqual(self.off(), ["everything", "lru_*"])

    def test_a_pause_stops_the_samples(self):
        program = self.recorded("--options", "start=paused")
        program("spin", 100)
        self.ctl("resume")
        program("spin", 100)
        program.finish()
        [pause] = self.summary(TRACE)["switched_off"]
        times = [event["time_ns"] for event in self.events(TRACE) if event["kind"] == "sample"]
        self.assertGreaterEqual(min(times), pause["to_ns"])

    def test_snapshots(self):
        program = self.recorded("--options", "snapshot-on=outer>20ms,flush=10ms")
        for step in "lock", "unlock", "begin", "nap 30000", "end":
            program(step)
        self.wait_until((self.folder / f"{TRACE}.snapshot-1").exists)
        self.ctl("snapshot", "-o", "asked.evl")
        for path in f"{TRACE}.snapshot-1", "asked.evl":
            self.assertEqual(self.own(path), {"plain_lock": 2, "usleep": 2})
        program.finish()


if __name__ == "__main__":
    unittest.main()
