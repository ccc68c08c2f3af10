"""The one loop that takes an estimator through a run, event by event."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

from msgspec.structs import replace

from headrace.stream import plugins
from headrace.stream.features.frame import Form
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.objective import LARGEST

Calls: TypeAlias = tuple[Callable[..., Any], Callable[..., None]]
# After so many labels, an error counts as at most so many usual ones, or it would lift the limit.
SETTLED, WILD = 30, 20.0


class Huber(Stateful):
    """Takes a label that is far from the prediction as if it were `limit` usual errors away.

    That is Huber's estimate for any regressor: rare jumps stop pulling it off the common case.
    """

    kept = ("usual", "labels")

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.usual, self.labels = 0.0, 0

    def clip(self, y: float, prediction: float | None) -> float:
        if prediction is None or not abs(prediction) < LARGEST:
            return y
        self.labels += 1
        error = abs(y - prediction)
        if self.labels > SETTLED and self.usual:
            error = min(error, WILD * self.usual)
        self.usual += (error - self.usual) / min(self.labels, 100)
        reach = self.limit * self.usual
        return min(max(y, prediction - reach), prediction + reach)


class Adapter(Model):
    """An estimator with river's methods, which reads features in a `form`.

    It abstains until it has `learned`, where river would say 0 or nothing.
    """

    kept: ClassVar[tuple[str, ...]] = ("estimator", "learned", "huber")
    form: Form = "scaled"

    def __init__(self, estimator: Any, spec: ModelSpec, context: Context) -> None:
        self.estimator, self.objective = estimator, context.objective
        self.learned = False
        self.huber = Huber(spec.huber) if spec.huber else None

    @property
    def takes_weights(self) -> bool:
        return "w" in inspect.signature(self.estimator.learn_one).parameters

    def inputs(self, rows: Rows) -> Sequence[Any]:
        """The estimator's `x` for each row."""
        return rows.dicts(self.form)

    def calls(self) -> Calls:
        """What predicts an `x`, and what learns one."""
        return getattr(self.estimator, self.objective.method), self.estimator.learn_one

    def run(self, rows: Rows) -> Result:
        if huber := self.huber:
            rows = replace(rows, predict=rows.predict | rows.learn)
        (predict, learn), label = self.calls(), self.objective.label
        weights = None if rows.weights is None else rows.weights.tolist()
        answers: list[Any] = []
        errors = []
        for x, asks, y in zip(self.inputs(rows), rows.predict.tolist(), rows.y.tolist()):  # noqa: B905
            answer = None
            try:
                if asks and self.learned:
                    answer = predict(x)
            except Exception as error:
                errors.append((len(answers), plugins.describe(error)))
            try:
                if y == y:
                    y = huber.clip(y, answer) if huber else label(y)
                    learn(x, y, w=weights[len(answers)]) if weights else learn(x, y)
                    self.learned = True
            except Exception as error:
                errors.append((len(answers), plugins.describe(error)))
            answers.append(answer)
        predictions, absurd = self.objective.table(answers)
        return Result(predictions, errors + absurd)
