"""Filters and --columns on fields, held against a plain model of the same events."""
import csv
import io
import random
import unittest

from evlog_test import Exact
from programs import ProgramTest

NAMES = ["request", "query", "step"]


def random_calls(seeded, depth=0):
    """C for a few messages and nested phases, whose fields come at their begins or their ends."""
    calls = []
    for _ in range(seeded.randint(1, 3)):
        name, a, b = seeded.choice(NAMES), *(f"next() % {n}" for n in (3, 4))
        if depth > 3 or seeded.random() < 0.35:
            calls.append(f'for (int i = next() % 90; i--;) evlog_emit_fields("tick", "a", {a});')
            continue
        calls += [seeded.choice([f'evlog_begin("{name}");',
                                 f'evlog_begin_fields("{name}", "a", {a});']),
                  random_calls(seeded, depth + 1),
                  seeded.choice([f'evlog_end("{name}");', f'evlog_end_fields("{name}", "b", {b});',
                                 f'evlog_end_fields("{name}", "a", {a});'])]
    return "\n".join(calls)


def with_ends(events):
    """Each event, with the end that judges it if it is of a phase, and the ends of those around."""
    stacks, judged = {}, []
    for event in reversed(events):
        stack = stacks.setdefault(event["tid"], [])
        if event["kind"] == "end":
            stack.append(event)
        judged.append((event, stack[-1] if event["kind"] in ("begin", "end") else event, [*stack]))
        if event["kind"] == "begin":
            stack.pop()
    return judged[::-1]


def identities(events):
    return [(event["time_ns"], event["tid"], event["kind"], event["name"]) for event in events]


class Questions(ProgramTest):
    def count(self, *arguments):
        result = self.tool("dump", *arguments)
        return len(result.stdout.splitlines()), result.stderr

    def test_where_and_inside_choose_as_the_model_does(self):
        trace = self.trace_of("""
            pthread_t other;
            pthread_create(&other, NULL, work, NULL);
            work(NULL);
            pthread_join(other, NULL);""", """
            #include <pthread.h>
            static _Thread_local unsigned state = 1;
            static int next(void) { return (state = state * 1103515245 + 12345) >> 16; }
            static void *work(void *unused) {
                for (int round = 0; round < 4; round++) { %s }
                return unused;
            }""" % "\n".join(random_calls(random.Random(seed)) for seed in range(4)))
        judged = with_ends(self.events(trace))
        durations = sorted(event["duration_ns"] for event, _, _ in judged if event["kind"] == "end")
        long = durations[len(durations) * 2 // 3]
        for arguments, passes in [
            (["--where", "a=1"], lambda fields, ns: fields.get("a") == 1),
            (["--where", "a!=1 && b>0 || b=3"],
             lambda fields, ns: (fields.get("a", 1) != 1 and fields.get("b", 0) > 0)
             or fields.get("b") == 3),
            (["--where", "b<3", "--min-duration", f"{long}ns"],
             lambda fields, ns: fields.get("b", 3) < 3 and ns >= long),
            (["--where", f"duration<{long}"], lambda fields, ns: 0 <= ns < long),
        ]:
            def chosen(event):
                return passes(event.get("fields", {}), event.get("duration_ns", -1))

            inside = [event for event, _, around in judged if event["name"] != "step" and
                      any(end["name"] in NAMES[:2] and chosen(end) for end in around)]
            for extra, wanted in [([], [event for event, judge, _ in judged if chosen(judge)]),
                                  (["--inside", "request,query", "--exclude", "step"], inside)]:
                with self.subTest(arguments + extra):
                    self.assertTrue(0 < len(wanted) < len(judged))
                    self.assertEqual(identities(self.events(*arguments, *extra, trace)),
                                     identities(wanted))

    def test_a_phase_too_long_to_wait_for_is_still_found_by_its_end(self):
        trace = self.trace_of("""
            evlog_begin("job");
            for (int i = 0; i < 30000; i++) evlog_emit_fields("tick", "status", 1);
            evlog_end_fields("job", "status", 1);""")
        last = self.events("--where", "status=1", trace)[-1]
        self.assertEqual((last["name"], last["duration_ns"]),
                         ("job", self.events("--name", "job", trace)[-1]["duration_ns"]))
        self.assertEqual([(phase["name"], phase["count"]) for phase in
                          self.summary("--where", "status=1", trace)["phases"]], [("job", 1)])
        self.assertEqual(self.count("--inside", "job", "--where", "status=1", trace), (30002, ""))

    def test_values_as_people_type_them(self):
        trace = self.trace_of(r"""
            evlog_describe("open", "struct open");
            for (int i = 0; i < 4; i++) {
                struct open open = {i, 0644, i & 1 ? SET : GET, {i, 9}, "/a?x=1&y=2"};
                open.path[1] += i & 1;
                evlog_emit("open", &open, sizeof open);
                evlog_printf("retry [%*d] of %s timed out\n", 1, i, i ? "you" : "me");
                evlog_log(EVLOG_DEBUG + i, "tab\t%2$.1f %1$c", 'a' + i, i / 2.0);
                evlog_emit_fields("odd", "cache hit", i > 0);
            }""", """EVLOG_TYPES(enum op { GET, SET, PUT = SET };
                struct open { int fd; unsigned mode; enum op op; short at[2]; char path[12]; };)""")
        for option, value, count in [
            ("where", "text=retry [3] of you timed out", 1), ("where", "text=*timed out", 4),
            ("name", r"retry [%*d] of %s timed out\n", 4), ("name", r"retry [%*d] …out\n", 4),
            ("name", r"tab\t*", 4), ("where", "mode=0644", 4), ("where", "path=/b* & fd=1", 1),
            ("where", "path=/a?x=1&y=2", 2), ("where", "fd=1|fd=2", 2), ("where", "op=get", 2),
            ("where", "op=PUT", 2), ("where", "op!=SET", 2), ("where", "op=1", 2),
            ("where", "at[0]>=2", 2), ("where", "at=9", 4), ("where", "at!=0", 3),
            ("where", "arg2=3", 1), ("where", "arg3=me", 1), ("where", "arg1=b && arg2=0.5", 1),
            ("where", "cache hit = 1", 3), ("where", "file=*main.c && fd<2", 2),
            ("level", "WARNING", 2), ("level", "debug", 4), ("exclude", "o*", 8),
        ]:
            with self.subTest(value):
                self.assertEqual(self.count("--" + option, value, trace), (count, ""))
        self.assertIn("has no name 'GTE'; did you mean 'GET'?",
                      self.count("--where", "op=GTE", trace)[1])
        for value in "path=/b, fd=1", "path!=/b fd=2":
            self.assertIn("join conditions with &&", self.count("--where", value, trace)[1])

    def test_a_date_as_it_is_printed(self):
        trace = self.trace_of('for (int i = 0; i < 5; i++) evlog_emit_fields("m", "i", i);')
        zone = {"env": {"TZ": "XST-5:30"}}
        dates = [event["date"] for event in self.events("--date", trace, **zone)]
        local = dates[3].replace("T", " ").removesuffix("+05:30")
        for options, last in ({}, dates[3]), (zone, local):
            events = self.events("--from", dates[1], "--to", last, trace, **options)
            self.assertEqual([event["fields"]["i"] for event in events], [1, 2, 3])
        self.assertIn("before the start", self.count("--to", "2001-01-01", trace)[1])

    def test_a_file_that_was_packed_or_unpacked_is_named(self):
        self.write(Exact(), "t.evl")
        self.play([("emit", "m", b"\0")], "u.evl")
        for command, cause in [("tar c t.evl", "tar archive"), ("zstd -dc u.evl", "'zstd -d'")]:
            made = self.run_program("sh", "-c", command, binary=True, status=None)
            if made.returncode == 127:
                self.skipTest(f"needs {command.split()[0]}")
            (self.folder / "made").write_bytes(made.stdout)
            self.assertIn(cause, self.tool("dump", "made", status=1).stderr)
            self.assertIn(cause, self.tool("dump", "-", input=made.stdout, status=1).stderr)

    def test_columns(self):
        trace = self.trace_of("""
            evlog_describe("packet", "enum { GET } op; u16 pos[2]; char name[4]; i8 rest[]");
            evlog_begin("never");
            evlog_begin_fields("query", "table", "=a,\\"b");
            evlog_emit("packet", "\\0\\0\\0\\0\\1\\0\\2\\0abc\\0\\7\\xff", 14);
            evlog_end_fields("query", "rows", 12, "Rows", 0.5);""")
        done = self.tool("dump", "--format", "csv", "--columns", "-", input=trace.read_bytes())
        never, begin, packet, end = self.events(trace)
        self.assertEqual(
            [{key: cell for key, cell in row.items()
              if cell and key not in ("pid", "tid", "thread")}
             for row in csv.DictReader(io.StringIO(done.stdout))],
            [{"time_ns": str(packet["time_ns"]), "kind": "message", "name": "packet", "depth": "2",
              "op": "GET", "pos[0]": "1", "pos[1]": "2", "fields.name": "abc", "rest": "[7,-1]"},
             {"time_ns": str(begin["time_ns"]), "kind": "phase", "name": "query", "depth": "1",
              "duration_ns": str(end["duration_ns"]), "table": "'=a,\"b", "rows": "12",
              "fields.Rows": "0.5"},
             {"time_ns": str(never["time_ns"]), "kind": "phase", "name": "never", "depth": "0",
              "unclosed": "true"}])
        self.tool("dump", "--columns", "--format", "jsonl", trace, status=2)
        self.tool("dump", "--columns", "--follow", trace, status=2)


if __name__ == "__main__":
    unittest.main()
