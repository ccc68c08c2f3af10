"""The least and the greatest that a target can be, as far as its labels show."""

import math

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

VISITS = 10


class Floor(Stateful):
    """The `least` label is a bound once it has been come back to often, as a closed valve's is.

    Until then the bound is the nearest of some `round` numbers that no label has passed.
    """

    kept = ("least", "visits")

    def __init__(self, *round_: float) -> None:
        self.round = round_
        self.least, self.visits = math.inf, 0

    @property
    def value(self) -> float:
        if self.visits >= VISITS:
            return self.least
        return max(
            (each for each in self.round if each <= self.least < math.inf), default=-math.inf
        )

    def add(self, labels: Floats) -> None:
        if (least := float(labels.min())) < self.least:
            self.least, self.visits = least, 0
        there = labels == self.least
        self.visits += int(np.count_nonzero(there[1:] & ~there[:-1]))


class Bounds(Stateful):
    """An amount is not negative, and a share not above 1 or 100. A ceiling is a floor, mirrored."""

    kept = ("floor", "ceiling")

    def __init__(self) -> None:
        self.floor, self.ceiling = Floor(0.0), Floor(0.0, -1.0, -100.0)

    def add(self, labels: Floats) -> None:
        self.floor.add(labels)
        self.ceiling.add(-labels)

    def clip(self, values: Floats) -> Floats:
        return np.minimum(np.maximum(values, self.floor.value), 0 - self.ceiling.value)
