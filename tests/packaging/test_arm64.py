"""Cross-compiles for arm64, and reads each architecture's traces with the other's tools."""

import json
import unittest

from evlog_test import BUILD, ROOT
from user import HERE, TRACED, UserTest, class_folder, needs, run

# `./dev wide` unpacks Debian's arm64 zstd here.
ZSTD = BUILD / "arm64-zstd"
ZSTD_LIB = ZSTD / "usr/lib/aarch64-linux-gnu"
INCLUDE = f"-I{ROOT}/libevlog/include"


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@unittest.skipUnless(ZSTD_LIB.exists(), "needs zstd for arm64, which ./dev wide fetches")
class Arm64Test(UserTest):
    @classmethod
    def setUpClass(cls):
        cls.build = class_folder(cls)
        run("meson", "setup", cls.build, ROOT, "--cross-file", HERE / "arm64.ini",
            "-Dtests=disabled", "-Dwerror=true", "-Ddebug=false",
            f"-Dc_link_args=-L{ZSTD_LIB} -Wl,-rpath-link,{ZSTD_LIB}",
            PKG_CONFIG_LIBDIR=ZSTD_LIB / "pkgconfig", PKG_CONFIG_SYSROOT_DIR=ZSTD)
        run("ninja", "-C", cls.build)
        run("aarch64-linux-gnu-gcc", "-O2", TRACED, "-o", cls.build / "traced", INCLUDE,
            f"-L{cls.build}/libevlog", f"-Wl,-rpath-link,{ZSTD_LIB}", "-levlog")

    def emulate(self, program, *arguments, **variables):
        return run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu",
                   "-E", f"LD_LIBRARY_PATH={self.build}/libevlog:{ZSTD_LIB}",
                   self.build / program, *arguments, **variables)

    def assert_both_read_the_same(self, trace):
        for tool, output in (("evlog-dump", "jsonl"), ("evlog-summary", "json")):
            self.assertEqual(self.emulate(f"tools/{tool}", "--format", output, trace),
                             run(self.tools / tool, "--format", output, trace))

    def test_trace_written_on_arm64(self):
        self.emulate("traced", self.trace)
        self.assert_both_read_the_same(self.trace)
        self.assert_traced()

    def test_threaded_trace_written_on_arm64(self):
        self.emulate("examples/compress", ROOT / "libevlog", self.trace)
        self.assert_both_read_the_same(self.trace)

    def test_samples_taken_on_arm64(self):
        run("aarch64-linux-gnu-gcc", "-O2", "-D_GNU_SOURCE", "-DLINKED", INCLUDE,
            ROOT / "tests/unwind/programs/sampled.c", "-o", self.build / "sampled",
            f"-L{self.build}/libevlog", f"-Wl,-rpath-link,{ZSTD_LIB}", "-levlog")
        self.emulate("sampled", "phases", EVLOG=self.trace, EVLOG_OPTIONS="sample=250hz")
        lines = run(self.tools / "evlog-dump", "--format", "jsonl", "--kind", "sample",
                    "--inside", "long", self.trace).splitlines()
        stacks = [json.loads(line)["stack"] for line in lines]
        self.assertGreater(sum("burn" in stack and stack[-1] == "_start" for stack in stacks), 10)

    def test_trace_written_here(self):
        run(BUILD / "examples/compress", ROOT / "libevlog", self.trace)
        self.assert_both_read_the_same(self.trace)


if __name__ == "__main__":
    unittest.main()
