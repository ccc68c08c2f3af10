"""Predicting a number, with an adaptive conformal interval."""

import math
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Floats, fitted, floats
from headrace.stream.events.values import Values
from headrace.stream.metrics.arrays import Arrays
from headrace.stream.pipeline.schema import Limits
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer
from headrace.stream.tasks.objective import DECISION, INTERVAL, LABEL, LARGEST, Objective

RESIDUALS = 500
# How far one miss moves the quantile (Gibbs and Candès's γ).
STEP = 0.005


class Regression(Objective):
    kept = ("residuals", "correction", "radius")
    family, method, label, scaled = "regression", "predict_one", float, True

    def __init__(self, task: str, spec: TaskSpec, limits: Limits) -> None:
        super().__init__(task, spec, limits)
        self.coverage = spec.interval
        self.residuals = np.empty(0)
        self.correction = 0.0
        self.radius: float | None = None

    @staticmethod
    def reader(spec: TaskSpec, values: Values) -> Callable[[Any], float | None]:
        return values.amount

    def encode(self, targets: Sequence[Any]) -> Floats:
        return floats(targets)

    def history(self, y: Floats) -> Floats:
        return y[:, None]

    def certain(self, y: Floats) -> Floats:
        return y[:, None]

    def table(self, answers: list[Any]) -> tuple[Floats, list[tuple[int, str]]]:
        absurd = [
            (row, f"ValueError: the model predicted {value}")
            for row, value in enumerate(answers)
            if value is not None and not -LARGEST < value < LARGEST
        ]
        predictions = floats(answers)[:, None]
        for row, _ in absurd:
            predictions[row] = np.nan
        return predictions, absurd

    def decide(self, served: Floats) -> Columns:
        columns = {DECISION: served[:, 0]}
        if self.coverage:
            radius = np.nan if self.radius is None else self.radius
            columns[INTERVAL] = served + np.array([-radius, radius])
        return columns

    def answers(self, predictions: Columns, models: list[str | None]) -> list[Answer]:
        given = self.coverage and self.radius is not None
        intervals: Any = map(tuple, predictions[INTERVAL].tolist()) if given else repeat(None)
        return list(map(Answer, predictions[DECISION].tolist(), models, repeat(None), intervals))

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return np.abs(predictions[..., 0] - y)

    def errors(self, outcomes: Columns) -> Floats:
        return np.abs(outcomes[LABEL] - outcomes[DECISION])  # type: ignore[no-any-return]

    def review(self, outcomes: Columns) -> None:
        """The radius is a quantile of recent errors; each miss raises it, each hit lowers it."""
        if not self.coverage:
            return
        self.residuals = np.concatenate([self.residuals, self.errors(outcomes)])[-RESIDUALS:]
        y, (low, high) = outcomes[LABEL], fitted(outcomes, INTERVAL, (2,)).T
        given, hits = np.count_nonzero(low == low), np.count_nonzero((low <= y) & (y <= high))
        self.correction += STEP * float(self.coverage * given - hits)
        self.correction = min(max(self.correction, -self.coverage), 1.1 - self.coverage)
        count = len(self.residuals)
        if self.coverage * (count + 1) <= count or count == RESIDUALS:
            rank = min(max(math.ceil((self.coverage + self.correction) * (count + 1)), 1), count)
            self.radius = float(np.partition(self.residuals, rank - 1)[rank - 1])

    def measure(self, outcomes: Columns, models: Sequence[str]) -> Arrays:
        return {
            "labels": outcomes[LABEL],
            "predictions": np.vstack([outcomes[DECISION], self.stack(outcomes, models)[..., 0]]),
            "intervals": fitted(outcomes, INTERVAL, (2,)).T,
        }
