"""The options and the calls that switch events, and what the readers make of them."""
import errno
import re
import sys
import time
import unittest
from datetime import datetime, timezone
from pathlib import Path

from evlog_test import ROOT, SANITIZED
from steering import LRU, OTHERS, TRACE, ControlTest, forks


class Options(ControlTest):
    def emitted(self, options):
        program = self.steered(options)
        # The first event of a site takes the slow path, and the second the fast one.
        program("emit")
        program("emit")
        program.finish()
        return {name: count // 2 for name, count in self.counts().items()}

    def test_the_last_match_wins(self):
        self.assertEqual(self.emitted(""), LRU | OTHERS)
        self.assertEqual(self.emitted("disable=lru_*"), OTHERS)
        self.assertEqual(self.emitted("disable='lru_*', enable=*size"), OTHERS | {"lru_size": 1})
        self.assertEqual(self.emitted("enable=*size,disable=lru_*"), OTHERS)
        self.assertEqual(self.emitted("disable=*,enable=g?t"), {"get": 1})
        self.assertEqual(self.emitted("start=paused"), {})

    def test_bad_values_are_named(self):
        for option in ["start=later", "disable=", "enable=" + "x" * 256, "snapshot-on=request",
                       "snapshot-on=request>5", "snapshot-on=>5ms"]:
            with self.subTest(option):
                player = self.start_playing([], options=option)
                self.assertIn(f"for {option.split('=')[0]} in", player.communicate()[1].decode())

    def test_the_date_in_a_path(self):
        before = datetime.now(timezone.utc).replace(microsecond=0)
        self.steered(path="at-%t-%%t.evl").finish()
        [trace] = self.folder.iterdir()
        date = datetime.strptime(trace.name, "at-%Y%m%d-%H%M%S-%%t.evl")
        self.assertTrue(before <= date.replace(tzinfo=timezone.utc) <= datetime.now(timezone.utc))


class Calls(ControlTest):
    def test_what_is_open_at_a_switch_is_whole(self):
        opening = [("begin", "a"), ("lock_acquired", "b", 8), ("call_begin", "c", 0)]
        closing = [("call_end", 0), ("lock_released", 8), ("end", "a")]
        whole = self.steps(self.play(opening + closing))
        for off, on in [(("pause",), ("resume",)), (("disable", "*"), ("enable", "*"))]:
            off = [off, ("sleep", 20000)]
            for name, steps, expected in [
                ("off inside", [*opening, *off, *closing], whole),
                ("on inside", [*off, *opening, on, *closing], []),
                ("an inner one is off", [*opening, *off, *opening, on, *closing,
                                         ("counter", "n", 1), *closing],
                 [*whole[:3], ("counter", "n"), *whole[3:]]),
                ("an outer one is off", [*off, *opening, on, *opening, *closing, *closing], whole),
            ]:
                with self.subTest(name, off=off):
                    self.assertEqual(self.steps(self.play(steps)), expected)

    def test_a_wait_gets_its_outcome(self):
        trace = self.play([("lock_wait", "l", 8), ("pause",), ("sleep", 20000),
                           ("lock_acquired", "l", 8), ("sleep", 20000), ("lock_released", 8)])
        self.assertEqual([kind for kind, _ in self.steps(trace)],
                         ["lock-wait", "lock-acquired", "lock-released"])

    def test_more_holds_than_a_thread_remembers(self):
        locks = range(8, 808, 8)
        trace = self.play([*[("lock_acquired", "l", lock) for lock in locks], ("disable", "l"),
                           *[("lock_released", lock) for lock in locks], ("lock_released", 4)])
        self.assertEqual(self.counts(trace), {"l": 200})

    def test_threads_are_switched_at_random(self):
        program = self.steered()
        program("nest")
        self.assertEqual(program("switch", 400), 0)
        program.finish()
        self.assert_all_whole()

    def test_a_pause_ends_up_costing_nothing(self):
        program = self.steered()
        program("nest")
        program("begin")
        program("pause")
        self.assertEqual(program("enabled"), 0)
        program("nap", 50000)
        self.assertEqual(program("evaluates"), 1)
        program("end")
        self.wait_until(lambda: not program("evaluates"))
        program("resume")
        self.assertEqual((program("enabled"), program("evaluates")), (1, 1))
        program.finish()
        self.assertEqual(self.counts(TRACE, "--name", "outer", "--name", "probe"),
                         {"outer": 2, "probe": 1})

    def test_a_paused_program_hardly_wakes(self):
        program = self.steered("start=paused")

        def wakes_of(task):
            # The open starts and joins some threads, which the kernel may list a little longer.
            try:
                text = (task / "status").read_text()
            except (FileNotFoundError, ProcessLookupError):
                return 0
            count = int(re.search(r"(?m)^voluntary_ctxt_switches:\s*(\d+)", text)[1])
            return count if "evlog-" in text else 0

        def wakes():
            return sum(map(wakes_of, Path(f"/proc/{program.pid}/task").iterdir()))

        before, start = wakes(), time.monotonic()
        time.sleep(1)
        self.assertLess(wakes() - before, 20 * (time.monotonic() - start))

    @unittest.skipIf(SANITIZED, "a sanitizer holds signals back, and refuses these in a handler")
    def test_the_calls_from_a_signal_handler(self):
        program = self.steered()
        program("emit")
        self.assertEqual(program("interrupt", 30), 0)
        program.finish()
        self.assertEqual(self.counts("handler.evl"), LRU | OTHERS)

    def test_rules_from_before_the_open_hold_for_that_trace(self):
        program = self.steered(path="")
        self.assertEqual((program("disable", "lru_*"), program("disable")), (0, -errno.EINVAL))
        for expected in OTHERS, LRU | OTHERS:
            program("open")
            program("emit")
            program("close")
            self.assertEqual(self.counts(), expected)

    @forks
    def test_a_child_has_the_rules_and_its_own_control(self):
        program = self.steered()
        program("begin")
        program("disable", "lru_*")
        program("emit")
        program("pause")
        child = program("fork")
        program("emit")
        self.ctl("resume", target=child)
        program("emit")
        program("end")
        self.assertEqual(self.status()["state"], "paused")
        program("exit")
        program.finish()
        self.assertEqual(self.counts(f"trace.{child}.evl"), OTHERS)
        self.assertEqual(self.off(f"trace.{child}.evl"), ["everything", "lru_*"])


class Readers(ControlTest):
    STEPS = [("counter", "a", 1), ("disable", "lru_*"), ("enable", "lru_evict"), ("sleep", 2000),
             ("counter", "b", 2), ("pause",), ("sleep", 2000), ("enable", "*"), ("resume",),
             ("counter", "c", 3)]
    OFF = ["lru_*", "lru_* except lru_evict", "everything"]

    def test_they_say_what_was_off_and_when(self):
        trace = self.play(self.STEPS)
        summary = self.summary(trace)
        a, b, c = (event["time_ns"] for event in self.events(trace))
        first, second, pause = summary["switched_off"]
        self.assertEqual(self.off(trace), self.OFF)
        self.assertTrue(a <= first["from_ns"] < second["from_ns"] <= b <= pause["from_ns"]
                        < pause["to_ns"] <= c, (a, b, c, summary["switched_off"]))
        self.assertEqual((summary["status"], summary["dropped"], summary["losses"]),
                         ("complete", 0, []))
        self.assertIn("Switched off: lru_*", self.tool("summary", trace).stdout)
        self.assertIn("tracing was paused from", self.tool("dump", trace).stderr)
        self.run_program(sys.executable, ROOT / "spec/decode.py", trace)

    def test_a_crash_and_a_conversion_keep_the_switches(self):
        trace = self.play([*self.STEPS, ("kill",)])
        self.assertEqual(self.off(trace), self.OFF)
        for filters in [], ["--name", "b"]:
            self.tool("convert", trace, *filters, "-o", "copy.evl")
            self.assertEqual(self.off("copy.evl"), self.OFF)

    def test_a_pause_that_lasts_until_a_crash(self):
        trace = self.play([("counter", "a", 1), ("pause",), ("kill",)])
        self.assertIn("Tracing was paused", self.tool("summary", trace).stdout)

    def test_a_flight_recorder_keeps_the_rules_in_force(self):
        program = self.steered("max-size=64K,flush=2ms")
        program("disable", "lru_*")
        program("tick")
        self.await_part(12)
        program.finish()
        self.assertEqual(self.off(), ["lru_*"])


if __name__ == "__main__":
    unittest.main()
