"""EVLOG_TYPES and the _fields calls, from a program's source to what the tools show."""
import json
import sys
import textwrap
import unittest

from evlog_test import BUILD, ROOT, SANITIZED
from programs import ProgramTest

EVERY_VALUE = ROOT / "tests/fields/programs/every_value.c"
WARNINGS = """-Werror -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wundef
    -Wcast-qual -Wredundant-decls -Wwrite-strings""".split()
CXX = ["-std=c++17", "-x", "c++", "-Wold-style-cast", "-Wzero-as-null-pointer-constant"]
COMPILERS = [["gcc", "-std=c11", "-O2"], ["clang", "-std=c11", "-O0"], ["g++", "-O2", *CXX],
             ["clang++", "-O1", *CXX]]

PACKET = {"version": 1, "bytes": 1500, "op": "SET", "other": 3, "grid": [[1, 1], [1, -4]],
          "at.x": 0.1, "at.y": 2, "urgent": 1, "delta": -3, "peer": "ab"}
VALUES = {"i8": -8, "u16": 65535, "yes": True, "i32": -32, "f32": 0.1, "s": "before",
          "u64": 2**64 - 1, "i64": -2**63, "f64": 0.25, "long": 1.5, "p": "0x0", "none": "(null)",
          "empty": "", 'a, "b" 100%': 1, "twice": 1, "twice_2": 2}


def one_round(name, count):
    request = {"op": "get", "fd": count + 1}
    return [(name, VALUES), ("three", {"a": count, "b": 2, "c": 3.5}), ("bare", None),
            ("request", request), ("query", {"table": "users", "rows": -1}),
            ("query", {"table": "users", "rows": 12, "cached": "yes"}),
            ("plain", None), ("plain", {"status": 200}), ("request", request)]


IN_C = [("packet", PACKET), ("wire", {"tag": "w", "length": 7}), ("local", {"n": 9}),
        ("members", {"op": 4, "delta": -3, "peer": "ab"}),
        *one_round("first", 1), *one_round("second", 3)]
IN_CXX = [*(("any", {"value": value}) for value in ["x" * 40 + "y", "view", "", 2, "0x0"]),
          ("any", {"value": 5, "temporary": "t" * 20})]


def names_and_fields(events):
    return [(event["name"], event.get("fields")) for event in events]


class Calls(ProgramTest):
    def fields(self, *arguments, **options):
        return names_and_fields(self.events(*arguments, **options))

    def test_every_value_with_each_compiler(self):
        for compiler in COMPILERS:
            with self.subTest(compiler[0]):
                program = self.build(EVERY_VALUE, compiler=compiler + WARNINGS)
                self.assertEqual(self.run_program(program, "trace.evl").stdout, "4\n")
                self.assertEqual(self.fields("trace.evl"), IN_C + IN_CXX * ("++" in compiler[0]))
                payload = bytes.fromhex(self.events("trace.evl")[0]["payload"])
                self.assertNotIn(b"S", payload, "padding and what follows a NUL are zeroed")

    def test_disabled_needs_no_library_and_leaves_no_key(self):
        for compiler in COMPILERS:
            with self.subTest(compiler[0]):
                self.compile(EVERY_VALUE, "-DEVLOG_DISABLE", "-o", "off", *WARNINGS,
                             compiler=compiler)
                self.assertEqual(self.run_program(self.folder / "off", "no.evl").stdout, "0\n")
                self.assertNotIn(b"cached", (self.folder / "off").read_bytes())

    def test_a_mistake_does_not_compile(self):
        pairs = ', "k", 1'
        for compiler in COMPILERS[0], COMPILERS[3]:
            for call, status in [(pairs * 16, 0), (pairs * 17, 1), (', "k"', 1), (', "k", s', 1),
                                 (', "k", (__int128)1', 1), (", key, 1", 1)]:
                with self.subTest(compiler=compiler[0], call=call):
                    source = self.source("struct s { int i; } s; const char *key;\n"
                                         f'void f(void) {{ evlog_emit_fields("m"{call}); }}')
                    self.compile("-fsyntax-only", source, compiler=compiler, status=status)

    def test_exports_have_the_fields(self):
        self.run_program(self.build(EVERY_VALUE), "trace.evl")
        chrome = json.loads(self.tool("convert", "--format", "chrome", "trace.evl").stdout)
        arguments = [event.get("args", {}) for event in chrome["traceEvents"]]
        for wanted in PACKET, VALUES, {"rows": 12, "cached": "yes"}:
            self.assertTrue(any(wanted.items() <= given.items() for given in arguments), wanted)

        otlp = json.loads(self.tool("convert", "--format", "otlp", "trace.evl").stdout)
        query = next(span for span in otlp["resourceSpans"][0]["scopeSpans"][0]["spans"]
                     if span["name"] == "query")
        self.assertEqual([(item["key"], *item["value"].values()) for item in query["attributes"]
                          if "." not in item["key"]],
                         [("table", "users"), ("rows", "12"), ("cached", "yes")])

        self.tool("convert", "--exclude", "bare", "-o", "cut.evl", "trace.evl")
        self.assertEqual(self.fields("cut.evl"), [event for event in IN_C if event[0] != "bare"])
        self.assertIn("op=\"SET\" other=3 grid=[[1,1],[1,-4]] at.x=0.1",
                      self.tool("dump", "trace.evl").stdout)

    def test_the_second_decoder_agrees(self):
        self.run_program(self.build(EVERY_VALUE), "trace.evl")
        lines = self.run_program(sys.executable, ROOT / "spec/decode.py", "trace.evl").stdout
        self.assertEqual(names_and_fields(map(json.loads, lines.splitlines())), IN_C)

    def test_long_strings_are_whole_or_counted(self):
        trace = self.trace_of("""
            for (int i = 0; i < 3; i++) {
                memset(text, 'x', i < 2 ? 30000 : 70000);
                evlog_begin("outer");
                evlog_emit_fields("message", "text", text);
                evlog_begin_fields("phase", "text", text);
                evlog_end_fields("phase", "last", text);
                evlog_end("outer");
            }""", "static char text[70001];")
        events = self.events(trace, status=3)
        self.assertEqual([{key: len(text) for key, text in event["fields"].items()}
                          for event in events if "fields" in event],
                         [{"text": 30000}, {"text": 30000}, {"text": 30000, "last": 30000}] * 2)
        self.assertEqual(sum(event.get("count", 0) for event in events), 3)
        self.assertFalse(any(event.get("unmatched") for event in events))

    def test_each_file_has_its_own_types_and_can_use_those_of_others(self):
        other = self.source("""
            EVLOG_TYPES(struct both { long theirs; }; typedef short shared_t;)
            void other(void) { evlog_describe("other", "struct both"); }""", "other.c")
        third = self.source("EVLOG_TYPES(struct unsure { int a; };)", "third.c")
        fourth = self.source("EVLOG_TYPES(struct unsure { int b; };)", "fourth.c")
        main = self.source(r"""
            typedef int late_t;
            EVLOG_TYPES(struct both { int mine; late_t late; }; struct bad { long double x; };)
            void other(void);
            static void try(int result) { puts(result ? evlog_error() : "ok"); }
            int main(void) {
                try(evlog_describe("main", "struct both"));
                try(evlog_types("typedef int late_t; enum level { LOW, HIGH };"));
                try(evlog_types("typedef nothing_t broken_t;"));
                try(evlog_describe("main", "struct both"));
                try(evlog_describe("mixed", "shared_t s; enum level level"));
                try(evlog_describe("x", "struct unsure"));
                try(evlog_describe("x", "struct bad"));
                other();
                evlog_emit("main", "\1\0\0\0\2\0\0", 8);
                evlog_emit("mixed", "\3\0\0\0\1\0\0", 8);
                evlog_emit("other", "\4\0\0\0\0\0\0", 8);
            }""")
        program = self.build(main, other, third, fourth, "-Wl,--gc-sections")
        said = self.run_program(program, env={"EVLOG": "trace.evl"}).stdout.splitlines()
        for line, wanted in zip(said, ["'late_t' is not known", "ok", "'nothing_t' is not known",
                                       "ok", "ok", "defines 'unsure' twice",
                                       "'long double' is not supported"], strict=True):
            self.assertIn(wanted, line)
        self.assertEqual(self.fields("trace.evl"),
                         [("main", {"mine": 1, "late": 2}), ("mixed", {"s": 3, "level": "HIGH"}),
                          ("other", {"theirs": 4})])

    @unittest.skipIf(SANITIZED, "Python has no sanitizer's runtime")
    def test_through_an_ffi(self):
        script = textwrap.dedent(f"""
            import ctypes, struct
            evlog = ctypes.CDLL("{BUILD}/libevlog/libevlog.so")
            key, text = ctypes.create_string_buffer(b"k"), ctypes.create_string_buffer(b"text")
            def pair(kind, code, value):
                return struct.pack("PQ" + code, ctypes.addressof(key), kind, value)
            one = ctypes.c_size_t(1)
            evlog.evlog_begin_fields(b"p", pair(1, "q", -1), one)
            evlog.evlog_emit_fields(b"m", pair(3, "d", 0.5) + pair(4, "Q", 1), ctypes.c_size_t(2))
            evlog.evlog_end_fields(b"p", pair(6, "P", ctypes.addressof(text)), one)
            evlog.evlog_emit_fields(b"m", pair(9, "Q", 0), one)""")
        self.run_program(sys.executable, "-c", script, env={"EVLOG": "trace.evl"})
        events = self.events("trace.evl", status=3)
        self.assertEqual([event.get("fields") or event["count"] for event in events],
                         [{"k": -1}, {"k": 0.5, "k_2": True}, {"k": "text"}, 1])


if __name__ == "__main__":
    unittest.main()
