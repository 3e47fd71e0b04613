"""evlog-record gets back exactly the collisions, allocations and calls that a program plants."""
import re
import unittest
from itertools import takewhile

from evlog_test import BUILD
from record_test import (LINK, PROGRAMS, RecordTest, by_name, calls, needs, needs_tool, tries,
                         unsanitized)


@needs_tool
@unsanitized
class Locks(RecordTest):
    def test_collisions(self):
        summary = self.recorded("unmodified", "collisions")
        self.assertEqual(tries(summary), {"run_queue": (20, 12), "quiet_lock": (1000, 0)})
        self.assertGreaterEqual(by_name(summary["locks"])["run_queue"]["wait_ns"], 7 * 1_990_000)

    def test_rwlocks(self):
        self.assertEqual(tries(self.recorded("unmodified", "rwlocks")), {"table_lock": (16, 8)})

    def test_conditions(self):
        summary = self.recorded("unmodified", "conditions")
        waits, _ = calls(summary)["pthread_cond_wait"]
        self.assertEqual(tries(summary)["run_queue"][0], 2 + 3 + waits)
        self.assertEqual(tries(summary)["c11_lock"], (3, 1))
        self.assertEqual(self.errors(), {("pthread_cond_timedwait", "ETIMEDOUT"): 3,
                                         ("cnd_timedwait", "ETIMEDOUT"): 1})

    def test_odd_mutexes_give_their_own_results(self):
        self.run_program(PROGRAMS / "unmodified", "odd-mutexes")
        locks = tries(self.recorded("unmodified", "odd-mutexes"))
        self.assertEqual((locks["recursive"], locks["checked"][0], locks["robust"][0]),
                         ((3, 0), 2, 4))

    def test_cancellation(self):
        self.recorded("unmodified", "cancellation")
        self.assertEqual(self.errors(), {("pthread_cond_wait", "ECANCELED"): 1,
                                         ("poll", "ECANCELED"): 1})
        self.assertEqual(self.steps("lock-acquired", "lock-released"),
                         [("lock-acquired", "run_queue"), ("lock-released", "run_queue")] * 2)

    def test_many_threads(self):
        summary = self.recorded("unmodified", "load")
        self.assertEqual({name: count for name, (count, _) in tries(summary).items()},
                         {"make_session": 160_000, "run_queue": 160_000})
        self.assertIn(summary["memory"]["allocations"], range(160_000, 160_010))


@needs_tool
@unsanitized
class LockNames(RecordTest):
    def test_by_symbol_maker_or_first_taker(self):
        locks = tries(self.recorded("unmodified", "lock-names"))
        self.assertEqual([locks.pop(name)[0] for name in
                          ("make_session", "take_first", "take_reused")], [1, 2, 2])
        self.assertGreater(locks["stripes"][0], 4000)
        self.assertEqual(sum(count for count, _ in locks.values()), 5000)

    def test_plug_ins_at_one_address(self):
        summary = self.recorded("unmodified", "plug-ins", "./libfirst.so", "./libsecond.so",
                                cwd=PROGRAMS, options=["-o", self.folder / "trace.evl"])
        self.assertEqual(tries(summary), {"first_lock": (1, 0), "second_lock": (1, 0)})

    def test_two_variables_of_one_name(self):
        (self.folder / "copy.so").write_bytes((PROGRAMS / "libfirst.so").read_bytes())
        summary = self.recorded("unmodified", "plug-ins", PROGRAMS / "libfirst.so", "./copy.so")
        self.assertRegex(" ".join(sorted(tries(summary))),
                         r"^first_lock first_lock in copy\.so\+0x[0-9a-f]+$")

    def test_stripped_program(self):
        self.compile("processes.c", "-s", "-no-pie", name="a@b+0x1 c")
        self.record("./a@b+0x1 c", "count")
        (name, counts), = tries(self.whole_summary()).items()
        self.assertRegex(name, r"^a@b\+0x1 c\+0x[0-9a-f]+$")
        self.assertEqual(counts, (10, 0))

    @needs("c++")
    def test_cplusplus(self):
        for level in ("-O0", "-O2"):
            with self.subTest(level):
                self.record(self.compile("standard_library.cpp", "-std=c++17", level,
                                         "-DWITH_EVLOG", *LINK, compiler=["c++"]))
                locks = tries(self.whole_summary())
                for name in ("shop::ledger", "shop::Cart::add", "shop::Cart::total"):
                    self.assertEqual(locks.get(name), (6, 0), locks)
                self.assertEqual(locks["wrapped"][0], 3)


@needs_tool
@unsanitized
class Memory(RecordTest):
    def test_allocations(self):
        memory = self.recorded("unmodified", "allocations")["memory"]
        self.assertEqual(memory["allocations"], 106)
        self.assertEqual(memory["allocated_bytes"], 100_100 + 3000 + 5000 + 7000 + 640 + 512 + 10)
        self.assertEqual(memory["peak_live_bytes"], 100_100)
        self.assertIn(memory["slop_bytes"], range(100, 2400))
        self.assertEqual(len(self.steps("free")), 106)

    def test_the_rss_of_a_peak_is_read_once_its_memory_is_used(self):
        # Meson sets this variable, with which malloc() would touch the whole block.
        memory = self.recorded("unmodified", "peak", env={"MALLOC_PERTURB_": "0"})["memory"]
        self.assertEqual(memory["peak_live_bytes"], 64 << 20)
        self.assertIn(memory["peak_rss_bytes"] >> 20, range(16, 40))
        # A later reading may be a few pages higher, if the recorder took it during the free.
        *_, reading = takewhile(lambda event: event["kind"] != "free",
                                self.events("--kind", "memory,alloc,free", "trace.evl"))
        self.assertEqual(memory["rss_bytes"], reading["rss_bytes"])
        self.assertIn(memory["rss_bytes"] >> 20, range(16, 40))

    def test_an_executable_with_its_own_allocator(self):
        for function in ("fork", "forkpty", "_Fork"):
            with self.subTest(function):
                self.record(PROGRAMS / "own_allocator", function)
                self.assertEqual(tries(self.partial_summary("allocator")), {"arena_lock": (10, 0)})

    @needs("c++", "valgrind")
    def test_cplusplus_agrees_with_valgrind(self):
        program = self.compile("standard_library.cpp", "-std=c++17", compiler=["c++"])
        self.record(program)
        memory = self.whole_summary()["memory"]
        counts = re.search(r"([\d,]+) allocs", self.run_program("valgrind", program).stderr)
        self.assertEqual(memory["allocations"], int(counts[1].replace(",", "")))


@needs_tool
@unsanitized
class Calls(RecordTest):
    def test_calls_and_their_errors(self):
        summary = self.recorded("unmodified", "calls")
        self.assertEqual(calls(summary), {
            "open": (5, 5), "recv": (4, 4), "send": (3, 0), "read": (4, 1), "poll": (2, 0),
            "usleep": (1, 0), "close": (1, 0), "pread": (1, 1), "clock_nanosleep": (1, 1)})
        self.assertEqual(self.errors(), {
            ("open", "ENOENT"): 5, ("recv", "EAGAIN"): 4, ("read", "EBADF"): 1,
            ("pread", "ESPIPE"): 1, ("clock_nanosleep", "EINVAL"): 1})
        self.assertGreaterEqual(by_name(summary["calls"])["usleep"]["total_ns"], 19_900_000)

    def test_reads_and_writes_inside_stdio(self):
        self.assertEqual(calls(self.recorded("unmodified", "streams")),
                         {"stdio read": (3, 0), "stdio write": (4, 2)})

    def test_a_handler_that_calls_and_jumps_out(self):
        self.recorded("unmodified", "handlers")
        self.assertEqual(self.steps("call-begin", "call-end"), [
            ("call-begin", "ppoll"), ("call-begin", "write"), ("call-end", "write"),
            ("call-end", "ppoll"), ("call-begin", "usleep"), ("call-end", "usleep")])

    def test_a_jump_out_of_an_event_costs_only_that_event(self):
        self.record(PROGRAMS / "unmodified", "timeouts")
        summary = self.summary("trace.evl", status=None)
        self.assertEqual(summary["status"], "complete")
        self.assertLessEqual(summary["dropped"], 100)
        self.assertEqual(calls(summary)["usleep"], (10, 0))

    def test_groups(self):
        groups = {"locks": {"quiet_lock"}, "memory": {"memory"}, "poll": {"poll"}, "wait": set(),
                  "files": {"open", "read", "close", "pread"}, "sockets": {"recv", "send"},
                  "sleep": {"usleep", "clock_nanosleep"}}
        everything = set().union(*groups.values())

        def seen(*options):
            summary = self.recorded("unmodified", "calls", options=options)
            allocates = (summary["memory"] or {}).get("allocations")
            return {*tries(summary), *calls(summary), *(["memory"] if allocates else [])}

        for group, names in groups.items():
            with self.subTest(group):
                self.assertEqual(seen("--only", group), names)
                self.assertEqual(seen("--without", group), everything - names)
        self.assertEqual(seen("--only", " Lock, SOCKET,"), groups["locks"] | groups["sockets"])
        self.assertEqual(seen("--without=calls", "--without=memory"), groups["locks"])


@needs_tool
@unsanitized
class ProgramsThatUseEvlog(RecordTest):
    def test_a_wrapped_mutex_counts_once(self):
        summary = self.recorded("instrumented", "collisions")
        self.assertEqual(tries(summary), {"run queue": (20, 12), "quiet 1": (1000, 0)})
        self.assertEqual(calls(self.recorded("instrumented", "conditions")),
                         {"pthread_cond_timedwait": (3, 3)})

    def test_its_own_opens_and_closes_do_not_end_the_recording(self):
        summary = self.recorded("instrumented", "own-traces")
        self.assertEqual(self.files(), ["trace.evl"])
        self.assertEqual(tries(summary), {"plain": (4, 0)})
        load = by_name(summary["phases"])["load"]
        self.assertEqual((load["count"], load["alloc_bytes"]), (2, 2 * 12345))
        self.assertEqual(summary["memory"]["allocations"], 4)

    def test_with_the_static_library(self):
        self.record(self.compile("instrumented.c", BUILD / "libevlog" / "libevlog.a", "-lzstd"),
                    "collisions")
        summary = self.whole_summary()
        self.assertEqual(tries(summary), {"run queue": (20, 12), "quiet 1": (1000, 0)})
        self.assertEqual(calls(summary)["usleep"], (7, 0))

    def test_with_a_hidden_copy_that_starts_before_the_shared_one(self):
        here = ["-L.", f"-Wl,--no-as-needed,-rpath,{self.folder}"]
        self.compile("instrumented.c", "-shared", "-fPIC", "-Wl,--exclude-libs,ALL",
                     BUILD / "libevlog" / "libevlog.a", "-lzstd", name="libinner.so")
        self.compile("plug_in.c", "-shared", "-fPIC", *here, "-linner", name="libouter.so")
        self.record(self.compile("processes.c", *here, "-louter"), "count")
        self.assertEqual(tries(self.whole_summary()), {"tally": (10, 0)})


if __name__ == "__main__":
    unittest.main()
