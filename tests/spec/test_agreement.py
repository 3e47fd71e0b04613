"""decode.py and evlog-dump read the same from what the writer and the tools make."""
import fcntl
import os
import random
import resource
import struct
import unittest

from agreement import AgreementTest, records
from evlog_test import TIMEOUT, stopped
from scripts import exact_trace, script

# EVLOG_SEEDS=100 searches further.
SEEDS = int(os.environ.get("EVLOG_SEEDS", 3))

# As in tracefile/folder.c.
TURN_BYTE = 1 << 62


def seeded(test):
    def for_each_seed(self):
        for seed in range(SEEDS):
            with self.subTest(seed=seed):
                self.folder = self.new_folder()
                test(self, random.Random(f"{test.__name__} {seed}"))
    return for_each_seed


def perhaps_kill(rng):
    return [("kill",)] * rng.randrange(2)


class Written(AgreementTest):
    @seeded
    def test_closed(self, rng):
        options = rng.choice(["", "clock=monotonic", "level=9", "cpu-time=off", "flush=1ms"])
        events, statuses = self.agree(self.play(script(rng, losses=True), options=options))
        self.assertGreaterEqual(len(events), 150)
        self.assertEqual(statuses, ["complete"])

    @seeded
    def test_full_buffers(self, rng):
        flood = ("repeat", 60, [("begin", "flood"), ("emit", "bulk", rng.randbytes(9000)),
                                ("end", "flood")])
        steps = [*script(rng, 30), flood, *script(rng, 30), *perhaps_kill(rng)]
        self.agree(self.play(steps, options="on-full=drop,buffer=4K,level=19"))

    def test_a_trace_in_a_payload(self):
        inner = self.play(script(random.Random(1), 20), "inner.evl").read_bytes()
        events, statuses = self.agree(self.play([("emit", "file", inner)]))
        self.assertEqual(([e["payload"] for e in events], statuses), ([inner.hex()], ["complete"]))

    @seeded
    def test_killed(self, rng):
        options = rng.choice(["", "flush=1ms", f"buffer-dir={self.new_folder()}"])
        trace = self.play([*script(rng, losses=True), ("kill",)], options=options)
        self.assertEqual(self.agree(trace)[1], ["recovered"])
        self.tool("convert", trace, "-o", "sealed.evl", status=None)
        self.assertEqual(self.agree(self.folder / "sealed.evl"), self.agree(trace))

    @seeded
    def test_in_use(self, rng):
        player = self.start_playing([*script(rng), ("join",), ("wait",)], options="flush=1h")
        self.await_player(player)
        with stopped(player):
            self.assertEqual(self.agree(self.folder / "trace.evl")[1], ["live"])

    @seeded
    def test_failed_writes(self, rng):
        trace = self.folder / "trace.evl"
        steps = [*script(rng, 30), ("counter", "depth", 0), ("join",), ("flush",), ("wait",),
                 *[("counter", "depth", n) for n in range(20)], ("wait",),
                 *[("counter", "depth", n) for n in range(5)], *perhaps_kill(rng)]
        player = self.start_playing(steps, options="flush=1ms")
        self.await_player(player)
        limits = resource.prlimit(player.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(player.pid, resource.RLIMIT_FSIZE, (trace.stat().st_size, limits[1]))
        self.resume_player(player)
        self.await_player(player)
        self.wait_until(lambda: "write failed" in self.tool("dump", trace, status=None).stdout)
        if rng.random() < 0.5:
            resource.prlimit(player.pid, resource.RLIMIT_FSIZE, limits)
        self.resume_player(player)
        player.wait(TIMEOUT)
        self.assertIn("write failed", [event["name"] for event in self.agree(trace)[0]])

    @seeded
    def test_flight_recorder(self, rng):
        noise = [step for _ in range(rng.choice([8, 40]))
                 for step in [("emit", "noise", rng.randbytes(3000)), ("flush",)]]
        steps = [*script(rng, 40, True), *noise, *script(rng, 40, True)]
        trace = self.play(steps + perhaps_kill(rng), options="max-size=64K")
        self.agree(trace)
        parts = sorted(self.folder.glob("trace.evl.[0-9]*"), key=lambda p: int(p.suffix[1:]))
        self.agree(rng.choice(parts))
        self.agree(*rng.sample(parts, len(parts)), trace)
        parts[1].unlink()
        self.assertEqual(self.agree(trace)[1], ["truncated"])

    def test_a_kill_that_leaves_a_part_with_two_names(self):
        trace = self.play([("counter", "depth", 7), ("kill",)], options="max-size=64K,flush=1h")
        os.link(trace, f"{trace}.1")
        events, statuses = self.agree(self.folder / "trace.evl.1", trace)
        self.assertEqual(([event["value"] for event in events], statuses), ([7], ["recovered"]))

    def test_a_trace_is_not_live_while_another_process_folds_it(self):
        trace = self.play([("counter", "depth", 7), ("kill",)])
        with open(trace, "r+b") as file:
            fcntl.fcntl(file, fcntl.F_OFD_SETLK,
                        struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, TURN_BYTE, 1, 0))
            self.assertEqual(self.agree(trace)[1], ["recovered"])

    @seeded
    def test_exact(self, rng):
        status = rng.choice(["complete", "live", "recovered", "truncated", "damaged"])
        self.agree(self.write(exact_trace(rng, status=status)))

    @seeded
    def test_joined(self, rng):
        paths = [self.write(exact_trace(rng, 20, pid=100 * n, start_ns=rng.randrange(10**8),
                                        boot=rng.randrange(3)), f"{n}.evl") for n in (1, 2)]
        paths += [self.play(script(rng, 20), f"{n}.evl") for n in (3, 4)]
        rng.shuffle(paths)
        joined = self.folder / "joined.evl"
        joined.write_bytes(b"".join(path.read_bytes() for path in paths + paths[:1]))
        self.assertEqual(self.agree(joined), self.agree(*paths))

    @seeded
    def test_converted(self, rng):
        exact = self.write(exact_trace(rng, status=rng.choice(["complete", "truncated"])), "e.evl")
        played = self.play(script(rng, losses=True) + perhaps_kill(rng))
        for trace in exact, played:
            times = sorted(event["time_ns"] for event in rng.sample(self.agree(trace)[0], 2))
            window = ["--from", f"{times[0]}ns", "--to", f"{times[1] + 1}ns"]
            for filters in window, rng.choice([["--name", "*e*"], ["--thread", "[wm]*"]]):
                self.tool("convert", *filters, trace, "-o", "cut.evl", status=None)
                self.agree(self.folder / "cut.evl")


class Spoiled(AgreementTest):
    def spoil(self, rng, change, kill=False):
        """Tries three changes to one trace, each at a place in or near a header or anywhere."""
        steps = [*script(rng, 60, True), ("flush",), *script(rng, 20)]
        trace = self.play(steps + [("kill",)] * kill)
        data = trace.read_bytes()
        headers = [at for at, _ in records.sound_headers(data)]
        for _ in range(3):
            at = rng.choice([rng.choice(headers), rng.choice(headers) + rng.randrange(96),
                             rng.randrange(len(data))])
            trace.write_bytes(change(data, at))
            with self.subTest(at=at, headers=headers):
                self.agree(trace)
                if self.tool("convert", trace, "-o", "sealed.evl", status=None).returncode != 1:
                    self.agree(self.folder / "sealed.evl")

    @seeded
    def test_cut(self, rng):
        self.spoil(rng, lambda data, at: data[:at], kill=rng.random() < 0.5)

    @seeded
    def test_cut_and_joined(self, rng):
        other = self.write(exact_trace(rng, 10), "other.evl").read_bytes()
        self.spoil(rng, lambda data, at: data[:at] + other)

    @seeded
    def test_changed_byte(self, rng):
        self.spoil(rng, lambda data, at: data[:at] + bytes([data[at] ^ 16]) + data[at + 1:],
                   kill=rng.random() < 0.3)

    @seeded
    def test_zeroed(self, rng):
        self.spoil(rng, lambda data, at: (data[:at] + bytes(512) + data[at + 512:])[:len(data)])

    @seeded
    def test_bytes_removed(self, rng):
        self.spoil(rng, lambda data, at: data[:at] + data[at + rng.choice([1, 50, 900]):])

    @seeded
    def test_bytes_added(self, rng):
        self.spoil(rng, lambda data, at: data[:at] + rng.randbytes(40) + data[at:])

    @seeded
    def test_record_removed(self, rng):
        def remove(data, at):
            edges = [0, *(start for start, _ in records.sound_headers(data)), len(data)]
            return (data[:max(edge for edge in edges if edge <= at)]
                    + data[min(edge for edge in edges if edge > at):])
        self.spoil(rng, remove)


if __name__ == "__main__":
    unittest.main()
