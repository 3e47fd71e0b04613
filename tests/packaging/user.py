"""What the packaging tests share: working as a user would, outside the checkout."""

import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from evlog_test import BUILD, ROOT, ToolTest

HERE = Path(__file__).resolve().parent
VERSION = json.loads((BUILD / "meson-info/intro-projectinfo.json").read_text())["version"]
PROGRAMS = HERE / "programs"
TRACED = PROGRAMS / "traced.c"
SLOWEST = ROOT / "examples/slowest.c"


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return unittest.skipIf(missing, f"needs {', '.join(missing)}")


def run(*command, cwd=None, **variables):
    """Returns the output of a command that must succeed."""
    inherited = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    environment = inherited | {key: str(value) for key, value in variables.items()}
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise AssertionError(f"{' '.join(words)}: {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def class_folder(cls):
    """A folder that lasts as long as the tests of a class."""
    folder = tempfile.TemporaryDirectory()
    cls.addClassCleanup(folder.cleanup)
    return Path(folder.name)


class UserTest(ToolTest):
    tools = BUILD / "tools"

    def setUp(self):
        super().setUp()
        self.trace = self.folder / "trace.evl"

    def tool(self, name, *arguments, **options):
        return self.run_program(self.tools / f"evlog-{name}", *arguments, **options)

    def assert_traced(self):
        """Checks that self.trace is what programs/traced.c writes, and removes it."""
        summary = self.summary(self.trace)
        self.assertEqual((summary["status"], summary["events"]), ("complete", 5002))
        self.assertEqual({phase["name"]: phase["count"] for phase in summary["phases"]},
                         {"serve": 1, "handle": 1000})
        message, counter, text = self.events(self.trace)[-5:-2]
        self.assertEqual(message["fields"], {"bytes": 1 << 40, "fd": -1000, "load": 0.5})
        self.assertEqual(counter["value"], -1000)
        self.assertEqual(text["text"], "packet 1000 of 1000.0")
        self.trace.unlink()

    def assert_writes_and_reads(self, traced, slowest, **variables):
        """Runs builds of programs/traced.c and examples/slowest.c."""
        run(traced, self.trace, **variables)
        self.assertRegex(run(slowest, self.trace, **variables), r"(?m) serve +on ")
        self.assert_traced()


class StagedTest(UserTest):
    """Works with the build as installed under a DESTDIR."""

    @classmethod
    def setUpClass(cls):
        cls.stage = class_folder(cls)
        run("meson", "install", "-C", BUILD, "--no-rebuild", DESTDIR=cls.stage)
        options = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
        option = {option["name"]: option["value"] for option in options}
        cls.prefix = cls.stage / option["prefix"].lstrip("/")
        cls.tools, cls.lib, cls.include, cls.data, cls.man = (
            cls.prefix / option[f"{key}dir"] for key in ("bin", "lib", "include", "data", "man"))
