"""The columns that a task makes of its own labels: each key's last one, and their history."""

import copy
import math
from collections.abc import Collection, Container
from typing import Self

import numpy as np

from headrace.stream.columns import Floats, Index, floats
from headrace.stream.features.features import Features
from headrace.stream.features.frame import Frame, Layout
from headrace.stream.features.history import History
from headrace.stream.features.scaler import UNSCALED, Scaler
from headrace.stream.labels.matches import Labels
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.objective import Objective


class LabelFeatures(Stateful):
    """An event sees the labels that came before it. A forecast sees its target's present too."""

    kept = ("last", "history", "scaler")

    def __init__(self, pipeline: Pipeline, features: Features, objective: Objective) -> None:
        spec = objective.spec
        self._own = spec.horizon is not None
        self.last: dict[str, float] = {}
        sources = dict.fromkeys(objective.history_names if spec.history.depth else (), spec.history)
        self.history = History(sources, newest=1, relative=spec.learn == "change")
        method = features.method if objective.scaled else UNSCALED
        methods = {f"label {name}": method for name in self.history.names}
        self.scaler = Scaler(methods)
        self.layout = Layout(pipeline, features.layout.methods | methods)

    def run(
        self, events: Frame, y: Floats, late: Labels, objective: Objective
    ) -> tuple[Frame, Floats]:
        """The events with these columns, and each one's last label. `y` has their own labels."""
        keys = events.keys
        asking: Index = slice(None)
        if late:
            order, is_event = late.among(len(events))
            keys = np.concatenate([keys, np.array(late.keys, object)])[order]
            y, asking = np.concatenate([y, objective.encode(late.targets)])[order], is_event
        names: list[str] = keys.tolist()
        last = floats(self._latest(names, y.tolist()))[asking]
        if self.history.names:
            values = self.history.extend(names, objective.history(y), y == y, self._own)
            events = events.widened(self.layout, self.scaler.run(values[asking]))
        return events, last

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.last = {key: self.last[key] for key in keys if key in self.last}
        fork.history, fork.scaler = self.history.fork(keys), self.scaler.fork()
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.last = {key: y for key, y in self.last.items() if key in keys}
        self.history.retain(keys)

    def _latest(self, keys: list[str], labels: list[float]) -> list[float]:
        last, own, found = self.last, self._own, []
        for key, y in zip(keys, labels):  # noqa: B905
            found.append(y if own and y == y else last.get(key, math.nan))
            if y == y:
                last[key] = y
        return found
