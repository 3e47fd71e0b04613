"""Programs that are compiled as a user would, and what the tools then show of their calls."""
import csv
import json
import re
import shutil
import sys
import unittest
from pathlib import Path

from evlog_test import BUILD, ROOT, SANITIZED, SHARED, ToolTest

PROGRAMS = Path(__file__).parent / "programs"
INCLUDE = f"-I{ROOT}/libevlog/include"
LIBRARY = [f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog", "-pthread"]
C = [["gcc", "-std=c11", "-O2"], ["clang", "-std=c11", "-O0"]]
CXX = [["g++", "-std=c++20", "-O2", "-x", "c++"], ["clang++", "-std=c++20", "-O2", "-x", "c++"]]


@unittest.skipIf(SANITIZED, "a user's program does not link with a sanitized library")
class ProgramTest(ToolTest):
    def each(self, compilers):
        found = [compiler for compiler in compilers if shutil.which(compiler[0])]
        if not found:
            self.skipTest(f"needs {compilers[0][0]}")
        return found

    def source(self, text):
        (self.folder / "source.c").write_text(f"#include <evlog.h>\n{text}\n")
        return "source.c"

    def build(self, source, compiler=None, *flags):
        compiler = compiler or self.each(C)[0]
        self.run_program(*compiler, "-Wall", "-Werror", INCLUDE, source, "-o", "program", *LIBRARY,
                         *flags)

    def trace(self, **env):
        """Runs the program, and returns what it printed. The second decoder must agree."""
        printed = self.run_program("./program", env={"EVLOG": "t.evl", **env}).stdout
        decoded = self.run_program(sys.executable, ROOT / "spec/decode.py", "t.evl").stdout
        self.assertEqual([json.loads(line) for line in decoded.splitlines()], self.events("t.evl"))
        return printed


class EveryKind(ProgramTest):
    SOURCE = PROGRAMS / "every_kind.c"

    def line_of(self, text):
        return 1 + self.SOURCE.read_text().partition(text)[0].count("\n")

    def test_each_event_has_its_file_and_line(self):
        first, last = self.line_of("EVLOG_SCOPE"), self.line_of("evlog_end(")
        for compiler in self.each(C + CXX):
            with self.subTest(compiler[0]):
                self.build(self.SOURCE, compiler)
                self.trace()
                events = self.events("t.evl")
                self.assertEqual([event["line"] for event in events],
                                 2 * [*range(first, last + 1), first])
                self.assertEqual({event["file"] for event in events}, {str(self.SOURCE)})
                self.assertEqual([event["value"] for event in events if "value" in event],
                                 2 * [7, 0.75, -2.5, 1e30, "NaN"])
                self.assertEqual([event.get("level") for event in events if "text" in event],
                                 [None, "debug", "info", "warn", "info",
                                  None, "debug", "info", "warn", "error"])

    def test_the_log_level_keeps_that_level_and_above(self):
        self.build(self.SOURCE)
        self.assertEqual(self.trace(), "2\n")
        self.assertEqual(self.trace(EVLOG_OPTIONS="log-level=Warning"), "0\n")
        self.assertEqual([event["text"] for event in self.events("--kind", "text", "t.evl")],
                         ["plain", "retry 2 of url", "plain", "retry 2 of url", "chosen"])

    def test_text_and_csv(self):
        self.build(self.SOURCE)
        self.trace()
        place = re.escape(f"{self.SOURCE}:{self.line_of('EVLOG_WARN')}")
        text = self.tool("dump", "--source", "t.evl").stdout
        self.assertRegex(text, f" warn +retry 2 of url  at {place}\n")
        self.assertRegex(self.tool("dump", "t.evl").stdout, " counter +ratio  0.75\n")
        table = self.tool("dump", "--format", "csv", "--source", "t.evl").stdout
        rows = {int(row["line"]): row for row in csv.DictReader(table.splitlines())}
        self.assertEqual(rows[self.line_of("0.75")]["value"], "0.75")
        self.assertEqual(rows[self.line_of("0.75")]["file"], str(self.SOURCE))
        self.assertEqual(json.loads(rows[self.line_of("EVLOG_WARN")]["fields"])["level"], "warn")

    def test_fractions_in_the_summary_and_the_filters(self):
        self.build(self.SOURCE)
        self.trace()
        ratio = next(row for row in self.summary("t.evl")["counters"] if row["name"] == "ratio")
        self.assertEqual((ratio["count"], ratio["min"], ratio["max"]), (6, -2.5, 1e30))
        between = self.events("--where", "value>0.7 && value<0.8", "t.evl")
        self.assertEqual([event["value"] for event in between], [0.75, 0.75])

    def test_exports(self):
        self.build(self.SOURCE)
        self.trace()
        chrome = json.loads(self.tool("convert", "--format", "chrome", "t.evl").stdout)
        arguments = {e["name"]: e["args"] for e in reversed(chrome["traceEvents"]) if "args" in e}
        self.assertEqual(list(arguments["ratio"].values()), [0.75])
        retry = arguments["retry %d of %s"]
        self.assertEqual((retry["level"], retry["source.file_name"], retry["source.line_number"]),
                         ("warn", str(self.SOURCE), self.line_of("EVLOG_WARN")))
        line = {"key": "code.line.number", "value": {"intValue": str(self.line_of("evlog_begin"))}}
        self.assertIn(json.dumps(line, separators=(",", ":")),
                      self.tool("convert", "--format", "otlp", "t.evl").stdout)
        self.tool("convert", "--name", "*", "t.evl", "-o", "copy.evl")
        self.assertEqual(self.events("copy.evl"), self.events("t.evl"))

    def test_perfetto_reads_the_places(self):
        engine = SHARED / "perfetto-sql"
        if not engine.exists():
            self.skipTest("needs Perfetto's engine")
        self.build(self.SOURCE)
        self.trace()
        self.tool("convert", "t.evl", "-o", "t.pftrace")
        query = ("select distinct extract_arg(arg_set_id, 'source.line_number') from slice "
                 "where name = 'phase'")
        self.assertEqual(self.run_program(engine, "t.pftrace", query).stdout.split()[-1],
                         str(self.line_of("evlog_begin")))


class Compiling(ProgramTest):
    def test_a_jump_past_a_scope_is_refused(self):
        for body in ('switch (k) { case 0:; EVLOG_SCOPE("a"); break; case 1: k++; }',
                     'if (k) goto out; { EVLOG_SCOPE("a"); out: k++; }'):
            source = self.source(f"int f(int k) {{ {body} return k; }}")
            for compiler in self.each(C + CXX):
                with self.subTest(compiler[0], body=body):
                    result = self.run_program(*compiler, INCLUDE, "-fsyntax-only", source, status=1)
                    self.assertIn("jump", result.stderr)

    def test_cxx_that_macros_get_wrong(self):
        source = self.source("""
            #include <atomic>
            template <typename A, typename B> const char *name() { return "templated"; }
            struct Packed { int bits : 3; } packed;
            #ifdef EVLOG_DISABLE
            constexpr int square(int x)
            {
                EVLOG_SCOPE("square");
                evlog_counter("x", x);
                evlog_log(EVLOG_INFO, "%d", x);
                return x * x;
            }
            static_assert(square(3) == 9);
            #endif
            int main()
            {
                std::atomic<long> whole{3};
                std::atomic<double> real{0.5};
                EVLOG_SCOPE(name<int, long>());
                evlog_begin(name<int, long>());
                evlog_counter("c", whole);
                evlog_counter("c", real);
                evlog_counter("c", packed.bits);
                evlog_end(name<int, long>());
            }""")
        for compiler in self.each(CXX):
            with self.subTest(compiler[0]):
                self.build(source, compiler, "-DEVLOG_DISABLE")
                self.build(source, compiler)
                self.trace()
                self.assertEqual([e.get("value", e["name"]) for e in self.events("t.evl")],
                                 ["templated", "templated", 3, 0.5, 0, "templated", "templated"])

    def test_a_cxx_plug_in_can_be_unloaded(self):
        plug_in = self.source('inline void work() { EVLOG_SCOPE("work"); }\n'
                              'extern "C" void run() { work(); }')
        self.build(plug_in, self.each(CXX)[0], "-shared", "-fPIC", "-O0")
        (self.folder / "program").rename(self.folder / "plug_in.so")
        self.build(self.source("""
            #include <dlfcn.h>
            int main(void)
            {
                void *plug_in = dlopen("./plug_in.so", RTLD_NOW);
                ((void (*)(void))dlsym(plug_in, "run"))();
                dlclose(plug_in);
                evlog_describe("work", "u8 a");
                return dlopen("./plug_in.so", RTLD_NOW | RTLD_NOLOAD) != NULL;
            }"""), None, "-ldl")
        self.trace()
        self.assertEqual([event["name"] for event in self.events("t.evl")], ["work", "work"])


class Running(ProgramTest):
    def test_scopes_across_co_await(self):
        for compiler in self.each(CXX):
            with self.subTest(compiler[0]):
                self.build(PROGRAMS / "coroutines.cpp", compiler)
                self.trace()
                request, = self.summary("t.evl")["phases"]
                self.assertEqual((request["count"], request["unclosed"]), (3, 0))
                self.assertGreater(request["min_ns"], 29e6)

    def test_one_decimal_mark_in_any_locale(self):
        if not Path("/usr/share/i18n/locales/de_DE").exists():
            self.skipTest("needs the sources of locales")
        self.run_program("localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./de_DE")
        self.build(self.source("""
            #include <locale.h>
            #include <stdio.h>
            int main(void)
            {
                setlocale(LC_ALL, "");
                evlog_printf("%.1f %.1Lf %'.1f", 2.5, 2.5L, 2.5);
                printf("%.1f", 2.5);
            }"""))
        self.assertEqual(self.trace(LOCPATH=str(self.folder), LC_ALL="de_DE"), "2,5")
        self.assertEqual(self.events("t.evl")[0]["text"], "2.5 2.5 2.5")


if __name__ == "__main__":
    unittest.main()
