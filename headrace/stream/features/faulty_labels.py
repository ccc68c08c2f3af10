"""Finding the labels that are one device's fault."""

import copy
import math
from collections.abc import Collection, Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, Mask
from headrace.stream.features.ranges import SETTLED, is_wild, widened
from headrace.stream.features.suspects import ADVICE, Suspects
from headrace.stream.stateful import Stateful


class FaultyLabels(Stateful):
    """`low` and `high` bound the sound ones of all `labels`. `known` has the keys that had any."""

    kept = ("low", "high", "labels", "known", "suspects")

    def __init__(self, believed: Container[str] = ()) -> None:
        self.low, self.high, self.labels = math.inf, -math.inf, 0
        self.known: dict[str, None] = {}
        self.suspects = Suspects(believed)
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
        tame = self.labels >= SETTLED and self.low < self.high and not any(map(self._is_wild, ends))
        if (
            tame
            and self.known.keys() >= present
            and not self.suspects.concern(present, self.labels, self._keys)
        ):
            self.low, self.high = min(self.low, low), max(self.high, high)
            self.labels += len(own)
            return faulty
        for row, label, latest in zip(
            labelled.tolist(), own.tolist(), before.tolist(), strict=True
        ):
            faulty[row] = self._add(keys[row], label) or self._is_faulty(keys[row], latest)
        return faulty

    def problems(self) -> list[str]:
        example = self.suspects.example(self.labels, self._keys)
        if not example or not self._is_wild(example[1]):
            return []
        return [
            f"the key {example[0]!r} has labels such as {example[1]:g}, while the usual ones lie "
            f"between {self.low:g} and {self.high:g}, so they are not learned; {ADVICE} "
            "and set scale_by_key in the models"
        ]

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on labels of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.known = {key: None for key in keys if key in self.known}
        fork.suspects, fork.left_out = self.suspects.fork(), len(self.known) - len(fork.known)
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.known = {key: None for key in self.known if key in keys}
        self.suspects.retain(keys)

    def absorb(self, other: Self) -> None:
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)
        self.known |= other.known

    @property
    def _keys(self) -> int:
        return len(self.known) + self.left_out

    def _is_wild(self, label: float) -> bool:
        return is_wild(label, self.low, self.high, float(self.labels))

    def _is_faulty(self, key: str, label: float) -> bool:
        keys, new = self._keys, key not in self.known
        return self._is_wild(label) and self.suspects.blames(key, label, self.labels, keys, new)

    def _add(self, key: str, label: float) -> bool:
        if faulty := self._is_faulty(key, label):
            untried = self.labels < SETTLED or key not in self.known
            self.suspects.add(key, label, self.labels, self._keys, untried)
        else:
            if not self.suspects.watches(key, self.labels, self._keys):
                self.low, self.high = widened(label, self.low, self.high, float(self.labels))
            self.suspects.clear(key)
        self.known[key] = None
        self.labels += 1
        return faulty
