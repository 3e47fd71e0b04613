"""Heap profiles as bands over time, and the findings about the heap."""
import struct
import unittest

from eventlog import GLOBAL, EventlogTest, Log, strings
from evlog_test import SHARED

MS = 1_000_000


def leaking_log():
    """THUNK grows throughout, ARR_WORDS makes the peak in one census, and TSO is steady."""
    log = Log()
    block = log.block(GLOBAL)
    for step in range(1, 13):
        block.census(step * MS, {"THUNK": 1000 * step, "TSO": 500,
                                 **({"ARR_WORDS\x1b": 50_000} if step == 5 else {})})
    return log


class HeapProfile(EventlogTest):
    def bands(self, *arguments, **options):
        return {band["name"]: band for band in self.summary(*arguments, **options)["heap_profile"]}

    def test_bands(self):
        path = self.save(leaking_log())
        summary = self.summary(path)
        self.assertEqual(
            [(band["name"], band["at_peak_bytes"], band["peak_bytes"], band["last_bytes"],
              band["growth_bytes"]) for band in summary["heap_profile"]],
            [("ARR_WORDS\x1b", 50_000, 50_000, 0, 0), ("THUNK", 5000, 12_000, 12_000, 9000),
             ("TSO", 500, 500, 500, 0)])
        self.assertEqual(summary["heap_profile"][1]["timeline"],
                         [{"time_ns": step * MS, "bytes": 1000 * step} for step in range(1, 13)])
        self.assertEqual([census["bytes"] for census in summary["heap_censuses"]][3:6],
                         [4500, 55_500, 6500])
        self.assertEqual([finding["kind"] for finding in summary["findings"]], ["heap"])
        text = self.tool("summary", path).stdout
        self.assert_safe_text(text)
        self.assertRegex(text, r"(?s)HEAP BAND.*ARR_WORDS.*90\.1%.*KEEPS GROWING.*THUNK[^\n]*▂.*█")
        self.assert_converts(path)

    def test_few_slices_keep_the_peak_and_the_last(self):
        thunk = self.bands(self.save(leaking_log()), "--slices", 1)["THUNK"]
        self.assertEqual([point["bytes"] for point in thunk["timeline"]], [5000, 12_000])

    def test_a_census_with_no_end_is_left_out_unless_none_has_one(self):
        cut, old = leaking_log(), Log()
        cut.blocks[0].census(20 * MS, {"THUNK": 10**9}, is_done=False)
        old.block(GLOBAL).census(1, {"a": 8}, is_done=False).census(MS, {"a": 16}, is_done=False)
        thunk = self.bands(self.save(cut))["THUNK"]
        self.assertEqual((thunk["peak_bytes"], thunk["last_bytes"]), (12_000, 12_000))
        self.assertEqual(self.bands(self.save(old))["a"]["last_bytes"], 16)

    def test_stacks_of_cost_centres(self):
        log = Log()
        block = log.block(GLOBAL).cost_centre(1, 1, "main").cost_centre(1, 2, "go")
        block.pack(5, 162, "Q", 0)
        for size in 100, 20:
            block.pack(5, 163, "BQBII", 0, size, 2, 2, 1)
        self.assertEqual(self.bands(self.save(log))["Main.go Main.main"]["peak_bytes"], 120)

    def test_info_tables_name_bands_wherever_they_stand(self):
        log = Log()
        block = log.block(GLOBAL).add(1, 169, struct.pack(">Q", 0x409f78) + strings(
            "sat_s1_info", "15", "[Int]", "go", "Main", "Main.hs:5:1-30"))
        block.census(MS, {"0x409f78": 300, "0x40a000": 200, "0x7": 100})
        block.add(3 * MS, 169,
                  struct.pack(">Q", 0x40a000) + strings("x_info", "1", "", "", "M", ""))
        path = self.save(log)
        self.assertEqual(list(self.bands(path, "--from", "0.5ms", "--to", "2ms")),
                         ["Main.go (Main.hs:5:1-30) sat_s1_info :: [Int]", "M x_info", "0x7"])
        self.assert_converts(path)

    def test_each_process_has_its_own_bands(self):
        other = Log()
        other.block(GLOBAL).pack(1, 32, "II", 0, 77).census(5, {"TSO": 9})
        bands = self.summary(self.save(leaking_log()), self.save(other, "other"))["heap_profile"]
        self.assertEqual([(band["pid"], band["peak_bytes"], len(band["timeline"]))
                          for band in bands if band["name"] == "TSO"], [(0, 500, 12), (77, 9, 1)])

    @unittest.skipUnless((SHARED / "ghc").is_dir(), "there are no real eventlogs to read")
    def test_a_biographical_profile_has_the_times_of_its_censuses(self):
        bands = self.bands(SHARED / "ghc" / "public" / "biographical-samples.eventlog")
        self.assertEqual(bands["LAG"]["timeline"][:2],
                         [{"time_ns": 866_544_061, "bytes": 163_449_936},
                          {"time_ns": 1_892_144_224, "bytes": 330_904_656}])


class Collection(EventlogTest):
    def findings(self, path):
        return [item["text"] for item in self.summary(path)["findings"] if item["kind"] == "gc"]

    def test_it_is_a_finding_only_if_it_dominates(self):
        for pause_ms, count in (60, 1), (10, 0):
            log = Log()
            log.block(0).create(0, 1).collect(MS, (1 + pause_ms) * MS, 0).create(100 * MS, 2)
            found = self.findings(self.save(log))
            self.assertEqual([text.count("60.0% of the elapsed time") for text in found],
                             [1] * count)

    @unittest.skipUnless((SHARED / "ghc").is_dir(), "there are no real eventlogs to read")
    def test_a_real_program(self):
        found, = self.findings(SHARED / "ghc" / "work" / "work.eventlog")
        self.assertRegex(found, r"50\.\d% .* 135 collections")


if __name__ == "__main__":
    unittest.main()
