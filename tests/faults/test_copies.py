"""The library linked statically, into a program or its plug-ins, and more than once."""
import unittest

from evlog_test import BUILD, ROOT, SANITIZED, ToolTest, tool_path

TRACE = "trace.evl"
LIBRARIES = BUILD / "libevlog"
SOURCES = ROOT / "tests" / "faults"
STATIC = [LIBRARIES / "libevlog.a", "-lzstd", "-pthread"]
SHARED = [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-levlog"]
PRIVATE = ["-Wl,--exclude-libs,ALL"]
KINDS = ["scope", "phase", "message", "message", "counter", "text %d", "detail", "lock", "lock",
         "phase", "scope"]


def each_kind(name, times=1):
    return [f"{name} {kind}" for kind in KINDS] * times


@unittest.skipIf(SANITIZED, "these programs are built without the sanitizer")
class Copies(ToolTest):
    def setUp(self):
        super().setUp()
        self.built = self.new_folder()

    def build(self, name, *arguments):
        done = self.run_program("cc", "-O1", f"-I{ROOT}/libevlog/include", f'-DNAME="{name}"',
                                *arguments, "-o", self.built / name)
        self.assertNotIn("evlog", done.stderr)
        return self.built / name

    def plug_in(self, name, library):
        return f"+{self.build(name, '-shared', '-fPIC', SOURCES / 'each_call.c', *library)}"

    def host(self, library=()):
        own_calls = [SOURCES / "each_call.c", *library] if library else []
        return self.build("host", SOURCES / "plug_in_host.c", *own_calls, "-ldl")

    def names(self):
        """Of the events in the one trace, which are all on one thread."""
        self.assertEqual([path.name for path in self.folder.iterdir()], [TRACE])
        events = [event for event in self.events(TRACE)
                  if event["name"].split(" ")[0] in ("host", "one", "two")]
        self.assertEqual(len({(event["pid"], event["tid"]) for event in events}), 1)
        self.assertEqual([event["fields"] for event in events if event["kind"] == "message"],
                         [{"size": 7}] * sum(e["name"].endswith("message") for e in events))
        return [event["name"] for event in events]

    def traced(self, *command, options=""):
        done = self.run_program(*command, env={"EVLOG": TRACE, "EVLOG_OPTIONS": options})
        self.assertEqual(done.stderr, "")
        return self.names()

    def test_a_plug_in_is_unloaded_again_and_again(self):
        steps = [self.plug_in("one", STATIC), "k", "-"] * 50
        self.assertEqual(self.traced(self.host(), *steps), each_kind("one", 50) + ["one last"])

    def two_copies(self, in_host, in_plug_in):
        names = self.traced(self.host(in_host), "k", "1", self.plug_in("one", in_plug_in), "k", "k",
                            "0", "k")
        self.assertEqual(names[:-2], each_kind("host") + each_kind("one", 2) + each_kind("host"))
        self.assertEqual(sorted(names[-2:]), ["host last", "one last"])

    def test_static_in_the_program_and_shared_in_a_plug_in(self):
        self.two_copies(STATIC, SHARED)

    def test_shared_in_the_program_and_private_to_a_plug_in(self):
        self.two_copies(SHARED, STATIC + PRIVATE)

    def test_shared_in_the_program_and_static_in_a_plug_in(self):
        self.two_copies(SHARED, STATIC)

    def test_static_in_a_program_that_also_starts_with_the_shared_one(self):
        self.two_copies([*STATIC, "-Wl,--no-as-needed", *SHARED], SHARED)

    def test_the_same_with_every_symbol_exported(self):
        self.two_copies(["-rdynamic", *STATIC, "-Wl,--no-as-needed", *SHARED], SHARED)

    def test_two_plug_ins_of_which_the_second_comes_and_goes(self):
        visit = ["2", self.plug_in("two", STATIC), "k", "-"]
        names = self.traced(self.host(), "1", self.plug_in("one", STATIC), *visit * 20, "1", "k",
                            options="log-level=info")
        expected = (each_kind("two") + ["two last"]) * 20 + each_kind("one") + ["one last"]
        self.assertEqual(names, [name for name in expected if "detail" not in name])

    def test_any_copy_opens_and_closes_for_all(self):
        done = self.run_program(self.host(STATIC), "1", self.plug_in("one", STATIC), "e", "o", "e",
                                "o", "0", "e", "k", "c", "1", "e", "k")
        self.assertEqual(done.stdout.split(), ["0", "0", "1", str(ord("t")), "1", "0", "0"])
        self.assertEqual(self.names(), each_kind("host"))

    def test_a_static_copy_under_the_recorder(self):
        if not tool_path("record").exists():
            self.skipTest("evlog-record is not built")
        for exports in [[], ["-rdynamic"]]:
            self.tool("record", "-o", TRACE, "--", self.host(exports + STATIC), "k", "k")
            self.assertEqual(self.names(), each_kind("host", 2) + ["host last"])
            (self.folder / TRACE).unlink()

    def test_the_last_destructor_of_a_static_program(self):
        source = self.built / "main.c"
        source.write_text("int main(void) { return 0; }\n")
        program = self.build("host", "-static", source, SOURCES / "each_call.c", *STATIC)
        self.assertEqual(self.traced(program), ["host last"])


if __name__ == "__main__":
    unittest.main()
