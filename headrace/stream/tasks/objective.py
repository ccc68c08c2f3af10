"""All that differs between kinds of task."""

import abc
from collections.abc import Callable, Collection, Container, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np

from headrace.stream.columns import Array, Columns, Floats, fitted
from headrace.stream.events.values import Values
from headrace.stream.metrics.arrays import Arrays
from headrace.stream.pipeline.schema import Limits
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer, Class, Target, Unusable
from headrace.stream.stateful import Stateful

# A table of predictions has a column for each model, under its name, and these. A decision is what
# the answer says: a number or a class's index, or NaN if no model predicted.
SERVED, DECISION, INTERVAL, TIME = "(served)", "(decision)", "(interval)", "(time)"
# A table of outcomes has these as well.
LABEL, KEY = "(label)", "(key)"
# A prediction that waits has this: how many labels had been reviewed when it was made.
SEEN = "(seen)"
LARGEST = 1e120


class Objective(Stateful, abc.ABC):
    """Reads and encodes a task's target, and owns its answer, its loss and its metrics.

    A `family` shares its models and its metrics. A prediction has `width` numbers. An estimator
    makes one with its `method`, and takes an encoded target as a `label`. Models are ranked on
    `memory` windows of labels; for `luck`, see `Ranking`. A history of labels may be `scaled`.
    `local` turns times into those of the pipeline's time zone.
    """

    family: ClassVar[Literal["regression", "classification"]]
    method: ClassVar[str]
    label: ClassVar[type]
    scaled: ClassVar[bool]
    memory: ClassVar[int] = 1
    luck: float = 0.0

    def __init__(self, task: str, spec: TaskSpec, limits: Limits) -> None:
        self.task, self.spec = task, spec
        self.history_names = [task]
        self.width = 1
        self.classes: list[Class] = []
        self.positive: int | None = None
        self.threshold: float | None = None
        self.local: Callable[[Floats], Floats] = np.asarray

    @staticmethod
    @abc.abstractmethod
    def reader(spec: TaskSpec, values: Values) -> Callable[[Any], Target | None]:
        """What the decoder reads the target's field with."""

    def refusals(self, targets: Sequence[Target | None]) -> dict[int, Unusable]:
        """By row, the targets that cannot be used."""
        return {}

    def room(self, targets: Sequence[Target | None]) -> int:
        """How many rows there are up to a target that must be registered, or else in all."""
        return len(targets)

    def register(self, target: Target | None) -> None:
        """Be able to encode the last target of a run. Predictions stay as they are till `widen`."""

    def widen(self, y: Floats | None = None) -> None:
        """Let predictions name what has been registered: now, or only if it is among these."""

    @abc.abstractmethod
    def encode(self, targets: Sequence[Target | None]) -> Floats:
        """Labels as models take them, with NaN for None."""

    @abc.abstractmethod
    def history(self, y: Floats) -> Floats:
        """Labels as the numbers that a key's history holds, under `history_names`."""

    @abc.abstractmethod
    def certain(self, y: Floats) -> Floats:
        """The predictions that are sure of these labels."""

    @abc.abstractmethod
    def table(self, answers: list[Any]) -> tuple[Floats, list[tuple[int, str]]]:
        """An estimator's answers as predictions, and by row what was absurd in them."""

    def calibrate(
        self, served: Floats, models: list[str | None], keys: Array, times: Floats
    ) -> Columns:
        """What is `SERVED` of these models' predictions, with any column that says how sure."""
        return {SERVED: served}

    @abc.abstractmethod
    def decide(self, served: Floats) -> Columns:
        """The `DECISION` for each of these predictions, and any other column that answers need."""

    @abc.abstractmethod
    def answers(self, predictions: Columns, models: list[str | None]) -> list[Answer]:
        """What each row says. Where it has no model, that is replaced by no answer."""

    def tamed(self, outcomes: Columns, names: Sequence[str]) -> Columns:
        """The outcomes to judge these models by, in which nothing wild outweighs the rest."""
        return outcomes

    @abc.abstractmethod
    def losses(self, y: Floats, predictions: Floats) -> Floats:
        """What ranks models. Takes models × rows × `width`, and gives models × rows."""

    def residuals(self, y: Floats, predictions: Floats, usual: float) -> Floats:
        """Signed errors, whose squares the blend makes small. `usual` is the best model's loss."""
        return predictions - self.certain(y)

    @abc.abstractmethod
    def errors(self, outcomes: Columns) -> Floats:
        """How wrong each answer was, for the drift detector."""

    @abc.abstractmethod
    def review(self, outcomes: Columns, span: int) -> None:
        """Adapt the intervals, the calibration or the threshold. For `span`, see `Overlap`."""

    @abc.abstractmethod
    def measure(self, outcomes: Columns, models: Sequence[str]) -> Arrays:
        """What the family's metrics score: the answers, followed by these models."""

    def problems(self) -> list[str]:
        return []

    def forget(self, models: Collection[str]) -> None:
        """These models start anew."""

    def retain(self, keys: Container[str]) -> None:
        """The shard has forgotten every other key."""

    def absorb(self, other: Self) -> None:
        """Take in what another shard's objective knows of its keys."""

    def stack(self, outcomes: Columns, names: Sequence[str]) -> Floats:
        """These columns of predictions, as models × rows × `width`."""
        return np.array([fitted(outcomes, name, (self.width,)) for name in names])
