"""Keeping one device's faulty readings out of the features that all devices share."""

import copy
import math
from collections.abc import Container, Sequence
from typing import Any, Self

import numpy as np
from msgspec.structs import replace
from numba import njit

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats, Mask
from headrace.stream.features.ranges import SETTLED, is_wild, widened
from headrace.stream.features.suspects import ADVICE, REPORTED, Suspects
from headrace.stream.keys import Keys
from headrace.stream.stateful import Stateful


class FaultyValues(Stateful):
    """A key's first faulty values count as the nearer end of the range, and the rest as missing.

    One such value may be a true extreme, which models should see as one. `ranges` has for each
    field the lowest and the highest of its sound values, and their count. `now` is a serial.
    """

    def __init__(self, names: Sequence[str], keys: Keys, believed: Container[str]) -> None:
        self._believed = believed
        self.names, self._keys, self.now = list(names), keys, 0
        self.ranges = np.tile([math.inf, -math.inf, 0], (len(names), 1))
        self.suspects: dict[str, Suspects] = {}

    def run(self, events: Batch, first: int) -> Batch:
        """The events with their faulty values replaced. The fields are their first numbers."""
        doubtful, self.now = np.zeros(len(self.names), bool), first + len(events)
        for name, suspects in self.suspects.items():
            doubtful[self.names.index(name)] = suspects.concern(
                events.keys, first, len(self._keys.known)
            )
        if not _widen(self.ranges, np.ascontiguousarray(events.numbers), doubtful):
            return events
        numbers, crowds = events.numbers.copy(), self._keys.crowds(events.keys, first)
        for j in doubtful.nonzero()[0].tolist():
            numbers[:, j] = self._mended(j, events.keys, crowds, numbers[:, j].tolist(), first)
        return replace(events, numbers=numbers)

    def _mended(
        self, j: int, keys: list[str], crowds: list[int], values: list[float], first: int
    ) -> list[float]:
        suspects = self.suspects.setdefault(self.names[j], Suspects(self._believed))
        low, high, count = self.ranges[j].tolist()
        for row, (key, crowd, value) in enumerate(zip(keys, crowds, values, strict=True)):
            serial = first + row
            new = not self._keys.knew(key, serial)
            if is_wild(value, low, high, count) and suspects.blames(key, value, serial, crowd, new):
                lasting = suspects.add(key, value, serial, crowd, new or count < SETTLED) > REPORTED
                values[row] = math.nan if lasting else min(max(value, low), high)
            elif value == value:
                if not suspects.watches(key, serial, crowd):
                    low, high = widened(value, low, high, count)
                count += 1
                suspects.clear(key)
        self.ranges[j] = low, high, count
        return values

    def problems(self) -> list[str]:
        return [
            f"the key {example[0]!r} has values of {name!r} such as {example[1]:g}, while the "
            f"usual ones lie between {low:g} and {high:g}, so models do not see them; {ADVICE}"
            for name, (low, high, count) in zip(self.names, self.ranges.tolist(), strict=True)
            if name in self.suspects
            and (example := self.suspects[name].example(self.now, len(self._keys.known)))
            and is_wild(example[1], low, high, count)
        ]

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork.ranges = self.ranges.copy()
        fork.suspects = {name: each.fork() for name, each in self.suspects.items()}
        return fork

    def retain(self, keys: Container[str]) -> None:
        for each in self.suspects.values():
            each.retain(keys)

    def absorb(self, other: "FaultyValues") -> None:
        """What was sound in the other shard is sound here."""
        self.ranges[:, 0] = np.minimum(self.ranges[:, 0], other.ranges[:, 0])
        self.ranges[:, 1:] = np.maximum(self.ranges[:, 1:], other.ranges[:, 1:])

    def state(self) -> dict[str, Any]:
        suspects = {name: each.state() for name, each in self.suspects.items()}
        ranges = dict(zip(self.names, self.ranges.tolist(), strict=True))
        return {"now": self.now, "ranges": ranges, "suspects": suspects}

    def restore(self, state: dict[str, Any]) -> None:
        self.now = state["now"]
        for j, name in enumerate(self.names):
            self.ranges[j] = state["ranges"].get(name, self.ranges[j])
            if name in state["suspects"]:
                self.suspects[name] = Suspects(self._believed)
                self.suspects[name].restore(state["suspects"][name])


@njit(cache=True)
def _widen(ranges: Floats, values: Floats, doubtful: Mask) -> bool:
    """Let each range hold its column, unless that is `doubtful`. A wild value makes it so."""
    for j in range(len(ranges)):
        low, high, count = ranges[j]
        for value in values[:, j]:
            doubtful[j] |= is_wild(value, low, high, count)
            if value == value:
                (low, high), count = widened(value, low, high, count), count + 1
        if not doubtful[j]:
            ranges[j, 0], ranges[j, 1], ranges[j, 2] = low, high, count
    return bool(doubtful.any())
