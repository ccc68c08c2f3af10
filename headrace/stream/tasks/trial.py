"""A challenger against the model that it may replace."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.overlap import Blocks

# A trial is judged on its latest blocks of labels, and ends after enough labels and blocks.
FEWEST = 10
WINDOW = 200
LABELS = 2000
BLOCKS = 20
# A successor is on trial for as long as it takes, so it has many chances of a lucky spell.
PROOF = 4


class Trial(Stateful):
    """If the challenger clearly leads, the two swap places.

    The drift may have been a passing burst. So the original, once it is `displaced`, stays until
    the trial ends, and needs only a slight lead to come back. `column` names the challenger's
    predictions, apart from those of an earlier trial that still wait for labels.

    In a `succession`, the challenger has the columns of an edit and the model has not. That trial
    ends only when the challenger clearly leads, or has long been no worse.
    """

    kept = ("column", "labels", "gains", "displaced", "blocks", "over", "succession")

    def __init__(self, column: str, succession: bool = False) -> None:
        self.column, self.succession = column, succession
        self.labels, self.gains, self.displaced = 0, np.empty(0), False
        self.blocks, self.over = Blocks(), False

    def add(self, gains: Floats, span: int) -> float | None:
        """Take how much lower the challenger's losses were. Gives the mean if they must swap."""
        gains = gains[gains == gains]
        self.labels += len(gains)
        # One spell of luck fills several spans, so a block takes in its neighbours on both sides.
        size = 3 * span - 2
        gains = np.concatenate([self.gains, self.blocks.means(gains, size)])
        window = max(WINDOW // size, FEWEST)
        if self.succession:
            return self._succeed(gains, window, max(LABELS // size, BLOCKS))
        self.over = self.labels >= max(LABELS, BLOCKS * size)
        gains = self.gains = gains[-window:]
        if len(gains) < FEWEST:
            return None
        slight = self.displaced and len(gains) == window
        if (mean := float(gains.mean())) <= (0 if slight else 3 * gains.std() / len(gains) ** 0.5):
            return None
        self.gains, self.displaced = np.empty(0), not self.displaced
        return mean

    def _succeed(self, gains: Floats, window: int, long: int) -> float | None:
        self.gains, latest = gains[-long:], gains[-window:]
        enough = len(latest) >= min(window, BLOCKS)
        if enough and latest.mean() > PROOF * latest.std() / len(latest) ** 0.5:
            gains = latest
        elif len(gains := self.gains) < long or gains.mean() < 0:
            return None
        self.over = True
        return float(gains.mean())
