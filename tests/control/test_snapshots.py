"""Snapshots by the tool, by the call and by the option, and the manual's recipe."""
import errno
import re
import shlex
import shutil
import unittest

from evlog_test import BUILD, ROOT, TIMEOUT, tool_path
from steering import LRU, OTHERS, TRACE, ControlTest


class Snapshots(ControlTest):
    def alone(self, name):
        """The file, away from all that lay beside it."""
        return shutil.move(self.folder / name, self.new_folder())

    def snapshots(self):
        return sorted(path.name for path in self.folder.glob("*snapshot*"))

    def test_it_has_everything_so_far(self):
        program = self.steered("flush=100s,disable=lru_*")
        program("begin")
        program("emit")
        self.ctl("snapshot", "-o", "tool.evl")
        self.assertEqual(program("snapshot", "call.evl"), 0)
        (self.folder / "pipe.evl").write_bytes(self.ctl("snapshot", "-o", "-", binary=True).stdout)
        chosen = self.ctl("snapshot").stdout.strip()
        program("emit")
        for path in map(self.alone, ["tool.evl", "call.evl", "pipe.evl", chosen]):
            self.assertEqual(self.counts(path, "--exclude", "outer"), OTHERS)
            summary = self.summary(path)
            self.assertEqual((summary["status"], summary["losses"]), ("live", []))
            self.assertEqual(self.off(path), ["lru_*"])

    def test_while_the_flight_recorder_rotates(self):
        program = self.steered("max-size=256K,flush=2ms")
        program("tick")
        self.await_part(9)
        for turn in range(12):
            # These fill two parts, but leave the owed ones there however late the snapshot is.
            owed = program("ticks", 8000)
            if turn % 2:
                self.ctl("snapshot", "-o", "copy.evl")
            else:
                self.assertEqual(program("snapshot", "copy.evl"), 0)
            path = self.alone("copy.evl")
            ticks = [event["value"] for event in self.events(path, "--name", "tick")]
            self.assertEqual(ticks, list(range(ticks[0], ticks[-1] + 1)))
            self.assertTrue(0 < ticks[0] < owed - 1000 and owed - 1 <= ticks[-1])

    def test_only_the_last(self):
        player = self.start_playing([("begin", "all"), ("counter", "old", 1), ("flush",),
                                     ("sleep", 1200000), ("counter", "new", 1),
                                     ("snapshot", "call.evl", "1s"), ("wait",)])
        self.await_player(player)
        self.ctl("snapshot", "--last", "1s", "-o", "tool.evl")
        self.assertEqual(self.counts("call.evl", "--kind", "counter"), {"new": 1})
        self.assertNotIn("old", self.counts("tool.evl"))

    def test_it_replaces_only_a_trace_that_is_not_in_use(self):
        program = self.steered()
        program("emit")
        (self.folder / "notes").write_text("some notes")
        for name, error in [("notes", errno.EEXIST), (TRACE, errno.EBUSY),
                            ("no/where", errno.ENOENT)]:
            self.assertEqual(program("snapshot", name), -error)
            self.ctl("snapshot", "-o", name, status=1)
        self.assertEqual([program("snapshot", "twice.evl") for _ in range(2)], [0, 0])
        self.ctl("list", "-o", TRACE, status=None)
        program("close")
        self.assertEqual(program("snapshot", "closed.evl"), -errno.ENOTCONN)
        self.assertEqual((self.folder / "notes").read_text(), "some notes")
        self.assertEqual(self.counts(), LRU | OTHERS)
        self.assertEqual(self.snapshots(), [])

    def test_only_a_slow_phase_of_the_name_triggers_one(self):
        self.play([("begin", "other"), ("sleep", 600000), ("begin", "request"), ("end", "request"),
                   ("end", "other"), ("end", "request")], options="snapshot-on=req*>500ms")
        self.assertEqual(self.snapshots(), [])

    def test_the_rate_and_the_number_are_bounded(self):
        slow = [("begin", "request"), ("sleep", 3000), ("end", "request"), ("flush",)]
        for run in range(4):
            player = self.start_playing([*slow, ("wait",), ("repeat", 29, slow)],
                                        options="snapshot-on=request>1ms")
            # One at once, and one at the close for those that had to wait.
            self.wait_until((self.folder / f"{TRACE}.snapshot-{2 * run + 1}").exists)
            _, complaints = player.communicate(b"\n", timeout=TIMEOUT)
            self.assertEqual(player.returncode, 0, complaints)
            if not run:
                self.assertEqual(self.snapshots(), [f"{TRACE}.snapshot-{n}" for n in (1, 2)])
        self.assertEqual(self.snapshots(), [f"{TRACE}.snapshot-{n}" for n in range(4, 9)])
        self.assertEqual(self.counts(f"{TRACE}.snapshot-8"), {"request": 60})

    def test_the_recipe(self):
        """Runs the manual's own commands."""
        recipe = (ROOT / "docs/recipes.md").read_text("utf-8").split("## What happened in that")[1]
        start, *commands = re.findall(r"(?m)^\$ (.*)", recipe.split("\n## ")[0])
        *variables, program, _ = shlex.split(start)
        server = self.start(BUILD / program.removeprefix("build/"),
                            env=dict(variable.split("=", 1) for variable in variables))
        self.wait_until((self.folder / "server.evl.snapshot-1").exists)
        self.assertIsNone(server.poll())
        said = [self.run_program(tool_path(tool.removeprefix("evlog-")), *words).stdout
                for tool, *words in map(shlex.split, commands)]
        self.assertRegex(said[0], r"snapshots +1")
        self.assertRegex(said[1], r"index: .* while held in rebuild")
        self.assertIn("lock-wait", said[2])


if __name__ == "__main__":
    unittest.main()
