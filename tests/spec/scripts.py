"""Seeded random scripts for the real writer, and seeded exact traces."""
import struct

from evlog_test import ALL_BYTES, Exact

PHASES = ["request", "parse", "query", "", "naïve \N{SNOWMAN}", ALL_BYTES]
LAYOUTS = {
    "packet": ("u64 bytes, u32 fd", 16),
    "mixed": ("u8 a, i16 b, bool c, f32 d, i8 e, f64 f, ptr g, u16 h, i32 i, i64 j", 48),
    "tight": ("packed u8 op, u32 fd, char path[]", 12),
    "arrays": ("char tag[5], u16 port, u8 key[3], u8 rest[]", 14),
    "request": ("u32 id", 4),
}
FORMATS = ["plain", "100%%", "%lld and %s", "%#llx|%-9s|", "%+020lld %.3s", "%hhd", "%hu %5s",
           "%c", "%p", "%'lld %s", "%2$s then %1$lld", "%*s", "%.*s", "%lo %y", "%m", "%zu %",
           "%#llb", "% d"]


def number(rng):
    return rng.choice([0, 1, rng.randrange(1000), rng.getrandbits(32), rng.getrandbits(63)])


def payload(rng, name):
    size = LAYOUTS[name][1] if name in LAYOUTS else rng.choice([0, 1, 8, 30, 300])
    if rng.random() < 0.2:
        size = rng.randrange(size + 10)
    return rng.choice([rng.randbytes(size), bytes(rng.choices(b"\0\0ab", k=size))])


def call(rng, stack):
    """One call of <evlog.h>. `stack` has the open phases."""
    phase, lock = rng.choice(PHASES), rng.choice([16, 32, 2**47])
    choice = rng.randrange(14)
    if choice < 3:
        stack.append(phase)
        return ("begin", phase) if choice else ("begin_with", phase, payload(rng, phase))
    if choice < 6:
        return "end", stack.pop() if stack and rng.random() < 0.85 else phase
    if choice < 8:
        name = rng.choice([*LAYOUTS, "blob"])
        return "emit", name, payload(rng, name)
    if choice == 8:
        form = rng.choice(FORMATS)
        value = rng.randint(-20, 20) if "*" in form else number(rng) * rng.choice([1, -1])
        return "printf", form, value, rng.choice(["", "some text", b"\xff\n"])
    return rng.choice([
        ("counter", "depth", number(rng) * rng.choice([1, -1])),
        (rng.choice(["task_begin", "task_step", "task_end"]), "job", number(rng)),
        (rng.choice(["lock_wait", "lock_acquired", "lock_failed"]), rng.choice("ab"), lock),
        ("lock_released", lock),
        ("alloc", "heap", number(rng), number(rng), number(rng)),
        ("free", "heap", number(rng)),
        ("memory", number(rng), number(rng)),
        ("call_begin", rng.choice(["read", "poll"]), rng.randrange(4)),
        ("call_end", rng.choice([0, 11]))])


def thread_steps(rng, count, losses):
    steps, stack = [], []
    for _ in range(count):
        steps.append(call(rng, stack))
        rare = [("flush",), ("flush",), ("thread_name", rng.choice(["worker", "w" * 80, b"\xfe"])),
                ("sleep", rng.choice([100, 9000])),
                ("describe", "blob", "char first; const uint8_t more[];"),
                ("repeat", rng.randrange(300), [("counter", "tick", 1), ("emit", "blob", b"xy")])]
        if losses:
            rare.append(("emit", "huge", bytes(65537)))
        if rng.random() < 0.06:
            steps.append(rng.choice(rare))
    return steps


def script(rng, count=150, losses=False):
    """Steps for play(): up to four threads of about `count` calls each."""
    steps = [("describe", name, layout) for name, (layout, _) in LAYOUTS.items()]
    steps += [("thread", thread_steps(rng, count, losses)) for _ in range(rng.randrange(4))]
    return steps + thread_steps(rng, count, losses)


def column_script(rng, count):
    """`count` rounds of 7 events, whose payloads take every kind of column."""
    steps = [("describe", "read", "u64 offset, i32 error, u16 size, u8 disk, char table[12], "
              "char host[10]")]
    offset = 2**33
    for serial in range(count):
        address, table = 2**46 + 16 * rng.randrange(5000), rng.choice([b"users", b"orders"])
        offset += 4096 * rng.randrange(9)
        line = rng.choice([b"connection %d was closed by its peer", b"entry %d has been applied"])
        steps += [
            ("emit", "read", struct.pack("<QiHB12s10s3x", offset, -(serial % 50 == 49),
                                         rng.randrange(4096), 3, table, b"db1")),
            ("printf", "job %lld wrote %s", serial, f"/data/part-{rng.randrange(300)}.tmp"),
            ("emit", "line", line % rng.randrange(500)),
            ("emit", "pair", struct.pack("<QQ", serial, rng.randrange(16))),
            ("counter", "session", rng.choice([2**40, 2**50 + 1, -7])),
            ("alloc", "heap", address, 24, 40), ("free", "heap", address)]
    return steps


def exact_trace(rng, count=80, **options):
    trace = Exact(**options)
    for name, (layout, _) in LAYOUTS.items():
        trace.describe(name, layout.replace(", ", ","))
    for _ in range(rng.randint(1, 3)):
        thread, stack, time = trace.thread(rng.choice(["main", "worker"])), [], 0
        for _ in range(count):
            time += rng.choice([0, 1, 300, 300, 70000, 2**25])
            verb, *arguments = call(rng, stack)
            kind, _, stage = verb.partition("_")
            if verb == "printf":
                thread.printf(time, "%lld %s %g", arguments[1], b"text",
                              *struct.unpack("<Q", struct.pack("<d", rng.random())))
            elif kind in ("task", "lock") and stage != "released":
                getattr(thread, kind)(time, stage, *arguments)
            else:
                getattr(thread, verb.removesuffix("_with"))(time, *arguments)
            rare = rng.randrange(60)
            if rare == 0:
                thread.lost(time, rng.randint(1, 9), rng.choice(["full", "write", "too-deep"]))
            elif rare == 1:
                thread.gap(time)
            elif rare == 2:
                thread.rename(time, b"renamed")
            elif rare < 7:
                thread.new_block()
        if rng.random() < 0.5:
            thread.exit(time + 5)
    return trace
