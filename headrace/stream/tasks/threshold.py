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
    """Fixed, set by the costs, or the cut that would have given the best F1 on recent labels."""

    kept = ("recent", "best")

    def __init__(self, spec: TaskSpec) -> None:
        self.adaptive = spec.threshold == "f1"
        self.window = WINDOWS * spec.window
        self.recent = np.empty((0, 2))
        self.best: float | None = None
        self.prior = spec.threshold if isinstance(spec.threshold, float) else 0.5
        if spec.threshold == "profit" and spec.costs:
            # Probabilities are calibrated, so here both decisions cost the same. A cut fitted to
            # the few recent positives costs more.
            alarm, miss = spec.costs.regrets
            self.prior = alarm / (alarm + miss)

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
        cut = called[np.argmax(hits / (called + total))]
        # A cut near a rare class's own share comes of a champion that told nothing, and would have
        # its successor raise an alarm every time.
        least = min(LIFT * float(total) / len(scores), RARE)
        self.best = max(float(edges[cut] + edges[cut + 1]) / 2, least)
