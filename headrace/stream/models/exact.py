"""Closed-form ridge, from running moments."""

import math
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from scipy.linalg.lapack import dgesv

from headrace.stream.columns import Floats
from headrace.stream.features.frame import RAW, SCALED
from headrace.stream.features.scaler import OUTLIER, SETTLED
from headrace.stream.models.adapter import Adapter
from headrace.stream.models.model import INTERCEPT, Context, Rows, weights_explanation
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.stateful import Stateful
from headrace.stream.view import Explanation

# So many labels are taken at their word.
FEWEST = 3
# A wild label widens the labels' range by this share.
WIDENING = 0.3
# An event's numbers and terms, and the names of its one-hot columns that are 1.
Point: TypeAlias = tuple[Floats, list[str]]


class ExactRidge(Adapter):
    """What standardising all the events so far, and then fitting ridge to them, would predict.

    river's exact solver would be fed by a scaler that moves, and never forget the early scales.
    """

    def __init__(self, spec: ModelSpec, l2: float, context: Context) -> None:
        super().__init__(Moments(context.layout.names + context.layout.terms, l2), spec, context)

    def inputs(self, rows: Rows) -> list[Point]:
        layout, numbers = rows.frame.layout, rows.frame.numbers[rows.at]
        values = layout.with_terms(numbers[:, SCALED])
        values[:, : len(layout.names)] = numbers[:, RAW]
        ones = [
            [f"{feature}={text}" for feature, text in zip(layout.categories, texts, strict=True)]
            for texts in rows.frame.categories[rows.at].tolist()
        ]
        return list(zip(values, ones, strict=True))

    def explain(self, context: Context, key: str | None) -> Explanation:
        return weights_explanation(self.estimator.weights())


class Moments(Stateful):
    """The moments are in the features' own units, with the label in column 0."""

    kept = ("columns", "count", "means", "products", "lows", "highs")

    def __init__(self, names: list[str], l2: float) -> None:
        self.l2 = l2
        self.columns = {name: j for j, name in enumerate(names, 1)}
        size = 1 + len(self.columns)
        self.count = 0
        self.means, self.lows, self.highs = np.zeros((3, size))
        self.products = np.zeros((size, size))
        self._weights: Floats | None = None

    def predict_one(self, x: Point) -> float:
        return _predict(self._point(x), self.means, self.lows, self.highs, self._solve())

    def learn_one(self, x: Point, y: float) -> None:
        self._add_columns([name for name in x[1] if name not in self.columns])
        _learn(self._point(x), y, self.count, self.means, self.lows, self.highs, self.products)
        self.count += 1
        self._weights = None

    def weights(self) -> dict[str, float]:
        weights = self._solve() if self.count else np.zeros(len(self.columns))
        intercept = {INTERCEPT: float(self.means[0] - self.means[1:] @ weights)}
        return intercept | dict(zip(self.columns, weights.tolist(), strict=True))

    def restore(self, state: dict[str, Any]) -> None:
        # Learning changes them in place, and two of them may be one array in the state.
        arrays = {name: np.array(state[name]) for name in ("means", "products", "lows", "highs")}
        super().restore(state | arrays)
        self._weights = None

    def _point(self, x: Point) -> Floats:
        (values, ones), point = x, np.zeros(len(self.means))
        point[1 : 1 + len(values)] = values
        for name in ones:
            point[self.columns.get(name, 0)] = 1.0
        return point

    def _solve(self) -> Floats:
        if not self.columns:
            return np.empty(0)
        if self._weights is None:
            gram, moments, scales = _standardised(self.products, self.count, self.l2)
            # numpy's `solve` calls the same routine, after checks that take four times as long.
            *_, solution, failed = dgesv(gram.T, moments, True, True)
            if failed:
                raise ValueError("the features are collinear; raise l2")
            self._weights = scales * solution
        return self._weights

    def _add_columns(self, names: list[str]) -> None:
        """A category's new value, which was 0 in every earlier event."""
        if names:
            self.columns |= {name: j for j, name in enumerate(names, len(self.means))}
            self.means, self.lows, self.highs, self.products = (
                np.pad(each, (0, len(names)))
                for each in (self.means, self.lows, self.highs, self.products)
            )


@njit(cache=True)
def _within(value: float, low: float, high: float, spans: float) -> float:
    reach = spans * (high - low)
    return min(max(value, low - reach), high + reach)


@njit(cache=True)
def _predict(point: Floats, means: Floats, lows: Floats, highs: Floats, weights: Floats) -> float:
    total = 0.0
    for j in range(1, len(point)):
        # A feature that has barely moved has a huge weight, so extrapolation must be bounded.
        total += (_within(point[j], lows[j], highs[j], 1.0) - means[j]) * weights[j - 1]
    return float(means[0] + total)


@njit(cache=True)
def _learn(
    point: Floats, y: float, count: int, means: Floats, lows: Floats, highs: Floats,
    products: Floats,
) -> None:  # fmt: skip
    """Welford's update of the moments of `count` events. Leaves the step in `point`."""
    for j in range(len(point)):
        value = point[j] if j else y
        if count >= (SETTLED if j else FEWEST) and highs[j] > lows[j]:
            # Nothing is ever forgotten, so one wild label would spoil every key's predictions.
            spans = OUTLIER if j else max(SETTLED / count, 1.0) ** 2
            value = _within(value, lows[j], highs[j], spans)
        edge = value
        if not j and value != y and count >= SETTLED:
            # Each of a run of wild labels would otherwise count for twice the one before.
            edge = _within(value, lows[j], highs[j], WIDENING)
        lows[j] = min(lows[j], edge) if count else value
        highs[j] = max(highs[j], edge) if count else value
        point[j] = value - means[j]
        means[j] += point[j] / (count + 1)
    share = 1 - 1 / (count + 1)
    for i in range(len(point)):
        step, row = point[i], products[i]
        for j in range(len(point)):
            row[j] += step * (point[j] * share)


@njit(cache=True)
def _standardised(products: Floats, count: int, l2: float) -> tuple[Floats, Floats, Floats]:
    """Both sides of ridge's equations for standardised features, and what scales each feature."""
    size = len(products) - 1
    gram, moments, scales = np.empty((size, size)), np.empty(size), np.empty(size)
    for j in range(size):
        deviation = math.sqrt(products[j + 1, j + 1] / count)
        scales[j] = 1 / deviation if deviation > 1e-100 else 0.0
        moments[j] = products[0, j + 1] * scales[j]
    for i in range(size):
        scale, row, scaled = scales[i], products[i + 1], gram[i]
        for j in range(size):
            scaled[j] = row[j + 1] * scales[j] * scale
        scaled[i] += l2
    return gram, moments, scales
