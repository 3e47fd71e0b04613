"""What reaches libc, or goes around it, by a less usual way is recorded too."""
import ctypes.util
import unittest

from record_test import PROGRAMS, RecordTest, calls, needs, needs_tool, tries, unsanitized


@needs_tool
@unsanitized
@needs("c++")
class SharedAllocators(RecordTest):
    def memory(self, *arguments):
        self.record("./program", *arguments)
        memory = self.whole_summary()["memory"]
        return memory["allocations"], memory["allocated_bytes"], len(self.steps("free"))

    def assert_counted(self, name, throws=True):
        library = ctypes.util.find_library(name)
        if not library:
            self.skipTest(f"not installed: lib{name}")
        for binding in ("lazy", "now"):
            with self.subTest(binding):
                self.compile("allocators.cpp", "-std=c++17", f"-Wl,-z,{binding},--no-as-needed",
                             f"-l:{library}", compiler=["c++"])
                throw = ["throw"] if throws else []
                base, more = self.memory(0, *throw), self.memory(10, *throw)
                self.assertEqual([after - before for before, after in zip(base, more)],
                                 [90, 10 * (5 * 1024 + 4 * 1024 * 1024), 90])

    def test_jemalloc(self):
        self.assert_counted("jemalloc")

    def test_tcmalloc(self):
        self.assert_counted("tcmalloc_minimal")

    def test_mimalloc(self):
        """It aborts where the others throw."""
        self.assert_counted("mimalloc", throws=False)


@needs_tool
@unsanitized
class Reach(RecordTest):
    def test_the_stat_functions_of_an_older_glibc(self):
        self.assertEqual(calls(self.recorded("unmodified", "old-stat")),
                         {"stat": (2, 0), "lstat": (2, 0), "fstat": (2, 2), "fstatat": (2, 0)})

    def test_a_deeply_bound_library(self):
        summary = self.recorded("unmodified", "deep-plug-in", PROGRAMS / "libfirst.so")
        self.assertEqual(tries(summary), {"first_lock": (1, 0)})

    def test_a_library_is_searched_for_in_its_loaders_folders(self):
        self.compile("unmodified.c", f"-Wl,--enable-new-dtags,-rpath,{PROGRAMS}")
        self.record("./program", "plug-ins", "libsecond.so")
        self.assertEqual(tries(self.whole_summary()), {"second_lock": (1, 0)})

    def test_threads_that_wait_on_a_futex_or_make_no_event(self):
        summary = self.recorded("unmodified", "idle-threads")
        self.assertEqual(calls(summary)["futex"], (1, 1))
        self.assertEqual(len(summary["threads"]), 4)
        for thread in summary["threads"]:
            self.assertGreater(thread["off_cpu_ns"], 90_000_000)

    def assert_locks_named(self, compiler, *levels):
        for level in levels:
            with self.subTest(level):
                self.record(self.compile("lock_takers.cpp", "-std=c++17", *level.split(),
                                         compiler=[compiler]))
                self.assertEqual(tries(self.whole_summary()), {
                    "Door::open": (1, 0), "Door::shut": (1, 0), "Door::paint": (1, 0),
                    "Door::swing": (2, 0), "Door::replace": (3, 0)})

    @needs("g++")
    def test_locks_taken_out_of_line_with_gcc(self):
        self.assert_locks_named("g++", "-O0", "-Og", "-Os", "-O2 -flto")

    @needs("clang++")
    def test_locks_taken_out_of_line_with_clang(self):
        self.assert_locks_named("clang++", "-O0", "-Oz")


if __name__ == "__main__":
    unittest.main()
