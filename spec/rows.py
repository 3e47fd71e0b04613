"""What a block holds: the sections "Rows" and "Time"."""
from dataclasses import dataclass, field
from typing import NamedTuple

from notation import MAX_TIME, WORD, require
from stacks import Frames

# Each kind's name and the least size of its payload.
KINDS = {1: ("message", 0), 2: ("begin", 0), 3: ("end", 0), 4: ("counter", 8), 5: ("text", 0),
         6: ("task-begin", 8), 7: ("task-step", 8), 8: ("task-end", 8), 9: ("lock-wait", 8),
         10: ("lock-acquired", 8), 11: ("lock-failed", 8), 12: ("lock-released", 8),
         13: ("alloc", 24), 14: ("free", 8), 15: ("call-begin", 8), 16: ("call-end", 8),
         17: ("memory", 16), 18: ("late-end", 16), 19: ("sample", 16), 24: ("advance", 8),
         25: ("cpu", 8), 26: ("loss", 16), 27: ("thread-name", 1), 28: ("thread-start", 8),
         29: ("mark", 8)}


class Name(NamedTuple):
    text: bytes
    layout: bytes
    file: bytes = b""
    line: int = 0
    level: int = 0


class Row(NamedTuple):
    kind: int
    name: Name | None
    time: int
    payload: bytes

    @property
    def length(self) -> int:
        return 8 + (len(self.payload) + 7) // 8 * 8


@dataclass
class Block:
    pid: int
    tid: int
    stream: int
    start: int
    end: int
    first_time: int
    last_time: int
    flags: int = 0
    damaged: bool = False
    thread: bytes = b""
    rows: list[Row] = field(default_factory=list)
    # Each open phase's text, and whether there has been no loss inside it.
    phases: list[tuple[Name, bool]] = field(default_factory=list)
    # For each reason: reported, before and after.
    losses: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    after_time: int = 0
    frames: Frames = field(default_factory=dict)

    @property
    def last(self) -> bool:
        return bool(self.flags & 1)


def are_sound(anchors: list[tuple[int, int]]) -> bool:
    return (len(anchors) >= 2 and all(t < WORD and 0 <= time <= MAX_TIME for t, time in anchors)
            and all(a[0] < b[0] and a[1] <= b[1] for a, b in zip(anchors, anchors[1:])))


def time_of(tick: int, anchors: list[tuple[int, int]]) -> int:
    index = max([0] + [i for i, anchor in enumerate(anchors[:-1]) if anchor[0] <= tick])
    (a_tick, a_time), (b_tick, b_time) = anchors[index:index + 2]
    rate = min(((b_time - a_time) << 48) // (b_tick - a_tick), WORD - 1)
    distance = abs(tick - a_tick) * rate >> 48
    return min(max(a_time + (distance if tick >= a_tick else -distance), 0), MAX_TIME)


def tick_of(time: int, anchors: list[tuple[int, int]]) -> int:
    index = max([0] + [i for i, anchor in enumerate(anchors[:-1]) if anchor[1] <= time])
    (a_tick, a_time), (b_tick, b_time) = anchors[index:index + 2]
    if time < a_time or a_time == b_time:
        return a_tick
    return a_tick + (time - a_time) * (b_tick - a_tick) // (b_time - a_time)


def advance(kind: int, payload: bytes) -> int:
    """Checks a row's payload, and gives the ticks that it adds to the delta."""
    require(KINDS.get(kind, ("", 0))[1] <= len(payload) <= 65536)
    return int.from_bytes(payload[:8], "little") if kind == 24 else 0
