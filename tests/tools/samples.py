"""Traces that the tests of evlog-dump and evlog-convert share."""
import random
import struct

from evlog_test import ALL_BYTES, Exact

HOSTILE_NAMES = [
    ALL_BYTES, *(bytes([byte]) for byte in ALL_BYTES), b"", b"=cmd|' /C calc'!A0", b"  +1+1",
    "\uff1dSUM(A1)".encode(), b"a;=1", b"\x1b]0;title\x07", b"\xc2\x9b31m", b"step 2",
    "\u202egpj.exe".encode(), "\u2028".encode(), b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"\xc0\xaf",
    b"cut \xe2\x82", b'"},{"', b"</script>", "größe 尺寸 🧵".encode(), b"\x01" * 4096,
]


def every_kind():
    trace = Exact().describe("packet", "u64 bytes, i32 fd").describe("request", "u32 id")
    main, worker = trace.thread("main"), trace.thread("worker")
    main.begin(1_000, "request", struct.pack("<I", 7))
    main.emit(1_001, "packet", struct.pack("<Qi4x", 1500, -1))
    main.task(1_500, "begin", "job", 42)
    main.begin(2_000, "parse")
    main.printf(2_500, "%d of %s\n", 3, b"ten")
    main.end(43_000, "parse")
    main.counter(44_000, "depth", -5)
    worker.task(45_000, "step", "job", 42)
    worker.lock(46_000, "wait", "queue", 0x1000).lock(47_000, "acquired", "queue", 0x1000)
    worker.alloc(48_000, "malloc", 0x2000, 100, 112).free(49_000, "malloc", 0x2000)
    worker.lock_released(50_000, 0x1000).lock(51_000, "failed", "queue", 0x1000)
    worker.call_begin(52_000, "read", 1).call_end(53_000, 2)
    worker.memory(54_000, 4096, 0)
    worker.emit(55_000, "note", b"hello").emit(56_000, "blob", b"\x00\xff")
    worker.task(57_000, "end", "job", 42)
    main.end(1_500_001_000, "request")
    return trace


def flawed():
    trace = Exact()
    main = trace.thread()
    main.end(10, "orphan")
    main.begin(20, "outer").begin(30, "crossed").end(40, "outer")
    main.begin(50, "lossy").lost(60, 9).emit(70, "after").end(80, "lossy")
    main.begin(90, "open").emit(100, "last")
    return trace


def hostile():
    """Each name is a thread's, a phase's, a message's and so on, and is in payloads too."""
    trace = Exact(program=ALL_BYTES[:255], host=ALL_BYTES[:255])
    trace.describe("chars", "char text[]").describe("bytes", "u8 data[]")
    for index, name in enumerate(HOSTILE_NAMES):
        time = 100 * index
        thread = trace.thread(name[:63])
        thread.begin(time, name, name).emit(time + 1, name, b"\0" + name)
        thread.counter(time + 2, name, 1).task(time + 3, "begin", name, 1)
        thread.emit(time + 4, "chars", name).emit(time + 5, "bytes", b"\0" + name)
        thread.printf(time + 6, "%s", name).task(time + 7, "end", name, 1).end(time + 9, name)
    return trace


def random_trace(seed, steps=300, flaws=False, **options):
    """No phase lies in itself. With `flaws` there are losses, and crossed and orphaned phases."""
    rng = random.Random(seed)
    trace = Exact(**options).describe("packet", "u32 size, u8 flags")
    trace.describe("tight", "packed u32 size, u8 flags")
    for number in range(3):
        thread, time, cpu, stack = trace.thread(f"t{number}"), rng.randrange(1000), 0, []
        thread.started(time, rng.randrange(1000)).cpu(time, 0)
        for _ in range(steps):
            step = rng.choice([0, 1, 1, rng.randrange(1000), rng.randrange(40_000_000)])
            time, cpu = time + step, cpu + rng.randint(0, step)
            add_random_event(rng, thread, time, stack, flaws)
            if rng.random() < 0.1:
                thread.cpu(time, cpu)
        while stack and not flaws:
            thread.end(time, stack.pop())
    return trace


def add_random_event(rng, thread, time, stack, flaws):
    choice = rng.randrange(24 if flaws else 20)
    if choice < 6:
        name = f"phase{len(stack)}{rng.choice('ab')}"
        stack.append(name)
        thread.begin(time, name, rng.randbytes(rng.choice([0, 0, 3])))
    elif choice < 13 and stack:
        thread.end(time, stack.pop())
    elif choice < 16:
        thread.emit(time, rng.choice(["packet", "tight"]), rng.randbytes(rng.choice([0, 5, 8])))
    elif choice == 16:
        thread.counter(time, "level", rng.randrange(-100, 100))
    elif choice == 17:
        thread.task(time, rng.choice(["begin", "step", "end"]), "job", rng.randrange(3))
    elif choice == 18:
        thread.printf(time, "got %d", rng.randrange(100))
    elif choice == 19:
        thread.new_block()
    elif choice == 20:
        thread.lost(time, rng.randint(1, 9), rng.choice(["full", "too-large"]))
    elif choice == 21:
        thread.end(time, rng.choice(["orphan", *stack]))
    elif choice == 22:
        thread.lock(time, rng.choice(["wait", "acquired"]), "mutex", 8).lock_released(time, 8)
    else:
        thread.call_begin(time, "read", 1).call_end(time, rng.randrange(3))
