"""The sections "Stacks" and "Symbols"."""
import re
from typing import NamedTuple

from notation import WORD, Broken, Cursor, before_nul, require

MAX_DEPTH = 256
SPELLING = re.compile(rb"build-id:([0-9a-f]{0,128}):(.*)", re.S)

# For each kind of row that may have a stack, the offset of that word in its payload.
STACK_AT = {9: 8, 10: 8, 12: 8, 13: 24, 16: 8, 19: 8}


class Place(NamedTuple):
    module: bytes
    address: int


class Function(NamedTuple):
    name: bytes
    start: int = 0
    file: bytes = b""
    line: int = 0


CUT = Place(b"", -1)

# Each frame's caller and place, by its id.
Frames = dict[int, tuple[int, Place]]
# The functions at each build id and address.
Symbols = dict[tuple[bytes, int], list[Function]]


def stack_at(frames: Frames, number: int) -> list[Place]:
    """Innermost first, and then CUT if it is cut. It is empty if a frame is missing."""
    stack = []
    while number in frames:
        number, place = frames[number]
        stack.append(place)
    return stack + [CUT] * number if stack and number < 2 else []


def stack_of(kind: int, payload: bytes, frames: Frames) -> list[Place]:
    word = payload[STACK_AT[kind]:][:8] if kind in STACK_AT else b""
    return stack_at(frames, int.from_bytes(word, "little")) if len(word) == 8 else []


def read_frames(table: Cursor) -> Frames:
    count = table.var(2**20)
    place_count, module_count = table.var(count), table.var(4096)
    modules = [table.string(1024) for _ in range(module_count)]
    of_places = [modules[table.var(module_count - 1)] for _ in range(place_count)]
    places = [Place(module, table.var()) for module in of_places]
    codes = {number: table.var(number - 1) for number in range(2, count + 2)}
    frames, indexes, followers, used = Frames(), dict[int, int](), dict[int | None, int](), 0
    depths = dict[int, int]()
    for number, code in codes.items():
        caller, given = code if code < 2 else number - (code - 1), table.var()
        index = (used if given == 0 else followers.get(indexes.get(caller), used) if given == 1
                 else given - 2)
        used += given == 0
        require(index < min(used, place_count))
        followers[indexes.get(caller)] = indexes[number] = index
        frames[number] = caller, places[index]
        depths[number] = depths.get(caller, 0) + 1
        require(depths[number] <= MAX_DEPTH)
    return frames


def read_stack_table(table: bytes) -> Frames:
    try:
        return read_frames(Cursor(table))
    except Broken:
        return {}


def read_symbols(build_id: bytes, body: Cursor, symbols: Symbols) -> None:
    count, texts, taken = body.var(), Cursor(body.string(len(body.data))), list[bytes]()

    def text() -> bytes:
        reference = body.var(len(taken) + 1)
        if reference == 1:
            taken.append(texts.terminated(1024))
        return taken[-max(reference - 1, 1)] if reference else b""

    def function(address: int) -> Function:
        name = text()
        distance = 0 if name else body.var()
        file = text()
        return Function(name, distance and (address - distance + 1) % WORD, file,
                        body.var(2**32 - 1) if file else 0)

    address = 0
    for step in [body.var() for _ in range(count)]:
        address = (address + step) % WORD
        if functions := [function(address) for _ in range(body.var(32))]:
            symbols.setdefault((build_id, address), functions)


def functions_at(place: Place, symbols: Symbols) -> list[Function]:
    spelled = SPELLING.fullmatch(place.module)
    return symbols.get((spelled[1] if spelled else b"", place.address), [Function(b"")])


def names_at(place: Place, symbols: Symbols) -> list[bytes]:
    if place == CUT:
        return [b"(callers unknown)"]
    spelled = SPELLING.fullmatch(place.module)
    path = before_nul(spelled[2]) if spelled else b""
    return [function.name or (b"%s+0x%x" % (path.rpartition(b"/")[2],
                                            function.start or place.address)
                              if path else b"(code in no file)")
            for function in functions_at(place, symbols)]


def function_for(text: bytes, file: bytes, symbols: Symbols) -> Function:
    """What a name stands for. That has no name unless it is code which the symbols name."""
    address = re.search(rb"\+0x([0-9a-f]{1,16})\Z", text)
    return functions_at(Place(file, int(address[1], 16)), symbols)[-1] if address else Function(b"")
