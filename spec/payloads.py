"""From a row's payload to the keys of its event: the sections "Rows" and "Text"."""
import ctypes
import json
import math
import re
import struct
from typing import Any

from layouts import fields_of, shown
from notation import Broken, Cursor
from rows import Name

CONVERSION = re.compile(rb"%(?:0*[1-9]\d*\$)?([-+ #0'I]*)(\*(?:\d+\$)?|\d*)(\.\*(?:\d+\$)?|\.\d*|)"
                        rb"(wf?0*(?:8|16|32|64)(?=[diuoxXbBn])|hh|h|ll|l|L|q|j|z|Z|t|)(.?)", re.S)
EXACT_LENGTHS = {8: b"hh", 16: b"h", 32: b"", 64: b"ll"}
LEVELS = {1: "debug", 2: "info", 3: "warn", 4: "error"}
MAX_TEXT = 262144

libc = ctypes.CDLL(None)
Event = dict[str, Any]


def stored_string(stored: Cursor) -> bytes | None:
    size, = stored.fixed("I")
    return None if size == 2**32 - 1 else stored.take(size)


def convert(conversion: re.Match[bytes], stored: Cursor) -> bytes:
    flags, width, precision, length, letter = conversion.groups()
    if length.startswith(b"w"):
        bits = int(length.lstrip(b"wf"))
        length = EXACT_LENGTHS[64 if b"f" in length and bits > 8 else bits]
    integer, real = (bool(letter) and letter in letters for letters in (b"diuoxXbB", b"aAeEfFgG"))
    if (letter in (b"m", b"C", b"S") or (letter in (b"c", b"s") and length.strip(b"h"))
            or (real and length in (b"L", b"ll", b"q"))
            or ((integer or real) and set(flags) & set(b"'I"))):
        return stored_string(stored) or b""
    if not (integer or real or letter in (b"c", b"p", b"s")):
        return {b"%": b"%", b"n": b""}.get(letter, conversion[0])
    values: list[object] = [stored.fixed("i4x")[0] for part in (width, precision) if b"*" in part]
    string = b""
    if letter == b"s":
        # printf would stop at a NUL, so it lays out a stand-in.
        given = stored_string(stored)
        string = given or b""
        values.append(given and b"x" * len(given))
    else:
        values.append((ctypes.c_double if real else ctypes.c_uint64)(
            *stored.fixed("d" if real else "Q")))
    plain = b"%" + flags + re.sub(rb"\d+\$", b"", width + precision) + length * integer + letter
    text = ctypes.create_string_buffer(MAX_TEXT + 1)
    size = libc.snprintf(text, ctypes.c_size_t(len(text)), plain, *values)
    result = ctypes.string_at(text, min(max(size, 0), MAX_TEXT))
    return re.sub(b"x+", lambda run: string[:len(run[0])], result) if string else result


def text_of(form: bytes, payload: bytes) -> bytes:
    stored = Cursor(payload)

    def replace(conversion: re.Match[bytes]) -> bytes:
        try:
            return convert(conversion, stored)
        except Broken:
            stored.at = len(payload)
            return conversion[0]
    return CONVERSION.sub(replace, form)[:MAX_TEXT]


def nearest_integer(real: float) -> int:
    if abs(real) < 2**52:
        return int(real + math.copysign(0.5, real))
    return 0 if math.isnan(real) else int(max(-2**63, min(real, 2**63 - 1)))


def details_of(kind: str, name: Name, payload: bytes) -> Event:
    """The keys that follow from the row alone."""
    if kind in ("message", "begin"):
        fields = fields_of(name.layout, payload)
        described = {"payload": payload.hex()} | ({"fields": fields} if fields else {})
        return described if payload or kind == "message" else {}
    if kind == "end":
        fields = fields_of(name.layout, payload) if payload else None
        return {"fields": fields} if fields else {}
    if kind == "text":
        level = {"level": LEVELS[name.level]} if name.level else {}
        return {"text": shown(text_of(name.text, payload))} | level
    if kind == "late-end":
        duration, = struct.unpack_from("<q", payload)
        return ({"duration_ns": duration if duration >= 0 else None, "crossed": True}
                | details_of("end", name, payload[16:]))
    if kind == "counter" and len(payload) >= 16:
        real, = struct.unpack_from("<d", payload, 8)
        if nearest_integer(real) == struct.unpack_from("<q", payload)[0]:
            return {"value": real if math.isfinite(real) else json.dumps(real)}
    signed, first, second, third = *struct.unpack("<q", payload[:8].ljust(8)), *struct.unpack(
        "<3Q", payload[:24].ljust(24))
    details: dict[str, Event] = {
        "counter": {"value": signed}, "call-end": {"errno": signed}, "sample": {"cpu_ns": signed},
        "alloc": {"address": hex(first), "requested_bytes": second, "usable_bytes": third},
        "call-begin": {"wait": {1: "io", 2: "sleep", 3: "lock"}.get(first, "other")},
        "memory": {"heap_bytes": first or None, "rss_bytes": second or None}}
    start = {"call-begin": 8, "call-end": 16}.get(kind, len(payload))
    if payload[start:] and (fields := fields_of(name.layout, payload[start:])):
        details[kind]["fields"] = fields
    return details.get(kind, {"id" if kind.startswith("task") else "address": hex(first)})
