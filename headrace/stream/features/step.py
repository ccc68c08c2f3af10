"""A river transformer or a user's function, as `transform.steps` names it."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, Self

from river.feature_extraction import Agg, BagOfWords, TargetAgg
from river.preprocessing import FeatureHasher

from headrace.stream import calls, plugins
from headrace.stream.errors import PipelineError, nearest
from headrace.stream.extension import Extension
from headrace.stream.features.vocabulary import trim
from headrace.stream.health import LATELY
from headrace.stream.pipeline.features import StepSpec, declared
from headrace.stream.pipeline.pipeline import Pipeline


class Step(Extension):
    """Most make a fixed set of columns: `outputs`, or what they make of a trial event.

    One that is `sparse` makes a column of each word or value that it meets, and leaves out zeros.
    One that is `supervised` learns from labels. `lately` counts events down from its `problem`.
    """

    def __init__(self, spec: StepSpec, pipeline: Pipeline) -> None:
        super().__init__(spec.type, pipeline)
        self.spec = spec
        self.transformer: Any = None
        self.problem: str | None = None
        self.lately = 0
        self._function: Callable[..., Mapping[Any, float]] | None = None
        maker = plugins.resolve(spec.type, pipeline)
        if isinstance(maker, type):
            if not hasattr(maker, "transform_one"):
                raise PipelineError(f"{spec.type} has no transform_one, so it cannot be a step")
            if maker in (Agg, TargetAgg) and not isinstance(spec.arguments.get("how"), dict):
                raise PipelineError(f'{spec.type} needs a statistic: how.type = "river.stats.Mean"')
            self.transformer = plugins.create(spec.type, spec.arguments, pipeline)
        else:
            self._function = functools.partial(maker, **spec.arguments)
        self.name, self.fields = maker.__name__, spec.fields or self._usual_fields()
        features = declared(pipeline.features)
        for field in self.fields:
            if field not in features:
                hint = nearest(field, features)
                raise PipelineError(f"{spec.type} reads {field!r}, which is not a feature{hint}")
        self._texts = [field for field in self.fields if not features[field].is_numeric]
        self.sparse = bool(self._texts) and isinstance(self.transformer, BagOfWords | FeatureHasher)
        learn = getattr(self.transformer, "learn_one", None)
        label = inspect.signature(learn).parameters.get("y") if learn else None
        self.supervised = label is not None and label.default is label.empty
        self.outputs = spec.outputs or self._try()

    def make(self, x: dict[str, Any]) -> dict[str, float]:
        self.lately = max(self.lately - 1, 0)
        if self.suspended:
            return {}
        made = self._function(x) if self._function else self.transformer.transform_one(self._x(x))
        self._trim(x)
        return {str(name): value for name, value in made.items()}

    def learn(self, x: dict[str, Any], *y: float) -> None:
        if hasattr(self.transformer, "learn_one") and not self.suspended:
            self.transformer.learn_one(self._x(x), *y)
            self._trim(x)

    def columns(self, x: dict[str, Any], learns: bool) -> list[float]:
        """The `outputs`; NaN, and so imputed, where the step fails."""
        try:
            made, absent = self.make(x), 0.0 if self.sparse else math.nan
            if learns:
                self.learn(x)
            values = [made.pop(output, absent) for output in self.outputs]
            if made and not self.spec.outputs:
                self._report(f"made a new column {min(made)!r}; list its outputs")
            return [float(v) if v is not None and abs(v) <= 1e100 else math.nan for v in values]
        except Exception as error:
            self.failed(error)
            return [math.nan] * len(self.outputs)

    def failed(self, error: Exception) -> None:
        self._report(f"raised {plugins.describe(error)}")

    def problems(self) -> list[str]:
        return [self.problem] if self.problem and self.lately else []

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork.transformer = copy.deepcopy(self.transformer)
        return fork

    def learned(self) -> dict[str, Any]:
        transformer = self.transformer
        if isinstance(transformer, BagOfWords):
            # Its settings make these, and they are functions that a snapshot may not name.
            transformer = copy.copy(transformer)
            transformer.processing_steps = []
        return {"transformer": transformer, "problem": self.problem}

    def take(self, learned: dict[str, Any]) -> None:
        if isinstance(self.transformer, BagOfWords):
            learned["transformer"].processing_steps = self.transformer.processing_steps
        self.transformer, self.problem = learned["transformer"], learned["problem"]

    def state(self) -> dict[str, Any]:
        return super().state() | {"lately": self.lately}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.lately = state["lately"]

    def _report(self, problem: str) -> None:
        self.problem, self.lately = f"{self.spec.type} {problem}", LATELY

    def _trim(self, x: dict[str, Any]) -> None:
        if trim(self.transformer, x, limit := self._pipeline.limits.keys):
            self._report(f"has met over {limit:,} values, so it forgets some; raise limits.keys")

    def _x(self, x: dict[str, Any]) -> Any:
        whole = isinstance(self.transformer, BagOfWords) and self.transformer.on is None
        return " ".join(x.values()) if whole else x

    def _usual_fields(self) -> list[str]:
        features = declared(self._pipeline.features)
        if self._function:
            return list(features)
        named = [getattr(self.transformer, key, None) for key in ("on", "by")]
        named = [name for each in named for name in (each if isinstance(each, list) else [each])]
        if isinstance(self.transformer, BagOfWords):
            return [name for name in named if name] or list(declared(features, "text"))
        return [name for name, each in features.items() if each.is_numeric or name in named]

    def _try(self) -> list[str]:
        x = {field: "a" if field in self._texts else 1.5 + i for i, field in enumerate(self.fields)}
        if not x and isinstance(self.transformer, BagOfWords):
            raise PipelineError(f'{self.spec.type} has nothing to read; declare a "text" feature')
        if isinstance(self.transformer, BagOfWords) and (numbers := x.keys() - self._texts):
            raise PipelineError(f"{self.spec.type} reads words, and {min(numbers)!r} is a number")
        try:
            with calls.on_event(self.type, "", None):
                made = self.fork().make(x)
        except Exception as error:
            raise PipelineError(
                f"{self.spec.type} raised {plugins.describe(error)} on the trial event {x}; "
                "mend it, or skip the trial by listing its columns in outputs"
            ) from error
        return [] if self.sparse else sorted(made)


def steps_of(pipeline: Pipeline) -> dict[str, Step]:
    """Each under a name that finds its stored state."""
    return {spec.model_dump_json(): Step(spec, pipeline) for spec in pipeline.transform.steps}
