"""The cycle counter is missing, jumps or drifts."""
import math
import unittest

from subject import TRACE, FaultTest

MS = 10 ** 6
SECOND = 10 ** 9
HOUR = 3600 * SECOND


class Clocks(FaultTest):
    def start_stamping(self, options="", **environment):
        self.stamps = []
        self.program = self.tracing(options, program="subject-with-false-clocks", **environment)
        self.stamp()
        self.program.flush()

    def stamp(self):
        self.stamps.append(self.program.stamp())

    def assert_on_time(self, within=MS, status="complete"):
        """Each stamp lies where the monotonic clock was. The audit sees that none runs back."""
        audit = self.audit(status=status)
        times = [audit.start_monotonic_ns + event["time_ns"]
                 for event in self.events("--name", "stamp", TRACE)]
        self.assertEqual(len(times), len(self.stamps))
        for time, (before, after) in zip(times, self.stamps):
            self.assertTrue(before - within <= time <= after + within, (before, time, after))
        return audit

    def without_the_counter(self, *arguments, **environment):
        self.start_stamping(*arguments, **environment)
        self.program.shift(SECOND, -HOUR, SECOND)
        self.stamp()
        self.program.emit(80000)
        self.program.finish()
        self.assertEqual(self.assert_on_time(within=0).clock, "monotonic")

    def test_no_reliable_counter(self):
        self.without_the_counter(NO_COUNTER="1")

    def test_the_option(self):
        self.without_the_counter("clock=monotonic")

    def test_jumps_either_way_under_busy_threads(self):
        self.start_stamping()
        self.program.start(2)
        for jump in [-HOUR, HOUR, -SECOND, 10 * SECOND]:
            self.program.shift(0, jump, 0)
            self.stamp()
            self.program.advance(800)
        self.program.stop()
        self.program.finish()
        audit = self.assert_on_time(within=2 * MS)
        self.assert_accounted(audit)
        self.assertEqual(audit.clock, "counter")

    def test_a_small_step_back_never_turns_time_back(self):
        self.start_stamping()
        for _ in range(5):
            self.program.shift(0, -MS // 2, 0)
            self.stamp()
            self.program.emit(800)
        self.program.finish()
        self.assert_accounted(self.assert_on_time(within=5 * MS))

    def test_a_small_step_soon_after_the_open_does_not_spoil_the_rate(self):
        for step in -3 * MS // 2, 3 * MS // 2:
            with self.subTest(step=step):
                self.setUp()
                self.start_stamping()
                # The flush measures the rate again, over a span that the step is a large part of.
                self.program.shift(5 * MS, 5 * MS + step, 5 * MS)
                self.program.emit(8)
                self.program.flush()
                for _ in range(4):
                    self.program.shift(100 * MS, 100 * MS, 100 * MS)
                    self.stamp()
                self.program.finish()
                self.assert_on_time(within=5 * MS)

    def test_a_jump_just_before_a_kill(self):
        self.start_stamping()
        self.program.shift(0, -HOUR, 0)
        self.stamp()
        self.program.kill()
        self.assert_on_time(2 * MS, "recovered")

    def test_a_suspend_moves_the_date_and_not_the_time(self):
        self.start_stamping()
        self.program.shift(0, 8 * HOUR, 8 * HOUR)
        self.stamp()
        self.program.finish()
        audit = self.assert_on_time(within=2 * MS)
        passed = self.stamps[-1][0] - audit.start_monotonic_ns
        self.assertAlmostEqual(audit.last_date_ns - audit.start_date_ns, 8 * HOUR + passed,
                               delta=60 * SECOND)

    def test_thirty_days_of_drift(self):
        self.start_stamping()
        for hour in range(30 * 24):
            self.program.shift(HOUR, int(HOUR * (1 + 1e-4 * (1 + math.sin(hour / 4)))), HOUR)
            self.stamp()
            self.program.flush()
        self.program.finish()
        self.assert_on_time()


if __name__ == "__main__":
    unittest.main()
