"""A scikit-learn model that was fitted elsewhere, to race the ones that learn."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from headrace.stream import calls, plugins
from headrace.stream.errors import PipelineError, nearest
from headrace.stream.events.values import as_class
from headrace.stream.features.frame import RAW
from headrace.stream.models.model import Context, Model, Result, Rows, abstentions
from headrace.stream.view import Explanation


class Fitted(Model):
    """Gets the features in their own units, and learns nothing.

    Its `fields` are those that it was fitted on by name, or else the pipeline's, in order.
    """

    reads_features = learns = False

    def __init__(self, estimator: Any, context: Context, name: str) -> None:
        self.estimator, self.objective, layout = estimator, context.objective, context.layout
        self._threads = ThreadpoolController()
        self._names = self.objective.spec.name, name
        if self.objective.family == "regression" and hasattr(estimator, "classes_"):
            raise PipelineError("it is a classifier, and the task is a regression")
        columns = layout.names + layout.categories
        declared = [each for each in context.pipeline.features if each in columns]
        self._by_name = hasattr(estimator, "feature_names_in_")
        self.fields = list(getattr(estimator, "feature_names_in_", declared))
        for field in self.fields:
            if field in layout.hashed and field not in columns:
                raise PipelineError(f'it cannot read {field!r} as an id or a text; use "category"')
            if field not in columns:
                hint = nearest(field, columns) or "; add it to [features]"
                raise PipelineError(f"it was fitted on {field!r}, which is not a feature{hint}")
        if (count := getattr(estimator, "n_features_in_", len(self.fields))) != len(self.fields):
            raise PipelineError(
                f"it was fitted on {count} unnamed columns, not on {len(declared)} features; "
                "fit it on a DataFrame, so that its columns are found by name"
            )

    def run(self, rows: Rows) -> Result:
        predictions, failures = abstentions(len(rows), self.objective), []
        work = [rows.predict.nonzero()[0]] if rows.predict.any() else []
        while work:
            asked = rows.take(places := work.pop())
            try:
                first = asked.take(slice(1))
                # OpenMP's threads spin for each other, which on busy cores takes far longer.
                with self._threads.limit(limits=1):
                    [answers] = map(self._answers, calls.announced([asked], first, *self._names))
                predictions[places], absurd = self.objective.table(answers)
            except Exception as error:
                # One event that it cannot take must not cost the others their predictions.
                work += np.array_split(places, 2) if len(places) > 1 else []
                absurd = [(0, plugins.describe(error))] * (len(places) == 1)
            failures += [(int(places[row]), why) for row, why in absurd]
        return Result(predictions, failures)

    def state(self) -> dict[str, Any]:
        return {} if self._by_name else {"fields": self.fields}

    def restore(self, state: dict[str, Any]) -> None:
        if state and not self._by_name and state["fields"] != self.fields:
            raise PipelineError(
                f"it was fitted on unnamed columns, has had {state['fields']} as those, and would "
                f"now get {self.fields}; if you have fitted it again, give it a new name"
            )

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="It was fitted elsewhere, and learns nothing here.")

    def _check_classes(self) -> None:
        """With none of the labels' classes it would abstain for ever, and nobody would know why."""
        if self.objective.width > 1 and hasattr(self.estimator, "classes_"):
            own = [as_class(each) for each in self.estimator.classes_.tolist()]
            if {*own}.isdisjoint(labels := self.objective.classes[: self.objective.width]):
                raise ValueError(f"its classes are {own[:5]}, and the labels' are {labels[:5]}")

    def _answers(self, rows: Rows) -> list[Any]:
        """Rounded, since the last bits of a matrix product depend on the count of rows."""
        self._check_classes()
        frame, layout = rows.frame, rows.frame.layout
        columns = dict(zip(layout.names, frame.numbers[rows.at, RAW].T, strict=True))
        columns |= dict(zip(layout.categories, frame.categories[rows.at].T, strict=True))
        table = pd.DataFrame({field: columns[field] for field in self.fields})
        x = table if self._by_name else table.to_numpy()
        if self.objective.family == "regression":
            return np.float32(self.estimator.predict(x)).reshape(len(rows)).tolist()
        indexes = {label: index for index, label in enumerate(self.objective.classes)}
        if not hasattr(self.estimator, "predict_proba"):
            return [{indexes.get(as_class(y)): 1.0} for y in self.estimator.predict(x).tolist()]
        classes = [indexes.get(as_class(each)) for each in self.estimator.classes_.tolist()]
        chances = self.estimator.predict_proba(x).astype(np.float32).tolist()
        return [dict(zip(classes, row, strict=True)) for row in chances]
