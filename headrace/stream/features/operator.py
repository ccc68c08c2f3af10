"""What every kind of derived feature is."""

import abc
import copy
from collections.abc import Collection, Container
from typing import Any, ClassVar, Self

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.features.frame import Frame
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful


class Operator(Stateful, abc.ABC):
    """Makes the columns in `names`. It lists in `kept` the attributes that a snapshot holds.

    `Settings` is the type of what the pipeline file may give under the operator's key in
    `[transform]`. Columns that are bounded already need not be `scaled`. One that is `timed`
    needs each event's time. While `frozen`, an operator should not change what it makes of the
    same inputs.
    """

    Settings: ClassVar[Any] = None
    names: list[str]
    scaled = True
    timed = False
    frozen = False
    problem: str | None = None

    @classmethod
    @abc.abstractmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        """Those that the pipeline asks for, each under a name that finds its stored state."""

    @abc.abstractmethod
    def run(self, events: Batch, declared: Frame) -> Floats:
        """A row for each event, from state that has seen no later one. NaN is imputed.

        `events` has the values as they came, and `declared` the same with gaps filled.
        """

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        return copy.deepcopy(self)

    def retain(self, keys: Container[str]) -> None:
        """Forget what is known of every other key."""

    def problems(self) -> list[str]:
        """What is wrong now: by default its `problem`, if it has one."""
        return [self.problem] if self.problem else []

    def absorb(self, other: Self) -> None:
        """Take in what another shard's operator knows of its keys, which are not ours."""
