"""The records inside a Kafka batch, a list at a time and without an object for each field.

A record is its length, an unused byte, its timestamp and offset less the batch's, its key and its
value each after a length (-1 for null), and its headers. Every number is a zigzag varint.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import repeat
from typing import TypeAlias

import numpy as np
from kafka.record.util import encode_varint
from numba import njit
from numpy.typing import NDArray

from headrace.stream.records import Record, Source
from headrace.stream.transport.kafka.interface import Message

Integers: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]

_FEWEST_BYTES = 6
_MOST_FRAMING = 25


def unpack(
    data: bytes, source: Source, partition: int, base_offset: int, base_timestamp: int
) -> list[Record]:
    """Raises IndexError if the data ends inside a record."""
    found = np.empty((6, len(data) // _FEWEST_BYTES + 1), np.int64)
    count = _scan(np.frombuffer(data, np.uint8), base_offset, base_timestamp, found)
    offsets, timestamps, *bounds = found[:, :count].tolist()
    keys, values = (
        [data[start:end] if start <= end else None for start, end in zip(*pair, strict=True)]
        for pair in (bounds[:2], bounds[2:])
    )
    stamps = [None if timestamp < 0 else timestamp for timestamp in timestamps]
    return list(map(Record, values, repeat(source), repeat(partition), offsets, keys, stamps))


def pack(messages: Iterable[Message], limit: int) -> Iterator[tuple[int, bytes]]:
    """The count and bytes of each batch. Only one that holds a single record passes `limit`."""
    parts: list[bytes] = []
    count = size = 0
    for key, value in messages:
        lengths = (-1 if key is None else len(key), -1 if value is None else len(value))
        size += (most := lengths[0] + lengths[1] + _MOST_FRAMING)
        if size > limit and count:
            yield count, b"".join(parts)
            parts, count, size = [], 0, most
        offset = _varint(count)
        head, before_key, before_value = _framing(len(offset), *lengths)
        parts += (head, offset, before_key, key or b"", before_value, value or b"", b"\0")
        count += 1
    if count:
        yield count, b"".join(parts)


@lru_cache(maxsize=1 << 12)
def _framing(offset_bytes: int, key: int, value: int) -> tuple[bytes, bytes, bytes]:
    """What goes before the offset, the key and the value, where those have these lengths."""
    before_key, before_value = _varint(key), _varint(value)
    length = 3 + offset_bytes + len(before_key + before_value) + max(key, 0) + max(value, 0)
    return _varint(length) + b"\0\0", before_key, before_value


@lru_cache(maxsize=1 << 14)
def _varint(number: int) -> bytes:
    encoded = bytearray()
    encode_varint(number, encoded.append)
    return bytes(encoded)


@njit(cache=True, boundscheck=True)
def _scan(data: Bytes, base_offset: int, base_timestamp: int, found: Integers) -> int:
    """Find each record's offset and timestamp, and where its key and its value start and end."""
    at = count = 0
    while at < len(data):
        length, at = _read(data, at)
        end = at + length
        timestamp, at = _read(data, at + 1)
        offset, at = _read(data, at)
        found[0, count], found[1, count] = base_offset + offset, base_timestamp + timestamp
        for row in (2, 4):
            length, at = _read(data, at)
            if length > len(data):
                raise IndexError("a key or a value is longer than its batch")
            found[row, count], found[row + 1, count] = at, at + max(length, -1)
            at += max(length, 0)
        if not at < end <= len(data):
            raise IndexError("a record is longer than it says, or than its batch")
        at, count = end, count + 1
    return count


@njit(cache=True, boundscheck=True)
def _read(data: Bytes, at: int) -> tuple[int, int]:
    number = 0
    for shift in range(0, 63, 7):
        number |= (int(data[at]) & 127) << shift
        at += 1
        if data[at - 1] < 128:
            return (number >> 1) ^ -(number & 1), at
    raise IndexError("a number has no end")
