"""Noticing that what is served has long been worse than the baseline."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

WORSE = 1.1
WINDOWS = 3


class Regret(Stateful):
    """Fading means of both losses, and for how many `labels` the served one has been the worse."""

    kept = ("served", "baseline", "labels")

    def __init__(self, window: int) -> None:
        self.window = window
        self.served = self.baseline = 0.0
        self.labels = 0

    def add(self, served: Floats, baseline: Floats) -> None:
        both = np.isfinite(served + baseline)
        count = int(np.count_nonzero(both))
        memory = max(self.window / 2, count)
        self.served += (float(served[both].sum()) - count * self.served) / memory
        self.baseline += (float(baseline[both].sum()) - count * self.baseline) / memory
        self.labels = self.labels + count if self.served > WORSE * self.baseline + 1e-9 else 0

    def lasting(self) -> float | None:
        """The ratio of the losses, once the served one has been the worse for long."""
        return self.served / (self.baseline + 1e-9) if self.labels > WINDOWS * self.window else None
