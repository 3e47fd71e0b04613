"""The summary and the exports name the culprits of culprits.c, as heaptrack and valgrind do."""
import csv
import errno
import io
import json
import re
import unittest
from collections import Counter
from pathlib import Path

from evlog_test import BUILD, SHARED
from peers import COSTS, folded, heaptrack_stacks, sum_under, weight_under
from record_test import PROGRAMS, SOURCES, RecordTest, by_name, needs, needs_tool, unsanitized

MS = 10**6
ENGINE = SHARED / "perfetto-sql"
PPROF_SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")


def finding(summary, kind):
    return " ".join(row["text"] for row in summary["findings"] if row["kind"] == kind)


def parse_protobuf_text(lines):
    """What `protoc --decode` prints, as lists of values by field."""
    message = {}
    for line in map(str.strip, lines):
        if line == "}":
            break
        name, value = re.split(":? ", line, maxsplit=1)
        message.setdefault(name, []).append(
            parse_protobuf_text(lines) if value == "{" else json.loads(value))
    return message


@needs_tool
@unsanitized
class Answers(RecordTest):
    def test_cpu_by_function(self):
        summary = self.recorded("culprits", "cpu")
        functions = by_name(summary["functions"])
        self.assertEqual([row["name"] for row in summary["functions"][:2]], ["crunch", "nibble"])
        self.assertEqual(sum(row["self_cpu_ns"] for row in summary["functions"]), summary["cpu_ns"])
        self.assertAlmostEqual(functions["crunch"]["cpu_ns"], 300 * MS, delta=40 * MS)
        self.assertAlmostEqual(functions["compute"]["cpu_ns"], 400 * MS, delta=40 * MS)
        self.assertEqual(functions["crunch"]["module"], "culprits")
        self.assertIn("hottest function is crunch, ", finding(summary, "function"))
        tree = by_name(summary["function_tree"])
        self.assertEqual(tree["nibble"]["depth"], tree["main"]["depth"] + 2)
        self.assertEqual(sum(row["cpu_ns"] for row in summary["function_tree"] if not row["depth"]),
                         summary["cpu_ns"])
        self.assertRegex(self.tool("summary", "trace.evl").stdout,
                         r"\nCALL TREE .*\nmain .*\n compute .*\n  crunch ")

    def test_cpu_in_a_time_window(self):
        self.recorded("culprits", "cpu")
        first = next(event for event in self.events("--kind", "sample", "trace.evl")
                     if event["function"] == "nibble")
        summary = self.summary("--from", f"{first['time_ns']}ns", "trace.evl")
        self.assertEqual(summary["functions"][0]["name"], "nibble")
        self.assertNotIn("crunch", by_name(summary["functions"]))
        self.assertEqual(sum(row["self_cpu_ns"] for row in summary["functions"]), summary["cpu_ns"])

    def test_memory_by_site(self):
        self.record(self.compile("culprits.c", "-O2", "-g"), "memory")
        summary = self.whole_summary()
        sites = {site["function"]: site for site in summary["memory"]["sites"]}
        keys = "allocations", "allocated_bytes", "peak_bytes", "leaked_bytes", "temporary"
        self.assertEqual({name: [site[key] for key in keys] for name, site in sites.items()}, {
            "xmalloc": [1000, 4_000_000, 4_000_000, 0, 1],
            "leak": [600, 600_000, 600_000, 600_000, 0],
            "churn": [5000, 90_000, 0, 0, 5000]})
        self.assertEqual(sites["xmalloc"]["stack"][:2], ["xmalloc", "hoard"])
        lines = (SOURCES / "culprits.c").read_text().splitlines()
        self.assertIn("calloc(10, 100)", lines[sites["leak"]["line"] - 1])
        self.assertIn("hoard via xmalloc holds 87.0% of the peak, leak 13.0%; "
                      "leak left 586 KiB not freed", finding(summary, "memory"))

    def test_who_held_the_lock(self):
        summary = self.recorded("culprits", "lock")
        lock = summary["locks"][0]
        self.assertEqual(lock["waiter_sites"][0]["function"], "deposit")
        self.assertEqual(sum(site["wait_ns"] for site in lock["waiter_sites"]), lock["wait_ns"])
        self.assertEqual(lock["blocker_sites"][0]["function"], "audit")
        self.assertRegex(finding(summary, "lock"), "; audit held it for .*; deposit waited for")

    def test_a_holder_that_is_a_phase_and_a_function_is_named_once(self):
        self.record(BUILD / "examples" / "cache")
        text = finding(self.whole_summary(), "lock")
        holder = re.search(r"while held in (\w+)", text)[1]
        self.assertNotIn(f"{holder} held it", text)

    def test_which_files_were_missing(self):
        summary = self.recorded("culprits", "files")
        call = by_name(summary["calls"])["open"]
        self.assertEqual(call["failed_paths"], [
            {"path": "missing/often", "errno": errno.ENOENT, "count": 20},
            {"path": "missing/seldom", "errno": errno.ENOENT, "count": 10}])
        self.assertIn("20 on missing/often; 30 in look_for_settings", finding(summary, "errors"))

    def test_a_stall_of_the_event_loop(self):
        summary = self.recorded("culprits", "loop")
        stall = max(summary["stalls"], key=lambda row: row["sampled_ns"])
        self.assertEqual((stall["function"], stall["poll"]), ("list_everything", "poll"))
        self.assertGreater(stall["duration_ns"], 149 * MS)
        self.assertEqual(sum(site["cpu_ns"] for site in stall["sites"]), stall["sampled_ns"])
        self.assertIn("mostly in list_everything", finding(summary, "stall"))
        self.assertEqual(self.summary("--min-duration", "1ms", "trace.evl")["stalls"], [])


@needs_tool
@unsanitized
class Peers(RecordTest):
    def sites(self, *command):
        self.record(*command)
        return self.summary("--top", "all", "trace.evl")["memory"]["sites"]

    def assert_as_heaptrack(self, command, functions, costs):
        sites = self.sites(*command)
        self.run_program("heaptrack", "-o", "heap", *command)
        for cost in costs:
            stacks = heaptrack_stacks(self, cost)
            with self.subTest(cost):
                found = {name: sum_under(sites, name, COSTS[cost]) for name in functions}
                self.assertEqual(found, {name: weight_under(stacks, name) for name in functions})
                self.assertTrue(any(found.values()))

    @needs("heaptrack")
    def test_heaptrack(self):
        self.assert_as_heaptrack([PROGRAMS / "culprits", "memory"], ["hoard", "leak", "churn"],
                                 COSTS)

    @needs("heaptrack", "sqlite3")
    def test_heaptrack_on_sqlite(self):
        script = ("create table t(a); with recursive n(i) as (select 1 union all select i + 1 "
                  "from n where i < 5000) insert into t select 'row ' || i from n; "
                  "create index by_a on t(a); select count(*) from t;")
        self.assert_as_heaptrack(["sqlite3", "-init", "/dev/null", ":memory:", script],
                                 ["sqlite3_step", "sqlite3_prepare_v2", "sqlite3_open_v2"],
                                 ["allocations", "peak"])

    @needs("valgrind")
    def test_valgrind(self):
        command = [PROGRAMS / "culprits", "memory"]
        sites = self.sites(*command)
        self.run_program("valgrind", "--tool=dhat", "--dhat-out-file=dhat.json", *command)
        report = json.loads((self.folder / "dhat.json").read_text())
        keys = {"tbk": "allocations", "tb": "allocated_bytes", "gb": "peak_bytes",
                "eb": "leaked_bytes"}
        for name in "hoard", "leak", "churn":
            points = [point for point in report["pps"]
                      if any(f": {name} (" in report["ftbl"][frame] for frame in point["fs"])]
            self.assertTrue(points)
            self.assertEqual([sum_under(sites, name, key) for key in keys.values()],
                             [sum(point[key] for point in points) for key in keys])


@needs_tool
@unsanitized
class Exports(RecordTest):
    def setUp(self):
        super().setUp()
        self.all = self.recorded("culprits", "loop", "memory", "lock", "files")
        self.hot = by_name(self.all["functions"])["list_everything"]

    def stacks(self, *options):
        return folded(self.tool("convert", "--format", "folded", *options, "trace.evl").stdout)

    def test_folded(self):
        self.assertEqual(sum(self.stacks().values()), self.all["cpu_ns"])
        self.assertEqual(weight_under(self.stacks(), "list_everything"), self.hot["cpu_ns"])
        self.assertEqual(weight_under(self.stacks("--per-thread"), "culprits"), self.all["cpu_ns"])
        self.assertEqual(self.stacks("--phases"), {("(no phase)",): self.all["cpu_ns"]})
        for weight, function, expected in [
                ("bytes", "churn", 90_000), ("peak", "hoard", 4_000_000),
                ("leaked", "leak", 600_000), ("wait", "deposit", self.all["locks"][0]["wait_ns"])]:
            self.assertEqual(weight_under(self.stacks("--weight", weight), function), expected)

    @needs("protoc")
    @unittest.skipUnless(PPROF_SCHEMA.exists(), "not installed: pprof's profile.proto")
    def test_pprof(self):
        self.tool("convert", "trace.evl", "-o", "out.pprof")
        text = self.run_program("protoc", "--decode=perftools.profiles.Profile", "-I",
                                PPROF_SCHEMA.parent, PPROF_SCHEMA.name, binary=True,
                                input=(self.folder / "out.pprof").read_bytes()).stdout.decode()
        self.assertNotRegex(text, r"(?m)^ *\d", "a field is not in the schema")
        profile = parse_protobuf_text(iter(text.splitlines()))
        strings = profile["string_table"]
        types = [strings[row["type"][0]] for row in profile["sample_type"]]
        functions = {row["id"][0]: strings[row["name"][0]] for row in profile["function"]}
        names = {row["id"][0]: functions[row["line"][0]["function_id"][0]]
                 for row in profile["location"]}
        innermost = Counter()
        for sample in profile["sample"]:
            for kind, value in zip(types, sample["value"], strict=True):
                innermost[kind, names[sample["location_id"][0]]] += value
        self.assertEqual((strings[0], strings[profile["default_sample_type"][0]]), ("", "cpu"))
        self.assertEqual(innermost["cpu", "list_everything"], self.hot["self_cpu_ns"])
        self.assertEqual(innermost["peak_space", "xmalloc"], 4_000_000)
        self.assertEqual(innermost["inuse_space", "leak"], 600_000)
        self.assertEqual(innermost["delay", "deposit"], self.all["locks"][0]["wait_ns"])

    @unittest.skipUnless(ENGINE.exists(), "Perfetto's engine is not at hand")
    def test_perfetto(self):
        self.tool("convert", "trace.evl", "-o", "out.pftrace")
        rows = self.run_program(
            ENGINE, "out.pftrace",
            "select name from stats where severity in ('error', 'data_loss') and value > 0",
            "select count(*) from perf_sample join stack_profile_callsite as c on callsite_id = "
            "c.id join stack_profile_frame as f on frame_id = f.id where name = 'list_everything'",
            "select count(*) from slice join args using (arg_set_id) "
            "where string_value like 'look_for_settings < %'").stdout
        self.assertEqual(rows.split(), [str(self.hot["self_samples"]), "30"])

    def test_chrome(self):
        text = self.tool("convert", "--format", "chrome", "trace.evl").stdout
        samples = [event["args"]["stack"] for event in json.loads(text)["traceEvents"]
                   if event.get("cat") == "sample"]
        self.assertEqual(sum(stack.startswith("list_everything < ") for stack in samples),
                         self.hot["self_samples"])

    def test_dump(self):
        chosen = ["--kind", "alloc", "--where", "size=4000", "trace.evl"]
        [plain, *_], [whole, *_] = self.events(*chosen), self.events("--stacks", *chosen)
        self.assertEqual((plain["function"], "stack" in plain), ("xmalloc", False))
        self.assertEqual(whole["stack"][:2], ["xmalloc", "hoard"])
        self.assertIn("  in xmalloc\n", self.tool("dump", *chosen).stdout)
        self.assertRegex(self.tool("dump", "--stacks", *chosen).stdout,
                         r"\n +xmalloc  \S+\n +hoard  \S+\n")
        table = self.tool("dump", "--format", "csv", "--stacks", "--kind", "alloc,free",
                          "trace.evl").stdout
        self.assertLessEqual({"", " < ".join(whole["stack"])},
                             {row["stack"] for row in csv.DictReader(io.StringIO(table))})


if __name__ == "__main__":
    unittest.main()
