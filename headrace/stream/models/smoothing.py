"""Exponential smoothing."""

import itertools
from collections.abc import Container, Sequence
from typing import Any, Self

from headrace.stream.features.local_time import DAY, WEEK, LocalTime
from headrace.stream.models.adapter import Adapter
from headrace.stream.models.holt_winters import HoltWinters, Levels
from headrace.stream.models.model import Context, Model, Rows
from headrace.stream.models.per_key import SHOWN_KEYS
from headrace.stream.pipeline.base import Share
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.view import Explanation


class SmoothingSpec(ModelSpec):
    family, adjustable = "regression", {"initial", "rate", "trend", "daily", "weekly"}
    per_key: bool = True
    initial: float | None = None
    rate: Share = 0.1
    trend: Share | None = None
    daily: Share | None = None
    weekly: Share | None = None

    @property
    def keeps_keys_apart(self) -> bool:
        return self.per_key and not self.huber and not self.stop_after

    def build(self, context: Context) -> Model:
        return Smoothing(self, context)


class Smoothing(Adapter):
    reads_features = False

    def __init__(self, spec: SmoothingSpec, context: Context) -> None:
        rates = {period: rate for period, rate in ((DAY, spec.daily), (WEEK, spec.weekly)) if rate}
        estimator = Levels(spec.initial, spec.rate)
        self.timed = bool(spec.trend or rates)
        if self.timed:
            estimator = HoltWinters(spec.initial, spec.rate, spec.trend or 0.0, rates)
        super().__init__(estimator, spec, context)
        self.learned, self.keyed = True, spec.keeps_keys_apart
        self.local, self.horizon = LocalTime(context.pipeline), context.objective.spec.horizon or 0

    def inputs(self, rows: Rows) -> Sequence[Any]:
        keys = rows.keys() if self.keyed else [""] * len(rows)
        if not self.timed:
            return keys
        times = self.local.of(rows.frame.times[rows.at] + self.horizon)
        return list(zip(keys, times.tolist(), strict=True))

    def retain(self, keys: Container[str]) -> None:
        if self.keyed:
            self.estimator.retain(keys)

    def absorb(self, other: Self) -> None:
        if self.keyed:
            self.estimator.absorb(other.estimator)

    def explain(self, context: Context, key: str | None) -> Explanation:
        levels = self.estimator.levels
        if not self.keyed or key is not None:
            level = levels.get(key if self.keyed else "", self.estimator.initial)
            return Explanation(levels={} if level is None else {key or "level": level})
        shown = {k or "level": levels[k] for k in sorted(itertools.islice(levels, SHOWN_KEYS))}
        note = "" if len(levels) == 1 else f"Each of {len(levels)} keys has its own model."
        return Explanation(levels=shown, note=note)
