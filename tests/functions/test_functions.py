"""Every function as a phase, with each compiler's hooks."""
import platform
import shutil
import subprocess
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from evlog_test import BUILD, SANITIZED, ToolTest, tool_path

SOURCES = Path(__file__).resolve().parent
FOLDER = BUILD / "tools" / "functions"
LINK = [f"-L{FOLDER}", f"-Wl,-rpath,{FOLDER}", "-levlog-functions"]


class Cases:
    """Each class below has its compilers and flags. A tree is written as "outer(inner inner)"."""

    is_linked = False
    sees_inlined = True
    sees_tail_calls = False

    @classmethod
    def setUpClass(cls):
        if SANITIZED or not tool_path("record").exists() or not all(map(shutil.which, cls.tools)):
            raise unittest.SkipTest(f"needs evlog-record, no sanitizer, and {cls.tools}")
        folder = tempfile.TemporaryDirectory(prefix="evlog-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.programs = Path(folder.name)
        link = LINK if cls.is_linked else []
        cls.build("scenarios.c", "scenarios", link=link)
        cls.build("exceptions.cpp", "exceptions", link=link)
        for name in ["first", "second"]:
            cls.build("plug_in.c", f"{name}.so", "-fPIC", f"-DNAME=in_{name}", link=["-shared"])

    @classmethod
    def build(cls, source, name, *flags, link):
        compiler = cls.tools[source.endswith(".cpp")]
        for words in ([*cls.flags, *flags, "-c", SOURCES / source, "-o", "object.o"],
                      ["object.o", *link, "-pthread", "-o", name]):
            subprocess.run([compiler, *words], cwd=cls.programs, check=True)

    def trace(self, scenario, options="", program="scenarios"):
        command, trace = [self.programs / program, scenario], self.folder / "trace.evl"
        how = {"cwd": self.programs, "env": {"EVLOG_OPTIONS": options}}
        if self.is_linked:
            how["env"]["EVLOG"] = str(trace)
            return self.run_program(*command, **how)
        return self.tool("record", "--only", "sleep", "-o", trace, "--", *command, **how)

    def trees(self, *traces):
        """Each thread's calls."""
        trees = {}
        for event in self.events(*traces or ["trace.evl"]):
            thread = event["pid"], event["tid"]
            if event["kind"] in ("begin", "end"):
                trees[thread] = trees.get(thread, "") + (
                    f" {event['name']}(" if event["kind"] == "begin" else ")")
        return [tree.replace("( ", "(").replace("()", "").strip() for tree in trees.values()]

    def check(self, scenario, calls, **how):
        self.trace(scenario, **how)
        self.assertEqual(self.trees(), [f"main({scenario}({calls}))"])

    def phases(self):
        summary = self.summary("trace.evl")
        self.assertEqual(summary["dropped"], 0)
        return {phase["name"]: phase for phase in summary["phases"]}

    def test_calls_nest(self):
        inlined = "inlined(leaf)" if self.sees_inlined else "leaf"
        self.check("nest", f"leaf wide(leaf) {inlined} {inlined}")

    def test_a_tail_call(self):
        self.check("tail", "first last leaf" if self.sees_tail_calls else "first(last) leaf")

    def test_longjmp(self):
        self.check("jump", "fall(fall) fall(fall) wide(leaf) fall")

    def test_signal_handlers(self):
        self.check("signals", "interrupted(handler(leaf) leaf) interrupted(handler(leaf) leaf)")

    def test_a_library_in_the_place_of_another(self):
        self.check("plug_ins", " ".join(["run(in_first) run(in_second)"] * 2))

    def test_exceptions(self):
        self.trace("", program="exceptions")
        failure = "guarded(inner(fail<int>) guard::~guard) recover"
        self.assertEqual([tree.replace("shop::", "") for tree in self.trees()],
                         [f"main({failure} {failure} retry(retry(retry(fail<long>))) recover)"])

    def test_threads(self):
        self.trace("threads")
        self.assertEqual(Counter(self.trees()),
                         {"main(threads)": 1, f"worker({'leaf ' * 1000}leave)": 4})
        self.assertEqual(self.phases()["leave"]["unclosed"], 0)

    def test_a_forked_child_goes_on(self):
        self.trace("forks")
        self.assertEqual(sorted(self.trees(*self.folder.glob("*.evl"))),
                         ["main(forks(wide(leaf)))", "main(forks)"])

    def test_recursion_deeper_than_a_reader_keeps(self):
        self.trace("deep")
        ends = [event["duration_ns"] for event in self.events("--name", "descend", "trace.evl")
                if event["kind"] == "end" and event["duration_ns"] is not None]
        self.assertEqual(len(ends), 10000)
        self.assertGreaterEqual(min(ends), 19_000_000)
        self.assertEqual([self.phases()["descend"][key] for key in ("count", "unclosed")],
                         [10000, 0])

    def test_signals_inside_the_hooks_lose_nothing(self):
        handled = int(self.trace("storm").stdout)
        phases = self.phases()
        self.assertEqual(phases["handler"]["count"], handled)
        self.assertEqual(phases["leaf"]["count"], phases["wide"]["count"] + handled)
        self.assertEqual({phase[key] for phase in phases.values()
                          for key in ("unmatched", "unclosed")}, {0})

    def test_registers_are_kept(self):
        self.trace("registers")
        self.assertEqual(self.phases()["take_all"]["count"], 30000)

    def test_disable_drops_functions(self):
        self.check("jump", "leaf", options="disable=fall,disable=w*")
        self.trace("", options="disable=shop::*,enable=*::recover", program="exceptions")
        self.assertEqual(self.trees(), ["main(shop::recover shop::recover shop::recover)"])


class Gcc(Cases, ToolTest):
    tools = ["gcc", "g++"]
    flags = ["-O2", "-finstrument-functions"]

    def test_a_stripped_program_has_places_for_names(self):
        self.run_program("strip", self.programs / "scenarios", "-o", self.programs / "bare")
        self.trace("tail", program="bare")
        self.assertRegex(self.trees()[0], r"^(bare\+0x[0-9a-f]+[() ]*){5}$")


class GccUnoptimizedAndLinked(Cases, ToolTest):
    tools = ["gcc", "g++"]
    flags = ["-O0", "-finstrument-functions"]
    is_linked = True

    def test_it_runs_without_a_trace(self):
        self.run_program(self.programs / "scenarios", "registers")
        self.assertEqual(list(self.folder.iterdir()), [])


class Clang(Cases, ToolTest):
    tools = ["clang", "clang++"]
    flags = ["-O2", "-finstrument-functions"]


class ClangAfterInlining(Cases, ToolTest):
    tools = ["clang", "clang++"]
    flags = ["-O2", "-finstrument-functions-after-inlining"]
    sees_inlined = False


@unittest.skipUnless(platform.machine() == "x86_64", "GCC has these hooks only on x86-64")
class GccAfterInlining(Cases, ToolTest):
    tools = ["gcc", "g++"]
    flags = ["-O2", "-pg", "-mfentry", "-minstrument-return=call"]
    is_linked = True
    sees_inlined = False
    sees_tail_calls = True

    def test_the_summary_names_functions_that_are_mostly_hook(self):
        def found(scenario):
            self.trace(scenario)
            return [finding["text"] for finding in self.summary("trace.evl")["findings"]
                    if finding["kind"] == "hooks"]

        self.assertRegex(found("flood")[0], r"own in leaf\b.*1,00[01],000 .*disable=")
        self.assertEqual(found("threads"), [])

    def test_slow_calls_are_found_after_a_million_short_ones(self):
        self.trace("flood")
        summary = self.summary("trace.evl")
        self.assertEqual([self.phases()[name]["count"] for name in ("leaf", "request")],
                         [1_000_000, 1000])
        self.assertEqual(summary["events"], 2 * (1_000_000 + 1000 + 10 + 2))
        self.assertGreater(min(phase["duration_ns"] for phase in summary["slowest_phases"]
                               if phase["name"] == "request"), 19_000_000)
        self.assertIn(("request", "descend"),
                      [(outlier["name"], outlier["subject"]) for outlier in summary["outliers"]])

    def test_it_is_recorded_too(self):
        self.tool("record", "--", self.programs / "scenarios", "jump")
        self.assertEqual(self.trees(), ["main(jump(fall(fall) fall(fall) wide(leaf) fall))"])

    def test_a_program_for_gprof_has_no_phases(self):
        self.run_program("gcc", "-pg", "-mfentry", SOURCES / "scenarios.c", "-o", "profiled")
        self.tool("record", "--", "./profiled", "flood")
        self.assertEqual(self.trees(), [])
        self.assertRegex(self.run_program("gprof", "-bp", "profiled").stdout, r" 1000000 .* leaf")


if __name__ == "__main__":
    unittest.main()
