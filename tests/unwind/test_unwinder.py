"""The unwinder by itself, built from its sources by each compiler for each processor."""
import json
import platform
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from evlog_test import ROOT, ToolTest

PROGRAMS = Path(__file__).parent / "programs"
UNWINDER = [*sorted((ROOT / "libevlog/unwind").glob("*.c")), ROOT / "libevlog/base/pages.c"]
FLAGS = ["-O2", "-std=c11", "-D_GNU_SOURCE", f"-I{ROOT}/libevlog", "-fomit-frame-pointer"]


class Checks:
    compiler = []
    emulator = []
    variants = [["-O2"], ["-O0", "-fno-omit-frame-pointer"], ["-Os", "-fstack-protector-all"]]

    @classmethod
    def setUpClass(cls):
        for program in [cls.compiler[0], *cls.emulator[:1]]:
            if not shutil.which(program):
                raise unittest.SkipTest(f"{program} is not installed")
        folder = tempfile.TemporaryDirectory(prefix="evlog-test-")
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name)
        cls.compile("-c", *UNWINDER)
        cls.objects = sorted(cls.built.glob("*.o"))
        cls.compile(PROGRAMS / "hazards.c", *cls.objects, "-o", "hazards")

    @classmethod
    def compile(cls, *arguments):
        subprocess.run([*cls.compiler, *FLAGS, *arguments], cwd=cls.built, check=True)

    def library(self, source, name, *flags):
        self.compile("-shared", "-fPIC", *flags, PROGRAMS / source, "-o", name)
        return self.built / name

    def hazard(self, *arguments):
        self.run_program(*self.emulator, self.built / "hazards", *arguments)

    def code_range(self, library):
        """From the PLT to the end of the functions, for a stepper that sets breakpoints."""
        sections = self.run_program("readelf", "-SW", library).stdout
        found = dict(re.findall(r" (\.plt|\.fini) +PROGBITS +(\w+)", sections))
        return {"CODE_START": "0x" + found[".plt"], "CODE_END": "0x" + found[".fini"]}

    def test_the_stack_is_right_at_every_instruction(self):
        workload = self.library("workload.c", "workload.so")
        self.compile(PROGRAMS / "stepper.c", *self.objects, workload, "-o", "stepper")
        for flags in self.variants:
            with self.subTest(flags=flags):
                self.library("workload.c", "workload.so", "-Wl,-z,lazy", *flags)
                counted = json.loads(self.run_program(*self.emulator, self.built / "stepper",
                                                      env=self.code_range(workload)).stdout)
                self.assertEqual(counted["wrong"], [])
                self.assertGreater(counted["steps"], 1000)
                self.assertGreater(counted["deepest"], 12)
                if platform.machine() == "x86_64" and not self.emulator:
                    self.assertGreater(counted["in_loader"], 0)
                    self.assertGreater(counted["in_vdso"], 0)

    def test_a_library_that_takes_the_place_of_another_gets_its_own_rules(self):
        if self.emulator:
            self.skipTest("the emulator does not load a library at an old one's address")
        for build_id in "sha1", "none":
            with self.subTest(build_id=build_id):
                self.hazard("reloads", *(self.library("plug_in.c", f"{size}.so", f"-DFRAME={size}",
                                                      f"-Wl,--build-id={build_id}")
                                         for size in (200, 400)))

    def test_broken_tables_end_the_walk(self):
        self.hazard("broken-tables", self.library("plug_in.c", "broken.so", "-DFRAME=200",
                                                  "-Wl,--build-id=none,-z,separate-code"))

    def test_wild_stacks_end_the_walk(self):
        self.hazard("wild-stacks")

    def test_threads_signal_stacks_and_full_arrays(self):
        self.hazard("other-stacks")


class Gcc(Checks, ToolTest):
    compiler = ["gcc"]


class Clang(Checks, ToolTest):
    compiler = ["clang"]


class Arm64(Checks, ToolTest):
    compiler = ["aarch64-linux-gnu-gcc"]
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    variants = [*Checks.variants, ["-O2", "-mbranch-protection=standard"]]


class OtherLibc(ToolTest):
    @unittest.skipUnless(shutil.which("musl-gcc"), "musl-gcc is not installed")
    def test_it_builds_and_says_that_there_are_no_stacks(self):
        (self.folder / "main.c").write_text('#include "unwind/unwind.h"\n'
                                            "int main(void) { return evlog_unwind_start(); }\n")
        self.run_program("musl-gcc", *FLAGS, "-O0", "-Werror", "main.c", *UNWINDER, "-o", "main")
        self.run_program(self.folder / "main")


if __name__ == "__main__":
    unittest.main()
