"""Telling one device's fault from a change in the stream."""

import copy
import math
from collections.abc import Collection, Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, Mask
from headrace.stream.features.strays import SPANS
from headrace.stream.health import LATELY
from headrace.stream.stateful import Stateful

# So many labels are taken at their word.
SETTLED = 200
# A key whose wild labels have taken a new value so many times is measuring something.
PATIENCE = 500
# So many faulty labels make a problem.
REPORTED = 5


class Faults(Stateful):
    """A label is faulty if it is far outside the range of all labels, and few other keys' are.

    `changes` has every key that has had a label, with how often its faulty ones took a new value.
    `faulty` has the number and value of the latest label of each key that is faulty now, the idlest
    first. `recent` has the numbers of the last few faulty labels, each with its key and value.
    """

    kept = ("low", "high", "labels", "changes", "faulty", "recent")

    def __init__(self) -> None:
        self.low, self.high, self.labels = math.inf, -math.inf, 0
        self.changes: dict[str, int] = {}
        self.faulty: dict[str, tuple[int, float]] = {}
        self.recent: list[tuple[int, str, float]] = []
        self.left_out = 0  # the keys that a fork lacks

    def run(self, keys: Sequence[str], y: Floats, last: Floats) -> Mask:
        """The rows whose label is faulty, or was predicted from a `last` label that is."""
        faulty, labelled = np.zeros(len(y), bool), (y == y).nonzero()[0]
        if not len(labelled):
            return faulty
        own = y[labelled]
        low, high, before = float(own.min()), float(own.max()), last[labelled]
        ends = np.fmin.reduce(before, initial=low), np.fmax.reduce(before, initial=high)
        present = set(keys if len(own) == len(y) else [keys[row] for row in labelled.tolist()])
        usual = self.labels >= SETTLED and self.low < self.high and not any(map(self._far, ends))
        if usual and self.changes.keys() >= present and present.isdisjoint(self.faulty):
            self.low, self.high = min(self.low, low), max(self.high, high)
            self.labels += len(own)
            return faulty
        for row, label, latest in zip(
            labelled.tolist(), own.tolist(), before.tolist(), strict=True
        ):
            key = keys[row]
            faulty[row] = self._add(key, label) or (self._far(latest) and self._is_one_of_few(key))
        return faulty

    def problems(self) -> list[str]:
        if len(self.recent) < REPORTED or not self._is_recent(self.recent[0][0]):
            return []
        _, key, label = self.recent[-1]
        return [
            f"the key {key!r} has labels such as {label:g}, while all others lie between "
            f"{self.low:g} and {self.high:g}, so they are not learned; mend the device, or list "
            "the value in input.missing"
        ]

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on labels of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.changes = {key: self.changes[key] for key in keys if key in self.changes}
        fork.faulty, fork.left_out = dict(self.faulty), len(self.changes) - len(fork.changes)
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.changes = {key: count for key, count in self.changes.items() if key in keys}
        self.faulty = {key: each for key, each in self.faulty.items() if key in keys}

    def absorb(self, other: Self) -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.changes |= other.changes

    def _far(self, label: float) -> bool:
        reach = SPANS * (self.high - self.low)
        return (
            self.labels >= SETTLED
            and reach > 0
            and (label < self.low - reach or label > self.high + reach)
        )

    def _is_recent(self, number: int) -> bool:
        return self.labels - number < LATELY + 10 * (len(self.changes) + self.left_out)

    def _is_one_of_few(self, key: str) -> bool:
        while self.faulty and not self._is_recent(
            self.faulty[idlest := next(iter(self.faulty))][0]
        ):
            del self.faulty[idlest]
        keys, others = len(self.changes) + self.left_out, len(self.faulty) - (key in self.faulty)
        return (
            keys > 1 and others < max(keys // 4, 1) and self.changes.get(key, PATIENCE) < PATIENCE
        )

    def _add(self, key: str, label: float) -> bool:
        if faulty := self._far(label) and self._is_one_of_few(key):
            self.changes[key] += label != self.faulty.pop(key, (0, math.nan))[1]
            self.faulty[key] = self.labels, label
            self.recent = [*self.recent[1 - REPORTED :], (self.labels, key, label)]
        else:
            self.low, self.high = min(self.low, label), max(self.high, label)
            self.changes.setdefault(key, 0)
            self.faulty.pop(key, None)
        self.labels += 1
        return faulty
