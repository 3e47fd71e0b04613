"""The stacks of a program that makes its own events, with stacks=on."""
import signal
import unittest

from evlog_test import BUILD
from stacks_test import CHAIN, StacksTest, functions

LINK = ["-DLINKED", f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog"]


class Linked(StacksTest):
    def trace(self, *arguments, options="stacks=on", status=0):
        self.run_program(self.compile(*LINK), *arguments, status=status,
                         env={"EVLOG": "trace.evl", "EVLOG_OPTIONS": options})

    def test_there_are_none_by_default(self):
        self.trace("calls", options="")
        events = self.stored()
        self.assertEqual((len(events), [event for event in events if event.stack]), (205, []))

    def test_sealing_stores_the_names(self):
        self.trace()
        bare = self.allocation(self.stored(), 1001)
        self.assertRegex(bare[0].function, r"^subject\+0x[0-9a-f]+$")
        self.assertFalse(any(frame.is_named for frame in bare))
        self.assert_chain(self.allocation(self.sealed(), 1001))

    def test_a_rebuilt_program_gives_no_names(self):
        self.trace()
        self.compile(*LINK, "-O1")
        stack = self.allocation(self.sealed(), 1001)
        self.assertEqual({frame.is_named for frame in stack if frame.module == "subject"}, {False})

    def test_only_slow_and_failed_calls_have_one(self):
        self.trace("calls")
        self.assert_call_stacks(self.sealed())

    def test_they_survive_a_kill(self):
        self.trace("killed", 20000, status=-signal.SIGKILL)
        events = self.sealed()
        self.assert_chain(self.allocation(events, 1001))
        self.assertEqual(self.assert_paths(events), 20000)

    def test_the_second_decoder_finds_them_in_the_live_file(self):
        self.trace("killed", 300, status=-signal.SIGKILL)
        self.assert_decoded_alike()

    def test_a_killed_child_has_those_that_its_parent_knew(self):
        self.trace("fork")
        child, = self.folder.glob("trace.*.evl")
        self.assertEqual(functions(self.allocation(self.sealed(child), 1002)), CHAIN)

    def test_threads_that_find_the_same_stacks_at_once(self):
        self.trace("paths", 3000)
        events = self.sealed()
        self.assertEqual(self.assert_paths(events), 12000)
        self.assertEqual(len({(event.size, event.stack[0].index) for event in events}), 1025)

    def test_a_deep_stack_keeps_its_innermost_frames(self):
        self.trace("deep")
        stack = self.allocation(self.sealed(), 10000)
        self.assertEqual([(f.function, f.is_cut) for f in stack], [("left", True)] * 256)
        self.tool("convert", "--kind", "alloc", "sealed.evl", "-o", "cut.evl")
        self.assertEqual({frame.is_cut for frame in self.allocation(self.stored("cut.evl"), 10000)},
                         {True})

    def test_the_library_still_needs_only_libc_and_zstd(self):
        needed = self.run_program("readelf", "-d", BUILD / "libevlog/libevlog.so").stdout
        names = {line.split("[")[1].split(".")[0]
                 for line in needed.splitlines() if "(NEEDED)" in line}
        self.assertEqual({name for name in names if not name.startswith("ld-")},
                         {"libc", "libzstd"})


if __name__ == "__main__":
    unittest.main()
