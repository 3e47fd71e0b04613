"""Children and new images: each process has a whole trace of its own."""
import errno
import os
import signal
import unittest

from evlog_test import BUILD, SANITIZED
from subject import TRACE, FaultTest

MUSL = b"/ld-musl-" in (BUILD / "tests" / "faults" / "subject").read_bytes()


def beside(pid, number=""):
    return f"trace.{pid}{number}.evl"


class Forks(FaultTest):
    def test_under_load(self):
        subject = self.tracing("flush=1ms")
        subject.start(4)
        subject.advance(1000)
        subject.forks(20)
        subject.stop()
        subject.finish()
        self.assert_whole(lanes=range(4))
        children = [self.audit(path, None) for path in self.folder.glob("trace.*.evl")]
        children.sort(key=lambda child: min(child.lanes))
        self.assertEqual([child.status for child in children], ["complete", "recovered"] * 10)
        for lane, child in enumerate(children, 4):
            self.assert_accounted(child, [lane])

    def keeps_names_layouts_and_phases(self, step):
        subject = self.tracing()
        subject.describe("packet", "u32 size")
        subject.begin("outer")
        subject.begin("inner")
        child = getattr(subject, step)()
        self.assertEqual([name for name in self.files() if self.size(name)],
                         [TRACE, "trace.evl.live"])
        subject.message("packet", 4)
        subject.end("inner")
        self.assertEqual(subject.attempt("_exit"), 0)
        subject.end("inner")
        subject.end("outer")
        subject.finish()
        self.assertEqual([(e["pid"], e["kind"], e["name"], e.get("fields"))
                          for e in self.events(beside(child))][:4],
                         [(child, "begin", "outer", None), (child, "begin", "inner", None),
                          (child, "message", "packet", {"size": 0}), (child, "end", "inner", None)])
        self.assertEqual(self.audit().others, {"outer": 2, "inner": 2})

    def test_a_child_keeps_names_layouts_and_phases(self):
        self.keeps_names_layouts_and_phases("fork")

    @unittest.skipIf(SANITIZED, "a sanitizer needs its fork handlers")
    def test_so_does_one_that_skips_the_fork_handlers(self):
        self.keeps_names_layouts_and_phases("_Fork")

    @unittest.skipIf(SANITIZED, "a sanitizer has threads of its own")
    def test_a_child_with_no_event_has_no_file_and_no_thread(self):
        subject = self.tracing()
        subject.emit(8)
        child = subject.fork()
        self.assertEqual(os.listdir(f"/proc/{child}/task"), [str(child)])
        self.assertEqual(subject.exit(), 0)
        subject.emit(8)
        subject.finish()
        self.assertEqual(self.files(), [TRACE])
        self.assert_whole()

    def test_a_grandchild_through_a_silent_child(self):
        subject = self.tracing()
        subject.fork()
        grandchild = subject.fork()
        subject.emit(8)
        subject.close()
        self.assert_whole(beside(grandchild))

    def test_a_child_opens_a_path_of_its_own(self):
        subject = self.tracing()
        subject.fork()
        self.assertEqual(subject.attempt("open", TRACE)[0], errno.EBUSY)
        subject.open("child.evl")
        subject.emit(8)
        subject.close()
        self.assertEqual(self.files(), ["child.evl", TRACE, "trace.evl.live"])
        self.assert_whole("child.evl")

    def test_a_daemon(self):
        subject = self.tracing()
        subject.emit(800)
        daemon = subject.daemon()
        subject.process.wait()
        subject.emit(800)
        # The daemon must not hold its dead parent's trace in use.
        self.assert_whole(status="recovered", lanes=[0])
        subject.close()
        self.assert_whole(beside(daemon), lanes=[1])

    def test_a_handler_forks_within_an_event(self):
        subject = self.tracing()
        subject.emit(8)
        self.assertEqual(subject.interrupt_event("fork"), 0)
        subject.finish()
        self.assertEqual(self.audit().others, {"interrupted": 1})
        child, = self.folder.glob("trace.*.evl")
        self.assertEqual(self.assert_whole(child, lanes=[1]).others, {})

    @unittest.skipIf(SANITIZED, "a sanitizer puts off the handler")
    def test_a_handler_forks_while_its_thread_waits_for_room(self):
        subject = self.tracing("buffer=64K")
        subject.writes("stall")
        subject.send("emit_until_forked")
        self.wait_until(lambda: self.ledger.stalled() and subject.status("State") == "S")
        subject.process.send_signal(signal.SIGUSR2)
        self.wait_until(lambda: self.ledger.returned() == {0: 64})
        # A child that is still closing would make its trace anew while the folder is removed.
        self.wait_until(lambda: not any(self.folder.glob("trace.*.evl.live")))

    @unittest.skipIf(SANITIZED, "a sanitizer puts off the handler")
    def test_a_handler_jumps_out_of_the_event_that_opens_a_childs_trace(self):
        subject = self.tracing()
        for microseconds in 50, 100, 200, 400, 800:
            child = subject.fork()
            subject.jump_soon_after_event_begins(microseconds)
            subject.emit(8)
            subject.close()
            self.assertEqual([lane.read for lane in self.audit(beside(child)).lanes.values()], [8])
            self.assertEqual(subject.exit(), 0)

    @unittest.skipIf(SANITIZED, "a sanitizer puts off the handler")
    def test_or_out_of_the_event_with_which_a_thread_joins(self):
        subject = self.tracing()
        subject.jump_out_of_joining()
        subject.finish()
        audit = self.audit()
        self.assertEqual((audit.read, audit.losses), (8, {"interrupted by a signal": 1}))

    @unittest.skipIf(SANITIZED, "a sanitizer has an allocator of its own")
    @unittest.skipIf(MUSL, "the step locks glibc's allocator through malloc_stats()")
    def test_a_first_event_while_the_allocator_is_locked(self):
        subject = self.tracing(MALLOC_ARENA_MAX="1")
        child = subject.fork()
        subject.interrupt_malloc(80)
        subject.close()
        self.assertEqual(self.assert_whole(beside(child)).read, 80)

    @unittest.skipIf(SANITIZED, "a sanitizer turns vfork into fork")
    def test_a_child_of_vfork_leaves_its_parent_sound(self):
        subject = self.tracing()
        child = subject.fork()
        subject.emit_in_vfork()
        subject.emit(80000)
        subject.close()
        self.assert_whole(beside(child))

    @unittest.skipIf(SANITIZED, "a sanitizer is not ready for threads in a fork handler")
    @unittest.skipIf(MUSL, "musl does not run the .preinit_array that registers the handler")
    def test_an_event_in_an_earlier_fork_handler(self):
        subject = self.tracing(FORK_HANDLER="1")
        child = subject.fork()
        subject.emit(800)
        subject.close()
        self.assertEqual(self.assert_whole(beside(child)).others, {"fork handler": 1})


class Images(FaultTest):
    def test_each_image_under_the_variable_has_its_own_trace(self):
        subject = self.subject(EVLOG=TRACE)
        subject.emit(8)
        subject.chdir(self.new_folder())
        for _ in range(2):
            subject.exec()
            subject.emit(8)
        subject.finish()
        self.assert_whole(status="recovered", lanes=[0])
        self.assert_whole(beside(subject.pid), "recovered", [1])
        self.assert_whole(beside(subject.pid, ".2"), lanes=[2])

    def test_an_image_that_opens_the_same_path(self):
        subject = self.tracing()
        subject.emit(8)
        subject.exec()
        subject.open(TRACE)
        subject.emit(8)
        subject.finish()
        self.assert_whole(status="recovered", lanes=[0])
        self.assert_whole(beside(subject.pid), lanes=[1])

    def test_a_program_that_starts_after_its_parent_has_closed(self):
        subject = self.subject(EVLOG=TRACE)
        subject.emit(8)
        subject.close()
        subject.exec()
        subject.emit(8)
        subject.finish()
        self.assert_whole(lanes=[0])
        self.assert_whole(beside(subject.pid), lanes=[1])

    def test_a_parent_variable_for_another_path_is_ignored(self):
        self.subject(EVLOG=TRACE, EVLOG_PARENT=str(self.folder / "other.evl")).finish()
        self.assertEqual(self.files(), [TRACE])


if __name__ == "__main__":
    unittest.main()
