"""Installs the build under a DESTDIR, and uses it from there."""

import re
import shutil
import sys
import unittest

from evlog_test import BUILD
from user import HERE, PROGRAMS, SLOWEST, TRACED, VERSION, StagedTest, needs, run

LIBRARIES = {"evlog": "evlog.h", "evlog-reader": "evlog/summary.h"}
INNER_HEADERS = ["evlog/recording.h", "evlog/hooks.h"]


class InstalledTest(StagedTest):
    def compile(self, source, package, *flags, compiler="cc"):
        static = ["--static"] if "-static" in flags else []
        found = run("pkg-config", "--cflags", "--libs", *static, package,
                    PKG_CONFIG_PATH=self.lib / "pkgconfig", PKG_CONFIG_SYSROOT_DIR=self.stage)
        program = self.folder / source.stem
        run(compiler, *flags, source, "-o", program, *found.split())
        return program

    def test_libraries_export_their_header_and_nothing_else(self):
        for library, header in LIBRARIES.items():
            with self.subTest(library):
                headers = [header, *INNER_HEADERS] if library == "evlog" else [header]
                code = run("cc", "-E", "-P", f"-I{self.include}",
                           *(self.include / name for name in headers))
                declared = set(re.findall(r"\b(evlog_\w+)\)?\([^{;]*;", code))
                # Inline functions and the types of callbacks are no symbols.
                declared -= set(re.findall(r"\b(evlog_\w+)\([^{;]*\{", code))
                declared -= set(re.findall(r"typedef [^;(]*\b(evlog_\w+)\(", code))
                declared |= set(re.findall(r"extern int (evlog_\w+);", code))
                # The first only makes a compiler's error, and other libraries have the rest.
                declared -= {"evlog_refuse_", "evlog_recording_choose_copy_",
                             "evlog_hook_demangle_"}
                if library != "evlog":
                    writer = run("cc", "-E", "-P", f"-I{self.include}", self.include / "evlog.h")
                    declared -= set(re.findall(r"evlog_\w+", writer))
                exported = run("nm", "-Dj", "--defined-only", self.lib / f"lib{library}.so")
                self.assertEqual(set(exported.split()) - {"EVLOG_2.0"},
                                 {f"{name}@@EVLOG_2.0" for name in declared})

    def test_archives_keep_to_their_prefix(self):
        for library in LIBRARIES:
            symbols = run("nm", "-gj", "--defined-only", self.lib / f"lib{library}.a").split()
            self.assertGreater(len(symbols), 10)
            self.assertEqual([name for name in symbols if not name.startswith("evlog_")], [])

    def test_libraries_have_a_soname_and_need_only_libc_and_zstd(self):
        for library in LIBRARIES:
            dynamic = run("readelf", "-d", self.lib / f"lib{library}.so.{VERSION}", LC_ALL="C")
            self.assertIn(f"soname: [lib{library}.so.2]", dynamic)
            self.assertNotRegex(dynamic, "RPATH|RUNPATH")
            needed = set(re.findall(r"Shared library: \[lib(\w+)\.so", dynamic))
            self.assertEqual(needed - {"c", "m", "pthread", "dl"}, {"zstd"})

    @needs("pkg-config")
    def test_pkg_config(self):
        self.assert_writes_and_reads(self.compile(TRACED, "evlog"),
                                     self.compile(SLOWEST, "evlog-reader"),
                                     LD_LIBRARY_PATH=self.lib)

    @needs("pkg-config")
    def test_static_link(self):
        traced = self.compile(TRACED, "evlog", "-static")
        self.assert_writes_and_reads(traced, self.compile(SLOWEST, "evlog-reader", "-static"))
        run(traced, EVLOG=self.trace)
        self.assert_traced()

    @needs("pkg-config")
    def test_static_link_starts_from_the_environment_with_event_calls_alone(self):
        source = self.folder / "bare.c"
        source.write_text('#include <evlog.h>\nint main(void) { evlog_counter("bare", 1); }\n')
        run(self.compile(source, "evlog", "-static", "-Wl,--gc-sections"), EVLOG=self.trace)
        self.assertEqual([event["name"] for event in self.events(self.trace)], ["bare"])

    @needs("pkg-config", "c++")
    def test_cxx17(self):
        traced = self.compile(TRACED, "evlog", "-std=c++17", "-O2", "-xc++", compiler="c++")
        run(traced, EVLOG=self.trace, LD_LIBRARY_PATH=self.lib)
        self.assert_traced()

    @needs("cmake")
    def test_cmake(self):
        for source in (HERE / "cmake/CMakeLists.txt", TRACED, SLOWEST):
            shutil.copy(source, self.folder)
        build = self.folder / "build"
        run("cmake", "-S", self.folder, "-B", build, "-GNinja",
            f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run("cmake", "--build", build)
        self.assert_writes_and_reads(build / "traced", build / "slowest")
        self.assert_writes_and_reads(build / "traced-static", build / "slowest-static")
        self.assertNotIn("libevlog", run("readelf", "-d", build / "traced-static"))

    @needs("pkg-config", "cmake")
    def test_every_function_with_pkg_config_and_cmake(self):
        if not (self.lib / "libevlog-functions.so").exists():
            self.skipTest("libevlog-functions is not built")
        source, build = self.folder / "calls.c", self.folder / "build"
        source.write_text("static int zero(void) { return 0; } int main(void) { return zero(); }")
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.16)\nproject(user C)\nfind_package(evlog REQUIRED)\n"
            "add_executable(calls calls.c)\ntarget_link_libraries(calls evlog::functions)\n")
        run("cmake", "-S", self.folder, "-B", build, "-GNinja",
            f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_C_FLAGS=-finstrument-functions")
        run("cmake", "--build", build)
        for program in (self.compile(source, "evlog-functions", "-finstrument-functions"),
                        build / "calls"):
            run(program, EVLOG=self.trace, LD_LIBRARY_PATH=self.lib)
            self.assertEqual([event["name"] for event in self.events(self.trace)],
                             ["main", "zero", "zero", "main"])
            self.trace.unlink()

    def test_dlopen(self):
        run("cc", PROGRAMS / "loader.c", "-o", self.folder / "loader", "-ldl")
        run(self.folder / "loader", self.lib / "libevlog.so.2", self.trace)
        self.assertEqual([(event["name"], event["value"]) for event in self.events(self.trace)],
                         [("loaded", 42)])

    def test_ctypes(self):
        run(sys.executable, PROGRAMS / "from_python.py", self.trace, LD_LIBRARY_PATH=self.lib)
        events = self.events(self.trace)
        self.assertEqual([event["name"] for event in events],
                         ["first", "point", "first", "second", "point", "second"])
        self.assertEqual(events[1]["fields"], {"x": 3, "y": -4})

    @needs("man")
    def test_man_finds_each_tool_each_call_and_the_format(self):
        calls = run("nm", "-Dj", "--defined-only", *(self.lib / f"lib{name}.so"
                                                     for name in LIBRARIES))
        names = [*re.findall(r"(evlog_\w*[a-z])@", calls), "EVLOG_SCOPE", "evlog_mutex_lock",
                 "evlog_mutex_init", "evlog-format", *(tool.name for tool in self.tools.iterdir())]
        self.assertIn("evlog_emit", names)
        run("man", "-M", self.man, "-w", *names)
        self.assertIn("void evlog_emit(const char *name, const void *data, size_t size);",
                      run("man", "-M", self.man, "evlog_emit", MANWIDTH=80))

    @unittest.skipUnless((BUILD / "tools/evlog-record").exists(), "evlog-record is not built")
    def test_record(self):
        run(self.tools / "evlog-record", "-o", self.trace, "--", "sleep", "0.001")
        calls = {call["name"]: call["calls"] for call in self.summary(self.trace)["calls"]}
        self.assertEqual(calls["nanosleep"], 1)


if __name__ == "__main__":
    unittest.main()
