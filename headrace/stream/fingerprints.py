"""Remembering many rows in eight bytes each."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np
from numba import njit

from headrace.stream.columns import Array, Integers, Mask
from headrace.stream.stateful import Stateful

FNV_BASIS, FNV_PRIME = 0xCBF29CE484222325 - 2**64, 0x100000001B3

_pack = msgspec.msgpack.Encoder(enc_hook=repr).encode


def fingerprints(rows: Iterable[tuple[Any, ...]]) -> Integers:
    """A hash of each row, which is the same on every machine."""
    packed = list(map(_packed, rows))
    ends = np.fromiter(map(len, packed), np.int64, len(packed)).cumsum()
    return _hash(np.frombuffer(b"".join(packed), np.uint8), ends)


class Fingerprints(Stateful):
    """The last `size` distinct ones, of the `count` that have been added.

    They are numbered from 1, and lie in a ring. Each bucket chains its numbers, newest first, so a
    search ends at the first that has left the ring, and nothing need be deleted.
    """

    def __init__(self, size: int) -> None:
        self.count = 0
        self._ring, self._heads, self._links = np.zeros((3, size), np.int64)

    def add(self, values: Integers) -> Mask:
        """Which are new."""
        new, self.count = _add(self._ring, self._heads, self._links, self.count, values)
        return new

    def state(self) -> dict[str, Any]:
        numbers = np.arange(max(self.count - len(self._ring), 0), self.count) + 1
        return {"values": self._ring[numbers % len(self._ring)], "count": self.count}

    def restore(self, state: dict[str, Any]) -> None:
        self.count, self._heads[:] = state["count"] - len(state["values"]), 0
        if state["count"]:
            self.add(state["values"].copy())


def _packed(row: tuple[Any, ...]) -> bytes:
    try:
        return _pack(row)
    except (OverflowError, ValueError, RecursionError):  # A row from Python may hold anything.
        return ascii(row).encode()


@njit(cache=True)
def _hash(data: Array, ends: Integers) -> Integers:
    """FNV-1a, with its weak low bits mixed with the high ones."""
    hashes, start = np.empty(len(ends), np.int64), 0
    for row, end in enumerate(ends):
        value = FNV_BASIS
        for place in range(start, end):
            value = (value ^ np.int64(data[place])) * FNV_PRIME  # type: ignore[assignment]
        hashes[row], start = value ^ (value >> 32 & 0xFFFFFFFF), end
    return hashes


@njit(cache=True)
def _add(
    ring: Integers, heads: Integers, links: Integers, count: int, values: Integers
) -> tuple[Mask, int]:
    size, new = len(ring), np.zeros(len(values), np.bool_)
    for row, value in enumerate(values):
        number, gone = heads[value % size], max(count - size, 0)
        while number > gone and ring[number % size] != value:
            number = links[number % size]
        if number <= gone:
            new[row], count = True, count + 1
            ring[count % size], links[count % size] = value, heads[value % size]
            heads[value % size] = count
    return new, count
