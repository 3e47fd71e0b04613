"""evlog-summary's numbers, through its JSON, and its options and exit statuses."""
import errno
import os
import random
import re
import time
import unittest
from contextlib import suppress
from pathlib import Path

from evlog_test import BUILD, ROOT, SANITIZED, Exact, ToolTest

MS = 10**6


def named(rows):
    return {row["name"]: row for row in rows}


def pick(row, keys):
    return [row[key] for key in keys.split()]


def every_kind():
    """Two busy threads, for 100 ms."""
    trace = Exact(program="server", end_ns=100 * MS)
    main, worker = trace.thread("main"), trace.thread("worker")
    main.cpu(0, 0).begin(0, "rebalance").lock(0, "acquired", "run_queue", 0x10)
    main.task(0, "begin", "request", 7).alloc(1, "malloc", 0x100, 3 << 20, 4 << 20)
    main.memory(2, 9 << 20, 12 << 20).counter(3, "depth", -2).emit(4, "packet", b"12345")
    main.printf(5, "got %d", 1).cpu(60 * MS, 60 * MS).lock_released(60 * MS, 0x10)
    main.end(60 * MS, "rebalance").call_begin(60 * MS, "read", 1).cpu(100 * MS, 60 * MS)
    main.call_end(100 * MS, errno.EAGAIN)
    worker.cpu(10 * MS, 0).begin(10 * MS, "serve").lock(10 * MS, "wait", "run_queue", 0x10)
    worker.cpu(60 * MS, 0).lock(60 * MS, "acquired", "run_queue", 0x10).begin(60 * MS, "gc")
    worker.task(61 * MS, "step", "request", 7).lock_released(62 * MS, 0x10)
    worker.cpu(80 * MS, 20 * MS).end(80 * MS, "gc").task(90 * MS, "end", "request", 7)
    worker.cpu(100 * MS, 40 * MS).end(100 * MS, "serve")
    return trace


def deadlock():
    trace = Exact(status="recovered", end_ns=50 * MS)
    first, second = trace.thread("left"), trace.thread("right")
    first.begin(0, "transfer").begin(1, "debit").lock(2, "acquired", "a", 1).lock(9, "wait", "b", 2)
    second.lock(3, "acquired", "b", 2).lock(8, "wait", "a", 1)
    return trace


def timed(**milliseconds):
    trace, now = Exact(), 0
    thread = trace.thread()
    for name, duration in milliseconds.items():
        thread.phase(now, now + int(duration * MS), name)
        now += int(duration * MS)
    return trace


class Numbers(ToolTest):
    def test_every_question_has_its_answer(self):
        summary = self.summary(self.write(every_kind()), "--overhead", "g*")
        self.assertEqual(pick(summary, "status events dropped elapsed_ns cpu_ns gc"),
                         ["complete", 12, 0, 100 * MS, 100 * MS, None])
        self.assertEqual(
            pick(named(summary["phases"])["serve"], "count total_ns self_ns cpu_ns self_cpu_ns"),
            [1, 90 * MS, 70 * MS, 40 * MS, 20 * MS])
        self.assertEqual(named(summary["phases"])["rebalance"]["alloc_bytes"], 3 << 20)
        self.assertEqual([pick(row, "name depth") for row in summary["tree"]],
                         [["serve", 0], ["gc", 1], ["rebalance", 0]])
        self.assertEqual(summary["messages"], [{"name": "packet", "count": 1, "bytes": 5}])
        self.assertEqual(pick(summary["counters"][0], "min max last"), [-2, -2, -2])
        self.assertEqual(pick(summary["locks"][0], "tries collisions wait_ns hold_ns blockers"),
                         [2, 1, 50 * MS, 62 * MS, [{"phase": "rebalance", "wait_ns": 50 * MS}]])
        self.assertEqual(summary["calls"][0]["by_errno"],
                         [{"errno": errno.EAGAIN, "name": "EAGAIN", "count": 1}])
        self.assertEqual(pick(summary["memory"], "peak_live_bytes slop_bytes rest_of_heap_bytes"),
                         [3 << 20, 1 << 20, 5 << 20])
        self.assertEqual([pick(step, "thread phase")
                          for step in summary["tasks"][0]["slowest"][0]["steps"]],
                         [["main", "rebalance"], ["worker", "gc"], ["worker", "serve"]])
        main, worker = summary["threads"]
        keys = "io_ns lock_ns most_awaited most_awaited_ns"
        self.assertEqual(pick(main["off_cpu"], keys), [40 * MS, 0, "read", 40 * MS])
        self.assertEqual(pick(worker["off_cpu"], keys), [0, 50 * MS, "run_queue", 50 * MS])
        self.assertEqual(list(named(worker["phases"])), ["serve", "gc"])
        self.assertEqual([part["phase"] for part in worker["timeline"]],
                         ["serve"] * 50 + ["gc"] * 20 + ["serve"] * 20)
        self.assertEqual(summary["overhead"]["cpu_productivity"], 0.8)
        self.assertIn("run_queue: 50.0 ms waited in 1 collision, 100% while held in rebalance",
                      [finding["text"] for finding in summary["findings"]])

    def test_a_window_clips_the_figures_and_zooms_the_timeline(self):
        summary = self.summary(self.write(every_kind()), "--from", "70ms", "--to", "90ms",
                               "--thread", "worker", "--slices", 4)
        self.assertEqual(pick(summary, "from_ns elapsed_ns cpu_ns slice_ns"),
                         [70 * MS, 20 * MS, 20 * MS, 5 * MS])
        self.assertEqual(pick(named(summary["phases"])["gc"], "total_ns cpu_ns"), [10 * MS] * 2)
        self.assertEqual([part["phase"] for part in summary["threads"][0]["timeline"]],
                         ["gc", "gc", "serve", "serve"])

    def test_a_window_inside_a_wait_sees_the_wait(self):
        summary = self.summary(self.write(every_kind()), "--from", "20ms", "--to", "30ms")
        self.assertEqual(pick(summary["locks"][0], "wait_ns hold_ns"), [10 * MS, 10 * MS])

    def test_a_kind_filter_keeps_phases_whole(self):
        trace = self.write(timed(a=1, b=2))
        for kind in ("begin", "END"):
            phases = named(self.summary(trace, "--kind", kind)["phases"])
            self.assertEqual(pick(phases["b"], "count total_ns unclosed"), [1, 2 * MS, 0])

    def test_a_kind_filter_keeps_locks_calls_tasks_and_blocks_whole(self):
        trace = every_kind()
        trace.threads[0].free(100 * MS, "malloc", 0x100)
        trace = self.write(trace)
        whole = self.summary(trace)
        for kind, table, keys in [("lock-acquired", "locks", "tries wait_ns hold_ns"),
                                  ("message,call-begin", "calls", "errors total_ns"),
                                  ("task-end", "tasks", "count max_ns")]:
            summary = self.summary(trace, "--kind", kind)
            self.assertEqual(pick(summary[table][0], keys), pick(whole[table][0], keys))
            self.assertEqual(summary["phases"], [])
        self.assertEqual(self.summary(trace, "--kind", "allocs")["memory"]["frees"], 1)

    def test_phases_agree_with_the_dump_of_a_real_trace(self):
        work = [("repeat", 3000, [("begin", "outer"), ("begin", "a"), ("end", "a"),
                                  ("emit", "m", b"xy"), ("begin", "b"), ("end", "b"),
                                  ("end", "outer")])]
        trace = self.play([("thread", work), *work])
        events, summary = self.events(trace), self.summary(trace)
        self.assertEqual(summary["events"], len(events))
        self.assertEqual(summary["messages"], [{"name": "m", "count": 6000, "bytes": 12000}])
        for name in ("outer", "a", "b"):
            phase = named(summary["phases"])[name]
            times = sorted(event["duration_ns"] for event in events
                           if pick(event, "kind name") == ["end", name])
            self.assertEqual(pick(phase, "count total_ns min_ns max_ns"),
                             [6000, sum(times), times[0], times[-1]])
            for key, exact in [("p50_ns", times[2999]), ("p99_ns", times[5939])]:
                self.assertAlmostEqual(phase[key], exact, delta=exact / 100)

    def findings(self, trace, *arguments):
        return {finding["kind"]: finding["text"]
                for finding in self.summary(self.write(trace), *arguments)["findings"]}

    def test_a_stall_an_idle_phase_and_untraced_cpu_time_are_found(self):
        trace = Exact(cpu_ns=80 * MS)
        thread = trace.thread().cpu(0, 0)
        for i in range(10):
            thread.phase(i * 1000, i * 1000 + 50, "step")
        thread.cpu(2 * MS, 2 * MS).begin(2 * MS, "step").cpu(30 * MS, 30 * MS).end(30 * MS, "step")
        thread.begin(30 * MS, "nap").cpu(100 * MS, 30 * MS).end(100 * MS, "nap")
        self.assertEqual(pick(self.findings(trace), "stall idle untraced"), [
            "step: usually takes 50 ns, but took 28.0 ms from 2ms on main",
            "nap: 70.0 ms off the CPU, which is 70.0% of the threads' time",
            "Threads with no events, such as evlog's own, used another 50.0 ms of CPU"])
        self.assertNotIn("untraced", self.findings(trace, "--to", "10ms"))

    def test_filters_that_leave_nothing_say_so(self):
        for words in ("--name absent", "--thread absent", "--from 1s"):
            self.assertIn("empty", self.findings(every_kind(), *words.split()), words)
        self.assertNotIn("empty", self.findings(every_kind(), "--from", "20ms", "--to", "30ms"))

    def test_a_thread_that_waits_for_its_own_lock_is_a_deadlock(self):
        trace = Exact(status="recovered", end_ns=MS)
        trace.thread().lock(0, "acquired", "a", 1).lock(1, "wait", "a", 1)
        self.assertEqual(self.findings(trace)["deadlock"],
                         "Deadlock: main (100) waits for a, which it holds itself")

    def test_losses_say_where_and_why(self):
        trace = Exact()
        trace.thread().begin(0, "work").lost(MS, 5).end(9 * MS, "work")
        summary = self.summary(self.write(trace), status=3)
        self.assertEqual(summary["dropped"], 5)
        self.assertEqual(pick(summary["losses"][0], "thread events first_ns"), ["main", 5, MS])
        self.assertEqual(pick(summary["phases"][0], "count unclosed max_ns"), [1, 1, None])

    def test_a_killed_program_says_what_each_thread_was_inside(self):
        trace = self.play([("begin", "outer"), ("begin", "inner"), ("call_begin", "poll", 1),
                           ("kill",)])
        summary = self.summary(trace)
        self.assertEqual(summary["status"], "recovered")
        self.assertEqual([pick(item, "kind name") for item in summary["threads"][0]["open"]],
                         [["phase", "outer"], ["phase", "inner"], ["call", "poll"]])

    def test_a_deadlock_is_named(self):
        self.assertEqual(self.summary(self.write(deadlock()))["findings"][0]["text"],
                         "Deadlock: left (100) waits for b, held by right (101), "
                         "which waits for a, held by left (100)")

    def test_the_manual_names_every_key(self):
        def keys(value):
            if isinstance(value, dict):
                return set(value) | keys(list(value.values()))
            return set().union(*map(keys, value)) if isinstance(value, list) else set()

        lossy = Exact(pid=300)
        lossy.thread().lost(1, 1)
        inputs = [self.write(trace, f"{i}.evl")
                  for i, trace in enumerate([every_kind(), deadlock(), lossy])]
        summary = self.summary(*inputs, "--overhead", "gc", "--baseline", inputs[0], status=3)
        pages = "".join((ROOT / "docs" / page).read_text() for page in ("summary.md", "code.md"))
        manual = " ".join(re.findall("`(.*?)`", pages))
        self.assertEqual(keys(summary) - set(re.findall(r"\w+", manual)) - {"cost_centres"}, set())


def await_cpu_time(pid):
    """The kernel's figure for a process at its end, less what evlog's threads were seen to use.

    Those threads wake by the clock, so their share grows when a busy machine draws the run out.
    """
    evlog_ns = {}
    while True:
        has_ended, _, usage = os.wait4(pid, os.WNOHANG)
        if has_ended:
            return (usage.ru_utime + usage.ru_stime) * 1e9 - sum(evlog_ns.values())
        for tid in os.listdir(f"/proc/{pid}/task"):
            task = Path(f"/proc/{pid}/task/{tid}")
            with suppress(FileNotFoundError, ProcessLookupError):
                if (task / "comm").read_text().startswith("evlog-"):
                    evlog_ns[tid] = int((task / "schedstat").read_text().split()[0])
        time.sleep(0.01)


class CpuTime(ToolTest):
    """Each program runs for over a second, beside which its start and its end are small."""

    def phases_that_add_up(self, process):
        kernel_ns = await_cpu_time(process.pid)
        summary = self.summary("trace.evl")
        self.assertEqual(sum(phase["self_cpu_ns"] for phase in summary["phases"])
                         + summary["no_phase"]["self_cpu_ns"], summary["cpu_ns"])
        self.assertEqual(sum(thread["cpu_ns"] for thread in summary["threads"]), summary["cpu_ns"])
        if not SANITIZED:
            self.assertAlmostEqual(summary["cpu_ns"] / kernel_ns, 1, delta=0.02)
        return named(summary["phases"])

    def test_a_phase_that_spins_has_its_cpu_time_and_one_that_sleeps_has_none(self):
        work = [("repeat", 40, [("begin", "spin"), ("spin", 20000), ("end", "spin"),
                                ("begin", "nap"), ("sleep", 5000), ("end", "nap"),
                                ("repeat", 50, [("begin", "short"), ("spin", 10),
                                                ("end", "short")])])]
        phases = self.phases_that_add_up(self.start_playing([("thread", work), *work]))
        self.assertAlmostEqual(phases["spin"]["cpu_ns"] / (1600 * MS), 1, delta=0.02)
        self.assertGreaterEqual(phases["nap"]["total_ns"], 400 * MS)
        self.assertLess(phases["nap"]["cpu_ns"], phases["nap"]["total_ns"] / 20)

    def test_a_pool_of_threads_adds_up_to_the_kernels_figure(self):
        files = self.new_folder()
        (files / "0").write_text(random.Random(1).randbytes(2 << 20).hex())
        for i in range(1, 30):
            os.link(files / "0", files / str(i))
        phases = self.phases_that_add_up(
            self.start(BUILD / "examples" / "compress", files, "trace.evl"))
        self.assertEqual(phases["file"]["count"], 30)

    def test_without_readings_cpu_time_is_null(self):
        summary = self.summary(self.play([("begin", "a"), ("spin", 100), ("end", "a")],
                                         options="cpu-time=off"))
        self.assertEqual([summary["cpu_ns"], summary["threads"][0]["cpu_ns"],
                          *pick(summary["phases"][0], "cpu_ns self_cpu_ns")], [None] * 4)


class Baseline(ToolTest):
    def compare(self, status, limit, **after):
        old = self.write(timed(parse=100, save=100, tiny=0.1), "old.evl")
        summary = self.summary(self.write(timed(**after)), "--baseline", old, "--fail-above", limit,
                               status=status)
        changes = summary["baseline"]["changes"]
        return [pick(change, "name before after fails") for change in changes]

    def test_growth_above_the_limit_fails_and_the_largest_move_is_first(self):
        self.assertEqual(self.compare(4, "10%", parse=111, save=70, tiny=0.1),
                         [["save", 100 * MS, 70 * MS, False],
                          ["", 200100000, 181100000, False],
                          ["parse", 100 * MS, 111 * MS, True]])

    def test_growth_at_the_limit_or_within_noise_passes(self):
        self.compare(0, "10 %", parse=110, save=100, tiny=0.9)

    def test_a_faster_program_that_waits_longer_passes(self):
        def serve(work_ms):
            trace = Exact()
            thread = trace.thread().phase(0, work_ms * MS, "work")
            thread.call_begin(work_ms * MS, "poll", 1).call_end(100 * MS)
            return self.write(trace, f"{work_ms}.evl")

        summary = self.summary(serve(20), "--baseline", serve(50), "--fail-above", "10%")
        self.assertEqual([pick(change, "name notable fails")
                          for change in summary["baseline"]["changes"]],
                         [["poll", True, False], ["work", True, False]])
        self.assertEqual(summary["findings"][0]["text"], "Against the baseline, phase work: "
                         "elapsed went from 50.0 ms to 20.0 ms (-60.0%)")

    def test_a_renamed_phase_passes(self):
        self.assertEqual(self.compare(0, "10%", parse=100, store=100, tiny=0.1),
                         [["save", 100 * MS, None, False], ["store", None, 100 * MS, False]])

    def test_the_baseline_is_not_overwritten(self):
        old, new = self.write(timed(a=1), "old.evl"), self.write(timed(a=2))
        before = old.read_bytes()
        self.assertNotEqual(
            self.tool("summary", new, "--baseline", old, "-o", old, status=None).returncode, 0)
        self.assertEqual(old.read_bytes(), before)


class Usage(ToolTest):
    def test_a_mistake_is_named(self):
        trace = self.write(timed(a=1))
        for words, status, cause in [("--top 0", 2, "--top"), ("--sort size", 2, "elapsed"),
                                     ("--width 3", 2, "40"), ("--fail-above 5%", 2, "--baseline"),
                                     ("--baseline trace.evl --fail-above 0.1", 2, "10%"),
                                     ("--baseline absent.evl", 1, "absent.evl")]:
            result = self.tool("summary", trace, *words.split(), status=status)
            self.assertIn(cause, result.stderr)
            self.assertEqual(result.stdout, "")


if __name__ == "__main__":
    unittest.main()
