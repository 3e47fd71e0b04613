"""DuckDB and sqlite3 read evlog-dump's CSV with no options. `./dev wide` installs DuckDB."""
import json
import struct
import unittest

from evlog_test import BUILD, ROOT, ToolTest

DUCKDB = BUILD / "wide" / "consumers" / "bin" / "duckdb"

# DuckDB settles the dialect and the types from 20,480 rows.
PLAIN_ROWS = 21_000

PROGRAM = r"""
#include <evlog.h>
int main(void)
{
    for (int i = 0; i < %d; i++) {
        evlog_counter("depth", 5);
        evlog_emit("raw", "\x12", 1);
    }
    evlog_counter("ratio", 0.75);
    evlog_emit("raw", "\x1e\x10", 2);
    evlog_emit("raw", "\xff", 1);
    evlog_printf("a \"%%s\", b\\", "c");
}
""" % PLAIN_ROWS


@unittest.skipUnless(DUCKDB.exists(), "DuckDB is not installed")
class Csv(ToolTest):
    def assert_answer(self, query, rows):
        """The query names the table {events}. SQLite gives every cell as text."""
        duck = self.run_program(DUCKDB, "-json", "-c", query.format(events="'events.csv'"))
        self.assertEqual([list(row.values()) for row in json.loads(duck.stdout)], rows)
        lite = self.run_program("sqlite3", "-json", ":memory:", ".import --csv events.csv events",
                                query.format(events="events"))
        self.assertEqual([list(row.values()) for row in json.loads(lite.stdout)], rows)

    def test_what_comes_after_many_plain_rows(self):
        (self.folder / "late.c").write_text(PROGRAM)
        env = {"PKG_CONFIG_PATH": BUILD / "meson-uninstalled", "EVLOG": "trace.evl",
               "LD_LIBRARY_PATH": BUILD / "libevlog", "CPATH": ROOT / "libevlog" / "include"}
        self.run_program("sh", "-c", "cc late.c $(pkg-config --cflags --libs evlog) && ./a.out",
                         env=env)
        for options in [], ["--columns"]:
            with self.subTest(options):
                self.tool("dump", *options, "trace.evl", "-o", "events.csv")
                self.assert_answer("select name, sum(value) from {events} where kind = 'counter' "
                                   "group by 1 order by 1",
                                   [["depth", 5 * PLAIN_ROWS], ["ratio", 0.75]])
                self.assert_answer("select payload, count(*) from {events} where name = 'raw' "
                                   "group by 1 order by 1",
                                   [[r"\x12", PLAIN_ROWS], [r"\x1e10", 1], [r"\xff", 1]])
                self.assert_answer("select text from {events} where kind = 'text'",
                                   [[r'a "c", b\\']])

    def test_a_field_whose_first_values_are_whole(self):
        trace = self.play([("describe", "m", "f64 share, u8 digest[]"),
                           ("repeat", PLAIN_ROWS, [("emit", "m", struct.pack("<dB", 1, 0x10))]),
                           ("emit", "m", struct.pack("<dB", 0.25, 0xab))])
        self.tool("dump", "--columns", trace, "-o", "events.csv")
        self.assert_answer("select digest, sum(share) from {events} group by 1 order by 1",
                           [[r"\x10", PLAIN_ROWS], [r"\xab", 0.25]])

    def test_large_integers_are_exact_in_json_lines(self):
        trace = self.play([("counter", "large", 2**53 + 1)])
        self.tool("dump", trace, "-o", "events.jsonl")
        self.assertEqual(self.run_program(DUCKDB, "-csv", "-noheader", "-c",
                                          "select value from 'events.jsonl'").stdout.split(),
                         [str(2**53 + 1)])


if __name__ == "__main__":
    unittest.main()
