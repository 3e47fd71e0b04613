"""From a row's payload to the keys of its event: the sections "Rows", "Layouts" and "Text"."""
import ctypes
import json
import math
import re
import struct
from typing import Any

from records import Broken, Cursor, Name, before_nul

FIELD_CODES = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "i8": "b", "i16": "h", "i32": "i",
               "i64": "q", "f32": "f", "f64": "d", "bool": "?", "ptr": "Q", "char": "c"}
CONVERSION = re.compile(rb"%(?:0*[1-9]\d*\$)?([-+ #0'I]*)(\*(?:\d+\$)?|\d*)(\.\*(?:\d+\$)?|\.\d*|)"
                        rb"(hh|h|ll|l|L|q|j|z|Z|t|)(.?)", re.S)
MAX_TEXT = 262144

libc = ctypes.CDLL(None)
Event = dict[str, Any]


def shown(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


def fields_of(layout: bytes, payload: bytes) -> Event | None:
    fields, at, largest = Event(), 0, 1
    for item in shown(layout).removeprefix("packed ").split(","):
        match = re.fullmatch(r"(\w+) (\w+)(?:\[(\d*)\])?", item)
        if not match or match[1] not in FIELD_CODES or (match[1], match[3]) == ("char", None):
            return None
        kind, name, count = match.groups()
        size = struct.calcsize(FIELD_CODES[kind])
        alignment = 1 if layout.startswith(b"packed ") else size
        at, largest = at + -at % alignment, max(largest, alignment)
        size = size if count is None else int(count or max(len(payload) - at, 0))
        data, at = payload[at:at + size], at + size
        if at > len(payload):
            return None
        if count is not None:
            fields[name] = shown(before_nul(data)) if kind == "char" else data.hex()
            continue
        value, = struct.unpack("<" + FIELD_CODES[kind], data)
        if kind == "f32":  # as few digits, from 6, as give the same number
            near = (float(f"{value:.{digits}e}") for digits in range(5, 9))
            value = next((n for n in near if ctypes.c_float(n).value == value), value)
        fields[name] = (hex(value) if kind == "ptr" else value if math.isfinite(value)
                        else json.dumps(value))
    return fields if len(payload) <= at + -at % largest else None


def stored_string(stored: Cursor) -> bytes | None:
    size, = stored.fixed("I")
    return None if size == 2**32 - 1 else stored.take(size)


def convert(conversion: re.Match[bytes], stored: Cursor) -> bytes:
    flags, width, precision, length, letter = conversion.groups()
    integer, real = (bool(letter) and letter in letters for letters in (b"diuoxXbB", b"aAeEfFgG"))
    if (letter in (b"m", b"C", b"S") or (letter in (b"c", b"s") and length.strip(b"h"))
            or (real and length in (b"L", b"ll", b"q"))
            or ((integer or real) and set(flags) & set(b"'I"))):
        return stored_string(stored) or b""
    if not (integer or real or letter in (b"c", b"p", b"s")):
        return {b"%": b"%", b"n": b""}.get(letter, conversion[0])
    values: list[object] = [stored.fixed("i4x")[0] for part in (width, precision) if b"*" in part]
    if letter == b"s":
        values.append(stored_string(stored))
    else:
        values.append((ctypes.c_double if real else ctypes.c_uint64)(
            *stored.fixed("d" if real else "Q")))
    plain = b"%" + flags + re.sub(rb"\d+\$", b"", width + precision) + length * integer + letter
    text = ctypes.create_string_buffer(MAX_TEXT + 1)
    size = libc.snprintf(text, ctypes.c_size_t(len(text)), plain, *values)
    return ctypes.string_at(text, min(max(size, 0), MAX_TEXT))


def text_of(form: bytes, payload: bytes) -> bytes:
    stored = Cursor(payload)

    def replace(conversion: re.Match[bytes]) -> bytes:
        try:
            return convert(conversion, stored)
        except Broken:
            stored.at = len(payload)
            return conversion[0]
    return CONVERSION.sub(replace, form)[:MAX_TEXT]


def details_of(kind: str, name: Name, payload: bytes) -> Event:
    """The keys that follow from the row alone."""
    if kind in ("message", "begin"):
        fields = fields_of(name.layout, payload)
        described = {"payload": payload.hex()} | ({"fields": fields} if fields else {})
        return described if payload or kind == "message" else {}
    if kind == "text":
        return {"text": shown(text_of(name.text, payload))}
    signed, first, second, third = *struct.unpack("<q", payload[:8].ljust(8)), *struct.unpack(
        "<3Q", payload[:24].ljust(24))
    details: dict[str, Event] = {
        "end": {}, "counter": {"value": signed}, "call-end": {"errno": signed},
        "alloc": {"address": hex(first), "requested_bytes": second, "usable_bytes": third},
        "call-begin": {"wait": {1: "io", 2: "sleep", 3: "lock"}.get(first, "other")},
        "memory": {"heap_bytes": first or None, "rss_bytes": second or None}}
    return details.get(kind, {"id" if kind.startswith("task") else "address": hex(first)})
