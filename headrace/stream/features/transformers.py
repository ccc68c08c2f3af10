"""Columns that a river transformer or a user's function makes."""

import copy
import functools
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Self

import numpy as np

from headrace.stream import pickling, plugins
from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.errors import PipelineError, nearest
from headrace.stream.features.frame import Frame
from headrace.stream.features.operator import Operator
from headrace.stream.pipeline.features import StepSpec
from headrace.stream.pipeline.pipeline import Pipeline


class Transformer(Operator):
    """Models need a fixed set of columns: `outputs`, or what the step makes of a trial event."""

    def __init__(self, spec: StepSpec, pipeline: Pipeline) -> None:
        self.spec, self._pipeline = spec, pipeline
        self.transformer: Any = None
        self._function: Callable[..., Mapping[Any, float]] | None = None
        maker = plugins.resolve(spec.type, pipeline)
        if isinstance(maker, type):
            self.transformer = plugins.create(spec.type, spec.arguments, pipeline)
        else:
            self._function = functools.partial(maker, **spec.arguments)
        self.fields = spec.fields or list(pipeline.features if self._function else pipeline.numbers)
        for field in self.fields:
            if field not in pipeline.features:
                hint = nearest(field, pipeline.features)
                raise PipelineError(f"{spec.type} reads {field!r}, which is not a feature{hint}")
        self.outputs = spec.outputs or self._try(pipeline)
        self.names = [f"{maker.__name__}.{output}" for output in self.outputs]

    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        return {spec.model_dump_json(): cls(spec, pipeline) for spec in pipeline.transform.steps}

    def run(self, events: Batch, declared: Frame) -> Floats:
        rows = [self._row(features) for features in declared.dicts("raw")]
        values = np.array(rows).reshape(len(rows), len(self.names))
        return np.where(np.abs(values) <= 1e100, values, np.nan)

    def fork(self, keys: Collection[str]) -> Self:
        fork = copy.copy(self)
        fork.transformer = copy.deepcopy(self.transformer)
        return fork

    def state(self) -> dict[str, Any]:
        """Pickled apart, so that a transformer that has left the pipeline is never loaded."""
        owner = f"the step {self.spec.type}"
        state = {"transformer": self.transformer, "problem": self.problem}
        return {"pickle": pickling.dumps(state, self._pipeline, owner)}

    def restore(self, state: dict[str, Any]) -> None:
        stored = pickling.loads(state["pickle"], self._pipeline)
        self.transformer, self.problem = stored["transformer"], stored["problem"]

    def _row(self, features: Mapping[str, float | str]) -> list[float]:
        """The columns; NaN, and so imputed, where the step fails."""
        try:
            x = {field: features[field] for field in self.fields}
            made = self._run(self.transformer, x, not self.frozen)
            values = [float(made.pop(output, math.nan)) for output in self.outputs]
            if made and not self.spec.outputs:
                self.problem = f"{self.spec.type} made a new column {min(made)!r}; list its outputs"
            return values
        except Exception as error:
            self.problem = f"{self.spec.type} raised {plugins.describe(error)}"
            return [math.nan] * len(self.outputs)

    def _run(self, transformer: Any, x: dict[str, float | str], learn: bool) -> dict[str, float]:
        made = self._function(x) if self._function else transformer.transform_one(x)
        if learn and transformer is not None:
            transformer.learn_one(x)
        return {str(name): value for name, value in made.items()}

    def _try(self, pipeline: Pipeline) -> list[str]:
        x: dict[str, float | str] = {
            field: "a" if field in pipeline.categories else 1.5 + i
            for i, field in enumerate(self.fields)
        }
        try:
            return sorted(self._run(copy.deepcopy(self.transformer), x, False))
        except Exception as error:
            raise PipelineError(
                f"{self.spec.type} raised {plugins.describe(error)} on the trial event {x}; "
                "mend it, or skip the trial by listing its columns in outputs"
            ) from error
