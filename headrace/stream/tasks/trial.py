"""A challenger against the model that it may replace."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

# A trial is judged on its latest labels, and ends after a limited number.
FEWEST = 10
WINDOW = 200
LABELS = 2000


class Trial(Stateful):
    """If the challenger clearly leads, the two swap places.

    The drift may have been a passing burst. So the original, once it is `displaced`, stays until
    the trial ends, and needs only a slight lead to come back. `column` names the challenger's
    predictions, apart from those of an earlier trial that still wait for labels.
    """

    kept = ("column", "labels", "gains", "displaced")

    def __init__(self, column: str) -> None:
        self.column = column
        self.labels, self.gains, self.displaced = 0, np.empty(0), False

    @property
    def over(self) -> bool:
        return self.labels >= LABELS

    def add(self, gains: Floats) -> float | None:
        """Take how much lower the challenger's losses were. Gives the mean if they must swap."""
        gains = gains[gains == gains]
        self.labels += len(gains)
        gains = self.gains = np.concatenate([self.gains, gains])[-WINDOW:]
        if len(gains) < FEWEST:
            return None
        slight = self.displaced and len(gains) == WINDOW
        if (mean := float(gains.mean())) <= (0 if slight else 3 * gains.std() / len(gains) ** 0.5):
            return None
        self.gains, self.displaced = np.empty(0), not self.displaced
        return mean
