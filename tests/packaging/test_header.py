"""The public headers under the strictest warnings that users turn on."""

import shutil
import unittest

from evlog_test import BUILD, ROOT
from user import PROGRAMS, VERSION, UserTest, run

INCLUDE = ROOT / "libevlog/include"
WARNINGS = """-Werror -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wundef
    -Wcast-qual -Wformat=2 -Wredundant-decls -Wwrite-strings""".split()
C = ["-Wstrict-prototypes", "-Wold-style-definition"]
CXX = ["-x", "c++", "-Wold-style-cast", "-Wzero-as-null-pointer-constant"]
COMPILERS = [
    ["gcc", "-std=c99", "-O0", *C],
    ["gcc", "-std=c11", "-O2", *C],
    ["clang", "-std=c11", "-O0", *C],
    ["clang", "-std=c2x", "-O2", *C],
    ["g++", "-std=c++17", "-O2", *CXX],
    ["clang++", "-std=c++17", "-O0", *CXX],
    ["clang++", "-std=c++20", "-O2", *CXX],
]
LIBRARY = [f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog"]


class HeaderTest(UserTest):
    def with_each_compiler(self, check):
        for compiler in COMPILERS:
            with self.subTest(" ".join(compiler[:3])):
                if not shutil.which(compiler[0]):
                    self.skipTest(f"needs {compiler[0]}")
                check([*compiler, *WARNINGS, f"-I{INCLUDE}"])

    def every_call(self, compiler, *flags):
        program = self.folder / "every_call"
        run(*compiler, PROGRAMS / "every_call.c", "-o", program, *flags)
        return run(program, self.trace)

    def test_arguments_are_evaluated_once_and_only_while_tracing(self):
        def check(compiler):
            self.assertEqual(self.every_call(compiler, *LIBRARY), f"0 34 on {VERSION}\n")
            begun = [event["name"] for event in self.events(self.trace) if event["kind"] == "begin"]
            self.assertEqual(begun[:6], ["scope", "phase", "with", "if", "inline", "argument"])

        self.with_each_compiler(check)

    def test_disabled_needs_no_library(self):
        def check(compiler):
            self.assertEqual(self.every_call(compiler, "-DEVLOG_DISABLE"), f"0 0 off {VERSION}\n")
            self.assertFalse(self.trace.exists())

        self.with_each_compiler(check)

    def test_each_header_stands_alone(self):
        def check(compiler):
            for header in INCLUDE.rglob("*.h"):
                source = self.folder / "alone.c"
                source.write_text(f"#include <{header.relative_to(INCLUDE)}>\n" * 2)
                run(*compiler, "-fsyntax-only", source)

        self.with_each_compiler(check)

    def test_compiler_checks_the_format(self):
        source = self.folder / "wrong.c"
        source.write_text('#include <evlog.h>\nint main(void) { evlog_printf("%s", 1); }\n')

        def check(compiler):
            for mode in ("-UEVLOG_DISABLE", "-DEVLOG_DISABLE"):
                with self.assertRaisesRegex(AssertionError, "error: format"):
                    run(*compiler, mode, "-fsyntax-only", source)

        self.with_each_compiler(check)


if __name__ == "__main__":
    unittest.main()
