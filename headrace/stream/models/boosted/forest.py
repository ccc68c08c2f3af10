"""Boosted trees as arrays, whose leaves go on learning."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Floats, Mask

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
        return _run(self.start.extend(x), y, y == y, rate, haste, *self[1:])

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


@njit(cache=True, nogil=True, inline="always")
def leaf(nodes: Array, thresholds: Floats, tree: int, x: Floats, row: int) -> int:
    node = 0
    while nodes[tree, node, LEFT] > 0:
        beyond = x[row, nodes[tree, node, COLUMN]] > thresholds[tree, node]
        node = nodes[tree, node, LEFT + beyond]
    return node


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
    x: Floats, y: Floats, learns: Mask, rate: float, haste: float, nodes: Array,
    thresholds: Floats, values: Floats, rates: Floats, reach: float, stretch: Floats, shift: Floats,
) -> Floats:  # fmt: skip
    trees, _, width = values.shape
    said, leaves = x[:, -width:].copy(), np.empty(trees, np.int64)
    for row in range(len(x)):
        for tree in range(trees):
            leaves[tree] = leaf(nodes, thresholds, tree, x, row)
        for k in range(width):
            for tree in range(trees):
                said[row, k] += values[tree, leaves[tree], k]
        if reach:
            said[row, 0] += shift[0]
        else:
            soften(said, row, said)
        for k in range(width if learns[row] else 0):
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
