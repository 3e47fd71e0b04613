"""Traces whose every time is chosen by the test. Times are nanoseconds from the trace's start."""
import struct
import zlib

ROW_KINDS = {
    name: number for number, name in enumerate([
        "message", "begin", "end", "counter", "text", "task_begin", "task_step", "task_end",
        "lock_wait", "lock_acquired", "lock_failed", "lock_released", "alloc", "free",
        "call_begin", "call_end", "memory"], start=1)
} | {"late_end": 18, "cpu": 25, "thread_name": 27, "thread_start": 28, "mark": 29}
LOSS_REASONS = ["full", "write", "too-large", "names", "reentered", "too-deep", "no-memory"]
ENDINGS = {"complete": 1, "live": 3, "recovered": 4, "truncated": 5, "damaged": 6}
TRACE_CPU_TIME = 1

# 2023-11-14 22:13:20 UTC
START_DATE_NS = 1_700_000_000 * 10**9


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *(number % 2**64 for number in numbers))


class Exact:
    """One process. `start_ns` places it beside other traces. It ends at its last event or `end_ns`.

    `status` is that of a trace that was sealed in that state.
    """

    def __init__(self, pid=100, program="demo", host="box", start_ns=0, end_ns=0, cpu_ns=-1,
                 status="complete", boot=1):
        self.pid, self.program, self.host, self.boot = pid, program, host, boot
        self.start_ns, self.end_ns, self.cpu_ns, self.status = start_ns, end_ns, cpu_ns, status
        self.threads, self.names, self.layouts, self.flags = [], {}, {}, 0

    def describe(self, name, layout):
        self.layouts[name] = layout
        return self

    def thread(self, name="main", tid=None):
        """A new thread. Tids count up from the pid."""
        index = len(self.threads)
        self.threads.append(Thread(self, index, name, self.pid + index if tid is None else tid))
        return self.threads[-1]

    def steps(self):
        end_ns = max([self.end_ns, *(thread.last_ns for thread in self.threads)])
        steps = [("name", name, self.layouts.get(name, "")) for name in self.names]
        steps += [("stream", t.tid, t.name, t.rows[0][2] if t.rows else 0) for t in self.threads]
        for thread in self.threads:
            finished = thread.exited or self.status == "complete"
            steps += [*thread.rows, ("stream_end", thread.index, thread.last_ns, int(finished))]
        trace_id = self.pid << 32 | zlib.crc32(repr((self.start_ns, steps)).encode())
        start = ("trace", trace_id, self.pid, self.flags, 10**12 + self.start_ns,
                 START_DATE_NS + self.start_ns, self.boot, self.program, self.host)
        return [start, *steps, ("trace_end", end_ns, self.cpu_ns, ENDINGS[self.status])]


class Thread:
    """Each method takes a time that does not fall, then the arguments of its call in <evlog.h>.

    It returns the thread, which lasts from its first row to its last.
    """

    def __init__(self, trace, index, name, tid):
        self.trace, self.index, self.name, self.tid = trace, index, name, tid
        self.rows, self.last_ns, self.exited = [], 0, False

    def _step(self, verb, time, *arguments):
        assert time >= self.last_ns, "a thread's time does not fall"
        self.last_ns = time
        self.rows.append((verb, self.index, time, *arguments))
        return self

    def row(self, time, kind, name=None, payload=b""):
        names = self.trace.names
        name_id = 0 if name is None else names.setdefault(name, len(names) + 1)
        return self._step("row", time, ROW_KINDS[kind], name_id, payload)

    def emit(self, time, name, payload=b""):
        return self.row(time, "message", name, payload)

    def begin(self, time, name, payload=b""):
        return self.row(time, "begin", name, payload)

    def end(self, time, name):
        return self.row(time, "end", name)

    def phase(self, begin, end, name, payload=b""):
        return self.begin(begin, name, payload).end(end, name)

    def counter(self, time, name, value):
        return self.row(time, "counter", name, words(value))

    def printf(self, time, form, *arguments):
        """The arguments are integers and bytes."""
        stored = [words(a) if isinstance(a, int) else struct.pack("<I", len(a)) + a
                  for a in arguments]
        return self.row(time, "text", form, b"".join(stored))

    def task(self, time, stage, name, task_id):
        """`stage` is "begin", "step" or "end"."""
        return self.row(time, f"task_{stage}", name, words(task_id))

    def lock(self, time, stage, name, address):
        """`stage` is "wait", "acquired" or "failed"."""
        return self.row(time, f"lock_{stage}", name, words(address))

    def lock_released(self, time, address):
        return self.row(time, "lock_released", None, words(address))

    def alloc(self, time, name, address, requested, usable):
        return self.row(time, "alloc", name, words(address, requested, usable))

    def free(self, time, name, address):
        return self.row(time, "free", name, words(address))

    def memory(self, time, heap_bytes, rss_bytes):
        return self.row(time, "memory", None, words(heap_bytes, rss_bytes))

    def call_begin(self, time, name, wait=0):
        return self.row(time, "call_begin", name, words(wait))

    def call_end(self, time, error=0):
        return self.row(time, "call_end", None, words(error))

    def rename(self, time, name):
        return self.row(time, "thread_name", None, name)

    def cpu(self, time, clock_ns):
        """A reading of the thread's CPU clock."""
        self.trace.flags |= TRACE_CPU_TIME
        return self.row(time, "cpu", None, words(clock_ns))

    def started(self, time, cpu_before_ns=0):
        return self.row(time, "thread_start", None, words(cpu_before_ns))

    def lost(self, time, count, reason="full"):
        """Events that the writer dropped."""
        return self._step("loss", time, LOSS_REASONS.index(reason), count)

    def gap(self, time):
        """A block that is missing from the file."""
        return self._step("gap", time)

    def new_block(self):
        return self._step("flush", self.last_ns)

    def exit(self, time):
        self.last_ns, self.exited = time, True
        return self
