"""Real programs give the same output when recorded, and counts that agree with other tools'."""
import random
import re
import subprocess
import unittest
from collections import Counter

from record_test import RECORD, RecordTest, calls, needs, needs_tool, unsanitized

INDEX_BUILD = """
    pragma threads = 2; pragma cache_size = 100; pragma synchronous = off;
    create table t as with recursive n(i) as
        (values (1) union all select i + 1 from n where i < 40000)
        select printf('%040d', i * 7919 % 100003) as word from n;
    create index by_word on t(word);
    select count(*), min(word) from t indexed by by_word;
"""


@needs_tool
@unsanitized
@needs("strace", "valgrind")
class RealPrograms(RecordTest):
    def setUp(self):
        super().setUp()
        generator = random.Random(5)
        words = [generator.randbytes(4).hex() for _ in range(500)]
        (self.folder / "input").write_text(" ".join(generator.choices(words, k=80_000)))

    def run_afresh(self, *command, **how):
        (self.folder / "data.db").unlink(missing_ok=True)
        return self.run_program(*command, binary=True, env={"LC_ALL": "C"}, **how)

    def recorded_run(self, *command):
        alone = self.run_afresh(*command)
        (self.folder / "data.db").unlink(missing_ok=True)
        recorded = self.record(*command, binary=True, env={"LC_ALL": "C"})
        self.assertTrue(alone.stdout)
        self.assertEqual((recorded.stdout, recorded.stderr), (alone.stdout, alone.stderr))
        return self.whole_summary()

    def system_calls(self, *command):
        self.run_afresh("strace", "-f", "-c", "-U", "name,calls", "-o", "counts", *command,
                        stdout=subprocess.DEVNULL)
        rows = re.findall(r"^(\w+) +(\d+)$", (self.folder / "counts").read_text(), re.M)
        return {name: int(count) for name, count in rows}

    def assert_calls_agree(self, command):
        """The loader and libc read files of their own, so only the input's reads are compared.

        The output is no pipe, which could fill and so take more writes in one run than in another.
        """
        self.run_afresh(RECORD, *command, stdout=subprocess.DEVNULL)
        summary = self.whole_summary()
        self.assertEqual(calls(summary)["read"][0],
                         self.system_calls("-P", self.folder / "input", *command)["read"])
        self.assertEqual(calls(summary)["write"][0], self.system_calls(*command)["write"])

    def assert_allocations_agree(self, *command):
        """On one thread, since with more the count depends on how they take turns."""
        memory = self.recorded_run(*command)["memory"]
        report = self.run_afresh("valgrind", "--undef-value-errors=no", *command).stderr
        counts = re.search(r"([\d,]+) allocs, [\d,]+ frees, ([\d,]+) bytes", report).groups()
        self.assertEqual([memory["allocations"], memory["allocated_bytes"]],
                         [int(count.replace(",", "")) for count in counts])

    @needs("pigz")
    def test_pigz(self):
        command = ["pigz", "-p", "3", "-c", "input"]
        summary = self.recorded_run(*command)
        self.assertTrue(summary["locks"])
        self.assert_calls_agree(command)
        self.assert_allocations_agree("pigz", "-p", "1", "-1", "-c", "input")

    @needs("xz")
    def test_xz(self):
        command = ["xz", "-T2", "-0", "--block-size=100K", "-c", "input"]
        summary = self.recorded_run(*command)
        self.assertTrue(summary["locks"])
        self.assert_calls_agree(command)
        self.assert_allocations_agree("xz", "-T1", "-0", "-c", "input")

    @needs("zstd")
    def test_zstd(self):
        summary = self.recorded_run("zstd", "-T2", "-c", "input")
        self.assertTrue(summary["locks"])
        self.assertIn("stdio write", calls(summary))
        self.assert_allocations_agree("zstd", "--single-thread", "--no-asyncio", "-c", "input")

    @needs("sqlite3")
    def test_sqlite3(self):
        command = ["sqlite3", "-init", "/dev/null", "data.db", INDEX_BUILD]
        self.assertGreater(len(self.recorded_run(*command)["threads"]), 1)
        self.assert_allocations_agree(*command[:-1], INDEX_BUILD.replace("40000", "2000"))

    @needs("sqlite3")
    def test_sqlite3_calls_on_one_thread(self):
        command = ["sqlite3", "-init", "/dev/null", "data.db",
                   INDEX_BUILD.replace("threads = 2", "threads = 0")]
        recorded = calls(self.recorded_run(*command))
        working = self.system_calls(*command)
        loader = self.system_calls("-E", "LD_TRACE_LOADED_OBJECTS=1", "sqlite3")
        self.assertEqual([recorded[name][0] for name in ("pread", "pwrite", "fcntl")],
                         [working["pread64"] - loader.get("pread64", 0), working["pwrite64"],
                          working["fcntl"]])

    @needs("sqlite3")
    def test_sqlite3_calls_on_several_threads(self):
        """These vary from run to run, so strace watches the run that is recorded."""
        self.run_afresh("strace", "-f", "-y", "-e", "pread64,pwrite64", "-o", "log", RECORD,
                        "sqlite3", "-init", "/dev/null", "data.db", INDEX_BUILD)
        summary = self.whole_summary()
        threads = {thread["tid"] for thread in summary["threads"]}
        lines = re.findall(r"^(\d+) +(\w+)64\(\d+<(.*?)>", (self.folder / "log").read_text(), re.M)
        seen = Counter(name for tid, name, path in lines
                       if int(tid) in threads and ".so" not in path)
        self.assertEqual({name: calls(summary)[name][0] for name in ("pread", "pwrite")}, seen)


if __name__ == "__main__":
    unittest.main()
