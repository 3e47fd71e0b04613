"""The sections "The body of a record" and "Version 1"."""
import ctypes
from typing import NamedTuple

from notation import MAX_TIME, WORD, Cursor, require, unzigzag
from rows import Block, Name, Row, advance, are_sound, tick_of, time_of
from stacks import read_stack_table

HISTORY = 8192
EMPTY, FIELDS, KEYED = range(3)
COUNTED, TERMINATED, PADDED, REST = range(5, 9)
CONSTANT, CODED, PLANES, DIFFERENCE = 0, 1, 2, 4

libzstd = ctypes.CDLL("libzstd.so.1")
libzstd.ZSTD_decompress.restype = ctypes.c_size_t


def unpack(body: bytes, size: int) -> Cursor:
    buffer = ctypes.create_string_buffer(size)
    sizes = ctypes.c_size_t(size), ctypes.c_size_t(len(body))
    require(libzstd.ZSTD_decompress(buffer, sizes[0], body, sizes[1]) == size)
    return Cursor(buffer.raw)


class Code(NamedTuple):
    repeats: bool
    value: int


class Columns:
    """Follows "Columns"."""

    def __init__(self, *sections: Cursor):
        self.heads, self.planes, self.codes, self.affixes, self.extras, self.text = sections
        # The two histories.
        self.numbers, self.strings = list[int](), list[bytes]()

    def code(self) -> Code:
        code = self.codes.take(1)[0]
        if code < 64:
            return Code(False, code)
        if code < 177:
            size = (code - 48) // 16
            low = int.from_bytes(self.extras.take(size), "little")
            return Code(False, (code % 16 << 8 * size) + low)
        if code < 224:
            return Code(True, code - 176)
        return Code(True, 48 + (code - 224) * 256 + self.extras.take(1)[0])

    def coded_number(self, base: int, shift: int, signed: bool) -> int:
        repeats, value = self.code()
        require(not repeats or value <= min(len(self.numbers), HISTORY))
        self.numbers.append(self.numbers[-value] if repeats else
                            (base + ((unzigzag(value) if signed else value) << shift)) % WORD)
        return self.numbers[-1]

    def number_column(self, count: int, width: int) -> list[int]:
        mode = self.heads.take(1)[0]
        require(mode in (CONSTANT, CODED, PLANES, CODED | DIFFERENCE, PLANES | DIFFERENCE))
        if mode == CONSTANT:
            return [self.heads.svar()] * count
        shift, base, values = self.heads.var(63), self.heads.svar(), []
        residuals = self.planes.numbers(width, count) if mode & PLANES else []
        for i in range(count):
            if mode & CODED:
                values.append(self.coded_number(base, shift, mode > DIFFERENCE))
            else:
                residual = unzigzag(residuals[i]) if mode & DIFFERENCE else residuals[i]
                values.append(base + (residual << shift))
            base = values[-1] if mode & DIFFERENCE else base
        return values

    def string(self, names_like: int) -> bytes:
        repeats, value = self.code()
        if repeats:
            require(value <= min(len(self.strings), HISTORY))
            self.strings.append(self.strings[-value])
            return self.strings[-1]
        repeats, beyond = self.code() if names_like else (False, 0)
        require(not repeats and beyond < HISTORY)
        like = self.strings[-1 - beyond] if beyond < len(self.strings) else b""
        prefix, suffix = self.affixes.take(2)
        require(prefix + suffix <= len(like))
        self.strings.append(like[:prefix] + self.text.take(value) + like[len(like) - suffix:])
        return self.strings[-1]

    def column(self, kind: int, count: int) -> list[bytes]:
        """Each value as it lies in its payload."""
        if kind < COUNTED:
            width = 1 << kind - 1
            return [(number % 256**width).to_bytes(width, "little")
                    for number in self.number_column(count, width)]
        width = self.heads.var(65536) if kind == PADDED else 0
        mode = self.heads.var(2)
        strings = [self.string(0)] * count if mode == 2 else [self.string(mode)
                                                              for _ in range(count)]
        if kind == COUNTED:
            return [len(string).to_bytes(4, "little") + string for string in strings]
        require(kind != PADDED or max(1, *map(len, strings)) <= width)
        return [string.ljust(width, b"\0") + b"\0" * (kind == TERMINATED) for string in strings]

    def payloads(self, keys: list[bytes]) -> list[bytes]:
        """`keys` has one for each row of the shape, which is empty if the shape has none."""
        columns, kind = [keys], 0
        require(keys)
        while following := self.heads.var(REST):
            require(kind != REST and len(columns) <= 64)
            columns.append(self.column(kind := following, len(keys)))
        payloads = [b"".join(values) for values in zip(*columns)]
        require(all(payloads))
        return payloads

    def keys(self, forms: list[int], row_shapes: list[int]) -> list[list[bytes]]:
        """By shape, a key or an empty string for each row."""
        keys, last = [list[bytes]() for _ in forms], [0] * len(forms)
        shift = self.heads.var(63) if any(forms[shape] == KEYED for shape in row_shapes) else 0
        for shape in row_shapes:
            if forms[shape] == KEYED:
                last[shape] = self.coded_number(last[shape], shift, True)
            keys[shape].append(last[shape].to_bytes(8, "little") * (forms[shape] == KEYED))
        return keys


def read_anchors(head: Cursor) -> list[tuple[int, int]]:
    anchors = [(0, 0)]
    for _ in range(head.var(128)):
        anchors.append((anchors[-1][0] + head.var(), anchors[-1][1] + head.var()))
    require(are_sound(anchors[1:]))
    return anchors[1:]


def read_losses(head: Cursor) -> dict[int, tuple[int, int, int]]:
    return {head.var(6): (head.var(), head.var(), head.var()) for _ in range(head.var(7))}


def read_open_phases(head: Cursor, count: int, name_count: int) -> list[tuple[int, bool]]:
    phases = [(head.var(name_count), head.svar()) for _ in range(count)]
    require(all(-1 <= begin <= MAX_TIME for _, begin in phases))
    return [(name, begin != -1) for name, begin in phases]


def read_shape_names(head: Cursor, count: int) -> list[int]:
    names, following = [], 1
    for _ in range(count):
        back = head.var(following)
        names.append(back and following + 1 - back)
        following += back == 1
    return names


def read_names(head: Cursor, count: int) -> list[Name]:
    names = [Name(b"", b"")]
    for traits, step in [(traits, head.svar()) for traits in head.take(count)]:
        file = head.terminated(1024) if traits & 16 else names[-1].file
        text, layout = head.terminated(4096), head.terminated(16384) if traits & 8 else b""
        require(traits & 7 <= 4)
        names.append(Name(text, layout, file, (names[-1].line + step) % 2**32, traits & 7))
    return names


def read_version_2(blocks: list[Block], body: Cursor) -> None:
    head = Cursor(body.take(*body.fixed("I")))
    row_count, row_bytes, name_count = head.var(32768), head.var(262144), head.var(36864)
    open_count, shape_count = head.var(4096), head.var(row_count)
    # The body may have more blocks than its header lists, though no writer makes one so.
    members = [Block(0, 0, 0, 0, 0, 0, 0) for _ in range(head.var(256))]
    members[:len(blocks)] = blocks[:len(members)]
    columns = Columns(*(Cursor(body.take(head.var())) for _ in range(6)))
    unit, _, anchors = head.var(), head.svar(), read_anchors(head)

    ticks = [tick_of(block.first_time, anchors) + head.svar() for block in members]
    row_counts, open_counts = ([head.var() for _ in members] for _ in range(2))
    require(members and sum(row_counts) == row_count and sum(open_counts) == open_count)
    for block in members:
        block.losses = read_losses(head)
        block.after_time = head.var(MAX_TIME) if block.losses else 0
    for limit in [MAX_TIME + 1] * len(members) + [MAX_TIME] * len(members):
        head.var(limit)
    for block in members:
        block.thread = head.terminated(63)
    phases = read_open_phases(head, open_count, name_count)
    kinds, forms = head.take(shape_count), [head.var(KEYED) for _ in range(shape_count)]
    shape_names, names = read_shape_names(head, shape_count), read_names(head, name_count)
    frames = read_stack_table(head.string(32 << 20) if head.at < len(head.data) else b"")

    row_shapes, deltas = (columns.planes.numbers(n, row_count) if row_count else [] for n in (2, 3))
    require(all(shape < shape_count for shape in row_shapes))
    require(all(name <= name_count for name in shape_names))
    payloads = [columns.payloads(keys) if form else keys
                for form, keys in zip(forms, columns.keys(forms, row_shapes))]
    for kind, form, of_shape in zip(kinds, forms, payloads):
        advance(kind, of_shape[0] if form else b"")
        require(kind != 24 or len(set(map(len, of_shape))) == 1)
    rows, left = zip(row_shapes, deltas), [iter(of_shape) for of_shape in payloads]
    for block, tick, count, depth in zip(members, ticks, row_counts, open_counts):
        block.phases = [(names[name], whole) for name, whole in phases[:depth]]
        block.frames = frames
        del phases[:depth]
        own = [(shape, delta * unit, next(left[shape]))
               for _, (shape, delta) in zip(range(count), rows)]
        steps = [step + advance(kinds[shape], payload) for shape, step, payload in own]
        for index in [i for i in range(1, count) if kinds[own[i][0]] == 24][-1:]:
            last_tick = tick_of(block.last_time, anchors) + unzigzag(advance(24, own[index][2]))
            steps[index] += last_tick - (tick + sum(steps))
        for (shape, _, payload), step in zip(own, steps):
            name, tick = shape_names[shape], (tick + step) % WORD
            block.rows.append(Row(kinds[shape], names[name] if name else None,
                                  time_of(tick, anchors), payload))
    require(sum(row.length for block in members for row in block.rows) == row_bytes)
    for index, block in enumerate(blocks):
        block.damaged = (index >= len(members)
                         or sum(row.length for row in block.rows) > block.end - block.start)


def read_payloads(columns: Cursor, form: int, size: int, count: int) -> list[bytes]:
    if form == 1:
        return [bytes(payload) for payload in zip(*map(columns.plane, [count] * size))]
    sizes = columns.numbers(3, count) if form == 2 else [size] * count
    require(0 not in sizes)
    return [columns.take(size) for size in sizes]


def read_version_1(block: Block, columns: Cursor) -> None:
    head = Cursor(columns.take(*columns.fixed("I")))
    row_count, row_bytes = head.var(32768), head.var(min(262144, block.end - block.start))
    name_count, open_count, shape_count = head.var(36864), head.var(4096), head.var(row_count)
    block.thread, _, tick, unit, _ = head.text(63), head.svar(), head.var(), head.var(), head.svar()
    anchors, block.losses = read_anchors(head), read_losses(head)
    block.after_time = head.var(MAX_TIME)
    names = [Name(b"", b"")] + [Name(head.text(4096), head.text(4096)) for _ in range(name_count)]
    block.phases = [(names[name], whole)
                    for name, whole in read_open_phases(head, open_count, name_count)]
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
