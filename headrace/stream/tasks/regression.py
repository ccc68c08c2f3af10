"""Predicting a number, with an adaptive conformal interval."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.stream.features.scaler import Floats
from headrace.stream.metrics.rows import floats
from headrace.stream.models.model import Opinion
from headrace.stream.pipeline.schema import TaskSpec
from headrace.stream.records import Answer
from headrace.stream.tasks.kind import Kind, Scored
from headrace.stream.tasks.step import Step

RESIDUALS = 500
# How far one miss moves the quantile (Gibbs and Candès's γ).
STEP = 0.005


class Regression(Kind):
    kept = ("residuals", "correction", "radius")

    def __init__(self, task: str, spec: TaskSpec) -> None:
        self.task, self.classes = task, []
        self.coverage = spec.interval
        self.residuals = np.empty(0)
        self.correction = 0.0
        self.radius: float | None = None

    def encode(self, value: float) -> float:
        return value

    def remembered(self, y: float) -> list[float]:
        return [y]

    def blend(self, weighted: list[tuple[float, Opinion]]) -> float:
        total = weights = 0.0
        for weight, opinion in weighted:
            total += weight * opinion
            weights += weight
        return total / weights

    def answer(self, steps: Sequence[Step], seat: int, model: str) -> None:
        task, radius = self.task, self.radius if self.coverage else None
        for step in steps:
            step.prediction = opinion = step.opinions[seat]
            step.detail = None if radius is None else (opinion - radius, opinion + radius)
            step.answers[task] = Answer(opinion, model, None, step.detail)

    def losses(self, labels: NDArray[Any], opinions: Sequence[Opinion]) -> Floats:
        said = floats(opinions).reshape(len(labels), -1)
        errors: Floats = np.abs(said - labels[:, None])
        return errors

    def errors(self, rows: Sequence[Scored]) -> list[float]:
        return [abs(row[2] - row[3]) for row in rows]

    def review(self, rows: list[Scored]) -> None:
        """The radius is a quantile of recent errors; each miss raises it, each hit lowers it."""
        if not self.coverage:
            return
        self.residuals = np.concatenate([self.residuals, self.errors(rows)])[-RESIDUALS:]
        hits = [row[4][0] <= row[2] <= row[4][1] for row in rows if row[4]]
        self.correction += STEP * (self.coverage * len(hits) - sum(hits))
        self.correction = min(max(self.correction, -self.coverage), 1.1 - self.coverage)
        count = len(self.residuals)
        if self.coverage * (count + 1) <= count or count == RESIDUALS:
            rank = min(max(math.ceil((self.coverage + self.correction) * (count + 1)), 1), count)
            self.radius = float(np.partition(self.residuals, rank - 1)[rank - 1])
