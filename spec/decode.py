#!/usr/bin/env python3
"""A plain decoder of format.md, which shares no code with the library. It favours clarity.

    decode.py FILE...

It prints what `evlog-dump --format jsonl --stacks` does, and exits with the same status. It names
code only by the symbols in the files, and leaves out the key `function`, which is no matter of the
format. Each trace's status goes to standard error. It needs libzstd, and glibc for printf. It takes
the files to hold still, so it may miss events of a writer that is at work.

This file has the sections "Reading a stream" and "Reading a file".
"""
import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from layouts import shown
from notation import Cursor, before_nul
from payloads import Event, details_of
from records import (COMPLETE, CONTINUED, DAMAGED, LIVE, REASONS, RECOVERED, STATUS_NAMES,
                     TRUNCATED, Part, Refused, in_use, read_file, read_live)
from rows import KINDS, Block, Name, Row
from stacks import Frames, Symbols, function_for, names_at, stack_of

SEALED_AS = {3: LIVE, 4: RECOVERED, 5: TRUNCATED, 6: DAMAGED}
MISSING = b"missing from the file"
FLIGHT_RECORDER = 4
IMPLIED, UNCLOSED, UNSEEN, RESUMED, CLIPPED, GAP, CROSSED = 1, 2, 4, 8, 16, 64, 128


@dataclass
class Stream:
    """Follows "Reading a stream"."""
    pid: int
    tid: int
    aliases: dict[bytes, bytes]
    symbols: Symbols
    events: list[Event]
    frames: Frames = field(default_factory=dict)  # of the block that is being read
    thread: bytes = b""
    position: int = 0
    time: int = 0
    mark: int = 0
    totals: dict[int, int] = field(default_factory=dict)
    # Each open phase's name, and its begin's time if that is trusted.
    stack: list[tuple[Name, int | None]] = field(default_factory=list)
    # The fields of each open phase whose begin was read, by its depth.
    fields: dict[int, Event] = field(default_factory=dict)
    # Each open call's name and fields, with None, and each held lock's name, with its address.
    held: list[tuple[bytes | None, bytes, Event]] = field(default_factory=list)

    def show(self, kind: str, text: bytes, depth: int, details: Event) -> None:
        self.events.append({"time_ns": self.time, "pid": self.pid, "tid": self.tid,
                            "thread": shown(self.thread), "kind": kind, "name": shown(text),
                            "depth": depth, **details})

    def lose(self, why: bytes, count: int | None = None, unseen: bool = False) -> None:
        self.stack, self.held = [(name, None) for name, _ in self.stack], []
        self.mark, self.fields = 0, {}
        self.show("lost", why, 0, {"count": count} | ({"unseen": True} if unseen else {}))

    def reach_total(self, reason: int, total: int) -> None:
        if reason < len(REASONS) and total > self.totals.get(reason, 0):
            self.lose(REASONS[reason], total - self.totals.get(reason, 0))
            self.totals[reason] = total

    def read_block(self, block: Block) -> None:
        self.time = max(self.time, block.first_time)
        last_time = max(self.time, block.last_time)
        if not block.damaged:
            self.thread, self.frames = block.thread, block.frames
        if block.damaged or block.start > self.position:
            self.lose(MISSING)
        if not block.damaged:
            for reason, (_, before, _) in sorted(block.losses.items()):
                self.reach_total(reason, before)
            position = block.end - sum(row.length for row in block.rows)
            if position >= self.position:
                self.match_phases(block.phases)
            for row in block.rows if block.stream else []:
                if position >= self.position:
                    self.time = max(self.time, min(row.time, last_time))
                    self.read_row(row)
                position += row.length
            self.time = max(self.time, min(block.after_time, last_time))
            for reason, (_, _, after) in sorted(block.losses.items()):
                self.reach_total(reason, after)
        self.position, self.time = max(self.position, block.end), last_time

    def aliased(self, name: Name) -> Name:
        if name.text in self.aliases:
            return name._replace(text=self.aliases[name.text])
        code = function_for(name.text, name.file, self.symbols)
        return name._replace(text=code.name, file=code.file, line=code.line) if code.name else name

    def match_phases(self, phases: list[tuple[Name, bool]]) -> None:
        names, same = [self.aliased(name) for name, _ in phases], 0
        for (name, begin), given, (_, whole) in zip(self.stack, names, phases):
            if name.text != given.text or (begin is not None and not whole):
                break
            same += 1
        self.fields = {depth: fields for depth, fields in self.fields.items() if depth < same}
        self.stack[same:] = [(name, None) for name in names[same:]]

    def read_row(self, row: Row) -> None:
        kind, name = KINDS.get(row.kind, ("", 0))[0], row.name or Name(b"", b"")
        if row.name:
            name = self.aliased(name)
        if kind == "loss":
            self.reach_total(*Cursor(row.payload).fixed("QQ"))
        elif kind == "thread-name":
            self.thread = before_nul(row.payload[:63])
        elif kind == "mark" and row.payload[0] & GAP:
            self.lose(name.text, unseen=bool(row.payload[0] & UNSEEN))
        elif kind == "mark":
            self.mark = row.payload[0]
        elif kind and row.kind < 24:
            self.read_event(kind, name, row)

    def read_event(self, kind: str, name: Name, row: Row) -> None:
        text, details, depth = name.text, details_of(kind, name, row.payload), len(self.stack)
        mark, self.mark = self.mark, 0
        key = row.payload[:8] if kind.startswith("lock") else None
        if kind == "begin":
            self.stack.append((name, None if mark & RESUMED else self.time))
            self.fields[depth] = details.get("fields", {})
        elif kind == "end":
            fields = details.get("fields", {})
            found = [i for i, (begun, _) in enumerate(self.stack)
                     if not row.name or begun.text == text]
            details = {"duration_ns": None, "unmatched": True}
            if found:
                depth = found[-1]
                begun, begin = self.stack[depth]
                text, name = begun.text, name if row.name else begun
                known = begin is not None and not mark & (UNCLOSED | RESUMED | CROSSED)
                details = {"duration_ns": self.time - (begin or 0) if known else None}
                fields = self.fields.pop(depth, {}) | fields
                del self.stack[depth:]
            details |= {"fields": fields} if fields else {}
        elif kind == "late-end":
            kind = "end"
        elif kind in ("lock-acquired", "call-begin"):
            self.held.append((key, text, details.get("fields", {})))
        elif kind in ("lock-released", "call-end"):
            found = [i for i, held in enumerate(self.held) if held[0] == key]
            _, opener, fields = self.held.pop(found[-1]) if found else (key, b"", {})
            text, fields = text or opener, fields | details.get("fields", {})
            details |= {"fields": fields} if fields else {}
        if stack := stack_of(row.kind, row.payload, self.frames):
            details["stack"] = [shown(function) for place in stack
                                for function in names_at(place, self.symbols)]
        details |= {"file": shown(name.file), "line": name.line} if name.file else {}
        if mark & CLIPPED or not mark & IMPLIED:
            self.show(kind, text, depth, details | ({"clipped": True} if mark & CLIPPED else {}))


def read_ending(final: Part, copies: list[Path], blocks: list[Block]) -> tuple[list[Block], int]:
    """The blocks of the live file, and the status that the way the trace stopped gives it."""
    ending = final.end.ending if final.end else 0
    if ending not in (0, CONTINUED):
        return [], SEALED_AS.get(ending, COMPLETE)
    elsewhere = Path(os.fsdecode(final.edge.live_path if final.edge else b""))
    places = [*(Path(f"{copy}.live") for copy in copies), elsewhere]
    live = next(filter(None, (read_live(place, final.trace) for place in places)), None)
    chunks, status = live or ([], COMPLETE if ending else TRUNCATED)
    ended = {block.stream for block in blocks if block.last}
    if live and {b.stream for b in blocks} - ended - {chunk.stream for chunk in chunks} - {0}:
        status = max(status, TRUNCATED)
    if in_use(final.path):
        status = LIVE
    positions = {block.stream: block.end for block in blocks}
    return [chunk for chunk in chunks
            if chunk.stream not in ended and chunk.end >= positions.get(chunk.stream, 0)], status


def read_trace(parts: list[Part], copies: list[Path], symbols: Symbols) -> tuple[list[Event], int]:
    """The events and the status of a trace, from its parts in order and the last one's files."""
    final, blocks = parts[-1], [block for part in parts for block in part.blocks]
    chunks, stopped = read_ending(final, copies, blocks)
    cut = any(a.cut or not a.end or b.number > a.number + 1 for a, b in zip(parts, parts[1:]))
    cut |= final.cut and stopped not in (LIVE, RECOVERED)
    follows_cut = bool(parts[0].start and parts[0].start.follows_cut)
    cut |= follows_cut
    damaged, gaps = any(part.damaged or not part.start for part in parts), False
    aliases = dict(alias for part in parts for alias in part.aliases)
    streams, events = dict[int, Stream](), list[Event]()
    latest = max([0] + [edge.time for part in parts for edge in (part.start, part.end) if edge])
    for block in blocks + chunks:
        if block.stream not in streams:
            streams[block.stream] = Stream(block.pid, block.tid, aliases, symbols, events)
            if parts[0].number > 1 and not follows_cut:
                streams[block.stream].position = block.start
                streams[block.stream].totals = {r: totals[0] for r, totals in block.losses.items()}
        stream = streams.pop(block.stream) if block.last else streams[block.stream]
        damaged, gaps = damaged or block.damaged, gaps or block.start > stream.position
        stream.read_block(block)
        latest = max(latest, stream.time)
    closed = stopped == COMPLETE and final.end and final.end.ending != CONTINUED
    for number, stream in streams.items():
        if number and (closed or stopped >= TRUNCATED):
            stream.time, gaps = latest, gaps or bool(closed)
            stream.lose(MISSING if closed else b"cut off")
    return events, DAMAGED if damaged or (gaps and not cut) else max(stopped, TRUNCATED * cut)


def series(parts: list[Part]) -> int:
    """That of the file which holds these parts."""
    return parts[0].start.series if parts[0].start else parts[0].trace


def read_with_parts(path: Path) -> list[Part]:
    parts = read_file(path)
    if not parts:
        raise Refused("it is not a trace")
    edge = parts[0].edge
    for other in path.parent.iterdir() if not edge or edge.flags & FLIGHT_RECORDER else []:
        if re.fullmatch(re.escape(path.name) + r"\.\d+", other.name):
            found = read_file(other)
            if found and (found[0].trace == parts[0].trace or series(found) == series(parts)):
                parts += found
    return parts


def decode(paths: list[Path]) -> tuple[list[Event], list[int]]:
    """The events in time order, and each trace's status."""
    traces = dict[int, list[Part]]()
    symbols: Symbols = {}
    for path in paths:
        for part in read_with_parts(path):
            traces.setdefault(part.trace, []).append(part)
            symbols = part.symbols | symbols
    boots, dated, statuses = dict[bytes, int](), [], []
    for found in traces.values():
        edge = next((part.edge for part in found if part.edge), None)
        # The number of a part that has lost both its start and its end.
        unknown = 2**32 if not edge or edge.flags & FLIGHT_RECORDER else edge.part
        longest = {part.number or unknown: part
                   for part in sorted(found[::-1], key=lambda part: part.size)}
        parts = [longest[number] for number in sorted(longest)]
        date = edge.date if edge else -1
        if edge and any(edge.boot) and edge.monotonic != -1:
            date = edge.monotonic + boots.setdefault(edge.boot, edge.date - edge.monotonic)
        copies = [part.path for part in found if part.number == parts[-1].number]
        events, status = read_trace(parts, copies, symbols)
        dated.append((date, events))
        statuses.append(status)
    zero = min((date for date, _ in dated if date != -1), default=-1)
    merged = [event | {"time_ns": event["time_ns"] + max(date - zero, 0)}
              for date, events in dated for event in events]
    return sorted(merged, key=lambda event: int(event["time_ns"])), statuses


def exit_status(events: list[Event], statuses: list[int]) -> int:
    losses = any(event.get("count") or event.get("unseen") for event in events)
    return 3 if max(statuses) >= TRUNCATED or losses else 0


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        print(__doc__, end="", file=sys.stderr)
        return 2
    try:
        events, statuses = decode([Path(argument) for argument in sys.argv[1:]])
    except (OSError, Refused) as error:
        print(f"decode.py: {error}", file=sys.stderr)
        return 1
    sys.stdout.writelines(json.dumps(event, separators=(",", ":")) + "\n" for event in events)
    print(*(STATUS_NAMES[status] for status in statuses), file=sys.stderr)
    return exit_status(events, statuses)


if __name__ == "__main__":
    sys.exit(main())
