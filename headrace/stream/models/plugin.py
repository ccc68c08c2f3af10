"""Any river estimator by name, or whatever a user's factory makes."""

import copy
from collections.abc import Iterable
from typing import Any, Literal

from headrace.stream import calls, plugins
from headrace.stream.errors import PipelineError
from headrace.stream.models.adapter import Adapter, Calls
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.models.multiclass import Binary
from headrace.stream.pipeline.models import ModelSpec, Plugin


class PluginSpec(Plugin, ModelSpec):
    inputs: Literal["scaled", "raw"] = "scaled"

    def build(self, context: Context) -> Model:
        estimator = plugins.create(self.type, self.arguments, context.pipeline)
        if hasattr(estimator, "predict") and not hasattr(estimator, "learn_one"):
            # Few pipelines need pandas, which is slow to import.
            from headrace.stream.models.fitted import Fitted

            return Fitted(estimator, context, self.name_in(context))
        predicts = hasattr(estimator, "predict_one") or hasattr(estimator, "predict_proba_one")
        if not (predicts and hasattr(estimator, "learn_one")):
            raise PipelineError(
                f"{self.type} made a {type(estimator).__name__}; "
                "a model has learn_one and predict_one, or if it is fitted already, predict"
            )
        regression, users = context.objective.family == "regression", ":" in self.type
        if not users and regression == hasattr(estimator, "predict_proba_one"):
            raise PipelineError(f"{self.type} is not for {context.objective.spec.kind}")
        if regression:
            return ForeignRegressor(estimator, self, context)
        if users:
            return UserClassifier(estimator, self, context)
        # river has no public way to tell.
        multiclass = estimator._multiclass  # noqa: SLF001
        return (ForeignClassifier if multiclass else ForeignBinary)(estimator, self, context)

    def name_in(self, context: Context) -> str:
        return next(name for name, each in context.objective.spec.models.items() if each is self)


class Foreign(Adapter):
    """Code that may change its inputs, change itself as it predicts, or answer with anything."""

    def __init__(self, estimator: Any, spec: PluginSpec, context: Context) -> None:
        super().__init__(estimator, spec, context)
        self.form = spec.inputs
        self._names = context.objective.spec.name, spec.name_in(context)

    def inputs(self, rows: Rows) -> Iterable[Any]:  # type: ignore[override]
        return calls.announced(super().inputs(rows), rows, *self._names)

    def calls(self) -> Calls:
        return lambda x: self._answer(dict(x)), lambda x, y, **w: self._teach(dict(x), y, **w)

    def predict(self, rows: Rows) -> Result:
        twin = copy.copy(self)
        twin.estimator = copy.deepcopy(self.estimator)
        return twin.run(rows)

    def _answer(self, x: dict[str, Any]) -> Any:
        raise NotImplementedError

    def _teach(self, x: dict[str, Any], y: Any, **weight: float) -> None:
        self.estimator.learn_one(x, y, **weight)


class ForeignRegressor(Foreign):
    def _answer(self, x: dict[str, Any]) -> float | None:
        value = self.estimator.predict_one(x)
        return None if value is None else float(value)


class ForeignClassifier(Foreign):
    """river's classifiers get class indexes: they keep sets, where text has no fixed order."""

    def _answer(self, x: dict[str, Any]) -> dict[Any, float]:
        try:
            votes = self.estimator.predict_proba_one(x) or {}
        except (NotImplementedError, AttributeError):
            label = self.estimator.predict_one(x)
            votes = {} if label is None else {label: 1.0}
        return {label: float(vote) for label, vote in votes.items()}


class ForeignBinary(ForeignClassifier, Binary):
    def _teach(self, x: dict[str, Any], y: Any, **weight: float) -> None:
        self._learn_one(x, y, **weight)


class UserClassifier(ForeignClassifier):
    """A user's classifier gets and gives the classes themselves."""

    def _answer(self, x: dict[str, Any]) -> dict[Any, float]:
        votes, classes = super()._answer(x), self.objective.classes
        return {index: votes[label] for index, label in enumerate(classes) if label in votes}

    def _teach(self, x: dict[str, Any], y: Any, **weight: float) -> None:
        super()._teach(x, self.objective.classes[y], **weight)
