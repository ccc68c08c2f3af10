"""How well scores put one class above the rest: the ROC and precision-recall curves."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from headrace.stream.metrics.arrays import Array
from headrace.stream.metrics.metric import ratio

# Bins are even in asinh(logit / 2): narrow in the middle, and still apart at 1e-16 from 0 and 1.
# They are part of the snapshot format.
BINS = 512
REACH = 3.6
LOWER_EDGES = np.append(
    0, 1 / (1 + np.exp(-2 * np.sinh(np.linspace(-REACH, REACH, BINS + 1)[1:-1])))
)


@np.errstate(divide="ignore")
def bin_of(probabilities: Array) -> Array:
    """The bin of each probability.

    >>> bin_of(np.array([0, 1e-9, 0.5, 0.51, 1])).tolist()
    [0, 40, 256, 257, 511]
    """
    p = probabilities.clip(0, 1)
    places = np.arcsinh(np.log(p / (1 - p)) / 2) * (BINS / 2 / REACH) + BINS / 2
    bins: Array = places.clip(0, BINS - 1).astype(np.intp)
    return bins


@dataclass(frozen=True)
class RocCurve:
    """How many negatives and positives have each score, in rising order of score."""

    scores: Array
    negatives: Array
    positives: Array

    @classmethod
    def exact(cls, scores: Array, is_positive: Array) -> Self:
        levels, counts = np.unique(scores, return_counts=True)
        places = levels.searchsorted(np.sort(scores[is_positive]))
        positives = np.bincount(places, minlength=len(levels))
        return cls(levels, counts - positives, positives)

    def at_least(self, thresholds: Array) -> tuple[Array, Array]:
        """The false and the true positives when a score at or above each threshold says yes."""
        places = self.scores.searchsorted(thresholds)
        false, true = self._from_top
        return false[places], true[places]

    def binned(self, edges: Array) -> Self:
        """With each score rounded down to an edge. The first edge is 0."""
        negatives, positives = (-np.diff(counts, append=0) for counts in self.at_least(edges))
        return type(self)(edges, negatives, positives)

    def wins(self) -> float:
        """The pairs in which a positive outscores a negative, a tie counting half."""
        true = self._from_top[1]
        return float((self.negatives * ((true[:-1] + true[1:]) / 2)).sum())

    def roc_auc(self) -> float | None:
        false, true = self._from_top
        return ratio(self.wins(), float(false[0]) * float(true[0]))

    def average_precision(self) -> float | None:
        """The mean, over the positives, of the precision with the threshold at their score."""
        false, true = self._from_top
        precisions = true[:-1] / np.maximum(false + true, 1)[:-1]
        return ratio((self.positives * precisions).sum(), true[0])

    @cached_property
    def _from_top(self) -> Array:
        """The negatives and the positives at or above each score, then above them all."""
        counts = np.zeros((2, len(self.scores) + 1), np.int64)
        counts[:, :-1] = self.negatives, self.positives
        return counts[:, ::-1].cumsum(axis=1)[:, ::-1]
