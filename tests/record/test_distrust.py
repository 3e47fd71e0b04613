"""The recorder believes nothing that a process gives it, and lets no stranger join."""
import unittest

from evlog_test import TIMEOUT
from record_test import PROGRAMS, RECORD, RecordTest, needs_tool, unsanitized


@needs_tool
@unsanitized
class Distrust(RecordTest):
    def test_wild_stores_cost_only_the_process_that_makes_them(self):
        self.record(PROGRAMS / "scribbler", options=["--options", "flush=1ms"])
        events = self.events("--name", "bystander", "trace.evl", status=None)
        self.assertEqual([event["value"] for event in events if event["kind"] == "counter"],
                         list(range(2400)))
        self.assertLess(self.summary("trace.evl", status=3)["elapsed_ns"], 2 * TIMEOUT * 10 ** 9)

    def test_a_stranger_who_knows_the_address_is_turned_away(self):
        recorder = self.start(RECORD, "--", "sh", "-c",
                              'echo "$EVLOG_RECORD"; echo "$LD_PRELOAD"; read end')
        address, preload = (recorder.stdout.readline().decode().strip() for _ in range(2))
        self.run_program("sleep", "0", env={"EVLOG_RECORD": address, "LD_PRELOAD": preload})
        recorder.communicate(b"\n")
        self.assertEqual([process["program"] for process in self.whole_summary()["processes"]],
                         ["sh"])


if __name__ == "__main__":
    unittest.main()
