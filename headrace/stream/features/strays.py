"""Keeping one key's faulty labels out of the columns that all keys' models share."""

import math
from collections.abc import Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, Mask, floats
from headrace.stream.features.ranges import SPANS, widened
from headrace.stream.stateful import Stateful

# After so many labels, one that is far outside their range is a stray.
SETTLED = 30
# A key that strays so many times in a row has moved, unless its labels are known to be faulty.
PATIENCE = 10


class Strays(Stateful):
    """A label far outside the range of all keys' labels counts as the nearer end of that range.

    It would otherwise stay in its key's means for hundreds of events, and so widen the scale of
    those columns that they said nothing of any key. `keys` has those whose latest label is a stray:
    how many they have had in a row, and what stands in for it.
    """

    kept = ("low", "high", "labels", "keys")

    def __init__(self) -> None:
        self.low, self.high, self.labels = math.inf, -math.inf, 0
        self.keys: dict[str, tuple[int, float]] = {}

    def run(
        self, keys: Sequence[str], y: Floats, last: Floats, own: bool, faulty: Mask
    ) -> tuple[Floats, Floats]:
        """Each row's label and its key's `last`, without strays. That may be the row's `own`."""
        low = float(np.fmin.reduce(y, initial=self.low))
        high = float(np.fmax.reduce(y, initial=self.high))
        usual = self.labels >= SETTLED and self._near(low) and self._near(high)
        if usual and not faulty.any() and self.keys.keys().isdisjoint(keys):
            self.low, self.high = low, high
            return y, last
        labels, lasts = y.tolist(), last.tolist()
        for row, key in enumerate(keys):
            stray = self.keys.get(key)
            if labels[row] == labels[row]:
                labels[row] = self._add(key, labels[row], faulty[row])
            if stray := self.keys.get(key) if own else stray:
                lasts[row] = stray[1]
        return floats(labels), floats(lasts)

    def fork(self, keys: Container[str]) -> Self:
        fork = type(self)()
        fork.restore(self.state())
        fork.retain(keys)
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.keys = {key: each for key, each in self.keys.items() if key in keys}

    def absorb(self, other: Self) -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.keys |= other.keys

    def _near(self, label: float) -> bool:
        reach = SPANS * (self.high - self.low)
        return self.low - reach <= label <= self.high + reach

    def _add(self, key: str, label: float, faulty: bool) -> float:
        count, _ = self.keys.pop(key, (0, 0.0))
        strays = self.labels >= SETTLED and count < PATIENCE and not self._near(label)
        if (faulty or strays) and self.high > self.low:
            label = min(max(label, self.low), self.high)
            self.keys[key] = count + 1, label
        self.low, self.high = widened(label, self.low, self.high, float(self.labels))
        self.labels = min(self.labels + 1, SETTLED)
        return label
