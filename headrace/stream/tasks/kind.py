"""What differs between regression and classification, as a task needs it."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from numpy.typing import NDArray

from headrace.stream.features.scaler import Floats
from headrace.stream.models.model import Opinion
from headrace.stream.records import Class, Target
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.step import Step

# Key, time, label, the prediction served, its interval or probabilities, each model's opinion.
Scored: TypeAlias = tuple[str, float | None, Any, Any, Any, Sequence[Opinion]]


class Kind(Stateful, abc.ABC):
    """Models are ranked on `memory` windows of labels; for `luck`, see `Ranking`."""

    memory: ClassVar[int] = 1
    luck: ClassVar[float] = 0.0
    task: str
    classes: list[Class]
    full = False
    positive: int | None = None
    threshold: float | None = None

    def register(self, value: Target) -> None:
        """Make room for a new class, unless the task is `full`."""

    @abc.abstractmethod
    def encode(self, value: Any) -> Any:
        """A label as models take it, or None for a class that is not registered."""

    @abc.abstractmethod
    def remembered(self, y: Any) -> list[float]:
        """A label as the numbers that the key's history holds."""

    @abc.abstractmethod
    def blend(self, weighted: list[tuple[float, Opinion]]) -> Opinion: ...

    @abc.abstractmethod
    def answer(self, steps: Sequence[Step], seat: int, model: str) -> None:
        """Serve the opinions in this seat, and note each prediction and detail for scoring."""

    @abc.abstractmethod
    def losses(self, labels: NDArray[Any], opinions: Sequence[Opinion]) -> Floats:
        """What ranks models, by label and seat. `opinions` come label by label; NaN abstains."""

    @abc.abstractmethod
    def errors(self, rows: Sequence[Scored]) -> list[float]:
        """How wrong each answer was, for the drift detector."""

    @abc.abstractmethod
    def review(self, rows: list[Scored]) -> None:
        """Adapt the interval or the threshold to the latest rows."""
