"""What the columns that go by time are made of."""

import abc
import copy
from collections.abc import Collection, Container
from typing import ClassVar, Self

from msgspec import Struct

from headrace.stream.columns import Columns, Floats, Mask
from headrace.stream.features.groups import Groups
from headrace.stream.stateful import Parts, Stateful


class Readings(Struct):
    """Rows in the order that they came, with a column of `values` for each source.

    A row that `asks` is an event. The others are late labels, at their events' times. A missing
    time or value is NaN. `features` are those of each row's event, for a memory that `reads` them.
    """

    keys: list[str]
    times: Floats
    values: Floats
    asks: Mask
    features: Columns = {}


class Memory(Stateful, abc.ABC):
    """Makes the columns in `names` from `groups`, which have a table for each key.

    A task puts `prefix` before their names.
    """

    kept: ClassVar[tuple[str, ...]] = ("groups",)
    names: list[str]
    prefix, reads = "label ", False
    groups: Parts[Groups]

    @abc.abstractmethod
    def extend(self, readings: Readings, last: Floats) -> Floats:
        """Take in the values. Gives the columns of each row that asks, with levels less `last`."""

    def fork(self, keys: Collection[str] = ()) -> Self:
        fork = copy.copy(self)
        fork.groups = Parts({name: each.fork() for name, each in self.groups.items()})
        return fork

    def retain(self, keys: Container[str]) -> None:
        for each in self.groups.values():
            each.retain(keys)

    def problems(self) -> list[str]:
        return []

    def absorb(self, other: Self) -> None:
        for name, each in self.groups.items():
            each.absorb(other.groups[name])
