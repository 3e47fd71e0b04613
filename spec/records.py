"""From bytes to blocks: the sections "Records", "The body of a block" and "The live file"."""
import ctypes
import re
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterator, NamedTuple

MAGIC, MARKER = bytes.fromhex("5e2a4d18"), bytes.fromhex("65766c6f679ed3b5")
START, BLOCK, END, ALIAS = 1, 2, 3, 4
CONTINUED, MAX_TIME, WORD = 2, 2**60, 2**64
COMPLETE, LIVE, RECOVERED, TRUNCATED, DAMAGED = range(5)
STATUS_NAMES = ["complete", "live", "recovered", "truncated", "damaged"]
REASONS = [b"buffers full", b"write failed", b"too large", b"too many names",
           b"interrupted by a signal", b"nested too deep", b"out of memory"]
# Each kind's name and the least size of its payload.
KINDS = {1: ("message", 0), 2: ("begin", 0), 3: ("end", 0), 4: ("counter", 8), 5: ("text", 0),
         6: ("task-begin", 8), 7: ("task-step", 8), 8: ("task-end", 8), 9: ("lock-wait", 8),
         10: ("lock-acquired", 8), 11: ("lock-failed", 8), 12: ("lock-released", 8),
         13: ("alloc", 24), 14: ("free", 8), 15: ("call-begin", 8), 16: ("call-end", 8),
         17: ("memory", 16), 24: ("advance", 8), 25: ("cpu", 8), 26: ("loss", 16),
         27: ("thread-name", 1), 28: ("thread-start", 8), 29: ("mark", 8)}

libzstd = ctypes.CDLL("libzstd.so.1")
libzstd.ZSTD_decompress.restype = ctypes.c_size_t


class Broken(Exception):
    """The bytes break a rule."""


class Refused(Exception):
    """The file can't be read at all."""


def require(rule: object) -> None:
    if not rule:
        raise Broken


def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return crc


CRC_TABLE = [crc_of_byte(byte) for byte in range(256)]


def checksum(data: bytes) -> int:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ CRC_TABLE[(crc ^ byte) & 255]
    return crc ^ 0xFFFFFFFF


def before_nul(text: bytes) -> bytes:
    return text.partition(b"\0")[0]


@dataclass
class Cursor:
    """Reads the types of "Notation"."""
    data: bytes
    at: int = 0

    def take(self, size: int) -> bytes:
        require(self.at + size <= len(self.data))
        self.at += size
        return self.data[self.at - size:self.at]

    def fixed(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack("<" + codes, self.take(struct.calcsize("<" + codes)))

    def var(self, limit: int = WORD - 1) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.take(1)[0]
            value |= (byte & 127) << shift
            if byte < 128:
                require(value <= limit)
                return value
        raise Broken

    def svar(self) -> int:
        value = self.var()
        return value >> 1 ^ -(value & 1)

    def string(self, limit: int) -> bytes:
        return self.take(self.var(limit))

    def text(self, limit: int) -> bytes:
        text = self.string(limit)
        require(0 not in text)
        return text

    def plane(self, count: int) -> list[int]:
        mode, base = self.take(2)
        bits = mode & 127
        require(bits in (0, 1, 2, 4, 8))
        packed = self.take(count if bits == 8 else (count + 7) // 8 * bits)
        values = [bits and packed[i * bits // 8] >> i * bits % 8 & 2**bits - 1
                  for i in range(count)]
        index = -1
        for gap in [self.var() for _ in range(0 if bits == 8 else self.var(count))]:
            index += gap + 1
            require(index < count)
            values[index] = self.take(1)[0]
        for i in range(count):
            values[i] = (values[i] + base + (values[i - 1] if mode & 128 and i else 0)) % 256
        return values

    def numbers(self, planes: int, count: int) -> list[int]:
        return [int.from_bytes(n, "little") for n in zip(*map(self.plane, [count] * planes))]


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
    last: bool = False
    damaged: bool = False
    thread: bytes = b""
    rows: list[Row] = field(default_factory=list)
    # Each open phase's text, and whether there has been no loss inside it.
    phases: list[tuple[bytes, bool]] = field(default_factory=list)
    # For each reason: reported, before and after.
    losses: dict[int, tuple[int, int, int]] = field(default_factory=dict)
    after_time: int = 0


def are_sound(anchors: list[tuple[int, int]]) -> bool:
    return (len(anchors) >= 2 and all(t < WORD and 0 <= time <= MAX_TIME for t, time in anchors)
            and all(a[0] < b[0] and a[1] <= b[1] for a, b in zip(anchors, anchors[1:])))


def time_of(tick: int, anchors: list[tuple[int, int]]) -> int:
    index = max([0] + [i for i, anchor in enumerate(anchors[:-1]) if anchor[0] <= tick])
    (a_tick, a_time), (b_tick, b_time) = anchors[index:index + 2]
    rate = min(((b_time - a_time) << 48) // (b_tick - a_tick), WORD - 1)
    distance = abs(tick - a_tick) * rate >> 48
    return min(max(a_time + (distance if tick >= a_tick else -distance), 0), MAX_TIME)


def advance(kind: int, payload: bytes) -> int:
    """Checks a row's payload, and gives the ticks that it adds to the delta."""
    require(KINDS.get(kind, ("", 0))[1] <= len(payload) <= 65536)
    return int.from_bytes(payload[:8], "little") if kind == 24 else 0


def read_payloads(columns: Cursor, form: int, size: int, count: int) -> list[bytes]:
    if form == 1:
        return [bytes(payload) for payload in zip(*map(columns.plane, [count] * size))]
    sizes = columns.numbers(3, count) if form == 2 else [size] * count
    require(0 not in sizes)
    return [columns.take(size) for size in sizes]


def read_body(block: Block, body: bytes, unpacked_size: int, version: int) -> None:
    buffer = ctypes.create_string_buffer(unpacked_size)
    sizes = ctypes.c_size_t(unpacked_size), ctypes.c_size_t(len(body))
    require(libzstd.ZSTD_decompress(buffer, sizes[0], body, sizes[1]) == unpacked_size)
    columns = Cursor(buffer.raw)
    head = Cursor(columns.take(*columns.fixed("I")))
    row_count, row_bytes = head.var(32768), head.var(min(262144, block.end - block.start))
    name_count, open_count, shape_count = head.var(36864), head.var(4096), head.var(row_count)
    block.thread, _, tick, unit, _ = head.text(63), head.svar(), head.var(), head.var(), head.svar()
    anchors = [(0, 0)]
    for _ in range(head.var(128)):
        anchors.append((anchors[-1][0] + head.var(), anchors[-1][1] + head.var()))
    del anchors[0]
    require(are_sound(anchors))
    for _ in range(head.var(7)):
        reason = head.var(6)
        block.losses[reason] = head.var(), head.var(), head.var()
    block.after_time = head.var(MAX_TIME)
    names = [Name(b"", b"")] + [
        Name(head.text(4096), head.text(4096)) if version == 1 else
        Name(head.text(4096), head.text(4096), head.text(1024), head.var(2**32 - 1), head.var(4))
        for _ in range(name_count)]
    opened = [(names[head.var(name_count)].text, head.svar()) for _ in range(open_count)]
    require(all(-1 <= begin <= MAX_TIME for _, begin in opened))
    block.phases = [(text, begin != -1) for text, begin in opened]
    shapes = [[head.var(limit) for limit in (255, name_count, 2, 65536, row_count)]
              for _ in range(shape_count)]
    require(all(bool(size) == bool(count and form != 2) for _, _, form, size, count in shapes))
    if row_count:
        row_shapes, deltas = columns.numbers(2, row_count), columns.numbers(3, row_count)
        payloads = [read_payloads(columns, *shape[2:])[::-1] if shape[4] else []
                    for shape in shapes]
        for shape, delta in zip(row_shapes, deltas):
            require(shape < shape_count)
            kind, name, _, _, count = shapes[shape]
            require(payloads[shape] or not count)
            payload = payloads[shape].pop() if count else b""
            tick = (tick + delta * unit + advance(kind, payload)) % WORD
            block.rows.append(Row(kind, names[name] if name else None, time_of(tick, anchors),
                                  payload))
        require(not any(payloads))
    require(sum(row.length for row in block.rows) == row_bytes)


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


class Record(NamedTuple):
    type: int
    trace: int
    fields: Edge | Block | tuple[bytes, bytes] | None
    body: slice
    body_checksum: int
    unpacked_size: int
    version: int


def read_header(data: bytes, at: int) -> Record:
    """Raises Broken unless the header is sound."""
    magic, frame_size, marker, crc = Cursor(data, at).fixed("4sI8sI")
    require(magic == MAGIC and marker == MARKER and 32 <= frame_size <= 16376)
    header = Cursor(Cursor(data, at).take(8 + frame_size), 20)
    require(checksum(header.data[:16] + header.data[20:]) == crc)
    version, kind, flags, trace, body_size, body_crc = header.fixed("BBHQII")
    if version > (1 if kind == ALIAS else 2) or (flags & 1 and kind not in (START, BLOCK, END, ALIAS)):
        raise Refused("it needs a later version")
    require(version and body_size <= 16 << 20)
    fields: Edge | Block | tuple[bytes, bytes] | None = None
    unpacked_size = 0
    if kind in (START, END):
        fixed = header.fixed("IIBBBqqQ16sqq")
        strings = [header.string(limit) for limit in (255, 255, 4096)]
        fields = Edge._make([*fixed, strings[2]])
        require(-1 <= fields.time <= MAX_TIME)
    elif kind == BLOCK:
        fields = Block(*header.fixed("IIQQQqq"))
        unpacked_size, block_flags = header.fixed("II")
        fields.last = bool(block_flags & 1)
        require(fields.start <= fields.end and unpacked_size <= 10 << 20)
        require(0 <= fields.first_time <= fields.last_time <= MAX_TIME)
        if fields.start == fields.end and not block_flags & 2:
            fields.first_time = fields.last_time
    elif kind == ALIAS:
        fields = before_nul(header.string(4096)), before_nul(header.string(4096))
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
    size: int = 0
    damaged: bool = False
    cut: bool = False

    @property
    def edge(self) -> Edge | None:
        return self.start or self.end

    @property
    def number(self) -> int:
        return self.edge.part if self.edge else 0


def read_file(path: Path) -> list[Part]:
    data, parts = path.read_bytes(), list[Part]()
    headers = list(sound_headers(data))
    damaged = bool(headers) and headers[0][0] > 0
    for (at, record), limit in zip(headers, [at for at, _ in headers[1:]] + [len(data)]):
        part = next((part for part in parts[::-1] if part.trace == record.trace), None)
        if not part or (record.type == START and (part.start or part.end or part.blocks)):
            parts.append(part := Part(record.trace, path))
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
        elif isinstance(record.fields, Block):
            part.blocks.append(record.fields)
            try:
                require(checksum(data[record.body]) == record.body_checksum)
                read_body(record.fields, data[record.body], record.unpacked_size, record.version)
            except Broken:
                record.fields.damaged = True
        elif record.fields:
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
    phases = [(names[name].text, begin != WORD - 1) for begin, name in opened]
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
            phases.append((names[name].text if name else b"", True))
        elif kind == 3:
            found = [i for i, phase in enumerate(phases) if not name or phase[0] == names[name][0]]
            del phases[max(found, default=len(phases)):]
        elif kind == 26:
            phases = [(text, False) for text, _ in phases]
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


def read_names(chunk: bytes, names: dict[int, Name], version: int) -> None:
    used, = Cursor(chunk, 8).fixed("I")
    require(256 <= used <= len(chunk))
    entries = Cursor(chunk[:used], 256)
    while entries.at < used:
        number, *sizes = entries.fixed("IHH")
        file_size, level, line = entries.fixed("HHI") if version > 1 else (0, 0, 0)
        text, layout, file = map(entries.take, [*sizes, file_size])
        name = Name(text, layout, file, line, level)
        require(file_size <= 1024 and 0 not in file and level <= 4)
        require(0 < number < 2**18 and max(sizes) <= 4096 and 0 not in name.text + name.layout)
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
    names, chunks, blocks = dict[int, Name](), [], []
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
                read_names(chunk, names, data[8])
        except Broken:
            status = DAMAGED
    chunks.sort()
    for (stream, _, chunk), following in zip(chunks, [c[0] for c in chunks[1:]] + [None]):
        try:
            block = read_chunk(chunk, pid, names, anchors, stream != following)
            blocks += [block] if block.rows or stream != following else []
        except Broken:
            status = DAMAGED
    return blocks, status if at == len(data) else DAMAGED
