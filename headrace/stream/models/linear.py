"""Ridge and logistic regression."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec.structs import replace
from pydantic import Field, model_validator
from river import optim
from river.linear_model import LinearRegression, LogisticRegression

from headrace.stream.explain.columns import about_classes
from headrace.stream.features.frame import SCALED
from headrace.stream.models.adapter import Adapter
from headrace.stream.models.exact import ExactRidge
from headrace.stream.models.model import (
    INTERCEPT,
    Context,
    Model,
    Result,
    Rows,
    weights_explanation,
)
from headrace.stream.models.multiclass import Binary
from headrace.stream.pipeline.base import Share
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.records import class_name
from headrace.stream.view import Explanation


class LinearSpec(ModelSpec):
    adjustable = {"l2", "rate"}
    l2: Annotated[float, Field(ge=0)] = 0.0
    rate: Share = 0.01


class LogisticSpec(LinearSpec):
    family = "classification"

    def build(self, context: Context) -> Model:
        return Logistic(self, context)


class RidgeSpec(LinearSpec):
    family = "regression"
    solver: Literal["sgd", "exact"] = "sgd"

    @model_validator(mode="before")
    @classmethod
    def _exact_needs_a_penalty(cls, table: dict[str, Any]) -> dict[str, Any]:
        if table.get("solver") == "exact" and table.get("l2") == 0:
            raise ValueError("the exact solver needs an l2 above 0")
        return {"l2": 1.0} | table if table.get("solver") == "exact" else table

    def build(self, context: Context) -> Model:
        exact = self.solver == "exact"
        return ExactRidge(self, self.l2, context) if exact else SgdRidge(self, context)


class SgdRidge(Adapter):
    """Stochastic gradient descent whose step is cut short where it would overshoot the label."""

    def __init__(self, spec: RidgeSpec, context: Context) -> None:
        self.spec = spec
        super().__init__(_tuned(LinearRegression(), spec), spec, context)

    def run(self, rows: Rows) -> Result:
        if not self.learned and len(labels := rows.y[rows.learn]):
            self.estimator.intercept = float(labels[0])
        layout = rows.frame.layout
        x = layout.with_terms(rows.frame.numbers[rows.at, SCALED])
        # The intercept and each category add a 1 to the squared length of x, and an id or a text
        # at most that.
        ones = 1 + len(layout.categories) + len(layout.hashed)
        reach = 2 * self.spec.rate * (np.add.reduce(x * x, axis=1) + ones)
        return super().run(replace(rows, weights=1 / np.maximum(reach, 1.0)))

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        _tuned(self.estimator, self.spec)

    def explain(self, context: Context, key: str | None) -> Explanation:
        return weights_explanation(
            _in_own_units(self.estimator.weights, self.estimator.intercept, context)
        )


class Logistic(Binary):
    def __init__(self, spec: LogisticSpec, context: Context) -> None:
        self.spec = spec
        super().__init__(_tuned(LogisticRegression(), spec), spec, context)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        for estimator in self.by_class().values():
            _tuned(estimator, self.spec)

    def explain(self, context: Context, key: str | None) -> Explanation:
        classes, estimators, sign = self.objective.classes, self.by_class(), 1
        if self.objective.positive == 0 and len(estimators) == 1:
            estimators, sign = {0: estimators[1]}, -1
        weights = {
            f"{class_name(classes[index])}: {name}": sign * weight
            for index, each in estimators.items()
            if index < len(classes)
            for name, weight in _in_own_units(each.weights, each.intercept, context).items()
        }
        return weights_explanation(weights, "Weights add to the log odds of their class.")


def _tuned(estimator: Any, spec: LinearSpec) -> Any:
    if estimator.optimizer.learning_rate != spec.rate:
        estimator.optimizer = optim.SGD(spec.rate)
        estimator.intercept_lr = optim.schedulers.Constant(spec.rate)
    estimator.l2 = spec.l2
    # The step is bounded already, and river's limit would stall on labels past 1e12.
    estimator.clip_gradient = math.inf
    return estimator


def _in_own_units(
    weights: Mapping[Any, float], intercept: float, context: Context
) -> dict[str, float]:
    units = context.units()
    own = {}
    for name, weight in weights.items():
        origin, unit = units.get(name, (0.0, 1.0))
        slope, shown = weight / unit if unit else 0.0, about_classes(name, context.objective)
        own[shown.name] = shown.sign * slope
        intercept -= slope * origin + own[shown.name] * shown.origin
    return {INTERCEPT: intercept} | own
