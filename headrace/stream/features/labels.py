"""The columns that a task has to itself: those made of its labels, and its calendar."""

import copy
import math
from collections.abc import Collection, Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, floats
from headrace.stream.features.calendar import Calendar
from headrace.stream.features.durations import Durations
from headrace.stream.features.earlier import Earlier
from headrace.stream.features.features import Features
from headrace.stream.features.frame import Frame, Layout
from headrace.stream.features.history import History
from headrace.stream.features.local_time import LocalTime
from headrace.stream.features.readings import Memory, Readings
from headrace.stream.features.scaler import UNSCALED, Scaler
from headrace.stream.features.seasons import Seasons
from headrace.stream.labels.matches import Labels
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.rowlog import RowLog
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.objective import Objective


class LabelFeatures(Stateful):
    """An event sees the labels that came before it. A forecast sees its target's present too.

    The names of the columns that are in the label's units, and of no others, start with "label ".
    """

    kept = ("last", "history", "memories", "earlier", "scaler")

    def __init__(
        self, pipeline: Pipeline, features: Features, objective: Objective, earlier: bool = False
    ) -> None:
        spec, past, sources = objective.spec, objective.spec.history, objective.history_names
        horizon, local = spec.horizon or 0.0, LocalTime(pipeline)
        self._own, self._relative = bool(horizon), spec.learn == "change"
        self._by_index = objective.family == "classification" and len(sources) == 1
        self.last: dict[str, float] = {}
        self.history = History(
            dict.fromkeys(sources if past.depth else (), past), 1, self._relative
        )
        timed = Durations(dict.fromkeys(sources, past), local, self._own, horizon, self._relative)
        seasons = Seasons(sources, past.seasons, local, self._own, horizon)
        memories = {"durations": timed, "seasons": seasons}
        self.memories: Parts[Memory] = Parts({n: m for n, m in memories.items() if m.names})
        self.earlier: Parts[Earlier] = Parts()
        if earlier:
            self.earlier["labels"] = Earlier(local, horizon, objective.family == "classification")
        self.calendar = Calendar(pipeline, horizon)

        names = self.history.names + [n for each in self.memories.values() for n in each.names]
        methods = {f"label {n}": features.method if objective.scaled else UNSCALED for n in names}
        methods |= dict.fromkeys(self.calendar.names, features.method)
        methods |= dict.fromkeys(self.calendar.flags, UNSCALED)
        self.scaler = Scaler(methods)
        self.layout = Layout(pipeline, features.layout.methods | methods)

    def run(
        self,
        events: Frame,
        y: Floats,
        late: Labels,
        objective: Objective,
        waiting: RowLog | None = None,
    ) -> tuple[Frame, Floats]:
        """The events with these columns, and each one's last label. `y` has their own labels."""
        return self.run_with_earlier(events, y, late, objective, waiting)[:2]

    def run_with_earlier(
        self,
        events: Frame,
        y: Floats,
        late: Labels,
        objective: Objective,
        waiting: RowLog | None = None,
    ) -> tuple[Frame, Floats, Floats | None]:
        """The same, and if asked for, the labels a day and a week before each target time."""
        y, readings = _in_order(events, y, late, objective)
        last = floats(self._latest(readings.keys, y.tolist()))[readings.asks]
        earlier = self.earlier["labels"].run(readings, y) if self.earlier else None
        if not self.scaler.names:
            return events, last, earlier
        origin, columns = last if self._relative else np.zeros(len(last)), []
        if self.history.names:
            values = self.history.extend(readings.keys, readings.values, y == y, self._own)
            columns.append(values[readings.asks])
        columns += [each.extend(readings, origin) for each in self.memories.values()]
        if self.calendar.names or self.calendar.flags:
            columns.append(self.calendar.run(events.times))
        numbers = self.scaler.run(np.concatenate(columns, axis=1))
        return events.widened(self.layout, numbers), last, earlier

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.last = {key: self.last[key] for key in keys if key in self.last}
        fork.history, fork.scaler = self.history.fork(keys), self.scaler.fork()
        fork.memories = Parts({name: each.fork() for name, each in self.memories.items()})
        fork.earlier = Parts({name: each.fork() for name, each in self.earlier.items()})
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.last = {key: y for key, y in self.last.items() if key in keys}
        self.history.retain(keys)
        for each in *self.memories.values(), *self.earlier.values():
            each.retain(keys)

    def absorb(self, other: "LabelFeatures", classes: Sequence[int] = ()) -> None:
        """Take in another shard's keys. `classes` has our index of each of its classes.

        Without declared classes, a history says whether a label was other than the first class.
        Where the other's first class is not ours, its keys' histories start again.
        """
        self.last |= {k: float(classes[int(y)]) if classes else y for k, y in other.last.items()}
        for name, earlier in (
            self.earlier.items() if list(classes) == [*range(len(classes))] else ()
        ):
            earlier.absorb(other.earlier[name])
        if self._by_index and classes and classes[0]:
            return
        self.history.absorb(other.history)
        for name, each in self.memories.items():
            each.absorb(other.memories[name])

    def problems(self) -> list[str]:
        return []

    def _latest(self, keys: list[str], labels: list[float]) -> list[float]:
        last, own, found = self.last, self._own, []
        for key, y in zip(keys, labels):  # noqa: B905
            found.append(y if own and y == y else last.get(key, math.nan))
            if y == y:
                last[key] = y
        return found


def _in_order(
    events: Frame, y: Floats, late: Labels, objective: Objective
) -> tuple[Floats, Readings]:
    """A run's events and its late labels as they came, and the label that each brings."""
    keys, times, asks = events.keys, events.times, np.ones(len(events), bool)
    if late:
        order, asks = late.among(len(events))
        keys = np.concatenate([keys, np.array(late.keys, object)])[order]
        times = np.concatenate([times, late.times])[order]
        y = np.concatenate([y, objective.encode(late.targets)])[order]
    values = objective.history(y)
    if objective.family == "classification":
        values = np.where((y == y)[:, None], values, np.nan)
    return y, Readings(keys.tolist(), times, values, asks)
