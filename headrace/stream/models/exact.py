"""Closed-form ridge, from running moments."""

from typing import Any

import numpy as np

from headrace.stream.features.layout import Inputs
from headrace.stream.features.scaler import OUTLIER, SETTLED, Floats
from headrace.stream.models.model import INTERCEPT, Context, Model, weights_explanation
from headrace.stream.pipeline.models import RidgeSpec
from headrace.stream.view import Explanation


class ExactRidge(Model):
    """What standardising all the events so far, and then fitting ridge to them, would predict.

    river's exact solver would be fed by a scaler that moves, and never forget the early scales.
    These moments are in the features' own units, with the label in column 0.
    """

    form = "scaled"
    kept = ("columns", "count", "means", "products", "lows", "highs")

    def __init__(self, spec: RidgeSpec, context: Context) -> None:
        self.l2 = spec.l2
        layout = context.layout
        self.width = layout.width
        self.columns = {name: j for j, name in enumerate([*layout.names, *layout.terms], 1)}
        size = 1 + len(self.columns)
        self.count = 0
        self.means, self.lows, self.highs = np.zeros((3, size))
        self.products = np.zeros((size, size))
        self._weights: Floats | None = None

    def predict(self, x: Inputs) -> float | None:
        if not self.count:
            return None
        # A feature that has barely moved has a huge weight, so extrapolation must be bounded.
        point = self._within(self._point(x), spans=1.0)
        return float(self.means[0] + (point - self.means)[1:] @ self._solve())

    def learn(self, x: Inputs, y: float) -> None:
        if len(x.scaled) > self.width:
            self._add_columns([name for name in x.scaled if name not in self.columns])
        point = self._point(x)
        if self.count >= SETTLED:
            point = np.where(self.highs > self.lows, self._within(point, OUTLIER), point)
        point[0] = y
        self.lows = np.minimum(self.lows, point) if self.count else point
        self.highs = np.maximum(self.highs, point) if self.count else point
        self.count += 1
        step = point - self.means
        self.means = self.means + step / self.count
        self.products += np.multiply.outer(step, step * (1 - 1 / self.count))
        self._weights = None

    def explain(self, context: Context, key: str | None) -> Explanation:
        weights = self._solve() if self.count else np.zeros(len(self.columns))
        intercept = {INTERCEPT: float(self.means[0] - self.means[1:] @ weights)}
        return weights_explanation(
            intercept | dict(zip(self.columns, weights.tolist(), strict=True))
        )

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._weights = None

    def _point(self, x: Inputs) -> Floats:
        point = np.zeros(len(self.means))
        point[1 : 1 + self.width] = np.frombuffer(x.row, count=self.width)
        for name, value in list(x.scaled.items())[self.width :]:
            point[self.columns.get(name, 0)] = value
        return point

    def _within(self, point: Floats, spans: float) -> Floats:
        reach = spans * (self.highs - self.lows)
        return np.minimum(np.maximum(point, self.lows - reach), self.highs + reach)

    def _solve(self) -> Floats:
        if self._weights is None:
            deviations = np.sqrt(self.products.diagonal()[1:] / self.count)
            scales = (deviations > 1e-100) / np.maximum(deviations, 1e-100)
            gram = self.products[1:, 1:] * scales * scales[:, None]
            gram.flat[:: len(gram) + 1] += self.l2
            self._weights = scales * np.linalg.solve(gram, self.products[0, 1:] * scales)
        return self._weights

    def _add_columns(self, names: list[str]) -> None:
        """A category's new value, which was 0 in every earlier event."""
        if names:
            self.columns |= {name: j for j, name in enumerate(names, len(self.means))}
            self.means, self.lows, self.highs, self.products = (
                np.pad(each, (0, len(names)))
                for each in (self.means, self.lows, self.highs, self.products)
            )
