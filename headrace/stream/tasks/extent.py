"""How far a task's labels reach, wild ones aside."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

# So many labels are taken at their word, and over so many an extreme is forgotten.
FEWEST, MEMORY = 30, 5000


class Extent(Stateful):
    """One faulty reading must not decide which model serves every key.

    A few labels far outside only double the extent. It follows at once when many of them move.
    """

    kept = ("low", "high", "labels")

    def __init__(self) -> None:
        self.low, self.high, self.labels = np.inf, -np.inf, 0

    def limits(self, y: Floats) -> tuple[float, float]:
        """As far outside the extent as it is wide, once it holds the bulk of these new labels."""
        if self.labels < FEWEST or self.high <= self.low:
            return -np.inf, np.inf
        ordered, strays = np.sort(y), min(len(y) // 8 + 1, len(y) // 2)
        low, high = min(self.low, ordered[strays]), max(self.high, ordered[-1 - strays])
        return 2 * low - high, 2 * high - low

    def add(self, y: Floats) -> None:
        sane = y.clip(*self.limits(y))
        low, high, share = float(sane.min()), float(sane.max()), len(y) / MEMORY
        self.low = low if low <= self.low else self.low + share * (low - self.low)
        self.high = high if high >= self.high else self.high + share * (high - self.high)
        self.labels += len(y)
