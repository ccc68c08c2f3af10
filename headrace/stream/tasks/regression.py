"""Predicting a number, with an adaptive conformal interval."""

import math
from collections.abc import Callable, Container, Sequence
from itertools import repeat
from typing import Any, Self

import numpy as np

from headrace.stream.columns import Array, Columns, Floats, fitted, floats
from headrace.stream.events.values import Values
from headrace.stream.features.local_time import HOUR
from headrace.stream.metrics.arrays import Arrays
from headrace.stream.models.roots import root
from headrace.stream.pipeline.schema import Limits
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer
from headrace.stream.tasks.bounds import Bounds
from headrace.stream.tasks.extent import Extent
from headrace.stream.tasks.intervals import Intervals
from headrace.stream.tasks.objective import (
    DECISION,
    INTERVAL,
    KEY,
    LABEL,
    LARGEST,
    SERVED,
    TIME,
    Objective,
)

# With each interval: how many labels its key's hour had had.
COUNT = "(count)"
RECENTLY = 1.7e9


class Regression(Objective):
    kept = ("intervals", "bounds", "extent")
    family, method, label, scaled = "regression", "predict_one", float, True

    def __init__(self, task: str, spec: TaskSpec, limits: Limits) -> None:
        super().__init__(task, spec, limits)
        if spec.learn == "root_change":
            self.history_names = [f"√{task}"]
        self.intervals, self.bounds = Intervals(spec.interval or 0.0), Bounds()
        self.extent = Extent()

    @staticmethod
    def reader(spec: TaskSpec, values: Values) -> Callable[[Any], float | None]:
        return values.amount

    def encode(self, targets: Sequence[Any]) -> Floats:
        return floats(targets)

    def history(self, y: Floats) -> Floats:
        return (root(y) if self.spec.learn == "root_change" else y)[:, None]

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

    def calibrate(
        self, served: Floats, models: list[str | None], keys: Array, times: Floats
    ) -> Columns:
        if not self.spec.interval:
            return {SERVED: served}
        served = self.bounds.clip(served)
        radii, counts = self.intervals.radii(keys, self._clock(times), served[:, 0])
        intervals = self.bounds.clip(served + radii[:, None] * [-1, 1])
        return {SERVED: served, INTERVAL: intervals, COUNT: counts}

    def decide(self, served: Floats) -> Columns:
        return {DECISION: served[:, 0]}

    def answers(self, predictions: Columns, models: list[str | None]) -> list[Answer]:
        given = math.isfinite(self.intervals.quantile) and self.spec.interval
        intervals: Any = map(tuple, predictions[INTERVAL].tolist()) if given else repeat(None)
        return list(map(Answer, predictions[DECISION].tolist(), models, repeat(None), intervals))

    def tamed(self, outcomes: Columns, names: Sequence[str]) -> Columns:
        present = outcomes.keys() & {LABEL, DECISION, *names}
        limits = self.extent.limits(outcomes[LABEL])
        return outcomes | {name: outcomes[name].clip(*limits) for name in present}

    def losses(self, y: Floats, predictions: Floats) -> Floats:
        return np.abs(predictions[..., 0] - y)

    def residuals(self, y: Floats, predictions: Floats, usual: float) -> Floats:
        """A label that the last model, the blend, missed by far counts as an absolute error."""
        errors = predictions - y[:, None]
        units = np.fmax(abs(errors[-1]), usual)
        return errors / np.sqrt(np.where(units, units, 1))

    def errors(self, outcomes: Columns) -> Floats:
        return np.abs(outcomes[LABEL] - outcomes[DECISION])  # type: ignore[no-any-return]

    def review(self, outcomes: Columns, span: int) -> None:
        self.extent.add(outcomes[LABEL])
        if not self.spec.interval:
            return
        y, (low, high) = outcomes[LABEL], fitted(outcomes, INTERVAL, (2,)).T
        self.bounds.add(y)
        self.intervals.review(
            *(outcomes[KEY], self._clock(outcomes[TIME]), outcomes[DECISION]),
            errors=self.errors(outcomes),
            misses=np.where(low == low, (y < low) | (y > high), np.nan),
            counts=fitted(outcomes, COUNT, ()),
            span=span,
        )

    def retain(self, keys: Container[str]) -> None:
        self.intervals.retain(keys)

    def absorb(self, other: Self) -> None:
        self.intervals.absorb(other.intervals)

    def measure(self, outcomes: Columns, models: Sequence[str]) -> Arrays:
        return {
            "labels": outcomes[LABEL],
            "predictions": np.vstack([outcomes[DECISION], self.stack(outcomes, models)[..., 0]]),
            "intervals": fitted(outcomes, INTERVAL, (2,)).T,
        }

    def _clock(self, times: Floats) -> Floats:
        """What the local clocks show at the times that predictions are about, less whole hours.

        Those change no interval, and without them what was learned outlives an edit of the zone.
        """
        local = self.local(np.append(times + (self.spec.horizon or 0), RECENTLY))
        return local[:-1] - (local[-1] - RECENTLY) // HOUR * HOUR  # type: ignore[no-any-return]
