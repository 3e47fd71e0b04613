"""Reading a trace in use: no event twice, torn or out of its place."""
import json
import unittest

from evlog_test import TIMEOUT, stopped, tool_path
from subject import PROGRAMS, TRACE, FaultTest, parse_audit


class InUse(FaultTest):
    def test_events_that_were_never_flushed_are_there(self):
        subject = self.tracing("flush=100s")
        subject.emit(800)
        self.assert_whole(status="live")
        self.assertEqual(len(self.events(TRACE)), 800)
        self.assertEqual(self.summary(TRACE)["status"], "live")

    def read_while_busy(self, options):
        subject = self.tracing(options)
        subject.name_period(4)
        for _ in range(8):
            subject.churn(8, 800)
            subject.flush()
            owed = self.ledger.returned()
            subject.send("churn", 24, 2000)
            audit = self.audit(status="live")
            subject.receive()
            self.assert_kept(audit, owed, aged="max-size" in options)

    def test_threads_come_and_go(self):
        self.read_while_busy("flush=1ms,buffer=64K")

    def test_parts_come_and_go(self):
        self.read_while_busy("flush=1ms,buffer=64K,max-size=512K")


class Following(FaultTest):
    def follow_busy_writer(self, ending, status):
        subject = self.tracing("flush=2ms,buffer=64K,max-size=4M")
        with open(self.new_folder() / "audit", "w+") as output:
            follower = self.start(PROGRAMS / "audit", "--follow", TRACE, stdout=output)
            self.wait_until(lambda: self.size(output.name))
            while "trace.evl.3" not in self.files():
                subject.emit(4000)
                subject.churn(3, 4000)
            getattr(subject, ending)()
            self.assertEqual(follower.wait(TIMEOUT), 0, follower.stderr.read())
            output.seek(len("following\n"))
            audit = parse_audit(output.read())
        self.assertEqual((audit.status, audit.missing, audit.losses), (status, 0, {}), audit.remark)
        self.assert_accounted(audit)

    def test_across_rotations_to_the_close(self):
        self.follow_busy_writer("finish", "complete")

    def test_across_rotations_to_a_kill(self):
        self.follow_busy_writer("kill", "recovered")

    def test_a_follower_that_falls_behind_says_so(self):
        subject = self.tracing("max-size=64K")
        subject.message("mark", 0)
        follower = self.start(tool_path("dump"), "--follow", "--name", "mark", TRACE)
        self.assertIn(b"mark", follower.stdout.readline())
        with stopped(follower):
            subject.emit(400000)
            subject.finish()
        self.assertIn(b"missing", follower.communicate(timeout=TIMEOUT)[1])
        self.assertEqual(follower.returncode, 3)

    def test_the_dump_prints_events_as_they_come(self):
        subject = self.tracing("max-size=64K")
        follower = self.start(tool_path("dump"), "--follow", "--format", "jsonl", "--name", "mark*",
                              TRACE)
        for number in range(12):
            subject.message(f"mark {number}", 0)
            self.assertEqual(json.loads(follower.stdout.readline())["name"], f"mark {number}")
            subject.emit(4000)
            subject.flush()
        self.assertNotIn("trace.evl.1", self.files())
        subject.finish()
        self.assertEqual((follower.wait(TIMEOUT), follower.stdout.read()), (0, b""))


if __name__ == "__main__":
    unittest.main()
