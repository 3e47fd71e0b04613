"""From a layout and a payload to fields: the section "Layouts"."""
import ctypes
import json
import math
import re
import struct
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from notation import before_nul

SIZES = {b"u8": 1, b"u16": 2, b"u32": 4, b"u64": 8, b"i8": 1, b"i16": 2, b"i32": 4, b"i64": 8,
         b"f32": 4, b"f64": 8, b"bool": 1, b"ptr": 8, b"char": 1, b"str": 1}
WORD = rb"[^\0- \x7f,;:@=|\[\]{}]+"
FIELD = re.compile(rb"(\w+) (%s(?:(?:\[\d+\])+\.%s)*)((?:\[\d*\])?(?:\[\d+\])*)(?::(\d+))?"
                   rb"(?:@(\d+)(?:\.([0-7]))?)?(?:\{(.+)\})?" % (WORD, WORD))


def shown(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


@dataclass
class Field:
    kind: bytes
    name: str
    lengths: list[int]  # the first is 0 for []
    bit_count: int
    offset: int
    bit_offset: int
    labels: dict[int, str]

    def size(self) -> int:
        if self.bit_count:
            return (self.bit_offset + self.bit_count + 7) // 8
        return SIZES[self.kind] * math.prod(self.lengths)

    def value(self, data: bytes, lengths: list[int]) -> Any:
        if len(lengths) == 1 and self.kind in (b"char", b"u8") and not self.labels:
            return shown(before_nul(data)) if self.kind == b"char" else data.hex()
        if lengths:
            step = SIZES[self.kind] * math.prod(lengths[1:])
            return [self.value(data[at:at + step], lengths[1:])
                    for at in range(0, len(data) - step + 1, step)]
        if self.kind in (b"f32", b"f64"):
            return real(data)
        width = self.bit_count or 8 * len(data)
        number = int.from_bytes(data, "little") >> self.bit_offset & (1 << width) - 1
        if self.kind.startswith(b"i") and number >> width - 1:
            number -= 1 << width
        return {b"bool": number != 0, b"ptr": hex(number)}.get(
            self.kind, self.labels.get(number, number))


def real(data: bytes) -> float | str:
    value: float = struct.unpack("<f" if len(data) == 4 else "<d", data)[0]
    if len(data) == 4:  # as few digits, from 6, as give the same number
        near = (float(f"{value:.{digits}e}") for digits in range(5, 9))
        value = next((n for n in near if ctypes.c_float(n).value == value), value)
    return value if math.isfinite(value) else json.dumps(value)


def labels_of(text: bytes, earlier: list[Field]) -> dict[int, str]:
    if text.startswith(b"#"):
        return earlier[int(text[1:])].labels
    pairs = [label.split(b"=") for label in text.split(b"|") if text]
    return {int(value): shown(unquote_to_bytes(name)) for value, name in reversed(pairs)}


def parse(layout: bytes) -> tuple[list[Field], int, int]:
    """The fields, where they end, and the size. Raises ValueError or IndexError if misspelled."""
    items, _, stated_size = layout.removeprefix(b"packed ").partition(b";")
    fields, at, end, largest = list[Field](), 0, 0, 1
    for item in re.split(b", ?", items):
        match = FIELD.fullmatch(item)
        if not match or match[1] not in SIZES or (match[1], match[3]) == (b"char", b""):
            raise ValueError(item)
        kind, name, lengths, bit_count, offset, bit_offset, labels = match.groups(b"")
        alignment = 1 if layout.startswith(b"packed ") else SIZES[kind]
        fields.append(Field(kind, shown(unquote_to_bytes(name)),
                            [int(length or 0) for length in re.findall(rb"\[(\d*)", lengths)],
                            int(bit_count or 0), int(offset or at + -at % alignment),
                            int(bit_offset or 0), labels_of(labels, fields)))
        if kind != b"str":
            at = fields[-1].offset + fields[-1].size()
            end, largest = max(end, at), max(largest, alignment)
    return fields, end, int(stated_size or end + -end % largest)


def fields_of(layout: bytes, payload: bytes) -> dict[str, Any] | None:
    try:
        fields, end, size = parse(layout)
    except (ValueError, IndexError):
        return None
    is_open = any(field.kind == b"str" or not field.size() for field in fields)
    if len(payload) < end or (len(payload) > size and not is_open):
        return None
    strings = iter(payload[end:].split(b"\0"))
    return {field.name: shown(next(strings, b"")) if field.kind == b"str" else
            field.value(payload[field.offset:][:field.size() or None], field.lengths)
            for field in fields}
