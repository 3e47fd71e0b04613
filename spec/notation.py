"""The sections "Notation" and "Planes"."""
import struct
from dataclasses import dataclass
from typing import Any

MAX_TIME, WORD = 2**60, 2**64


class Broken(Exception):
    """The bytes break a rule."""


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


def unzigzag(value: int) -> int:
    return value >> 1 ^ -(value & 1)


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
        return unzigzag(self.var())

    def string(self, limit: int) -> bytes:
        return self.take(self.var(limit))

    def text(self, limit: int) -> bytes:
        text = self.string(limit)
        require(0 not in text)
        return text

    def terminated(self, limit: int) -> bytes:
        size = self.data.find(0, self.at) - self.at
        require(0 <= size <= limit)
        return self.take(size + 1)[:-1]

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
