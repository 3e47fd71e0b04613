"""The stacks and names that evlog-record stores."""
import os
import random
import shutil
import unittest

from evlog_test import tool_path
from stacks_test import CHAIN, StacksTest, functions

MARKER = b"evlog\x9e\xd3\xb5"


def needs(program):
    return unittest.skipUnless(shutil.which(program), f"{program} is not installed")


class Recorded(StacksTest):
    def record(self, *command, options="stacks=on", **how):
        return self.tool("record", "-q", "--options", options, "--", *command, **how)

    def test_the_names_outlive_the_program(self):
        self.tool("record", "-q", "--", self.compile())
        (self.folder / "subject").unlink()
        self.assert_chain(self.allocation(self.stored(), 1001))

    @needs("clang")
    def test_clang_and_a_fixed_address(self):
        self.record(self.compile("-no-pie", compiler=["clang"]))
        self.assert_chain(self.allocation(self.stored(), 1001))

    def test_they_can_be_turned_off(self):
        self.record(self.compile(), "calls", options="stacks=off")
        events = self.stored()
        self.assertEqual(self.allocation(events, 1001), [])
        self.assertFalse(any(event.stack for event in events))

    def test_the_names_are_stored_while_it_runs(self):
        recorder = self.start(tool_path("record"), "-q", "--options", "flush=10ms", "--",
                              self.compile(), "pause")

        def is_named():
            result = self.tool("dump", "trace.evl", status=None)
            return not result.returncode and any(
                event.size == 1001 and event.stack[0].is_named for event in self.stored())

        self.wait_until(is_named)
        self.assertIsNone(recorder.poll())
        recorder.communicate(b"\n")

    def test_names_at_the_end_do_not_hide_how_a_recording_ended(self):
        self.compile()
        for what in ("killed", "", "", ""):
            self.record("./subject", what, status=None)
        self.assertEqual(sorted(os.listdir(self.folder)),
                         ["subject", "trace.evl", "trace.evl.crash-1", "trace.evl.old"])

    @needs("objcopy")
    def test_a_stripped_program_and_its_debug_file(self):
        self.compile()
        self.run_program("objcopy", "--only-keep-debug", "subject", "subject.debug")
        self.run_program("objcopy", "--strip-all", "--add-gnu-debuglink=subject.debug", "subject")
        self.record("./subject")
        self.assert_chain(self.allocation(self.stored(), 1001))

        self.compile("-O1", name="subject.debug")
        self.record("./subject", "paths", 100)
        stacks = [event.stack for event in self.stored() if event.size >= 10000]
        self.assertEqual({f.is_named for s in stacks for f in s if f.module == "subject"}, {False})
        # The unwind tables still say which addresses are of one function: left and right.
        self.assertEqual(len({frame.function for stack in stacks for frame in stack[:11]}), 2)

    def test_a_stripped_program_has_its_dynamic_symbols(self):
        self.record(self.compile("-s", "-rdynamic"))
        stack = self.allocation(self.stored(), 1001)
        self.assertEqual([f.function for f in stack if f.is_own and f.is_named], ["main"])

    @needs("c++")
    def test_the_cpp_library_is_not_the_programs_own(self):
        for level in ("-O0", "-O2"):
            self.record(self.compile(level, source="containers.cpp", compiler=["c++"]))
            events = self.stored()
            self.assertEqual(self.allocation(events, 5001)[0].function, "operator new")
            self.assertEqual(functions(self.allocation(events, 5001)),
                             ["shop::Basket::fill", "main"])
            self.assertEqual(functions(self.allocation(events, 6001)), ["shop::make<char>", "main"])

    def test_only_slow_and_failed_calls_have_one(self):
        self.record(self.compile(), "calls")
        self.assert_call_stacks(self.stored())

    def test_the_waiter_and_the_holder(self):
        self.record(self.compile(), "lock")
        events = [event for event in self.stored() if event.kind.startswith("lock")]
        for first in (0, len(events) // 2):
            self.assertEqual([(e.kind, functions(e.stack)) for e in events[first:first + 4]],
                             [("lock-acquired", []), ("lock-wait", ["await_lock", "main"]),
                              ("lock-released", ["hold_lock", "run_holder"]),
                              ("lock-acquired", ["await_lock", "main"])])
        self.assertFalse(any(event.stack for event in events[-100:]))

    def test_a_library_in_the_place_of_another(self):
        names = ["first", "other", "first"]
        for name in names[:2]:
            self.compile("-shared", "-fPIC", f"-DNAME={name}", source="plug_in.c", name=name)
        result = self.record(self.compile("-ldl"), "plug-ins", *[f"./{name}" for name in names])
        if len(set(result.stdout.split())) > 1:
            self.skipTest("the loader gave the libraries different addresses")
        events = self.stored()
        for size, name in enumerate(names, 7000):
            self.assertEqual(functions(self.allocation(events, size), name), [name, "run"])

    def test_a_killed_process_and_a_killed_child(self):
        self.record(self.compile(), "killed", 20000, status=None)
        self.assertEqual(self.assert_paths(self.stored()), 20000)
        self.record("./subject", "fork")
        parent, child = (event for event in self.stored() if event.size == 1002)
        self.assertNotEqual(parent.pid, child.pid)
        self.assertEqual([functions(parent.stack), functions(child.stack)], [CHAIN, CHAIN])

    def test_the_second_decoder_agrees(self):
        for what in ("paths", "deep", "lock"):
            self.record(self.compile(), what, 100)
            self.assert_decoded_alike()

    def test_a_window_and_a_cut(self):
        self.record(self.compile(), "paths", 2000)
        (self.folder / "subject").unlink()
        walks = [event for event in self.stored() if event.size >= 10000]
        start = f"{walks[6000].time_ns}ns"
        expected = sum(event.time_ns >= walks[6000].time_ns for event in walks)
        self.assertEqual(self.assert_paths(self.stored("trace.evl", "from", start)), expected)
        self.tool("convert", "--from", start, "trace.evl", "-o", "cut.evl")
        self.assertEqual(self.assert_paths(self.stored("cut.evl")), expected)
        self.assert_chain(self.allocation(self.sealed(), 1001))

    def test_a_flight_recorder_keeps_the_names_of_what_is_left(self):
        self.record(self.compile(), "paths", 40000, options="max-size=128K")
        self.assertIn(self.assert_paths(self.stored()), range(1000, 4 * 40000))

    def test_damage_to_the_names_costs_no_events(self):
        self.record(self.compile())
        data = (self.folder / "trace.evl").read_bytes()
        whole, generator = self.stored(), random.Random(1)
        starts = [at - 8 for at in range(8, len(data)) if data.startswith(MARKER, at)]
        bodies = [range(at + 8 + int.from_bytes(data[at + 4:at + 8], "little"), end)
                  for at, end in zip(starts, starts[1:]) if data[at + 21] == 6]
        damaged = bytearray(data)
        for body in bodies:
            damaged[generator.choice(body)] ^= 1
        (self.folder / "trace.evl").write_bytes(damaged)
        events = self.stored()
        self.assertEqual([event[:5] for event in events], [event[:5] for event in whole])
        self.assertEqual({frame.is_named for event in events for frame in event.stack}, {False})


if __name__ == "__main__":
    unittest.main()
