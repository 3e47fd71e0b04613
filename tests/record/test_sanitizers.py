"""A program that is built with a sanitizer runs as it does alone, and finds the same faults."""
import re
import unittest
from pathlib import Path

from record_test import RECORD, SOURCES, RecordTest, calls, needs, needs_tool, tries, unsanitized

# The runtimes fail at random where the kernel randomizes more than 28 bits of an address.
FIXED = ["setarch", "-R"]


def outcome(result):
    return result.returncode, result.stdout, re.findall("^SUMMARY: .*", result.stderr, re.M)


@needs_tool
@unsanitized
@needs("setarch")
class Sanitizers(RecordTest):
    def check(self, compiler, kind, *flags):
        built = self.run_program(compiler, "-D_GNU_SOURCE", "-pthread", f"-fsanitize={kind}",
                                 SOURCES / "sanitized.c", *flags, "-o", "program", status=None)
        if built.returncode or self.run_program(*FIXED, "./program", "sound",
                                                status=None).returncode:
            self.skipTest(f"{compiler} has no working {kind} sanitizer with {flags}")

        result = self.run_program(*FIXED, RECORD, "-q", "./program", "sound")
        self.assertEqual((result.stdout, result.stderr), ("180000\n", ""))
        summary = self.partial_summary("sanitizer")
        self.assertEqual(calls(summary)["close"][1], 20000)
        self.assertIn("nanosleep", calls(summary))
        if kind != "thread":
            self.assertEqual(tries(summary)["tally"][0], 20000)

        alone = outcome(self.run_program(*FIXED, "./program", kind, status=None))
        self.assertTrue(alone[2])
        self.assertEqual(outcome(self.run_program(*FIXED, RECORD, "-q", "./program", kind,
                                                  status=None)), alone)

    @needs("gcc")
    def test_gcc(self):
        """With GCC 12's -static-liblsan a program fails even alone."""
        for kind, flags in [("address", []), ("address", ["-static-libasan"]), ("thread", []),
                            ("thread", ["-static-libtsan"]), ("leak", [])]:
            with self.subTest(kind=kind, flags=flags):
                self.check("gcc", kind, *flags)

    @needs("clang")
    def test_clang(self):
        runtime = Path(self.run_program("clang", "-print-runtime-dir").stdout.strip())
        shared = ["-shared-libsan", f"-Wl,-rpath,{runtime}"]
        for kind, flags in [("address", []), ("address", shared), ("thread", []), ("leak", []),
                            ("memory", [])]:
            with self.subTest(kind=kind, flags=flags):
                self.check("clang", kind, *flags)


if __name__ == "__main__":
    unittest.main()
