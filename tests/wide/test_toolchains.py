"""Builds evlog with musl, and with the newest GCC against glibc 2.28, and runs tests on each.

`./dev wide` installs both. Warnings are errors. The builds stay in BUILD/wide, to be used again.
"""
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from evlog_test import BUILD, ROOT

WIDE = BUILD / "wide"
GCC = WIDE / "gcc"
SYSROOT = next(GCC.glob("*-linux-gnu/sysroot"), None)

TARGETS = ["libevlog/libevlog.a", "tools/evlog-dump", "tools/evlog-summary", "tools/evlog-convert",
           "tests/support/play", "tests/support/exact", "tests/faults/subject",
           "tests/faults/audit", "examples/compress"]

# These compile nothing themselves, so they test only what the build has made.
SCRIPTS = ["tools/test_dump.py", "tools/test_convert_evl.py", "tools/test_one_answer.py",
           "analysis/test_summary.py", "ghc/test_heap.py", "faults/test_deaths.py",
           "faults/test_forks.py", "faults/test_losses.py"]

# Meson points this at the main build's libraries, which were made for another C library.
os.environ.pop("LD_LIBRARY_PATH", None)


def run(*command, cwd=ROOT, **env):
    result = subprocess.run(command, cwd=cwd, env={**os.environ, **env}, text=True,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode:
        raise AssertionError(f"{shlex.join(map(str, command))}:\n{result.stdout[-8000:]}")
    return result.stdout


def system_file(name):
    return Path(run("cc", f"-print-file-name={name}").strip()).resolve()


def link_files(folder, *paths):
    folder.mkdir(parents=True, exist_ok=True)
    for path in map(Path, paths):
        (folder / path.name).unlink(missing_ok=True)
        (folder / path.name).symlink_to(path)


def set_up(name, compiler, *options):
    """The system's static zstd and libcheck ask little of libc, so each build borrows them."""
    build, borrowed = WIDE / f"build-{name}", WIDE / f"borrowed-{name}"
    link_files(borrowed, *(f"/usr/include/{header}.h"
                           for header in ("zstd", "zstd_errors", "check", "check_stdint")))
    for package, libraries in ("libzstd", ["zstd"]), ("check", ["check_pic", "subunit"]):
        archives = " ".join(str(system_file(f"lib{library}.a")) for library in libraries)
        (borrowed / f"{package}.pc").write_text(
            f"Name: {package}\nDescription:\nVersion: 1.5\nCflags: -I{borrowed}\n"
            f"Libs: {archives} -lm -lrt -pthread\n")
    if not (build / "build.ninja").exists():
        run("meson", "setup", build, "-Dtests=enabled", "-Drecord=disabled", "-Dview=disabled",
            "-Dwerror=true", "-Ddebug=false", *options, CC=str(compiler),
            PKG_CONFIG_LIBDIR=borrowed)
    return build


class Scripts:
    def test_the_writer_and_the_tools(self):
        for script in SCRIPTS:
            with self.subTest(script):
                run(sys.executable, ROOT / "tests" / script, EVLOG_BUILD=self.build)


@unittest.skipUnless(shutil.which("musl-gcc"), "musl-gcc is not installed")
class Musl(Scripts, unittest.TestCase):
    """Debian's libcheck needs glibc, so the tests that are written in C are not run here."""

    @classmethod
    def setUpClass(cls):
        kernel = WIDE / "kernel-headers"
        link_files(kernel, "/usr/include/linux", "/usr/include/asm-generic",
                   f"/usr/include/{run('cc', '-print-multiarch').strip()}/asm")
        cls.build = set_up("musl", "musl-gcc", "-Doptimization=1", f"-Dc_args=-idirafter {kernel}")
        run("ninja", "-k0", "-C", cls.build, *TARGETS)

    def test_it_is_musl_that_runs(self):
        self.assertIn("ld-musl", run("readelf", "-l", self.build / "tests/support/play"))


@unittest.skipUnless(SYSROOT, "the newest GCC and its sysroot are not installed")
class NewGccAndOldGlibc(Scripts, unittest.TestCase):
    PROGRAMS = ["tests/format/format-test", "tests/writer/writer-test", "tests/reader/test-reader"]

    @classmethod
    def setUpClass(cls):
        loader, = (SYSROOT / "lib64").glob("ld-linux*")
        cls.build = set_up("glibc", GCC / "bin" / "gcc",
                           f"-Dc_link_args=-Wl,--dynamic-linker={loader} "
                           f"-Wl,--disable-new-dtags,-rpath,{SYSROOT}/lib64")
        run("ninja", "-k0", "-C", cls.build, *TARGETS, *cls.PROGRAMS)

    def test_it_is_the_old_glibc_that_runs(self):
        loaded = run(self.build / "tests/support/play", LD_TRACE_LOADED_OBJECTS="1")
        self.assertEqual(Path(re.search(r"libc\.so\.6 => (\S+)", loaded)[1]).resolve().name,
                         "libc-2.28.so")

    def test_the_programs_in_c(self):
        for program in self.PROGRAMS:
            with self.subTest(program):
                run(self.build / program, cwd=self.build)

    def test_the_parts_that_need_a_newer_glibc_give_no_warnings(self):
        def sources(build):
            return {(build / entry["file"]).resolve(): entry["command"]
                    for entry in json.loads((build / "compile_commands.json").read_text())}

        def check(path):
            flags = [word for word in shlex.split(every[path]) if re.match("-([IDW]|std)", word)]
            run(GCC / "bin" / "gcc", "--sysroot=/", "-idirafter", headers, *flags, "-O2", "-Werror",
                "-S", path, "-o", os.devnull, cwd=BUILD)

        every, built = sources(BUILD), sources(self.build)
        headers = f"/usr/include/{run('cc', '-print-multiarch').strip()}"
        rest = [path for path in every if path not in built and ROOT / "tools" in path.parents]
        self.assertTrue(rest)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(check, rest))


if __name__ == "__main__":
    unittest.main()
