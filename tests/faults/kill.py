"""One kill of a busy writer at a random instant, and the checks of what it leaves."""
import random
import signal

from subject import STAGES, TRACE, Died, FaultTest

AIMS = [*STAGES, "now"]

# The longest fuse for each aim, in ns. Fuses are spread evenly over three powers of ten below it.
FUSES = {"open": 3e6, "flush": 5e6, "name": 1e6, "rotation": 5e5, "close": 1e7,
         "switch": 3e6, "now": 3e7}


class Kill(FaultTest):
    """The seed fixes the set-up and the fuse. The scheduler decides the rest."""

    def __init__(self, seed):
        super().__init__()
        self.seed = seed
        self.random = random.Random(seed)
        self.aim = AIMS[seed % len(AIMS)]
        self.hits = []
        self.events = 0

    def __str__(self):
        return f"kill {self.seed}, aimed at {self.aim}"

    def choose_options(self):
        choose = self.random.choice
        options = [choose(["flush=1ms", "flush=5ms", ""]), choose(["buffer=64K", "", ""]),
                   choose(["clock=monotonic", "", "", ""]),
                   choose([f"buffer-dir={self.new_folder()}", "", "", ""])]
        if self.aim == "rotation" or self.random.random() < 0.2:
            options.append(choose(["max-size=64K", "max-size=256K", "max-size=1M"]))
        elif self.random.random() < 0.25:
            options.append("on-full=drop")
        return ",".join(options)

    def leave_earlier_trace(self):
        """Returns the name and the status that it must have once the path has been taken again."""
        # A smaller limit would rightly age out its parts. No limit touches a trace without one.
        has_smaller_limit = "max-size" in self.options and "max-size=1M" not in self.options
        earlier = self.tracing("" if has_smaller_limit else "max-size=1M")
        earlier.emit(self.random.choice([8, 80000]))
        if self.random.random() < 0.5:
            earlier.finish()
            return TRACE + ".old", "complete"
        earlier.kill()
        return TRACE + ".crash-1", "recovered"

    def drive(self, subject):
        """Takes steps until the subject dies of its fuse."""
        fuse = int(FUSES[self.aim] * 1000 ** -self.random.random())
        threads = self.random.randint(1, 6)
        subject.name_period(self.random.choice([1, 2]) if self.aim == "name" else 64)
        subject.cpus(self.random.choice([1, 2, 8]))
        subject.writes(self.random.choice(["work", "work", "stutter"]))
        if self.aim == "open":
            subject.start(threads)
            self.owed = {}
            subject.doom("open", 1, fuse)
        subject.open(TRACE, self.options)
        self.opened = True
        if self.aim == "open":
            self.since, self.owed = self.ledger.returned(), None
        else:
            subject.park(self.random.randint(0, 2), self.random.randint(1, 3000))
            if self.aim == "switch" or self.random.random() < 0.25:
                subject.interlude()
                subject.keep_switching(self.snapshot)
            subject.start(threads)
            subject.doom(self.aim, 1 if self.aim == "close" else self.random.randint(1, 12), fuse)
        while True:
            if self.aim == "close":
                subject.advance(self.random.randint(0, 5000))
                if self.random.random() < 0.5:
                    subject.stop()
                if self.owed is None:
                    self.owed = self.ledger.returned()
                subject.close()
            elif self.aim == "flush":
                subject.flush()
            else:
                subject.churn(self.random.randint(0, 3), self.random.randint(1, 100))
                subject.advance(500)

    def check_victim(self, earlier_lanes):
        audit = self.audit(status=None)
        closed = self.aim == "close" and audit.status == "complete"
        self.assertEqual((audit.status, audit.missing), ("complete" if closed else "recovered", 0),
                         audit.remark)
        owed = self.ledger.returned() if self.owed is None else self.owed
        parts = [path.name for path in self.folder.glob(TRACE + ".[0-9]*")]
        aged = parts and TRACE + ".1" not in parts
        if "on-full=drop" in self.options:
            audit.losses.pop("buffers full", None)
        self.assert_kept(audit, {n: owed[n] for n in owed.keys() - earlier_lanes}, self.since, aged)
        self.assertTrue(audit.read or not aged)
        self.events += audit.read
        if self.snapshot.exists():
            copy = self.audit(self.snapshot, status=None)
            self.assertIn((copy.status, copy.missing), [("live", 0), ("complete", 0)], copy.remark)

    def runTest(self):
        self.options = self.choose_options()
        earlier = self.leave_earlier_trace() if self.aim == "open" else None
        earlier_lanes = self.ledger.returned().keys()
        self.opened, self.since, self.owed = False, None, None
        self.snapshot = self.new_folder() / "snapshot.evl"
        subject = self.subject()
        with self.assertRaises(Died):
            self.drive(subject)
        subject.finish(None, -signal.SIGKILL)
        self.hits = [stage for stage in STAGES if self.ledger.inside(stage)]
        if self.opened:
            self.check_victim(earlier_lanes)
        if earlier:
            self.tracing().finish()
            self.audit()
            self.assert_whole(*earlier, lanes=earlier_lanes)
