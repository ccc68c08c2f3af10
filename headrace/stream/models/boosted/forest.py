"""Boosted trees as arrays, whose leaves go on learning."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Floats

COLUMN, LEFT, RIGHT = range(3)


class Start(NamedTuple):
    """The linear model that the trees correct. It has a score for a number, or for each class.

    The last columns are category codes, and `effects` has a number for each code. A column counts
    between its `lows` and `highs`. The last of the `weights` is the intercept.
    """

    effects: Floats
    lows: Floats
    highs: Floats
    weights: Floats

    def extend(self, x: Array) -> Floats:
        """What the trees read: the columns, with effects for codes, and then the scores."""
        return _extend(x, *self)


class Forest(NamedTuple):
    """`nodes`, `thresholds`, `values` and `rates` are trees × nodes. A leaf's `LEFT` is negative.

    A regression's error counts up to `reach`, times a `stretch` that grows while most errors are
    larger, as they are after a drift. The `shift` of all predictions then moves too. A
    classification has a `reach` of 0.
    """

    start: Start
    nodes: Array
    thresholds: Floats
    values: Floats
    rates: Floats
    reach: float
    stretch: Floats
    shift: Floats

    @property
    def width(self) -> int:
        return int(self.values.shape[2])

    def run(self, x: Array, y: Floats, rate: float, haste: float) -> Floats:
        """Predict each row, and then move its leaves towards its label, unless that is NaN.

        A large error multiplies the stretch by `haste`, and a small one divides it.
        """
        return _run(x, y, rate, haste, self.start[:], *self[1:])

    def copy(self) -> "Forest":
        """One that learns apart from this."""
        values, stretch, shift = self.values.copy(), self.stretch.copy(), self.shift.copy()
        return self._replace(values=values, stretch=stretch, shift=shift)

    def widened(self, width: int, labels: int) -> "Forest":
        """With further classes, each taken to be as rare as one of these labels."""
        more = (0, width - self.width)
        weights = np.pad(self.start.weights, [(0, 0), more])
        weights[-1, self.width :] = -math.log(labels)
        values = np.pad(self.values, [(0, 0), (0, 0), more])
        return self._replace(start=self.start._replace(weights=weights), values=values)


@njit(cache=True, nogil=True)
def leaves_of(nodes: Array, thresholds: Floats, x: Floats) -> Array:
    """Trees × rows: the leaf that each row falls in.

    All rows take a step before any takes the next. The processor can then overlap the steps, and
    has no branch to guess. Unsigned indices spare it the checks for negative ones.
    """
    leaves, moving = np.zeros((len(nodes), len(x)), np.uint32), np.empty(len(x), np.uint32)
    for tree in range(len(nodes)):
        own, edges, at = nodes[tree], thresholds[tree], leaves[tree]
        count = len(x) if own[0, LEFT] > 0 else 0
        for row in range(count):
            moving[row] = row
        while count:
            left = np.uint64(0)
            for i in range(count):
                row = moving[i]
                node = at[row]
                beyond = x[row, np.uint32(own[node, COLUMN])] > edges[node]
                at[row] = child = np.uint32(own[node, np.uint32(LEFT + beyond)])
                moving[left] = row
                left += np.uint64(own[child, LEFT] > 0)
            count = np.int64(left)  # type: ignore[assignment]
    return leaves


@njit(cache=True, nogil=True, inline="always")
def soften(scores: Floats, row: int, chances: Floats) -> None:
    """Softmax."""
    highest, total = scores[row, 0], 0.0
    for k in range(scores.shape[1]):
        highest = max(highest, scores[row, k])
    for k in range(scores.shape[1]):
        chances[row, k] = math.exp(scores[row, k] - highest)
        total += chances[row, k]
    for k in range(scores.shape[1]):
        chances[row, k] /= total


@njit(cache=True, nogil=True)
def _extend(x: Array, effects: Floats, lows: Floats, highs: Floats, weights: Floats) -> Floats:
    columns, width = x.shape[1], weights.shape[1]
    numbers, wide = columns - len(effects), np.empty((len(x), columns + width))
    for row in range(len(x)):
        for k in range(width):
            wide[row, columns + k] = weights[columns, k]
        for j in range(columns):
            value = float(x[row, j])
            if j >= numbers:
                value = effects[j - numbers, int(value)] if value < effects.shape[1] else 0.0
            wide[row, j] = value
            for k in range(width):
                wide[row, columns + k] += min(max(value, lows[j]), highs[j]) * weights[j, k]
    return wide


@njit(cache=True)
def _run(
    x: Array, y: Floats, rate: float, haste: float, start: tuple[Floats, ...], nodes: Array,
    thresholds: Floats, values: Floats, rates: Floats, reach: float, stretch: Floats, shift: Floats,
) -> Floats:  # fmt: skip
    """Keeps the GIL: to get it back from a refit would take longer than a run does."""
    trees, _, width = values.shape
    wide = _extend(x, *start)
    said, reached = wide[:, -width:].copy(), leaves_of(nodes, thresholds, wide)
    for row in range(len(x)):
        leaves = reached[:, row]
        for k in range(width):
            for tree in range(trees):
                said[row, k] += values[tree, leaves[tree], k]
        if reach:
            said[row, 0] += shift[0]
        else:
            soften(said, row, said)
        for k in range(width if y[row] == y[row] else 0):
            if reach:
                error, limit = y[row] - said[row, k], reach * stretch[0]
                step = min(max(error, -limit), limit)
                stretch[0] = max(stretch[0] * (1 / haste if step == error else haste), 1.0)
                shift[0] += rate * step * (1 - 1 / stretch[0]) / 4
            else:
                # Near even odds, a score moves twice as far as the probability that it gives.
                step = 2 * ((y[row] == k) - said[row, k])
            for tree in range(trees):
                values[tree, leaves[tree], k] += rate * step * rates[tree, leaves[tree]]
    return said
