"""How evlog-summary's text reads, and that it fits."""
import os
import re
import unicodedata
import unittest

from evlog_test import ALL_BYTES, Exact, ToolTest
from test_summary import MS, deadlock, every_kind, timed


def width_of(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def all_named(name):
    """A trace that has the name wherever one can stand."""
    trace = Exact(program=name[:60], status="recovered")
    thread = trace.thread(name[:60]).cpu(0, 0).begin(0, name).task(0, "begin", name, 1)
    thread.emit(1, name).counter(2, name, -2**63).alloc(3, name, 8, 2**21, 2**22)
    thread.lock(4, "wait", name, 1).cpu(MS, 9).lock(MS, "acquired", name, 1)
    thread.call_begin(MS, name).cpu(9 * MS, 8 * MS).task(9 * MS, "end", name, 1)
    return trace


class Text(ToolTest):
    def text(self, trace, *arguments, columns=100, **options):
        return self.tool("summary", self.write(trace), *arguments, env={"COLUMNS": str(columns)},
                         **options).stdout

    def assert_row(self, text, *cells):
        self.assertRegex(text, "(?m)^" + " +".join(map(re.escape, cells)) + "( |$)")

    def test_the_tables_have_the_numbers(self):
        text = self.text(every_kind(), "--overhead", "gc", columns=120)
        self.assert_row(text, "server (pid 100)", "100 ms elapsed", "100 ms CPU",
                        "21 events, none lost")
        self.assert_row(text, "serve", "1", "90.0 ms", "20.0 ms", "20.0%")
        self.assert_row(text, "  gc", "1", "20.0 ms", "20.0 ms", "20.0%")
        self.assert_row(text, "run_queue", "2", "1", "50.0%", "50.0 ms", "50.0%", "50.0 ms")
        self.assert_row(text, "read", "1", "40.0 ms", "40.0 ms", "40.0 ms", "1", "EAGAIN")
        self.assert_row(text, "peak at 1ns", "3.00 MiB", "1.00 MiB", "5.00 MiB", "12.0 MiB")
        self.assert_row(text, "CPU", "20.0 ms", "100 ms", "20.0%", "80.0%")
        self.assert_row(text, "  step", "+61.0 ms", "worker", "gc")
        self.assertRegex(text, r"(?m)^main .* R+r?\.+$")
        self.assertRegex(text, r"(?m)^worker .* =+[Gg]+S+$")
        self.assertLess(text.index("* run_queue:"), text.index("THREAD"))

    def test_empty_tables_and_columns_are_left_out(self):
        titles = re.findall(r"(?m)^[A-Z]{4,}.*", self.text(timed(a=1)))
        self.assertEqual([title.split()[0] for title in titles], ["THREAD", "PHASE"])
        self.assertEqual(titles[1].split(), "PHASE COUNT ELAPSED SELF P50 P99 MAX".split())
        self.assertEqual(len(self.text(Exact()).splitlines()), 1)

    def test_views_of_phases_and_locks(self):
        self.assertRegex(self.text(every_kind(), "--sort", "name"), r"\ngc .*\nrebalance .*\nserve")
        self.assertRegex(self.text(every_kind(), "--by-thread"),
                         r"(?s)PHASE ON main.*\nrebalance.*PHASE ON worker.*\nserve.*\n  gc")
        self.assertRegex(self.text(every_kind(), "--by-thread", "--flat"), r"(?s)ON worker.*\ngc")
        self.assert_row(self.text(every_kind(), "--by-instance"), "run_queue 0x10", "2")

    def test_the_end_of_an_unclosed_trace(self):
        self.assertRegex(self.text(deadlock(), columns=200),
                         r"left: in transfer > debit for .*, waiting for b \(held by right\) for")

    def test_any_name_stays_text_and_fits(self):
        for name in (ALL_BYTES, b"\x1b[2J\r\n\xe2\x80\xae" * 6, "日本語".encode() * 40, b"-", b" "):
            for columns in (40, 57, 80, 300):
                text = self.text(all_named(name), "--by-thread", columns=columns)
                self.assert_safe_text(text)
                self.assertLessEqual(max(map(width_of, text.splitlines())), columns, text)
            self.assertEqual(len(self.summary("trace.evl")["phases"]), 1)

    def test_many_threads_and_names_stay_short_and_add_up(self):
        trace = Exact()
        for i in range(1000):
            trace.thread("worker").cpu(0, 0).begin(0, f"job {i}").cpu(MS, 1000).end(MS, f"job {i}")
        text = self.text(trace, columns=80)
        self.assertLess(len(text.splitlines()), 60)
        self.assert_row(text, "worker (994 more)", "994 µs")
        self.assert_row(text, "(980 more)", "980", "980 µs", "98.0%")
        self.assertEqual(self.text(trace, "--top", "all").count("\njob "), 1000)

    def test_a_crowd_of_threads_is_summed_by_name(self):
        trace = Exact()
        trace.thread("main").cpu(0, 0).cpu(100 * MS, 1000)
        for i in range(100):
            worker = trace.thread(f"pool-{i}").cpu(i * MS, 0).begin(i * MS, "job")
            worker.cpu((i + 1) * MS, MS).end((i + 1) * MS, "job")
        for i in range(30):
            idle = trace.thread("io").cpu(0, 0).call_begin(0, "poll", 1)
            idle.cpu(100 * MS, 0).call_end(100 * MS)
        text = self.text(trace)
        self.assertRegex(text, r"(?m)^pool-\* \(94 more\) +94.0 ms +0 +J{40,}$")
        self.assertRegex(text, r"(?m)^io \(30 more\) +0 +3.00 s +\.{40,}$")
        self.assert_row(text, "io (30 more)", "3.00 s", "0", "3.00 s", "0", "0", "poll 100%")
        self.assert_row(text, "main 100", "1.00 µs")
        self.assertIn("--top all", text)
        text = self.text(trace, "--top", 2)
        self.assert_row(text, "pool-* (98 more)", "98.0 ms")
        self.assert_row(text, "(1 more)", "1.00 µs")

    def test_a_failing_call_is_shown_however_quick(self):
        trace = Exact()
        thread = trace.thread()
        for i in range(12):
            thread.call_begin(i * MS, f"call{i}").call_end((i + 1) * MS - i, 2 * (i == 11))
        self.assertRegex(self.text(trace), r"\ncall7 .*\ncall11 .* ENOENT\n\(3 more\)\n")

    def on_terminal(self, **env):
        screen, terminal = os.openpty()
        self.addCleanup(os.close, screen)
        self.tool("summary", self.write(timed(a=1)), stdout=terminal,
                  env={"TERM": "xterm", "NO_COLOR": "", **env})
        os.close(terminal)
        return os.read(screen, 4096)

    def test_colour_only_on_a_terminal(self):
        self.assertIn(b"\x1b[", self.on_terminal())
        self.assertNotIn(b"\x1b", self.on_terminal(NO_COLOR="1"))
        coloured = self.text(every_kind(), "--color", "always")
        self.assertIn("\x1b[", coloured)
        self.assertEqual(re.sub(" *\n", "\n", re.sub("\x1b.*?m", "", coloured)),
                         self.text(every_kind()))


if __name__ == "__main__":
    unittest.main()
