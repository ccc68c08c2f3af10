"""The columns that a task has to itself: those made of its labels, and its calendar."""

import copy
import math
from collections.abc import Collection, Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, Mask, floats
from headrace.stream.features.arrivals import arrivals, features_of
from headrace.stream.features.calendar import Calendar
from headrace.stream.features.durations import Durations
from headrace.stream.features.earlier import Earlier
from headrace.stream.features.faulty_labels import FaultyLabels
from headrace.stream.features.features import Features
from headrace.stream.features.frame import Frame
from headrace.stream.features.history import History
from headrace.stream.features.horizon import for_horizon
from headrace.stream.features.layout import Layout
from headrace.stream.features.local_time import LocalTime
from headrace.stream.features.readings import Memory
from headrace.stream.features.recent import RecentLabels
from headrace.stream.features.scaler import UNSCALED, Scaler
from headrace.stream.features.seasons import Seasons
from headrace.stream.features.step import steps_of
from headrace.stream.features.strays import Strays
from headrace.stream.features.transformers import LabelStep
from headrace.stream.labels.matches import Labels
from headrace.stream.labels.waiting_features import WaitingFeatures
from headrace.stream.models.model import Rows
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.objective import Objective


class LabelFeatures(Stateful):
    """An event sees the labels that came before it. A forecast sees its target's present too.

    The names of the columns that are in the label's units, and of no others, start with "label ".
    """

    kept = (
        "last",
        "history",
        "memories",
        "earlier",
        "scaler",
        "strays",
        "faults",
        "history_faults",
    )

    def __init__(
        self, pipeline: Pipeline, features: Features, objective: Objective, earlier: bool = False
    ) -> None:
        spec, past, sources = objective.spec, objective.spec.history, objective.history_names
        horizon, local = spec.horizon or 0.0, LocalTime(pipeline)
        self._own, self._relative = bool(horizon), spec.learn != "value"
        self._by_index = objective.family == "classification" and len(sources) == 1
        self._regression = objective.scaled
        self.last: dict[str, float] = {}
        self.strays, believed = Strays(), pipeline.input.believed
        # Models and history get a forecast's labels at different times, so each has its own judge.
        self.faults, self.history_faults = FaultyLabels(believed), FaultyLabels(believed)
        self.history = History(
            dict.fromkeys(sources if past.depth else (), past), 1, self._relative
        )
        pipeline, self._shared = for_horizon(pipeline, features.layout, horizon)
        self.memories = _memories(pipeline, self._shared, objective)
        self.earlier: Parts[Earlier] = Parts()
        if earlier:
            self.earlier["labels"] = Earlier(local, horizon, objective.family == "classification")
        self.calendar = Calendar(pipeline, horizon)

        method = features.method if objective.scaled else UNSCALED
        methods = {f"label {name}": method for name in self.history.names}
        for each in self.memories.values():
            # A rare class's share is small, so it needs scaling to count for anything.
            methods |= {each.prefix + name: features.method for name in each.names}
        methods |= dict.fromkeys(self.calendar.names, features.method)
        methods |= dict.fromkeys(self.calendar.flags, UNSCALED)
        self.scaler = Scaler(methods)
        self.layout = Layout.of(pipeline, self._shared.methods | methods, self._shared.hashed)

    def run(
        self,
        events: Frame,
        y: Floats,
        late: Labels,
        objective: Objective,
        waiting: WaitingFeatures | None = None,
    ) -> tuple[Frame, Floats, Floats | None]:
        """The events with these columns, each one's last label, and its `Earlier` if asked for.

        `y` has their own labels, and `waiting` the features of earlier runs' events.
        """
        events = events.narrowed(self._shared)
        y, readings = arrivals(events, y, late, objective)
        lasts = floats(self._latest(readings.keys, y.tolist()))
        last = lasts[readings.asks]
        earlier = self.earlier["labels"].run(readings, y) if self.earlier else None
        if not self.scaler.names:
            return events, last, earlier
        origin = np.zeros(len(last))
        if objective.scaled:
            labels, lasts = readings.values[:, 0], objective.history(lasts)[:, 0]
            faulty = self.history_faults.run(readings.keys, y, y)
            labels, lasts = self.strays.run(readings.keys, labels, lasts, self._own, faulty)
            readings.values = labels[:, None]
            origin = lasts[readings.asks] if self._relative else origin
        columns = []
        if self.history.names:
            values = self.history.extend(readings.keys, readings.values, y == y, self._own)
            columns.append(values[readings.asks])
        if any(each.reads for each in self.memories.values()):
            readings.features = features_of(events, late, waiting)
        columns += [each.extend(readings, origin) for each in self.memories.values()]
        if self.calendar.names or self.calendar.flags:
            columns.append(self.calendar.run(events.times))
        numbers = self.scaler.run(np.concatenate(columns, axis=1))
        return events.widened(self.layout, numbers), last, earlier

    def faulty(self, rows: Rows) -> Mask:
        """The rows whose labels nothing may learn."""
        if not self._regression:
            return np.zeros(len(rows), bool)
        return self.faults.run(rows.keys(), rows.y, rows.last)

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.last = {key: self.last[key] for key in keys if key in self.last}
        fork.history, fork.scaler = self.history.fork(keys), self.scaler.fork()
        fork.strays, fork.history_faults = self.strays.fork(keys), self.history_faults.fork(keys)
        fork.memories = Parts({name: each.fork() for name, each in self.memories.items()})
        fork.earlier = Parts({name: each.fork() for name, each in self.earlier.items()})
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.last = {key: y for key, y in self.last.items() if key in keys}
        for part in self.history, self.strays, self.faults, self.history_faults:
            part.retain(keys)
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
        self.strays.absorb(other.strays)
        self.faults.absorb(other.faults)
        self.history_faults.absorb(other.history_faults)
        for name, each in self.memories.items():
            each.absorb(other.memories[name])

    def problems(self) -> list[str]:
        found = [problem for each in self.memories.values() for problem in each.problems()]
        return found + self.faults.problems()

    def _latest(self, keys: list[str], labels: list[float]) -> list[float]:
        last, own, found = self.last, self._own, []
        for key, y in zip(keys, labels):  # noqa: B905
            found.append(y if own and y == y else last.get(key, math.nan))
            if y == y:
                last[key] = y
        return found


def _memories(pipeline: Pipeline, layout: Layout, objective: Objective) -> Parts[Memory]:
    """Each under a name that finds its stored state."""
    spec, sources, local = objective.spec, objective.history_names, LocalTime(pipeline)
    past, horizon, steps = spec.history, spec.horizon or 0.0, spec.learn != "value"
    memories: dict[str, Memory] = {
        "durations": Durations(dict.fromkeys(sources, past), local, bool(horizon), horizon, steps),
        "seasons": Seasons(sources, past.seasons, local, bool(horizon), horizon),
    }
    for j, (name, many) in enumerate(layout.hashed.items()):
        memories[f"by {name}"] = RecentLabels(sources, name, j, many, pipeline.limits.keys)
    for name, step in steps_of(pipeline).items():
        for j, source in enumerate(sources if step.supervised else ()):
            memories[f"{source} by {name}"] = LabelStep(step.fork(), sources, j, layout)
    return Parts({name: each for name, each in memories.items() if each.names})
