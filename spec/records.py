"""From bytes to blocks: the sections "Records" and "The live file"."""
import fcntl
import os
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple

from bodies import read_version_1, read_version_2, unpack
from notation import MAX_TIME, WORD, Broken, Cursor, before_nul, checksum, require, unzigzag
from rows import Block, Name, Row, advance, are_sound, time_of
from stacks import Frames, Place, Symbols, read_symbols

MAGIC, MARKER = bytes.fromhex("5e2a4d18"), bytes.fromhex("65766c6f679ed3b5")
START, BLOCK, END, ALIAS, SHARED, SYMBOLS, SWITCH = range(1, 8)
KNOWN = {START, BLOCK, END, ALIAS, SHARED, SYMBOLS, SWITCH}
CONTINUED, MAX_UNPACKED = 2, 32 << 20
COMPLETE, LIVE, RECOVERED, TRUNCATED, DAMAGED = range(5)
STATUS_NAMES = ["complete", "live", "recovered", "truncated", "damaged"]
REASONS = [b"buffers full", b"write failed", b"too large", b"too many names",
           b"interrupted by a signal", b"nested too deep", b"out of memory"]


class Refused(Exception):
    """The file can't be read at all."""


class Edge(NamedTuple):
    """A start or an end."""
    pid: int
    part: int
    clock: int
    flags: int
    ending: int
    monotonic: int
    date: int
    process_start: int
    boot: bytes
    time: int
    cpu: int
    live_path: bytes
    series: int
    follows_cut: bool


class Record(NamedTuple):
    type: int
    trace: int
    fields: Edge | list[Block] | tuple[bytes, bytes] | bytes | None
    body: slice
    body_checksum: int
    unpacked_size: int
    version: int


def read_block_list(header: Cursor, pid: int) -> list[Block]:
    blocks, stream, tid = [Block(0, 0, 0, 0, 0, 0, 0)], 0, 0
    for _ in range(header.var(256)):
        flags, last = header.take(1)[0], blocks[-1]
        stream, tid = (stream, tid) if flags & 4 else (header.svar(), header.svar())
        start = (last.start + 8 * header.svar()) % WORD
        end = start + 8 * header.var()
        shift, length = (int.from_bytes(header.take([0, 2, 4, 8][flags >> at & 3]), "little")
                         for at in (3, 5))
        first_time = last.first_time + unzigzag(shift)
        blocks.append(Block(pid, (last.tid + tid) % 2**32, (last.stream + stream) % WORD, start,
                            end, first_time, first_time + length, flags & 3))
    require(blocks[1:])
    return blocks[1:]


def read_header(data: bytes, at: int) -> Record:
    """Raises Broken unless the header is sound."""
    magic, frame_size, marker, crc = Cursor(data, at).fixed("4sI8sI")
    require(magic == MAGIC and marker == MARKER and 32 <= frame_size <= 16376)
    header = Cursor(Cursor(data, at).take(8 + frame_size), 20)
    require(checksum(header.data[:16] + header.data[20:]) == crc)
    version, kind, flags, trace, body_size, body_crc = header.fixed("BBHQII")
    if version > (1 if kind == ALIAS else 2) or (flags & 1 and kind not in KNOWN):
        raise Refused("it needs a later version")
    require(version and body_size <= 16 << 20)
    fields: Edge | list[Block] | tuple[bytes, bytes] | bytes | None = None
    unpacked_size = 0
    if kind in (START, END):
        fixed = header.fixed("IIBBBqqQ16sqq")
        strings = [header.string(limit) for limit in (255, 255, 4096)]
        has_series = version > 1 and header.at + 12 <= len(header.data)
        series = header.fixed("QI")[0] if has_series else 0
        fields = Edge._make([*fixed, strings[2], series or trace, version > 1 and fixed[3] & 8 > 0])
        require(-1 <= fields.time <= MAX_TIME)
    elif kind == BLOCK:
        fields = [Block(*header.fixed("IIQQQqq"))]
        unpacked_size, fields[0].flags = header.fixed("II")
    elif kind == SHARED:
        require(version > 1)
        pid, unpacked_size = header.var(2**32 - 1), header.var()
        fields = read_block_list(header, pid)
    elif kind == SWITCH:
        require(0 <= header.fixed("qBB")[0] <= MAX_TIME)
        header.string(16384)
    elif kind == ALIAS:
        fields = before_nul(header.string(4096)), before_nul(header.string(4096))
    elif kind == SYMBOLS and not trace:
        unpacked_size, fields = header.var(2 << 20), header.string(128)
    for block in fields if isinstance(fields, list) else []:
        require(block.start <= block.end < WORD and unpacked_size <= MAX_UNPACKED)
        require(0 <= block.first_time <= block.last_time <= MAX_TIME)
    at += len(header.data)
    return Record(kind, trace, fields, slice(at, at + body_size), body_crc, unpacked_size,
                  version)


def sound_headers(data: bytes) -> Iterator[tuple[int, Record]]:
    for marker in re.compile(re.escape(MARKER)).finditer(data, 8):
        try:
            yield marker.start() - 8, read_header(data, marker.start() - 8)
        except Broken:
            pass


@dataclass
class Part:
    """One trace's records from a start to an end, if it has those."""
    trace: int
    path: Path
    start: Edge | None = None
    end: Edge | None = None
    blocks: list[Block] = field(default_factory=list)
    aliases: list[tuple[bytes, bytes]] = field(default_factory=list)
    symbols: Symbols = field(default_factory=dict)  # those of its whole file
    size: int = 0
    damaged: bool = False
    cut: bool = False

    @property
    def edge(self) -> Edge | None:
        return self.start or self.end

    @property
    def number(self) -> int:
        return self.edge.part if self.edge else 0


def read_body(record: Record, blocks: list[Block], body: bytes) -> None:
    try:
        require(checksum(body) == record.body_checksum)
        if record.version == 1:
            read_version_1(blocks[0], unpack(body, record.unpacked_size))
        else:
            read_version_2(blocks, unpack(body, record.unpacked_size))
    except Broken:
        for block in blocks:
            block.damaged = True
    for block in blocks:
        if block.start == block.end and not block.flags & 2:
            block.first_time = block.last_time


def add_symbols(record: Record, build_id: bytes, body: bytes, symbols: Symbols) -> None:
    try:
        require(build_id and checksum(body) == record.body_checksum)
        read_symbols(build_id, unpack(body, record.unpacked_size), symbols)
    except Broken:
        pass


def in_use(path: Path) -> bool:
    with open(path, "rb") as file:
        first_byte = struct.pack("hhqqi4x", fcntl.F_RDLCK, os.SEEK_SET, 0, 1, 0)
        lock = fcntl.fcntl(file, fcntl.F_OFD_GETLK, first_byte)
    return bool(struct.unpack_from("h", lock)[0] != fcntl.F_UNLCK)


def start_in_label(path: Path) -> bytes:
    """What an empty trace reads as: the start record in the label of the live file beside it."""
    live = Path(f"{path}.live")
    data = live.read_bytes() if live.is_file() and not in_use(live) else b""
    label = data[24576:28672] if data.startswith(b"evl-live") else b""
    for at, record in sound_headers(label):
        if at == 0 and record.type == START and (record.trace,) == Cursor(data, 16).fixed("Q"):
            return label[:record.body.stop]
    return b""


def read_file(path: Path) -> list[Part]:
    data, parts, part = path.read_bytes() or start_in_label(path), list[Part](), None
    symbols: Symbols = {}
    headers = list(sound_headers(data))
    damaged = bool(headers) and headers[0][0] > 0
    for (at, record), limit in zip(headers, [at for at, _ in headers[1:]] + [len(data)]):
        # What is wrong around symbols counts against the part of the record before them.
        if isinstance(record.fields, bytes):
            add_symbols(record, record.fields, data[record.body], symbols)
            if not part:
                continue
        else:
            part = next((part for part in parts[::-1] if part.trace == record.trace), None)
        if not part or (record.type == START and (part.start or part.end or part.blocks)):
            parts.append(part := Part(record.trace, path, symbols=symbols))
        rest = data[record.body.stop:limit]
        cut_header = (MAGIC + rest[4:8] + MARKER).startswith(rest[:16]) and (
            len(rest) < 8 + int.from_bytes(rest[4:8], "little") or len(rest) < 8)
        part.damaged |= damaged or part.cut or not cut_header
        part.cut, damaged = record.body.stop != limit, False
        part.size += record.body.stop - at if record.body.stop <= limit else 0
        if record.body.stop > limit:
            continue
        if isinstance(record.fields, Edge):
            setattr(part, "start" if record.type == START else "end", record.fields)
        elif isinstance(record.fields, list):
            part.blocks += record.fields
            read_body(record, record.fields, data[record.body])
        elif record.fields and not isinstance(record.fields, bytes):
            part.aliases.append(record.fields)
    return parts


def read_chunk(chunk: bytes, pid: int, names: dict[int, Name], anchors: list[tuple[int, int]],
               highest: bool) -> Block:
    """Follows "Recovery"."""
    data = Cursor(chunk, 8)
    used, settled, stream, position, tick, tid, open_count, seen_tick = data.fixed("IIQQQIIQ8x")
    thread, losses = before_nul(data.take(64)[:63]), [data.fixed("QQ") for _ in REASONS]
    loss_time, write_loss_time = (time_of(tick, anchors) for tick in data.fixed("QQ"))
    opened = [data.fixed("QI4x") for _ in range(open_count)]
    settled = min(settled, used)
    require(data.at <= settled and used <= len(chunk) and all(name in names for _, name in opened))
    phases = [(names[name], begin != WORD - 1) for begin, name in opened]
    rows, end = [], position + used - data.at
    while data.at < used:
        at, (head,) = data.at, data.fixed("Q")
        kind, name, size = head & 31, head >> 5 & 2**18 - 1, head >> 23 & 2**17 - 1
        payload = data.take(size + -size % 8)[:size]
        require(data.at <= (settled if at < settled else used) and (not name or name in names))
        tick = (tick + (head >> 40) + advance(kind, payload)) % WORD
        if at >= settled:
            rows.append(Row(kind, names.get(name), time_of(tick, anchors), payload))
        elif kind == 2:
            phases.append((names[name] if name else Name(b"", b""), True))
        elif kind == 3:
            found = [i for i, (begun, _) in enumerate(phases)
                     if not name or begun.text == names[name].text]
            del phases[max(found, default=len(phases)):]
        elif kind == 26:
            phases = [(begun, False) for begun, _ in phases]
        elif kind == 27:
            thread = before_nul(payload[:63])
    stated = [Cursor(row.payload).fixed("QQ") for row in rows if row.kind == 26]
    rises = highest and any(total > max([reported] + [t for r, t in stated if r == reason])
                            for reason, (total, reported) in enumerate(losses) if reason != 1)
    last_time = max(time_of(tick, anchors), loss_time * rises,
                    time_of(seen_tick, anchors) if highest and seen_tick else 0)
    first_time = rows[0].time if rows else loss_time if rises else last_time
    block = Block(pid, tid, stream, end - sum(row.length for row in rows), end, first_time,
                  last_time, thread=thread, rows=rows, phases=phases, after_time=loss_time)
    block.losses = {reason: (reported, total * (reason == 1), total * highest)
                    for reason, (total, reported) in enumerate(losses)}
    if losses[1][0] > losses[1][1]:
        block.start, block.first_time = 0, min(first_time, write_loss_time)
    return block


def read_names(chunk: bytes, names: dict[int, Name], frames: dict[int, tuple[int, int, int]],
               version: int) -> None:
    used, = Cursor(chunk, 8).fixed("I")
    require(256 <= used <= len(chunk))
    entries = Cursor(chunk[:used], 256)
    while entries.at < used:
        if version > 1 and Cursor(entries.data, entries.at).fixed("I")[0] >> 31:
            number, caller, module, address = entries.fixed("IIIQ")
            require(max(caller, 1) < number - 2**31 < 2**20)
            frames[number - 2**31] = caller, module, address
            continue
        number, *sizes = entries.fixed("IHH")
        file_size, level, line = entries.fixed("HHI") if version > 1 else (0, 0, 0)
        text, layout, file = map(entries.take, [*sizes, file_size])
        name = Name(text, layout, file, line, level)
        require(len(layout) <= 16384 and file_size <= 1024 and 0 not in file and level <= 4)
        require(0 < number < 2**18 and len(text) <= 4096 and 0 not in text + layout)
        names[number] = name if name.layout else names.get(number, name)


def read_live(path: Path, trace: int) -> tuple[list[Block], int] | None:
    """The chunks' blocks and the status that the file gives, if it is the trace's."""
    data = path.read_bytes() if path.suffix == ".live" and path.is_file() else b""
    if len(data) < 2112 or Cursor(data).fixed("8sI4xQ") not in [
            (b"evl-live", version, trace) for version in (1, 2)]:
        return None
    pid, laid, flags = Cursor(data, 12).fixed("I16xQI")
    ring = list(struct.iter_unpack("<Qq", data[64:2112]))
    anchors = [(ring[k % 128][0], ring[k % 128][1]) for k in range(max(laid - 127, 0), laid)]
    if not are_sound(anchors):
        return [], DAMAGED
    names, entries, chunks, blocks = dict[int, Name](), dict[int, tuple[int, int, int]](), [], []
    at, status = 32768, TRUNCATED if flags & 1 else RECOVERED
    while at < len(data):
        kind, size, stream, position = struct.unpack("<II8xQQ", data[at:at + 32].ljust(32))
        chunk = data[at:at + (size if size == 262144 else 32768)]
        at += size if size == 262144 else 32768
        try:
            require(kind <= 2 and size in (0, 32768, 262144))
            if kind == 1:
                chunks.append((stream, position, chunk))
            elif kind == 2:
                read_names(chunk, names, entries, data[8])
        except Broken:
            status = DAMAGED
    frames: Frames = {number: (caller, Place(names[module].text if module else b"", address))
                      for number, (caller, module, address) in entries.items()
                      if not module or module in names}
    chunks.sort()
    for (stream, _, chunk), following in zip(chunks, [c[0] for c in chunks[1:]] + [None]):
        try:
            block = read_chunk(chunk, pid, names, anchors, stream != following)
            block.frames = frames
            blocks += [block] if block.rows or stream != following else []
        except Broken:
            status = DAMAGED
    return blocks, status if at == len(data) else DAMAGED
