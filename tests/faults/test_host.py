"""The library as a guest: threads, signals, descriptors, plug-ins and the ends of a process."""
import errno
import os
import shutil
import signal
import sys
import unittest

from evlog_test import BUILD, SANITIZED
from subject import PROGRAMS, THREAD_SANITIZER, TRACE, FaultTest

REENTERED = "interrupted by a signal"


class Threads(FaultTest):
    def test_a_blocked_thread_is_flushed_by_the_timer(self):
        subject = self.tracing("flush=20ms")
        subject.park(1, 1)
        # The first block may hold only the thread's start. A copy reads without the live file.
        copy = self.new_folder() / TRACE
        self.wait_until(lambda: self.audit(shutil.copy(self.folder / TRACE, copy), None).read)
        subject.kill()
        (self.folder / "trace.evl.live").unlink()
        self.assert_accounted(self.audit(status=None))

    def test_exit_with_threads_parked_and_emitting(self):
        subject = self.tracing()
        subject.park(4, 1)
        subject.start(4)
        subject.advance(5000)
        owed = self.ledger.returned()
        self.assertEqual(subject.finish(), "")
        self.assert_kept(self.audit(), owed)

    def test_a_cancellation_waits_for_the_program(self):
        subject = self.tracing("buffer=64K")
        subject.cancel(100000)
        subject.finish()
        self.assert_whole()

    def test_thread_local_destructors(self):
        subject = self.tracing()
        subject.emit_in_destructors(40, 8, 1)
        subject.emit_in_destructors(40, 0, 2)
        subject.finish()
        self.assertEqual(len(self.assert_whole().lanes), 80)

    @unittest.skipIf(SANITIZED, "a sanitizer is done with a thread before that round")
    def test_threads_that_first_emit_in_their_last_destructor_do_not_pile_up(self):
        subject = self.tracing()
        subject.emit_in_destructors(5000, 0, 4)
        self.assertLess(self.size("trace.evl.live"), 32 << 20)
        subject.finish()
        self.assert_whole()

    @unittest.skipIf(THREAD_SANITIZER, "the sanitizer has a thread that never ends")
    def test_the_process_ends_with_its_last_thread(self):
        subject = self.tracing()
        subject.emit(8)
        self.assertEqual(subject.pthread_exit(), "buffered")
        subject.finish(None)
        self.assertEqual(len(self.assert_whole().lanes), 2)

    def test_its_last_thread_is_not_taken_for_a_worker_that_is_starting(self):
        subject = self.subject()
        # Workers past the fourth start only when the others cannot keep up.
        subject.cpus(8)
        subject.open(TRACE, "level=19,buffer=4M")
        subject.send("pthread_exit_and_stall_a_start")

        def tasks():
            return {subject.status("Name", task): task for task in subject.tasks()}

        def ticks():
            return int(subject.status("voluntary_ctxt_switches", tasks()["evlog-watcher"]))

        self.wait_until(lambda: "stalled" in tasks() and subject.status("State") == "Z")
        enough = ticks() + 20
        self.wait_until(lambda: ticks() > enough)
        subject.kill()

    def test_short_threads_take_flat_memory(self):
        count = 2000 if SANITIZED else 100000
        subject = self.tracing()
        subject.churn(count, 2)
        self.assertLess(self.size("trace.evl.live"), 16 << 20)
        self.assertTrue(SANITIZED or subject.peak_memory() < 32 << 20)
        subject.finish()
        self.assertEqual(len(self.assert_whole().lanes), count)

    def test_idle_threads_take_little_memory(self):
        subject = self.tracing()
        subject.park(100 if SANITIZED else 1000, 8)
        subject.flush()
        self.assertTrue(SANITIZED or subject.peak_memory() < 128 << 20)
        subject.finish()
        self.assert_whole()

    def test_a_reused_thread_id_has_two_timelines(self):
        subject = self.tracing()
        subject.reuse_tid(subject.pid)
        subject.churn(1, 8)
        subject.churn(1, 16)
        subject.finish()
        threads = self.summary(TRACE)["threads"]
        self.assertEqual(sorted((thread["tid"], thread["events"]) for thread in threads),
                         [(subject.pid, 8), (subject.pid, 16)])


class Signals(FaultTest):
    def test_only_the_bus_guard_is_installed_and_only_while_tracing(self):
        subject = self.subject()
        standard = (1 << 31) - 1
        unstoppable = 1 << signal.SIGKILL - 1 | 1 << signal.SIGSTOP - 1

        def dispositions():
            return [int(subject.status("Sig" + key), 16) & standard
                    for key in ("Cgt", "Ign", "Blk")]

        before = dispositions()
        subject.open(TRACE)
        subject.emit(80000)
        bus = 1 << signal.SIGBUS - 1
        self.assertEqual(dispositions(), [before[0] | bus, *before[1:]])
        ours = [task for task in subject.tasks() if subject.status("Name", task)[:6] == "evlog-"]
        self.assertGreaterEqual(len(ours), 2)
        for task in ours:
            # The watcher never touches the live file, so it may block SIGBUS too.
            also = bus * (subject.status("Name", task) == "evlog-watcher")
            self.wait_until(lambda: int(subject.status("SigBlk", task), 16) & standard & ~also ==
                            standard & ~unstoppable & ~bus)
        subject.close()
        self.assertEqual(dispositions(), before)

    @unittest.skipIf(THREAD_SANITIZER, "the sanitizer keeps some signals to itself")
    def test_a_signal_that_is_blocked_after_the_open(self):
        self.assertEqual(self.tracing().wait_for_own_signal(), signal.SIGTERM)

    def test_handlers_that_interrupt_events_and_flushes(self):
        subject = self.tracing("buffer=64K")
        subject.start(3)
        subject.pester()
        while self.ledger.signals_returned() < 1000:
            subject.emit(800)
            subject.flush()
        subject.stop()
        subject.finish()
        audit = self.audit()
        self.assert_accounted(audit)
        self.assertLessEqual(audit.losses.keys(), {REENTERED})
        self.assertEqual(audit.others.get("signal", 0) + audit.losses.get(REENTERED, 0),
                         self.ledger.signals_returned())

    @unittest.skipIf(SANITIZED, "a sanitizer has an allocator of its own")
    def test_events_and_a_flush_while_the_allocator_is_locked(self):
        subject = self.tracing("buffer=64K", MALLOC_ARENA_MAX="1")
        subject.interrupt_malloc(400000)
        subject.finish()
        self.assertEqual(self.assert_whole().read, 400000)

    def interrupted(self):
        subject = self.tracing()
        subject.emit(8)
        return subject

    def test_a_handler_within_an_event_is_counted(self):
        subject = self.interrupted()
        subject.interrupt_event("flush")
        subject.emit(8)
        subject.finish()
        audit = self.audit()
        self.assert_accounted(audit)
        self.assertEqual((audit.others, audit.losses), ({"interrupted": 1}, {REENTERED: 1}))

    def test_a_handler_within_an_event_exits(self):
        subject = self.interrupted()
        subject.finish("interrupt_event\texit")
        audit = self.audit()
        self.assert_accounted(audit)
        self.assertEqual((audit.others, audit.losses), ({}, {REENTERED: 1}))

    def test_a_handler_within_an_event_starts_another_trace(self):
        subject = self.interrupted()
        subject.interrupt_event("reopen")
        subject.finish()
        self.assertEqual(self.audit().losses, {REENTERED: 1})
        self.assertEqual(self.audit("next.evl").losses, {REENTERED: 1})

    def test_after_a_longjmp_out_of_an_event_the_thread_goes_on(self):
        subject = self.interrupted()
        subject.interrupt_event("longjmp")
        subject.emit(8)
        subject.churn(1, 8)
        subject.finish()
        audit = self.audit()
        self.assertEqual((audit.read, audit.losses), (24, {REENTERED: 2}))


class Process(FaultTest):
    def test_it_closes_every_descriptor_and_changes_its_folder(self):
        subject = self.tracing("max-size=1M")
        elsewhere = self.new_folder()
        subject.emit(800)
        subject.chdir(elsewhere)
        subject.take_descriptors("own")
        subject.emit(80000)
        subject.finish()
        self.assertEqual((os.listdir(elsewhere), self.size(elsewhere / "own")), (["own"], 0))
        self.assertIn("trace.evl.1", self.files())
        self.assertNotIn("trace.evl.live", self.files())
        self.assert_whole()

    def test_it_sees_no_descriptor_of_the_library(self):
        subject = self.subject()
        before = os.listdir(f"/proc/{subject.pid}/fd")
        subject.open(TRACE)
        self.assertEqual(os.listdir(f"/proc/{subject.pid}/fd"), before)

    def test_a_close_leaves_no_thread_and_no_mapping(self):
        subject = self.tracing()
        subject.park(2, 80000)
        subject.close()
        with open(f"/proc/{subject.pid}/maps") as maps:
            self.assertNotIn("trace.evl", maps.read())
        self.wait_until(lambda: len(subject.tasks()) == 3 + THREAD_SANITIZER)

    def test_names_outlive_their_plug_in(self):
        subject = self.tracing()
        for name in ["one", "two", "one"]:
            subject.load_and_unload(PROGRAMS / f"libplug-in-{name}.so")
        subject.kill()
        self.assertEqual([event.get("text", event["name"]) for event in self.events(TRACE)],
                         [text.format(name) for name in ["one", "two", "one"]
                          for text in ["phase of {}", "text of {} 7", "phase of {}"]])

    @unittest.skipIf(SANITIZED, "the interpreter has no sanitizer")
    def test_the_library_itself_is_unloaded(self):
        self.run_program(sys.executable, "-c", f"""if True:
            import ctypes, _ctypes
            library = ctypes.CDLL("{BUILD}/libevlog/libevlog.so.2")
            assert library.evlog_open(b"{TRACE}", b"flush=1ms") == 0
            library.evlog_emit(b"before", None, 0)
            _ctypes.dlclose(library._handle)""")
        self.assertEqual(self.assert_whole().others, {"before": 1})

    def test_constructors_destructors_and_what_comes_after(self):
        subject = self.subject(EVLOG=TRACE, EDGES="1")
        subject.emit_while_exiting()
        self.assertEqual(subject.exit(), errno.ESHUTDOWN)
        self.assertEqual(subject.finish(None), "")
        self.assertEqual(self.assert_whole().others,
                         {"constructor": 1, "atexit": 1, "destructor": 1})


if __name__ == "__main__":
    unittest.main()
