"""The probability from which a binary task answers with its positive class."""

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.stateful import Stateful

ENOUGH = 10
# The best cut is noisy with few positives, so it looks back further than the metrics do.
WINDOWS = 5
# The cut for F1 is at least so many times the positive share, or else the probability `RARE`.
LIFT, RARE = 2, 0.1


class Threshold(Stateful):
    """Fixed, or the cut that would have given the best F1 or profit on recent labels."""

    kept = ("recent", "best")

    def __init__(self, spec: TaskSpec) -> None:
        self.goal = spec.threshold
        self.alarm, self.miss = spec.costs.regrets if spec.costs else (1.0, 1.0)
        self.window = WINDOWS * spec.window
        self.recent = np.empty((0, 2))
        self.best: float | None = None
        self.prior = self.goal if isinstance(self.goal, float) else 0.5
        if self.goal == "profit":
            # Where the two decisions cost the same, if probabilities are calibrated.
            self.prior = self.alarm / (self.alarm + self.miss)

    @property
    def adaptive(self) -> bool:
        return isinstance(self.goal, str)

    @property
    def value(self) -> float:
        return self.best if self.best is not None and self.adaptive else self.prior

    def review(self, scores: Floats, positives: Floats) -> None:
        latest = np.column_stack([scores, positives])
        self.recent = np.concatenate([self.recent, latest])[-self.window :]
        scores, positives = self.recent[np.argsort(-self.recent[:, 0])].T
        total = positives.sum()
        if min(total, len(scores) - total) < ENOUGH:
            return
        # A cut lies between two different scores, or beyond them all.
        edges = np.concatenate([[1.0], scores, [0.0]])
        called = np.flatnonzero(edges[:-1] > edges[1:])
        hits = np.concatenate([[0], np.cumsum(positives)])[called]
        if self.goal == "f1":
            merit = 2 * hits / (called + total)
        else:
            merit = self.miss * hits - self.alarm * (called - hits)
        cut = called[np.argmax(merit)]
        self.best = float(edges[cut] + edges[cut + 1]) / 2
        if self.goal == "f1":
            # A cut near a rare class's own share comes of a champion that told nothing, and would
            # have its successor raise an alarm every time.
            self.best = max(self.best, min(LIFT * float(total) / len(scores), RARE))
