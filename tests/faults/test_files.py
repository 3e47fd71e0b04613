"""The rules of docs/files.md."""
import errno
import os
import shutil
import stat
import tempfile
import unittest

from evlog_test import SANITIZED
from subject import PROGRAMS, TRACE, FaultTest

LIVE = "trace.evl.live"


class Paths(FaultTest):
    def test_files_are_private_and_a_close_leaves_one(self):
        self.addCleanup(os.umask, os.umask(0))
        subject = self.tracing()
        self.assertEqual({name: stat.S_IMODE((self.folder / name).stat().st_mode)
                          for name in self.files()}, {TRACE: 0o600, LIVE: 0o600})
        subject.emit(8)
        subject.close()
        self.assertEqual(self.files(), [TRACE])
        self.run_program("zstd", "-tq", TRACE)

    def test_an_empty_file_is_taken_and_made_private(self):
        (self.folder / TRACE).touch(0o644)
        self.tracing().finish()
        self.assertEqual(self.files(), [TRACE])
        self.assertEqual(stat.S_IMODE((self.folder / TRACE).stat().st_mode), 0o600)

    def test_percent_signs(self):
        (self.folder / "%p").mkdir()
        subject = self.subject()
        subject.chdir("%p")
        subject.open("%p-%%p-%d.evl")
        child = subject.fork()
        subject.emit(8)
        subject.close()
        subject.attempt("_exit")
        subject.finish()
        self.assertEqual(set(self.files("%p")),
                         {f"{pid}-%p-%d.evl" for pid in (subject.pid, child)})

    def test_a_link_leads_to_where_the_files_go(self):
        (self.folder / "real").mkdir()
        (self.folder / TRACE).symlink_to("real/there.evl")
        for _ in range(2):
            self.tracing().kill()
        self.assertEqual(self.files("real"), ["there.evl", "there.evl.crash-1", "there.evl.live"])
        self.assert_whole(status="recovered")

    def test_failures_name_the_path_and_the_cause(self):
        subject = self.subject()
        for path, error in [("none/trace.evl", errno.ENOENT), (".", errno.EISDIR),
                            ("x" * 300, errno.ENAMETOOLONG)]:
            result, text = subject.attempt("open", path)
            self.assertEqual(result, error)
            self.assertIn(path[-20:] + "': " + os.strerror(error), text)
        self.assertEqual((subject.enabled(), self.files()), (0, []))

    def test_a_second_open(self):
        subject = self.tracing()
        self.assertEqual(subject.attempt("open", "other.evl")[0], errno.EALREADY)
        subject.close()
        subject.open("other.evl")

    def test_buffer_dir(self):
        buffers = self.new_folder()
        subject = self.tracing(f"buffer-dir={buffers}")
        subject.emit(8)
        subject.kill()
        self.assertEqual((self.files(), len(self.files(buffers))), ([TRACE], 1))
        self.tracing(f"buffer-dir={buffers}").finish()
        self.assertEqual(self.files(buffers), [])
        self.assert_whole("trace.evl.crash-1", "recovered")
        self.assertEqual(self.subject().attempt("open", TRACE, "buffer-dir=none")[0], errno.ENOENT)

    def test_with_no_live_file_it_traces_from_memory(self):
        (self.folder / LIVE).write_text("the user's own")
        subject = self.tracing()
        subject.emit(80000)
        subject.finish()
        self.assert_whole()
        self.assertEqual((self.folder / LIVE).read_text(), "the user's own")


class EarlierFiles(FaultTest):
    def leave(self, ending, options="", count=8):
        subject = self.tracing(options)
        subject.emit(count)
        subject.flush()
        getattr(subject, ending)()

    def test_a_closed_trace_is_kept_once(self):
        self.leave("finish", "max-size=1M", 80000)
        self.leave("finish")
        self.assertIn("trace.evl.old.1", self.files())
        self.assert_whole("trace.evl.old", lanes=[0])
        self.leave("finish")
        self.assertEqual(self.files(), [TRACE, "trace.evl.old"])
        self.assert_whole("trace.evl.old", lanes=[1])

    def test_every_crashed_trace_is_kept(self):
        for _ in range(3):
            self.leave("kill", "max-size=1M", 80000)
        self.leave("finish")
        for lane in range(3):
            self.assert_whole(f"trace.evl.crash-{lane + 1}", "recovered", [lane])
        self.assert_whole(lanes=[3])

    def test_a_file_that_is_not_a_trace_is_never_replaced(self):
        names = ["notes", "trace.evl.1", "trace.evl.old"]
        for name in names:
            (self.folder / name).write_text("precious")
        self.assertEqual(self.subject().attempt("open", "notes")[0], errno.EEXIST)
        self.leave("finish", "", 160000)
        self.leave("finish", "max-size=64K", 160000)
        self.assertEqual([(self.folder / name).read_text() for name in names], ["precious"] * 3)
        self.audit()
        self.audit("trace.evl.crash-1")

    def test_a_trace_in_use(self):
        first = self.tracing()
        first.emit(8)
        self.assertEqual(self.subject().attempt("open", TRACE)[0], errno.EBUSY)
        second = self.subject(EVLOG=TRACE)
        self.assertEqual(self.files(), [TRACE, LIVE])
        second.emit(8)
        self.assertEqual(second.finish() + first.finish(), "")
        self.assert_whole(lanes=[0])
        self.assert_whole(f"trace.{second.pid}.evl", lanes=[1])

    def test_of_many_at_once_one_gets_the_path(self):
        self.leave("kill")
        subjects = [self.subject() for _ in range(8)]
        for subject in subjects:
            subject.send("open", TRACE)
        self.assertEqual(sorted(subject.receive()[0] for subject in subjects),
                         [0] + [errno.EBUSY] * 7)
        self.assert_whole("trace.evl.crash-1", "recovered")

    def test_a_writer_whose_trace_was_removed_leaves_its_successor_alone(self):
        # The first goes on under a child's name, so both must fit in the path's max-size.
        first = self.tracing("max-size=4M")
        first.emit(80000)
        first.flush()
        # A running writer may notice the removal first, and then rightly takes its name back.
        with first.stopped():
            for name in self.files():
                (self.folder / name).unlink()
            second = self.tracing("max-size=4M")
        second.emit(80000)
        first.emit(400000)
        first.attempt("close")
        second.kill()
        self.assertIn(f"trace.{first.pid}.evl", self.files())
        self.assert_whole(status="recovered", lanes=[1])

    def test_a_trace_that_is_emptied_meanwhile(self):
        subject = self.tracing()
        subject.emit(800)
        subject.flush()
        os.truncate(self.folder / TRACE, 0)
        subject.emit(800)
        subject.finish()
        audit = self.audit(status=None)
        self.assertEqual((audit.status, audit.lanes[0].first, audit.read), ("truncated", 800, 800))


class Variable(FaultTest):
    def test_the_first_open_adopts_its_trace(self):
        subject = self.subject(EVLOG=TRACE)
        subject.open("other.evl")
        self.assertEqual(subject.attempt("open", "other.evl")[0], errno.EALREADY)
        subject.emit(8)
        self.assertEqual((subject.finish(), self.files()), ("", [TRACE]))
        self.assert_whole()

    def test_an_empty_one_is_unset(self):
        subject = self.subject(EVLOG="")
        self.assertEqual((subject.enabled(), subject.finish(), self.files()), (0, "", []))

    def test_a_path_that_will_not_open_gets_one_line(self):
        subject = self.subject(EVLOG="none/trace.evl")
        subject.emit(8)
        self.assertRegex(subject.finish(), r"\Aevlog: .*none/trace.evl': No such file.*\n\Z")

    @unittest.skipIf(SANITIZED or os.geteuid(), "it takes root, and no sanitizer")
    def test_a_set_uid_program_ignores_it(self):
        program = shutil.copy(PROGRAMS / "subject", self.folder)
        os.chown(program, 65534, -1)
        os.chmod(program, 0o4755)
        for path, mode in [(self.folder, 0o777), (self.ledger.path.parent, 0o755),
                           (self.ledger.path, 0o666)]:
            path.chmod(mode)
        subject = self.subject(program, EVLOG=TRACE, EVLOG_OPTIONS="wrong")
        if os.stat(f"/proc/{subject.pid}").st_uid != 65534:
            self.skipTest("set-uid has no effect here")
        self.assertEqual(subject.enabled(), 0)
        subject.open("own.evl")
        self.assertEqual((subject.finish(), self.files()), ("", ["own.evl", "subject"]))


class Streams(FaultTest):
    def test_a_fifo_is_waited_for_and_has_one_writer(self):
        os.mkfifo(self.folder / TRACE)
        subject = self.subject()
        subject.send("open", TRACE)
        self.wait_until(lambda: self.ledger.inside("open"))
        with open(self.folder / "copy", "wb") as copy:
            reader = self.start("cat", TRACE, stdout=copy)
        self.assertEqual(subject.receive(), [0, ""])
        self.assertEqual(self.subject().attempt("open", TRACE)[0], errno.EBUSY)
        subject.emit(80000)
        subject.forks(2)
        self.assertEqual(self.files(), ["copy", TRACE])
        subject.finish()
        reader.wait()
        self.assert_whole("copy", lanes=[0])

    def test_the_variable_does_not_wait_for_a_reader(self):
        os.mkfifo(self.folder / TRACE)
        self.assertRegex(self.subject(EVLOG=TRACE).finish(), r"\Aevlog: .* has no reader\n\Z")

    def test_a_reader_that_goes_away_raises_no_signal(self):
        reader = self.fifo()
        subject = self.tracing()
        reader.close()
        subject.emit(80000)
        self.assertEqual(subject.attempt("flush")[0], errno.EPIPE)
        self.assertRegex(subject.finish(), r"\Aevlog: .*Broken pipe\n\Z")

    def test_exit_gives_up_on_a_reader_that_takes_nothing(self):
        self.fifo()
        subject = self.tracing("on-full=drop")
        subject.emit(400000)
        self.assertRegex(subject.finish(), r"\Aevlog: gave up on .* for 5 s\n\Z")

    def test_drop_counts_what_a_slow_reader_cost(self):
        reader = self.fifo()
        subject = self.tracing("on-full=drop,buffer=64K")
        subject.churn(24, 80000)
        subject.send("exit")
        (self.folder / "copy").write_bytes(reader.read())
        audit = self.audit("copy")
        self.assert_accounted(audit)
        self.assertEqual((len(audit.lanes), list(audit.losses)), (24, ["buffers full"]))

    def test_a_device(self):
        subject = self.tracing("max-size=64K", os.devnull)
        subject.emit(80000)
        subject.close()

    def test_an_open_file_that_has_no_name(self):
        with tempfile.TemporaryFile(dir=self.folder) as file:
            subject = self.tracing(path=f"/proc/{os.getpid()}/fd/{file.fileno()}")
            subject.emit(8)
            subject.finish()
            self.assertEqual(self.files(), [])
            (self.folder / TRACE).write_bytes(file.read())
        self.assert_whole()


if __name__ == "__main__":
    unittest.main()
