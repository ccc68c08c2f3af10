"""What a run's labels mean for one task."""

import math

import numpy as np
from msgspec import Struct, field

from headrace.stream.columns import Integers, Mask
from headrace.stream.records import Target


class Labels(Struct):
    """Labels for earlier events. Each comes `after` so many of the run's events.

    `times` are those of the labels' events, or NaN where one had none.
    """

    after: list[int] = []
    serials: list[int] = []
    keys: list[str] = []
    targets: list[Target] = []
    times: list[float] = []

    def __len__(self) -> int:
        return len(self.serials)

    def add(
        self, after: int, serial: int, key: str, target: Target, time: float = math.nan
    ) -> None:
        self.after.append(after)
        self.serials.append(serial)
        self.keys.append(key)
        self.targets.append(target)
        self.times.append(time)

    def among(self, events: int) -> tuple[Integers, Mask]:
        """What sorts the run's events, followed by these, as they came; and which are events."""
        places = np.concatenate([np.arange(events) + 0.5, self.after])
        order = np.argsort(places, kind="stable")
        return order, order < events


class Matches(Struct):
    """The labels in `late` came apart from their events, and those in `due` are to be learned.

    They are the same, except that a forecast's label is a later event's target. The predictions of
    the events in `waiting` must be kept, and those in `released` no longer.
    """

    late: Labels = field(default_factory=Labels)
    due: Labels = field(default_factory=Labels)
    waiting: list[int] = []
    released: list[int] = []
