"""Compiles and runs the programs and the commands that the manual and --help show."""

import os
import re
import shlex
import shutil
import sys
import unittest

from evlog_test import BUILD, ROOT, ToolTest, tool_path
from manual import INCLUDE, README, TOOLS, blocks, read

LIBRARIES = BUILD / "libevlog"
COMMAND = re.compile(r"(?m)^ *(?:\$ )?(?:build/tools/)?evlog-(\w+) ((?:.*\\\n)*.*)")
INPUT = re.compile(r"\.(evl|eventlog)\b|^pipe$")


def arguments(text):
    """The words of a command, up to a pipe, a redirection or a remark."""
    lexer = shlex.shlex(re.sub(r" *\\\n *", " ", text).split("   ")[0], posix=True,
                        punctuation_chars=True)
    lexer.whitespace_split = True
    for word in lexer:
        if set(word) <= set(lexer.punctuation_chars):
            return
        yield word


class ExampleTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.sample = self.play([("describe", "packet", "u16 bytes"), ("begin", "request"),
                                 ("emit", "packet", b"\xdc\x05"), ("sleep", 2000),
                                 ("end", "request")])

    def assert_runs(self, source, *command):
        """It either reads the trace that it is given, or leaves a whole one."""
        self.folder = self.new_folder()
        env = {"LD_LIBRARY_PATH": LIBRARIES, "EVLOG": self.folder / "from-environment.evl"}
        if "evlog_reader_" in read(source):
            shutil.copy(self.sample, self.folder / "trace.evl")
            self.assertTrue(self.run_program(*command, "trace.evl", env=env).stdout)
            return
        if "evlog_open(" in read(source):
            del env["EVLOG"]
        self.run_program(*command, env=env)
        summary = self.summary(*self.folder.glob("*.evl"))
        self.assertGreater(summary["events"] + summary["probe_events"], 0)

    def check_programs(self, language, *compiler):
        programs = [block for block in blocks(language) if re.search(r"\bmain\(", block[1])]
        for place, code in programs:
            with self.subTest(place):
                source = self.new_folder() / f"example.{language}"
                source.write_text(code, encoding="utf-8")
                program = source.with_suffix("")
                self.run_program(*compiler, "-O2", "-Wall", "-Wextra", "-Werror", "-pthread",
                                 f"-I{INCLUDE}", source, "-o", program, f"-L{LIBRARIES}",
                                 "-Wl,--as-needed", "-levlog", "-levlog-reader")
                self.assert_runs(source, program)
        return len(programs)

    def test_c_programs(self):
        self.assertGreater(self.check_programs("c", "cc"), 0)
        self.check_programs("cpp", "c++", "-std=c++17")

    def test_python_programs(self):
        programs = [block for block in blocks("python") if "libevlog" in block[1]]
        self.assertTrue(programs)
        for place, code in programs:
            with self.subTest(place):
                source = self.new_folder() / "example.py"
                source.write_text(code, encoding="utf-8")
                self.assert_runs(source, sys.executable, source)

    def test_readme_program_is_the_example(self):
        self.assertIn(f"```c\n{read(ROOT / 'examples/hello.c')}```", read(README))

    def test_compile_commands(self):
        commands = [(place, command) for place, text in blocks("sh", "console")
                    for command in re.findall(r"(?m)^(?:\$ )?(cc hello\.c .*)", text)]
        self.assertGreater(len(commands), 2)
        for place, command in commands:
            with self.subTest(f"{place}: {command}"):
                self.folder = self.new_folder()
                shutil.copy(ROOT / "examples/hello.c", self.folder)
                env = {"PKG_CONFIG_PATH": BUILD / "meson-uninstalled", "LD_LIBRARY_PATH": LIBRARIES,
                       "CPATH": INCLUDE, "EVLOG": "hello.evl"}
                self.run_program("sh", "-c", f"{command} && ./hello", env=env)
                traces = [len(self.events(trace)) for trace in self.folder.glob("*.evl")]
                self.assertEqual(traces, [] if "EVLOG_DISABLE" in command else [9])

    def assert_command_runs(self, tool, words):
        """Each trace that it reads is the sample, and each program that it records is `true`."""
        self.folder = self.new_folder()
        if tool == "ctl":
            self.await_player(self.start_playing([("counter", "n", 1), ("wait",)], name=words[0]))
            self.tool(tool, *words)
            return
        if tool == "record":
            words = [*words[:words.index("--")], "--", "true"]
        for previous, word in zip(["", *words], words):
            if INPUT.search(word) and previous not in ("-o", "--output"):
                (self.folder / word).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.sample, self.folder / word)
        if tool == "view":
            server = self.start(tool_path(tool), *words, "--no-browser", "--port", 0)
            self.assertRegex(server.stdout.readline(), b"^http://")
            return
        self.tool(tool, *words, input=self.sample.read_bytes(), binary=True)

    def test_commands(self):
        texts = [*blocks("sh", "console"), *(
            (f"evlog-{tool} --help", self.tool(tool, "--help").stdout.split("\nExamples:")[1])
            for tool in TOOLS)]
        commands = [(place, match) for place, text in texts for match in COMMAND.finditer(text)]
        self.assertGreater(len(commands), 20)
        for place, match in commands:
            with self.subTest(f"{place}: {match[0]}"):
                if match[1] not in TOOLS:
                    self.skipTest(f"evlog-{match[1]} is not built")
                words = list(arguments(match[2]))
                # The manual's paths are not this test's to write.
                self.assert_command_runs(match[1], [word.lstrip(os.sep) for word in words])


if __name__ == "__main__":
    unittest.main()
