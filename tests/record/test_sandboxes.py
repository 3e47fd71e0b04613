"""Recording follows a program through every launch and into sandboxes, or says that it cannot."""
import ctypes
import ctypes.util
import re
import shutil
import unittest
from pathlib import Path

from record_test import (PROGRAMS, RECORD, RecordTest, needs, needs_root, needs_tool, tries,
                         unsanitized)

LAUNCHES = PROGRAMS / "launches"
SPAWNS = [name for name in ("posix_spawn", "posix_spawnp", "pidfd_spawn", "pidfd_spawnp")
          if hasattr(ctypes.CDLL("libc.so.6"), name)]
WAYS = ["system", "popen", "wordexp", *SPAWNS, "execveat", "fexecve", "SYS_execve", "clone",
        "SYS_clone", "_Fork", "closefrom", "close_range", "SYS_close_range", "close", "FD_CLOEXEC"]


class SandboxTest(RecordTest):
    """Its recorder and libraries lie in a folder that only their owner can enter."""

    def setUp(self):
        super().setUp()
        self.recorder = self.private_recorder()
        self.public = self.new_folder()
        self.public.chmod(0o755)
        self.program = shutil.copy(LAUNCHES, self.public)

    def run_both(self, *command):
        """Checks that the command does the same when it is recorded."""
        alone = self.run_program(*command, status=None)
        if alone.returncode:
            self.skipTest(f"{command[0]} does not work here: {alone.stderr}")
        recorded = self.run_program(self.recorder, "-q", "--", *command)
        self.assertEqual((recorded.stdout, recorded.stderr), (alone.stdout, alone.stderr))

    def assert_followed(self, *command):
        self.run_both(*command)
        self.assertEqual(tries(self.whole_summary()).get("tally"), (10, 0))


@needs_tool
@unsanitized
class Launches(SandboxTest):
    def assert_every_way_followed(self, *changes):
        for way in WAYS:
            with self.subTest(way):
                self.assert_followed(self.program, "launch", way, *changes)

    def test_with_an_empty_environment(self):
        self.assert_every_way_followed()

    @needs_root
    def test_after_a_change_of_user(self):
        self.assert_every_way_followed("as-nobody")

    @needs_root
    def test_in_another_network(self):
        self.assert_every_way_followed("own-network")

    @needs_root
    def test_in_another_network_as_another_user(self):
        self.assert_followed(self.program, "launch", "closefrom", "own-network", "as-nobody")

    @needs_root
    def test_a_spawn_that_closes_every_descriptor(self):
        for changes in ([], ["as-nobody"], ["own-network"], ["as-nobody", "own-network"]):
            with self.subTest(changes):
                self.assert_followed(self.program, "launch", "posix_spawn", "closing", *changes)

    @needs_root
    def test_a_connection_that_is_closed_behind_the_wrappers(self):
        self.run_both(self.program, "launch", "unwrapped", "own-network")
        self.partial_summary("could not reach the recorder")

    @needs_root
    @needs("setpriv")
    def test_a_program_that_is_set_uid_only_for_the_user_who_runs_it(self):
        Path(self.program).chmod(0o4755)
        self.assert_followed("sh", "-c", '"$0" count', self.program)
        self.run_both("setpriv", "--reuid=65534", self.program, "count")
        self.partial_summary(self.program)

    def test_ldd_lists_only_the_programs_libraries(self):
        self.assertNotIn("evlog", self.record("sh", "-c", 'ldd "$0"', self.program).stdout)

    @needs("musl-gcc")
    def test_a_program_for_another_libc(self):
        (self.folder / "plain.c").write_text("int main(void) { return 0; }")
        self.run_program("musl-gcc", "plain.c", "-o", "plain")
        for command in (["./plain"], ["sh", "-c", "./plain"]):
            with self.subTest(command):
                self.run_both(*command)
                self.partial_summary("plain")


@needs_tool
@unsanitized
@needs_root
class Tools(SandboxTest):
    def assert_entered(self, *tool):
        """Also when a shell inside runs the program."""
        self.assert_followed(*tool, self.program, "count")
        self.assert_followed(*tool, "sh", "-c", 'cd /; "$0" count; exit', self.program)

    @needs("unshare")
    def test_unshare(self):
        for flags in ("-U", "-Ur", "-n", "-Urnmpf"):
            with self.subTest(flags):
                self.assert_entered("unshare", flags)

    @needs("bwrap")
    def test_bwrap(self):
        self.assert_entered("bwrap", "--ro-bind", "/", "/")
        self.assert_entered("bwrap", "--unshare-all", "--clearenv", "--ro-bind", "/", "/",
                            "--proc", "/proc", "--tmpfs", self.recorder.parents[1])

    @needs("runuser")
    def test_runuser(self):
        self.assert_entered("runuser", "-u", "nobody", "--")

    @needs("su")
    def test_su(self):
        self.assert_followed("su", "-s", "/bin/sh", "-c", f"{self.program} count", "-", "nobody")

    @needs("setpriv")
    def test_setpriv(self):
        self.assert_entered("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")

    @needs("setpriv")
    def test_the_libraries_descriptors_are_closed_after_loading(self):
        self.run_both("setpriv", "--reuid=65534", "sh", "-c", "cd /; ls /proc/self/fd; exit")

    def make_root(self):
        """A folder with the program at its usual path, and a copy of its libraries."""
        root = self.new_folder()
        listed = self.run_program("ldd", self.program).stdout
        for path in [self.program, *re.findall(r"(/\S+) \(", listed)]:
            copy = root / Path(path).relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        (root / "proc").mkdir()
        return root

    @needs("chroot", "unshare", "mount")
    def test_chroot(self):
        script = 'mount -t proc proc "$0/proc" && exec chroot "$0" "$1" count'
        self.assert_followed("unshare", "-m", "sh", "-c", script, self.make_root(), self.program)

    @needs("chroot")
    def test_chroot_with_no_proc(self):
        self.run_both("chroot", self.make_root(), self.program, "count")
        self.partial_summary(self.program)


@needs_tool
@unsanitized
class Seccomp(SandboxTest):
    def assert_worker_unharmed(self, *how):
        self.run_both(self.program, "worker", *how)
        self.assertEqual(tries(self.partial_summary("seccomp"))["tally"], (20, 0))

    def test_a_worker_under_an_allow_list(self):
        for how in (["prctl"], ["seccomp"], ["seccomp", "exit"], ["strict"],
                    ["prctl", "no-files"]):
            with self.subTest(how):
                self.assert_worker_unharmed(*how)

    @unittest.skipUnless(ctypes.util.find_library("seccomp"), "not installed: libseccomp")
    def test_libseccomp(self):
        self.assert_worker_unharmed("libseccomp")

    def test_threads_and_children_of_a_confined_process(self):
        for _ in range(5):
            self.run_both(self.program, "family")
        self.partial_summary("seccomp")

    def test_a_filter_waits_for_a_thread_that_is_held_up_inside_evlog(self):
        for call in range(1, 6):
            with self.subTest(call=call):
                self.run_both(PROGRAMS / "straggler", call)
                self.partial_summary("seccomp")

    def test_a_filter_waits_for_another_thread_that_is_confining_the_process(self):
        for _ in range(5):
            self.run_both(self.program, "twice")
        self.partial_summary("seccomp")

    def test_a_program_that_inherits_a_filter(self):
        self.run_both(self.program, "filtered", "--", "/bin/sh", "-c", "echo alive; /bin/true")
        self.partial_summary("seccomp")

    def test_a_filter_that_no_wrapper_saw(self):
        self.run_both(self.program, "filtered", "unwrapped", "--", "/bin/sh", "-c", "echo alive")

    def test_a_filter_that_forbids_nothing_of_use(self):
        self.assert_followed(self.program, "filtered", "harmless", "--", "/bin/sh", "-c",
                             '"$0" count; exit', self.program)

    def test_a_filter_that_the_recorder_has_too(self):
        self.run_program(self.program, "filtered", "harmless", "--", RECORD, self.program,
                         "launch", "system")
        self.assertEqual(tries(self.whole_summary()), {"tally": (10, 0)})

    @needs("man", "nroff")
    def test_man(self):
        (self.public / "page.1").write_text(".TH PAGE 1\n.SH NAME\npage \\- is short\n")
        self.run_both("man", "-P", "cat", "-l", self.public / "page.1")
        self.assertIn("man", {thread["name"]
                              for thread in self.summary("trace.evl", status=None)["threads"]})


@needs_tool
@unsanitized
class Unseen(RecordTest):
    def test_io_uring(self):
        if self.run_program(LAUNCHES, "io_uring", status=None).returncode:
            self.skipTest("the kernel offers no io_uring")
        for library in ("", ctypes.util.find_library("uring")):
            with self.subTest(library):
                if library is None:
                    self.skipTest("not installed: liburing")
                self.record(LAUNCHES, "io_uring", env={"LD_PRELOAD": library})
                self.partial_summary("io_uring")
        self.recorded("launches", "io_uring", options=["--only", "locks"])

    def test_dlmopen(self):
        self.record(LAUNCHES, "dlmopen")
        self.partial_summary("dlmopen")

    @unittest.skipUnless(ctypes.util.find_library("jemalloc"), "not installed: libjemalloc")
    def test_deep_binding_past_a_shared_allocator(self):
        self.record(PROGRAMS / "unmodified", "deep-plug-in", PROGRAMS / "libfirst.so",
                    env={"LD_PRELOAD": ctypes.util.find_library("jemalloc")})
        self.assertEqual(tries(self.partial_summary("RTLD_DEEPBIND"))["first_lock"], (1, 0))


if __name__ == "__main__":
    unittest.main()
