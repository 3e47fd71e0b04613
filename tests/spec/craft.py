"""Writes the format by hand, to make what the library's writer never does. A tick is 1 ns."""
import struct

from agreement import records
from exact_trace import ROW_KINDS, START_DATE_NS

KINDS = ROW_KINDS | {"advance": 24, "loss": 26, "mark": 29}
TRACE = 0x1122334455667788
ANCHORS = [(0, 0), (2**40, 2**40)]


def var(*numbers):
    out = bytearray()
    for number in numbers:
        while number > 127:
            out.append(number & 127 | 128)
            number >>= 7
        out.append(number)
    return bytes(out)


def svar(number):
    return var(number << 1 ^ number >> 63)


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return var(len(data)) + data


def plane(values, bits=8, base=0, difference=False):
    if difference:
        values = [value - before for value, before in zip(values, [0, *values])]
    values = [(value - base) % 256 for value in values]
    head = bytes([bits | 128 * difference, base])
    if bits == 8:
        return head + bytes(values)
    patches = [index for index, value in enumerate(values) if value >> bits]
    packed = sum(value % 2**bits << index * bits for index, value in enumerate(values))
    gaps = [index - before - 1 for index, before in zip(patches, [-1, *patches])]
    return (head + packed.to_bytes((len(values) + 7) // 8 * bits, "little")
            + var(len(gaps), *gaps) + bytes(values[index] for index in patches))


def raw_frame(data):
    """A zstd frame of one raw block, in a window of 128 KiB."""
    return bytes.fromhex("28b52ffd0038") + (len(data) << 3 | 1).to_bytes(3, "little") + data


def record(kind, fields=b"", body=b"", version=1, flags=0, trace=TRACE):
    front = records.MAGIC + struct.pack("<I", 32 + len(fields)) + records.MARKER
    back = struct.pack("<BBHQII", version, kind, flags, trace, len(body), records.checksum(body))
    return front + struct.pack("<I", records.checksum(front + back + fields)) + back + fields + body


def edge(kind, time, ending, part=1, pid=100, flags=0, monotonic=10**12, date=START_DATE_NS,
         boot=b"\1", live_path="", more=b"", **header):
    fixed = struct.pack("<IIBBBqqQ16sqq", pid, part, 1, flags, ending, monotonic, date, 0, boot,
                        time, -1)
    return record(kind, fixed + string("demo") + string("example") + string(live_path) + more,
                  **header)


def start(time=0, **options):
    return edge(records.START, time, 0, **options)


def end(time=1000, ending=1, **options):
    return edge(records.END, time, ending, **options)


def alias(old, new, more=b"", **header):
    return record(records.ALIAS, string(old) + string(new) + more, **header)


def length(rows):
    return sum(8 + (len(row[3]) + 7) // 8 * 8 for row in rows)


def block(rows, position=0, unwritten=0, stream=1, pid=100, thread="main", flags=1, times=None,
          phases=(), losses=(), after_time=0, layouts=None, anchors=ANCHORS, unit=1, form=0,
          write_plane=plane, more_header=b"", more_preamble=b"", more_columns=b"",
          spoil=lambda body: body, **header):
    """A row is a tick, a kind, a name or None, and a payload. A phase is a name and a time."""
    def planes(numbers, count):
        return b"".join(write_plane([n >> 8 * i & 255 for n in numbers]) for i in range(count))

    names = list(dict.fromkeys([None, *(row[2] for row in rows), *(name for name, _ in phases)]))
    keys = [(KINDS.get(kind, kind), names.index(name), bool(data) if form == 2 else len(data))
            for _, kind, name, data in rows]
    shapes, ticks = list(dict.fromkeys(keys)), [row[0] for row in rows]
    preamble = [var(len(rows), length(rows), len(names) - 1, len(phases), len(shapes)),
                string(thread), svar(-1), var(0, unit), svar(START_DATE_NS), var(len(anchors))]
    preamble += [var(b[0] - a[0], b[1] - a[1]) for a, b in zip([(0, 0), *anchors], anchors)]
    preamble += [var(len(losses)), *(var(*loss) for loss in losses), var(after_time)]
    preamble += [string(name) + string((layouts or {}).get(name, "")) for name in names[1:]]
    preamble += [var(names.index(name)) + svar(time) for name, time in phases]
    deltas = [(tick - before) // unit for tick, before in zip(ticks, [0, *ticks])]
    columns = [planes([shapes.index(key) for key in keys], 2), planes(deltas, 3)] * bool(rows)
    for shape in shapes:
        payloads = [row[3] for row, key in zip(rows, keys) if key == shape and row[3]]
        preamble.append(var(*shape[:2], form * bool(payloads), shape[2] * (form != 2),
                            len(payloads)))
        if form == 1:
            columns += [write_plane(column) for column in zip(*payloads)]
        elif payloads:
            columns += [planes(list(map(len, payloads)), 3)] * (form == 2) + payloads
    front = b"".join(preamble) + more_preamble
    body = spoil(struct.pack("<I", len(front)) + front + b"".join(columns) + more_columns)
    fields = struct.pack("<IIQQQqqII", pid, stream and pid + stream - 1, stream, position,
                         position + unwritten + length(rows), *(times or (ticks[0], ticks[-1])),
                         len(body), flags)
    return record(records.BLOCK, fields + more_header, raw_frame(body), **header)


def live_file(*chunks, anchors=ANCHORS, laid=None, flags=0, trace=TRACE, version=1):
    header = struct.pack("<8sIIQqQI20x", b"evl-live", version, 100, trace, START_DATE_NS,
                         len(anchors) if laid is None else laid, flags)
    header += b"".join(struct.pack("<Qq", *anchor) for anchor in anchors)
    return b"".join(chunk.ljust(32768, b"\0") for chunk in (header, *chunks))


def names_chunk(*entries):
    """An entry is an id, a text and a layout."""
    data = b"".join(struct.pack("<IHH", number, len(text), len(layout)) + text + layout
                    for number, text, layout in entries)
    return struct.pack("<III244x", 2, 32768, 256 + len(data)) + data


def rows_chunk(rows, position=0, settled=0, stream=1, phases=(), seen=0, losses=(), loss_tick=0,
               write_loss_tick=0):
    """As block(), with ids for names. `settled` counts rows, and `losses` has pairs by reason."""
    data = b"".join(struct.pack("<QQ", tick, name) for name, tick in phases)
    offsets, before = [256 + len(data)], 0
    for tick, kind, name, payload in rows:
        head = KINDS[kind] | (name or 0) << 5 | len(payload) << 23 | tick - before << 40
        data += struct.pack("<Q", head) + payload + b"?" * (-len(payload) % 8)
        offsets, before = [*offsets, 256 + len(data)], tick
    totals = [number for reason in range(7) for number in dict(losses).get(reason, (0, 0))]
    return struct.pack("<4I3Q2IQq64s16Q", 1, 32768, offsets[-1], offsets[settled], stream, position,
                       0, stream and 99 + stream, len(phases), seen, -1, b"main", *totals,
                       loss_tick, write_loss_tick) + data
