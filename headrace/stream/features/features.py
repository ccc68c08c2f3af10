"""The columns that every task shares: the declared features, and those derived from them."""

import copy
from collections.abc import Collection, Container
from typing import Self

import numpy as np

from headrace.stream import catalogue
from headrace.stream.batch import Batch
from headrace.stream.columns import floats, objects
from headrace.stream.features.categories import Categories
from headrace.stream.features.drift import FeatureDrift
from headrace.stream.features.faulty_values import FaultyValues
from headrace.stream.features.frame import Frame
from headrace.stream.features.hashed import HashedField, Hasher
from headrace.stream.features.layout import Layout
from headrace.stream.features.operator import Operator
from headrace.stream.features.scaler import MINMAX, STANDARD, UNSCALED, Scaler
from headrace.stream.features.step import steps_of
from headrace.stream.features.tokens import hashed
from headrace.stream.features.transformers import HashedStep
from headrace.stream.health import LATELY
from headrace.stream.keys import Keys
from headrace.stream.pipeline.features import NUMERIC, declared, fields_of
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.view import FieldView


class Features(Stateful):
    kept = (
        *("faulty", "declared", "derived", "categories"),
        *("operators", "hashers", "drift", "untimed"),
    )

    def __init__(self, pipeline: Pipeline, keys: Keys) -> None:
        read = fields_of(pipeline.features)
        numeric = [name for name in read if read[name].is_numeric]
        self.faulty = FaultyValues(numeric, keys, pipeline.input.believed)
        self.method = MINMAX if pipeline.transform.scaling == "minmax" else STANDARD
        self._features = pipeline.features
        numbers = {
            name: UNSCALED if each.type == "bool" else self.method
            for name, each in declared(pipeline.features, *NUMERIC).items()
        }
        self.operators: Parts[Operator] = Parts()
        for entry in catalogue.OPERATORS.values():
            self.operators |= catalogue.load(entry).of(pipeline)
        derived: dict[str, int] = {}
        for operator in self.operators.values():
            for name in operator.names:
                while name in numbers or name in derived:
                    name += "'"
                derived[name] = self.method if operator.scaled else UNSCALED
        self.declared, self.derived = Scaler(numbers), Scaler(derived)
        limit = pipeline.limits.categories
        self._narrow, self.hashers = Layout.of(pipeline, numbers), _hashers(pipeline)
        self.categories = Parts({name: Categories(limit) for name in self._narrow.categories})
        self.drift = FeatureDrift([*numbers, *self.categories])
        many = {name: each.many for name, each in self.hashers.items()}
        derives = self.operators or self.hashers
        self.layout = Layout.of(pipeline, numbers | derived, many) if derives else self._narrow
        self._timed = _timed(pipeline) or any(each.timed for each in self.operators.values())
        self.untimed = 0

    def run(self, events: Batch, first: int) -> Frame:
        """Each event's columns, from statistics that have not seen it. `first` is a serial."""
        events = self.faulty.run(events, first)
        count, shape = len(events), (len(events), len(self.categories))
        texts, codes, usual = np.empty(shape, object), np.empty(shape), np.empty(shape)
        for j, (name, known) in enumerate(self.categories.items() if count else ()):
            read = map(known.read, events.categories[name])
            texts[:, j], codes[:, j], usual[:, j] = zip(*read, strict=True)
        frame = Frame(
            self._narrow,
            *(np.arange(first, first + count), objects(events.keys), floats(events.times)),
            *(self.declared.run(events.numbers[:, : len(self.declared.names)]), texts, codes),
        )
        self.drift.watch(frame, usual, first)
        if self._timed:
            self._count_untimed(events.times)
        if not self.operators and not self.hashers:
            return frame
        values = [operator.run(events, frame) for operator in self.operators.values()]
        numbers = self.derived.run(np.concatenate([np.empty((count, 0)), *values], axis=1))
        tokens = [objects(each.run(events, frame)) for each in self.hashers.values()]
        return frame.widened(self.layout, numbers, np.column_stack(tokens) if tokens else None)

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.faulty = self.faulty.fork()
        fork.declared, fork.derived = self.declared.fork(), self.derived.fork()
        fork.categories = Parts({name: each.fork() for name, each in self.categories.items()})
        fork.operators = Parts({name: each.fork(keys) for name, each in self.operators.items()})
        fork.hashers = Parts({name: each.fork() for name, each in self.hashers.items()})
        fork.drift = FeatureDrift(list(self.drift.detectors))
        return fork

    def freeze(self, frozen: bool) -> None:
        self.declared.frozen = self.derived.frozen = frozen
        for operator in self.operators.values():
            operator.frozen = frozen
        for hasher in self.hashers.values():
            hasher.frozen = frozen

    def retain(self, keys: Container[str]) -> None:
        self.faulty.retain(keys)
        for operator in self.operators.values():
            operator.retain(keys)

    def absorb(self, other: "Features") -> None:
        """Take in what another shard knows of its keys. What all keys share stays ours."""
        self.faulty.absorb(other.faulty)
        for name, operator in self.operators.items():
            operator.absorb(other.operators[name])

    def adopt(self, other: "Features") -> None:
        """Take over what the other has learned. Counts stay ours, since they must only grow."""
        self.operators = other.operators
        self.hashers |= {n: h for n, h in other.hashers.items() if isinstance(h, HashedStep)}
        self.faulty.restore(other.faulty.state())
        self.declared.adopt(other.declared)
        self.derived.adopt(other.derived)
        self.drift.adopt(other.drift)
        for name, known in self.categories.items():
            known.adopt(other.categories[name])

    def codes(self) -> dict[str, dict[str, int]]:
        """The number by which models know each value of each category."""
        return {name: known.codes for name, known in self.categories.items()}

    def units(self) -> dict[str, tuple[float, float]]:
        return self.declared.units() | self.derived.units()

    def problems(self) -> list[str]:
        crowded = [
            f"the feature {name!r} has more than {known.limit:,} values, and models cannot tell "
            'the rest apart; make it an "id", which takes any number, or raise limits.categories'
            for name, known in self.categories.items()
            if known.crowded
        ]
        untimed = (
            "some events have no time, so their columns that go by time are imputed; see input.time"
        )
        parts: list[Operator | Hasher] = [*self.operators.values(), *self.hashers.values()]
        return (
            crowded
            + self.faulty.problems()
            + [untimed] * bool(self.untimed)
            + [p for each in parts for p in each.problems()]
        )

    def view(self) -> dict[str, FieldView]:
        fields = self.declared.view()
        fields |= {
            name: each for name, each in self.derived.view().items() if name in self._features
        }
        fields |= {n: h.view() for n, h in self.hashers.items() if isinstance(h, HashedField)}
        for name, known in self.categories.items():
            fields[name] = FieldView(known.missing, counts=dict(known.counts))
        for name, field in fields.items():
            field.drifts = self.drift.counts.get(name, 0)
        return fields

    def _count_untimed(self, times: list[float | None]) -> None:
        """`untimed` counts events down from the last that had no time."""
        if None in times:
            self.untimed = LATELY - times[::-1].index(None)
        else:
            self.untimed = max(self.untimed - len(times), 0)


def _timed(pipeline: Pipeline) -> bool:
    """Whether any task has columns of its own that go by time."""
    pasts = [task.history for task in pipeline.tasks.values()]
    calendar = pipeline.transform.calendar or pipeline.transform.holidays
    return bool(calendar) or any(each.reach or each.seasons for each in pasts)


def _hashers(pipeline: Pipeline) -> Parts[Hasher]:
    hashers: Parts[Hasher] = Parts()
    for name, each in pipeline.features.items():
        if each.type in ("id", "text") or each.recent_labels:
            hashers[name] = HashedField(name, many=each.type == "text")
    for settings, step in steps_of(pipeline).items():
        if step.sparse and not step.outputs:
            hashers[f"{step.name}.{hashed(settings):08x}"] = HashedStep(step)
    return hashers
