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
from headrace.stream.features.frame import Frame, Layout
from headrace.stream.features.operator import Operator
from headrace.stream.features.scaler import MINMAX, STANDARD, UNSCALED, Scaler
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.view import FieldView


class Features(Stateful):
    kept = ("declared", "derived", "categories", "operators", "drift")

    def __init__(self, pipeline: Pipeline) -> None:
        self.method = MINMAX if pipeline.transform.scaling == "minmax" else STANDARD
        types = {name: pipeline.features[name].type for name in pipeline.numbers}
        declared = {n: UNSCALED if type_ == "bool" else self.method for n, type_ in types.items()}
        self.operators: Parts[Operator] = Parts()
        for entry in catalogue.OPERATORS.values():
            self.operators |= catalogue.load(entry).of(pipeline)
        derived: dict[str, int] = {}
        for operator in self.operators.values():
            for name in operator.names:
                while name in declared or name in derived:
                    name += "'"
                derived[name] = self.method if operator.scaled else UNSCALED
        self.declared, self.derived = Scaler(declared), Scaler(derived)
        limit = pipeline.limits.categories
        self.categories = Parts({name: Categories(limit) for name in pipeline.categories})
        self.drift = FeatureDrift([*declared, *self.categories])
        self._narrow, self.layout = Layout(pipeline, declared), Layout(pipeline, declared | derived)

    def run(self, events: Batch, first: int) -> Frame:
        """Each event's columns, from statistics that have not seen it. `first` is a serial."""
        count, shape = len(events), (len(events), len(self.categories))
        texts, codes, usual = np.empty(shape, object), np.empty(shape), np.empty(shape)
        for j, (name, known) in enumerate(self.categories.items() if count else ()):
            read = map(known.read, events.categories[name])
            texts[:, j], codes[:, j], usual[:, j] = zip(*read, strict=True)
        frame = Frame(
            self._narrow,
            *(np.arange(first, first + count), objects(events.keys), floats(events.times)),
            *(self.declared.run(events.numbers), texts, codes),
        )
        self.drift.watch(frame, usual, first)
        if not self.operators:
            return frame
        values = [operator.run(events, frame) for operator in self.operators.values()]
        return frame.widened(self.layout, self.derived.run(np.concatenate(values, axis=1)))

    def fork(self, keys: Collection[str]) -> Self:
        """A copy that can run on events of these keys, and be thrown away."""
        fork = copy.copy(self)
        fork.declared, fork.derived = self.declared.fork(), self.derived.fork()
        fork.categories = Parts({name: each.fork() for name, each in self.categories.items()})
        fork.operators = Parts({name: each.fork(keys) for name, each in self.operators.items()})
        fork.drift = FeatureDrift(list(self.drift.detectors))
        return fork

    def freeze(self, frozen: bool) -> None:
        self.declared.frozen = self.derived.frozen = frozen
        for operator in self.operators.values():
            operator.frozen = frozen

    def retain(self, keys: Container[str]) -> None:
        for operator in self.operators.values():
            operator.retain(keys)

    def absorb(self, other: "Features") -> None:
        """Take in what another shard knows of its keys. What all keys share stays ours."""
        for name, operator in self.operators.items():
            operator.absorb(other.operators[name])

    def adopt(self, other: "Features") -> None:
        """Take over what the other has learned. Counts stay ours, since they must only grow."""
        self.operators = other.operators
        self.declared.adopt(other.declared)
        self.derived.adopt(other.derived)
        self.drift.adopt(other.drift)
        for name, known in self.categories.items():
            known.adopt(other.categories[name])

    def units(self) -> dict[str, tuple[float, float]]:
        return self.declared.units() | self.derived.units()

    def problems(self) -> list[str]:
        crowded = [
            f"the feature {name!r} has more than {known.limit:,} values, and models cannot tell "
            "the rest apart; raise limits.categories"
            for name, known in self.categories.items()
            if known.crowded
        ]
        return crowded + [each.problem for each in self.operators.values() if each.problem]

    def view(self) -> dict[str, FieldView]:
        fields = self.declared.view()
        for name, known in self.categories.items():
            fields[name] = FieldView(known.missing, counts=dict(known.counts))
        for name, field in fields.items():
            field.drifts = self.drift.counts.get(name, 0)
        return fields
