"""CPU samples of real processes: they add up, and they harm no program."""
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from evlog_test import BUILD, ROOT, SANITIZED, ToolTest, tool_path

PROGRAMS = Path(__file__).parent / "programs"
FLAGS = ["-O2", "-D_GNU_SOURCE", "-pthread", f"-I{ROOT}/libevlog/include"]
LINK = ["-DLINKED", f"-L{BUILD}/libevlog", f"-Wl,-rpath,{BUILD}/libevlog", "-levlog"]
MS = 1_000_000


def setUpModule():
    global BUILT
    if SANITIZED:
        raise unittest.SkipTest("a sanitized library does not load into a plain program")
    folder = tempfile.TemporaryDirectory(prefix="evlog-test-")
    unittest.addModuleCleanup(folder.cleanup)
    BUILT = Path(folder.name)


def build(name, *flags, compiler="gcc", source="sampled.c"):
    if not shutil.which(compiler):
        raise unittest.SkipTest(f"{compiler} is not installed")
    if not (BUILT / name).exists():
        subprocess.run([compiler, *FLAGS, PROGRAMS / source, *flags, "-o", BUILT / name],
                       check=True, stderr=subprocess.DEVNULL if "-static" in flags else None)
    return BUILT / name


class Checks:
    """What holds both under evlog-record and in a linked program."""

    flags = []

    def program(self, *flags):
        return build("".join([type(self).__name__, *flags]), *self.flags, *flags)

    def scenario(self, *arguments, **how):
        """Returns the CPU time that the process used."""
        return int(self.trace(self.program(), *arguments, **how).stdout)

    def samples(self, *arguments, trace="trace.evl", status=0):
        events = self.events("--kind", "sample", *arguments, trace, status=status)
        return [event for event in events if event["kind"] == "sample"]

    def sampled_ns(self, *arguments, **how):
        return sum(sample["cpu_ns"] for sample in self.samples(*arguments, **how))

    def assert_adds_up(self, cpu_ns, least=0.85, status=0):
        self.assertEqual(self.summary("trace.evl", status=status)["dropped"], 0)
        self.assertGreater(self.sampled_ns(status=status), least * cpu_ns)
        self.assertLess(self.sampled_ns(status=status), cpu_ns + 10 * MS)

    def assert_says(self, words):
        self.assertIn(words, self.tool("summary", "trace.evl", status=3).stdout)

    def test_threads_that_block_every_signal_and_make_no_event(self):
        self.assert_adds_up(self.scenario("blocks"), least=0.7)
        self.assertEqual(len({sample["tid"] for sample in self.samples()}), 2)

    def test_a_sample_has_the_whole_stack(self):
        self.scenario("resets")
        stacks = [sample["stack"] for sample in self.samples()]
        self.assertTrue(all(stack[-1] == "_start" for stack in stacks), stacks)
        self.assertIn(["spin", "burn", "resets"], [stack[:3] for stack in stacks])

    def test_a_program_keeps_every_signal_and_its_own_profiler(self):
        self.assert_adds_up(self.scenario("handles-every-signal"))

    def test_a_program_that_resets_its_handlers(self):
        self.assert_adds_up(self.scenario("resets"))

    def test_sigwait_and_signalfd_get_nothing(self):
        self.assert_adds_up(self.scenario("waits-for-signals"))

    def test_no_sleep_is_interrupted(self):
        self.scenario("sleeps", options="sample=1000hz")
        self.assertTrue(self.samples())

    def test_setuid_and_cancellation_still_reach_every_thread(self):
        self.assert_adds_up(self.scenario("changes-user-and-cancels"), least=0.7)

    def test_a_signal_stack_that_no_signal_fits_on(self):
        self.assert_adds_up(self.scenario("tiny-signal-stack"))

    def test_samples_inside_a_handler_on_a_small_stack(self):
        self.assert_adds_up(self.scenario("small-signal-stack", 2))

    def test_samples_inside_malloc_and_dlopen(self):
        self.assert_adds_up(self.scenario("allocates-and-loads"))

    def test_samples_inside_a_throw(self):
        flags = ["-Wl,--no-as-needed", *self.flags]
        program = build(f"throws{len(flags)}", *flags, compiler="g++", source="throws.cpp")
        self.assert_adds_up(int(self.trace(program).stdout))

    def test_a_thread_gives_its_timer_back(self):
        self.assert_adds_up(self.scenario("threads-come-and-go"), least=0.3)

    def test_a_thread_without_a_timer_is_reported(self):
        for scenario in "gets-no-timer", "gets-no-timer-at-its-end":
            with self.subTest(scenario):
                self.scenario(scenario)
                self.assert_says("the kernel gave no timer")

    def test_a_slower_rate_has_heavier_samples(self):
        self.scenario("phases", options="sample=50Hz")
        self.assertEqual(min(sample["cpu_ns"] for sample in self.samples()), 20 * MS)

    def test_off(self):
        self.scenario("resets", options="sample=off")
        self.assertEqual(self.samples(), [])


class Recorded(Checks, ToolTest):
    def trace(self, *command, options=None):
        return self.run_program(tool_path("record"), *(["--options", options] if options else []),
                                "--", *command)

    def test_a_stack_with_room_for_one_signal_only(self):
        self.assert_adds_up(self.scenario("small-signal-stack", 1))

    def test_code_on_stacks_as_small_as_those_of_go(self):
        self.assert_adds_up(self.scenario("has-tiny-coroutines"), least=0.7)

    def test_children_are_sampled_and_nothing_leaks_through_an_exec(self):
        self.scenario("forks-and-execs", build("static", "-static"), options="sample=1000hz")
        self.assertGreaterEqual(len({sample["pid"] for sample in self.samples(status=3)}), 10)

    def test_sampling_stops_before_a_seccomp_filter(self):
        self.scenario("confines")
        self.assert_says("seccomp")
        self.assertTrue(self.samples(status=3))

    def test_system_calls_that_take_or_block_the_signal_are_reported(self):
        self.scenario("resets-by-system-call")
        self.assert_says("takes signal 33")
        self.scenario("blocks-by-system-call")
        self.assert_says("blocks signal 33")

    def test_sanitizers(self):
        for sanitizer in "address", "thread":
            with self.subTest(sanitizer):
                result = self.trace(self.program(f"-fsanitize={sanitizer}"), "allocates-and-loads")
                self.assertEqual(result.stderr.count("Sanitizer:"), 0)
                self.assert_adds_up(int(result.stdout), least=0.6, status=3)


class Linked(Checks, ToolTest):
    flags = LINK

    def trace(self, *command, options="sample=250hz"):
        return self.run_program(*command, env={
            "EVLOG": "trace.evl", "EVLOG_OPTIONS": options,
            # It cannot see the locks of a library that was built without it.
            "TSAN_OPTIONS": "ignore_noninstrumented_modules=1"})

    def kept(self):
        """How many events of a flood are in the trace."""
        return self.summary("--kind", "counter,text", "trace.evl", status=None)["events"]

    def test_it_is_off_unless_asked_for(self):
        self.scenario("resets", options="")
        self.assertEqual(self.samples(), [])

    def test_samples_fall_inside_phases(self):
        self.scenario("phases")
        for phase, ms in ("short", 100), ("long", 300):
            self.assertAlmostEqual(self.sampled_ns("--inside", phase), ms * MS, delta=25 * MS)

    def test_samples_inside_events_are_kept_and_lose_nothing(self):
        result = self.trace(self.program(), "floods")
        self.assertEqual(self.kept(), int(result.stderr))
        self.assertEqual(self.summary("trace.evl")["dropped"], 0)
        self.assertAlmostEqual(self.sampled_ns(), 200 * MS, delta=25 * MS)

    def test_a_sample_without_room_is_no_loss(self):
        result = self.trace(self.program(), "floods",
                            options="sample=1000hz,on-full=drop,buffer=4K")
        dropped = self.summary("trace.evl", status=None)["dropped"]
        self.assertEqual(self.kept() + dropped, int(result.stderr))

    def test_samples_under_the_librarys_lock(self):
        self.scenario("flushes", options="sample=1000hz")
        self.assertGreater(self.sampled_ns(), 150 * MS)

    def test_nothing_leaks_through_an_exec(self):
        self.scenario("forks-and-execs", build("static", "-static"), options="sample=1000hz")

    def test_a_close_deletes_the_timers_and_the_next_trace_has_its_own(self):
        self.scenario("closes")
        self.assertAlmostEqual(self.sampled_ns(), 50 * MS, delta=20 * MS)
        self.assertAlmostEqual(self.sampled_ns(trace="second.evl"), 100 * MS, delta=20 * MS)

    def test_sanitizers(self):
        result = self.trace(self.program("-fsanitize=address"), "allocates-and-loads")
        self.assert_adds_up(int(result.stdout), least=0.6)
        self.trace(self.program("-fsanitize=thread"), "phases")
        self.assert_says("ThreadSanitizer")

    def test_bad_rates_are_refused(self):
        for rate in "250", "0hz", "1001hz", "hz", "99999999999hz", "2khz", "-1hz":
            result = self.trace(self.program(), "tiny-signal-stack", options=f"sample={rate}")
            self.assertIn("a rate from 1hz to 1000hz", result.stderr)


if __name__ == "__main__":
    unittest.main()
