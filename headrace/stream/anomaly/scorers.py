"""One of river's detectors for each key, whose score is then watched as a field would be."""

import math
from collections.abc import Container, Sequence
from copy import copy, deepcopy
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from river import stats
from river.anomaly import GaussianScorer
from river.base import AnomalyDetector, SupervisedAnomalyDetector

from headrace.stream import plugins
from headrace.stream.errors import PipelineError
from headrace.stream.extension import Extension
from headrace.stream.health import LATELY
from headrace.stream.pipeline.models import Plugin
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Reason

# Values are scaled so that this many deviations span 0 to 1, as HalfSpaceTrees needs.
SPAN = 8
YOUNG = 50
# Nothing tames a field's first values, so its moments start again from these, less their extremes.
FIRST = 20


class Scorers(Extension):
    """`each` has a key's detector, its fields' moments, and their first values.

    `trouble` lasts for `lately` events.
    """

    def __init__(self, spec: Plugin, fields: list[str], pipeline: Pipeline) -> None:
        super().__init__(spec.type, pipeline)
        self._blank = plugins.create(spec.type, spec.arguments, pipeline)
        self._of_one = isinstance(self._blank, SupervisedAnomalyDetector)
        if not self._of_one and not isinstance(self._blank, AnomalyDetector):
            raise PipelineError(f"{spec.type} is not one of river's anomaly detectors")
        if self._of_one and len(fields) > 1:
            raise PipelineError(f"{spec.type} watches one field, and the task has {len(fields)}")
        self._fields, self._limit = fields, pipeline.limits.model_keys
        self.each: dict[str, tuple[Any, dict[str, Any], dict[str, list[float]]]] = {}
        self.trouble, self.lately = "", 0

    def score(self, key: str, values: dict[str, float]) -> float:
        """NaN if there is none."""
        self.lately = max(self.lately - 1, 0)
        if key not in self.each:
            if len(self.each) >= self._limit:
                return self._fail(
                    f"keys after {self._limit:,} are not watched; raise limits.model_keys"
                )
            moments = {name: stats.Var() for name in self._fields}
            self.each[key] = deepcopy(self._blank), moments, {}
        detector, moments, _ = self.each[key]
        # A young detector's scores say nothing of its later ones.
        if max(each.n for each in moments.values()) < max(
            YOUNG, getattr(detector, "window_size", 0) or 0
        ):
            return math.nan
        score = float(self._call("score_one", key, values))
        if isinstance(detector, GaussianScorer) and score == score:
            # Sound events have every score from 0 to 1, so only the z-score behind it stands out.
            return -NormalDist().inv_cdf(max(1 - score, 1e-16) / 2)
        return score

    def learn(self, key: str, values: dict[str, float]) -> None:
        if key not in self.each:
            return
        _, moments, first = self.each[key]
        self._call("learn_one", key, values)
        for name, value in values.items():
            if value != value:
                continue
            moments[name].update(_tamed(value, moments[name]))
            if moments[name].n <= FIRST:
                first.setdefault(name, []).append(value)
                if len(first[name]) == FIRST:
                    moments[name] = _without_extremes(first.pop(name))

    def reasons(self, key: str, values: dict[str, float]) -> list[Reason]:
        """The fields that are furthest from their means come first."""
        scores, moments = self._z_scores(key, values), self.each[key][1]
        names = sorted(scores, key=lambda name: -abs(scores[name]))
        return [Reason(name, values[name], moments[name].mean.get(), "detector") for name in names]

    def _z_scores(self, key: str, values: dict[str, float]) -> dict[str, float]:
        return {
            name: (values[name] - each.mean.get()) / (math.sqrt(each.get()) or math.inf)
            for name, each in self.each[key][1].items()
            if values[name] == values[name]
        }

    def _call(self, method: str, key: str, values: dict[str, float]) -> Any:
        tame = {name: _tamed(values[name], each) for name, each in self.each[key][1].items()}
        if self.suspended or not (scores := self._z_scores(key, tame)):
            return math.nan
        row = {name: 0.5 + scores.get(name, 0.0) / SPAN for name in self._fields}
        try:
            return getattr(self.each[key][0], method)(
                *[{}, *row.values()] if self._of_one else [row]
            )
        except Exception as error:
            return self._fail(f"its detector raised {plugins.describe(error)}")

    def _fail(self, trouble: str) -> float:
        self.trouble, self.lately = trouble, LATELY
        return math.nan

    def learned(self) -> dict[str, Any]:
        return {"each": self.each, "trouble": self.trouble, "lately": self.lately}

    def take(self, learned: dict[str, Any]) -> None:
        self.each, self.trouble = learned["each"], learned["trouble"]
        self.lately = learned["lately"]

    def fork(self, keys: Sequence[str]) -> Self:
        fork = copy(self)
        fork.each = {key: deepcopy(self.each[key]) for key in keys if key in self.each}
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.each = {key: each for key, each in self.each.items() if key in keys}

    def absorb(self, other: Self) -> None:
        self.each |= other.each


def _tamed(value: float, moments: Any) -> float:
    """A wild value would squeeze all later ones into the middle of the scale, for good."""
    mean, room = moments.mean.get(), SPAN * math.sqrt(moments.get()) or math.inf
    return float(min(max(value, mean - room), mean + room))


def _without_extremes(values: list[float]) -> Any:
    ordered, moments = sorted(values), stats.Var()
    moments.update_many(np.clip(values, ordered[2], ordered[-3]))
    return moments
