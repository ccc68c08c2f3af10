"""How far a task's labels reach, wild ones aside."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

# So many labels are taken at their word, and over so many an extreme is forgotten.
FEWEST, MEMORY = 30, 5000


class Extent(Stateful):
    """One faulty reading must not decide which model serves every key.

    A few labels far outside only double the extent. It follows at once when most of them move.
    """

    kept = ("low", "high", "labels")

    def __init__(self) -> None:
        self.low, self.high, self.labels = np.inf, -np.inf, 0

    def clip(self, values: Floats) -> Floats:
        """No further outside the extent than it is wide."""
        if self.labels < FEWEST or (width := self.high - self.low) <= 0:
            return values
        return values.clip(self.low - width, self.high + width)

    def add(self, y: Floats) -> None:
        sane = np.append(self.clip(y), np.median(y))
        low, high, share = float(sane.min()), float(sane.max()), len(y) / MEMORY
        self.low = low if low <= self.low else self.low + share * (low - self.low)
        self.high = high if high >= self.high else self.high + share * (high - self.high)
        self.labels += len(y)
