"""evlog-ctl on a linked program."""
import json
import os
import random
import shutil
import unittest
from pathlib import Path

from evlog_test import TIMEOUT, stopped, tool_path
from steering import LRU, OTHERS, TRACE, ControlTest

# The control area, in the live file.
AREA_START, AREA_END = 8192, 24576


class Commands(ControlTest):
    def test_each_holds_from_its_return(self):
        program = self.steered("start=paused")
        expected = self.counts()
        for command, kept in [(["resume"], LRU | OTHERS), (["disable", "lru_*"], OTHERS),
                              (["log-level", "WARN"], {"get": 1, "warning": 1}),
                              (["pause"], {}), (["log-level", "debug"], {}),
                              (["enable", "lru_*", "other"], {}), (["resume"], LRU | OTHERS)]:
            done = self.ctl(*command)
            self.assertEqual((done.stdout, done.stderr), ("", ""))
            program("emit")
            expected.update(kept)
            self.assertEqual(self.counts(), expected, command)

    def test_names_that_come_later_and_the_list(self):
        program = self.steered()
        self.ctl("disable", "late*")
        for name in "later", "plain", "plain", "\x1b[2J":
            program("named", name)
        names = json.loads(self.ctl("list", "--format", "json").stdout)["names"]
        self.assertEqual([tuple(name.values()) for name in names],
                         [("plain", True, 2), ("\x1b[2J", True, 1), ("later", False, 0)])
        text = self.ctl("list").stdout
        self.assertRegex(text, r"(?m)^off +0 +later$")
        self.assert_safe_text(text)

    def test_a_list_of_more_names_than_one_reply_holds(self):
        names = [f"name {n:04} " + "x" * 40 for n in range(500)]
        player = self.start_playing([*[("counter", name, 1) for name in names], ("wait",)],
                                    options="disable=*")
        self.await_player(player)
        listed = json.loads(self.ctl("list", "--format", "json").stdout)["names"]
        self.assertEqual([name["name"] for name in listed], names)

    def test_status(self):
        player = self.start_playing([("repeat", 100, [("counter", "n", 1)]),
                                     ("emit", "huge", b"x" * 70000), ("wait",),
                                     ("repeat", 10**6, [("counter", "n", 1), ("sleep", 1000)])],
                                    options="disable=a*,enable=ab,log-level=info")
        self.await_player(player)
        status = self.status()
        self.assertEqual([status[key] for key in ("pid", "state", "events", "lost", "log_level",
                                                  "events_per_s", "rules")],
                         [player.pid, "running", 100, 1, "info", 0,
                          [{"glob": "a*", "on": False}, {"glob": "ab", "on": True}]])
        self.assertTrue(0 < status["bytes"] < (self.folder / TRACE).stat().st_size)
        self.assertIn("disable a*", self.ctl("status").stdout)
        self.resume_player(player)
        self.wait_until(lambda: 0 < self.status()["events_per_s"] <= 1000)

    def test_by_pid_and_with_the_live_file_elsewhere(self):
        for options in "", f"buffer-dir={self.new_folder()}":
            program = self.steered(options)
            self.ctl("pause", target=program.pid)
            self.assertEqual(self.status()["state"], "paused")
            self.assertEqual(self.status(program.pid)["trace"], str(self.folder / TRACE))
            program.finish()

    def test_many_controllers_at_once(self):
        program = self.steered()
        program("nest")
        globs = [f"glob {n}" for n in range(12)]
        for tool in [self.start(tool_path("ctl"), TRACE, "disable", glob, "ph*") for glob in globs]:
            self.assertEqual((tool.wait(TIMEOUT), tool.stderr.read()), (0, b""))
        self.assertEqual({rule["glob"] for rule in self.status()["rules"]}, {*globs, "ph*"})

    def test_wrong_usage(self):
        for words in [[], ["frob"], ["enable"], ["disable", ""], ["log-level", "loud"],
                      ["pause", "now"], ["pause", "--last", "1s"], ["snapshot", "--last", "10"]]:
            self.ctl(*words, status=2)
        self.assertIn("comes first", self.ctl(TRACE, target="status", status=2).stderr)


class Failures(ControlTest):
    def test_a_stopped_program_is_not_changed_later(self):
        program = self.steered()
        with stopped(program.process):
            self.assertIn("is stopped", self.ctl("pause", status=1).stderr)
        self.assertEqual(self.status()["state"], "running")

    def test_a_program_that_has_gone(self):
        self.steered().finish()
        self.assertIn("no running program", self.ctl("pause", status=1).stderr)
        program = self.steered()
        program.process.kill()
        program.process.wait()
        self.assertIn("no running program", self.ctl("pause", status=1).stderr)
        self.assertIn("no such process", self.ctl("pause", target=program.pid, status=1).stderr)

    def test_what_is_not_traced(self):
        (self.folder / "notes").write_text("some notes")
        self.assertIn("not a trace", self.ctl("pause", target="notes", status=1).stderr)
        self.assertIn("No such file", self.ctl("pause", status=1).stderr)
        self.assertIn("no open trace",
                      self.ctl("pause", target=self.steered(path="").pid, status=1).stderr)

    @unittest.skipIf(os.geteuid(), "only root can become another user")
    def test_a_user_who_may_only_read_the_trace(self):
        program = self.steered()
        tool = shutil.copy(tool_path("ctl"), self.folder)
        self.folder.chmod(0o755)
        for name in TRACE, TRACE + ".live":
            (self.folder / name).chmod(0o644)
        done = self.run_program(tool, TRACE, "pause", user=65534, group=65534, status=1)
        self.assertIn("may write the trace", done.stderr)
        self.run_program(tool, program.pid, "pause", user=65534, group=65534, status=1)
        self.assertEqual(self.status()["state"], "running")

    def test_garbage_in_the_control_area(self):
        program = self.steered()
        program("nest")
        generator = random.Random(14)
        with open(self.folder / (TRACE + ".live"), "r+b", buffering=0) as live:
            for turn in range(40):
                start = generator.randrange(AREA_START, AREA_START + 400) if turn else AREA_START
                size = generator.choice([1, 8, AREA_END - start])
                os.pwrite(live.fileno(), generator.choice([generator.randbytes(size),
                                                           b"\xff" * size, bytes(size)]), start)
                # A switch of the program's own makes it look at the area.
                program("resume" if turn % 2 else "pause")
                self.ctl("disable" if turn % 2 else "enable", "other")
        self.assertEqual(self.status()["rules"], [{"glob": "other", "on": False}])
        program.finish()
        self.assert_all_whole()

    def test_control_comes_back_after_the_live_file_is_emptied_or_removed(self):
        program = self.steered("start=paused")
        live = self.folder / (TRACE + ".live")

        def is_replaced(old):
            """By a file that has its header."""
            try:
                with open(live, "rb") as new:
                    return not os.path.sameopenfile(old.fileno(), new.fileno()) and any(new.read(8))
            except FileNotFoundError:
                return False

        for harm in lambda path: os.truncate(path, 0), Path.unlink:
            with open(live, "rb") as old:
                harm(live)
                self.wait_until(lambda: not self.ctl("resume", status=None).returncode)
                self.assertEqual(program("enabled"), 1)
                # That answer may have come through the old file, which is about to go.
                self.wait_until(lambda: is_replaced(old))
            self.ctl("pause")
        program.finish()


if __name__ == "__main__":
    unittest.main()
