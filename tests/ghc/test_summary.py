"""The summary's sections on collections and on cost centres."""
import struct
import unittest

from eventlog import GLOBAL, EventlogTest, Log

ALLOCATED, HEAP_SIZE, LIVE = 49, 50, 51
MS = 1_000_000


def collecting_log(statistics_size=58, parameters=True):
    """Two minor collections, the second led by capability 1, and a major one at exit."""
    log = Log()
    log.declare(53, statistics_size)
    first, second, runtime = log.block(0), log.block(1), log.block(GLOBAL)
    first.create(1 * MS, 1)
    first.collect(10 * MS, 12 * MS, 0, copied=100, slop=9000, threads=2)
    second.help_collect(9 * MS, 15 * MS)
    first.heap(16 * MS, ALLOCATED, 1000).heap(17 * MS, HEAP_SIZE, 4096)
    second.heap(16 * MS, ALLOCATED, 2000)
    first.help_collect(29 * MS, 39 * MS)
    second.collect(30 * MS, 33 * MS, 0, copied=20, slop=8000, threads=2)
    first.collect(90 * MS, 95 * MS, 1, copied=3, slop=70).heap(96 * MS, LIVE, 555)
    first.heap(97 * MS, ALLOCATED, 1500)
    second.heap(97 * MS, ALLOCATED, 2200)
    if parameters:
        runtime.pack(0, 52, "IHQQQQ", 0, 2, 0, 0, 0, 0)
    runtime.pack(100 * MS, 46, "H", 0)
    return log


def profiled_log():
    log = Log()
    block = log.block(GLOBAL).pack(1, 168, "Q", MS)
    for number, label in enumerate(["main", "go", "go", "unused", "a b\x1b"], 1):
        block.cost_centre(2, number, label, source=f"Main.hs:{number}")
    for tick, stack in enumerate([(2, 1), (2, 3, 2, 1), (3, 1), (2, 1), (), (5, 99)], 1):
        block.sample(tick * MS, *stack)
    return log


class Collections(EventlogTest):
    def test_the_figures(self):
        for options in ({}, {"statistics_size": 50}, {"parameters": False}):
            with self.subTest(**options):
                gc = self.summary(self.save(collecting_log(**options)))["gc"]
                generations = gc.pop("generations")
                self.assertEqual(gc, {
                    "allocated_bytes": 3700, "copied_bytes": 123, "max_residency_bytes": 555,
                    "residency_samples": 1, "max_slop_bytes": 70, "max_heap_bytes": 4096,
                    "collections": 3, "elapsed_ns": 10 * MS, "cpu_ns": None,
                    "mutator_ns": 84 * MS, "total_ns": 100 * MS, "elapsed_productivity": 0.84})
                self.assertEqual([[row[key] for key in ("collections", "parallel", "elapsed_ns",
                                                        "max_pause_ns")] for row in generations],
                                 [[2, 2, 5 * MS, 3 * MS], [1, 0, 5 * MS, 5 * MS]])

    def test_the_text(self):
        text = self.tool("summary", self.save(collecting_log())).stdout
        self.assertRegex(text, r"allocated +3,700 ")
        self.assertRegex(text, r"Gen 0 +2 +2 +5\.00 ms")
        self.assertIn("productivity 84.0%", text)

    def test_a_busy_capability_stays_in_the_timeline_among_many_threads(self):
        log = Log()
        block = log.block(0)
        for thread in range(1, 101):
            block.run(10 * thread, thread).stop(10 * thread + 9, thread)
        self.assertRegex(self.tool("summary", self.save(log)).stdout, r"\ncap 0 .*MMM")

    def test_it_survives_conversion(self):
        self.assert_converts(self.save(collecting_log()))

    def test_a_window_counts_what_is_inside_it(self):
        gc = self.summary(self.save(collecting_log()), "--from", "20ms", "--to", "60ms")["gc"]
        self.assertEqual([gc[key] for key in ("collections", "copied_bytes", "elapsed_ns",
                                              "mutator_ns", "max_slop_bytes", "allocated_bytes")],
                         [1, 20, 3 * MS, 37 * MS, None, None])

    def test_the_mutators_time_is_unknown_where_collections_may_be_missing(self):
        whole, cut = self.save(collecting_log()), self.save(collecting_log().encode()[:-2], "cut")
        for gc in (self.summary(whole, "--thread", "cap 0")["gc"],
                   self.summary(cut, status=3)["gc"]):
            self.assertEqual((gc["mutator_ns"], gc["elapsed_productivity"]), (None, None))

    def test_statistics_inside_the_phase(self):
        log = Log()
        log.block(0).add(10, 9).add(20, 53, bytes(58)).add(40, 10).help_collect(50, 100)
        self.assertEqual(self.summary(self.save(log))["gc"]["elapsed_ns"], 30)

    def test_slop_that_wrapped_around_is_unknown(self):
        log = Log()
        log.block(0).collect(10, 20, 1, slop=2**64 - 281_600).heap(30, LIVE, 555)
        self.assertIsNone(self.summary(self.save(log))["gc"]["max_slop_bytes"])

    def test_a_haskell_program_cannot_fake_a_collection(self):
        log = collecting_log()
        log.block(2).user(1, "START GC").user(99 * MS, "STOP GC")
        self.assertEqual(self.summary(self.save(log))["gc"]["elapsed_ns"], 10 * MS)

    def test_a_c_program_with_the_same_names_is_not_taken_for_ghc(self):
        trace = self.play([
            ("thread_name", "cap 0"), ("describe", "GC statistics", "u64 generation, u64 copied"),
            ("begin", "GC"), ("end", "GC"), ("emit", "GC statistics", struct.pack("<QQ", 0, 5)),
            ("counter", "heap allocated", 10**9), ("emit", "time sample", b"x")])
        summary = self.summary(trace)
        self.assertEqual((summary["gc"], summary["cost_centres"]), (None, []))
        self.assertNotIn("GHC HEAP", self.tool("summary", trace).stdout)
        both = self.summary(trace, self.save(collecting_log()))["gc"]
        self.assertEqual((both["allocated_bytes"], both["collections"]), (3700, 3))


class CostCentres(EventlogTest):
    def test_the_table(self):
        path = self.save(profiled_log())
        summary = self.summary(path)
        self.assertIsNone(summary["gc"])
        self.assertEqual(
            [(row["name"], row["source"], row["self_samples"], row["samples"], row["self_ns"])
             for row in summary["cost_centres"]],
            [("Main.go", "Main.hs:2", 3, 3, 3 * MS), ("Main.go#3", "Main.hs:3", 1, 2, MS),
             ("MAIN.MAIN", None, 1, 1, MS), ("Main.a_b\x1b", "Main.hs:5", 1, 1, MS),
             ("Main.main", "Main.hs:1", 0, 4, 0), ("#99", None, 0, 1, 0)])
        text = self.tool("summary", path).stdout
        self.assertRegex(text, r"Main\.go +3 +3\.00 ms +50\.0% +50\.0% +Main\.hs:2")
        self.assert_safe_text(text)
        self.assert_converts(path)

    def test_a_window_without_the_definitions_still_has_names(self):
        rows = self.summary(self.save(profiled_log()), "--from", "3.5ms", "--to", "4.5ms")
        self.assertEqual([(row["name"], row["total_ns"]) for row in rows["cost_centres"]],
                         [("Main.go", MS), ("Main.main", MS)])

    def test_stacks_are_folded_as_cpu_samples_are(self):
        log = Log()
        block = log.block(0xFFFF).pack(0, 168, "Q", MS).cost_centre(0, 1, "main")
        block.cost_centre(0, 2, "go", source="Go.hs:(7,1)-(9,3)").cost_centre(0, 3, "IDLE", "IDLE")
        block.sample(MS, 2, 1).sample(2 * MS, 2, 1).sample(3 * MS, 1).sample(4 * MS, 3)
        log.block(0).run(0, 7).stop(3 * MS, 7)
        path = self.save(log)
        for file in path, self.assert_converts(path):
            self.assertEqual(
                sorted(self.tool("convert", "--format", "folded", file).stdout.splitlines()),
                [f"MAIN.MAIN;Main.main {MS}", f"MAIN.MAIN;Main.main;Main.go {2 * MS}"])
            self.assertIn("Go.hs:7", self.tool("dump", "--stacks", file).stdout)

    def test_a_heap_sample_names_its_stack(self):
        log = profiled_log()
        log.blocks[0].pack(7 * MS, 163, "BQBII", 0, 4096, 2, 2, 1)
        self.assertEqual(self.named(self.save(log), "heap sample")[0]["fields"],
                         {"profile": 0, "bytes": 4096, "stack": "Main.go Main.main"})


if __name__ == "__main__":
    unittest.main()
