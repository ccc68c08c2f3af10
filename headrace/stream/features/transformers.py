"""The three ways in which a step's columns join the features."""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Self

import numpy as np

from headrace.stream import calls
from headrace.stream.batch import Batch
from headrace.stream.columns import Floats, dicts
from headrace.stream.errors import PipelineError
from headrace.stream.features.frame import Frame
from headrace.stream.features.hashed import Hasher
from headrace.stream.features.layout import Layout
from headrace.stream.features.operator import Operator
from headrace.stream.features.readings import Memory, Readings
from headrace.stream.features.step import Step, steps_of
from headrace.stream.features.tokens import packed
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Parts, Stateful


class _OfStep(Stateful):
    def __init__(self, step: Step) -> None:
        self.step = step

    def fork(self, keys: Collection[str] = ()) -> Self:
        fork = copy.copy(self)
        fork.step = self.step.fork()
        return fork

    def problems(self) -> list[str]:
        return self.step.problems()

    def state(self) -> dict[str, Any]:
        return self.step.state()

    def restore(self, state: dict[str, Any]) -> None:
        self.step.restore(state)

    def _inputs(self, events: Batch, declared: Frame) -> Iterator[dict[str, Any]]:
        """Ids and text come whole, as does a category for a step that takes any value."""
        fields, rows = self.step.fields, declared.dicts("raw")
        whole = [f for f in fields if f not in declared.layout.names]
        whole = [f for f in whole if self.step.sparse or f not in declared.layout.categories]
        columns = [
            [text or "" for text in events.categories[f]] if f in whole else [x[f] for x in rows]
            for f in fields
        ]
        for row, x in enumerate(dicts(fields, columns, len(events))):
            with calls.on_event(
                self.step.type, events.keys[row], events.times[row], events.records[row]
            ):
                yield x


class Transformer(_OfStep, Operator):
    """A fixed set of columns."""

    def __init__(self, step: Step) -> None:
        super().__init__(step)
        self.names = [f"{step.name}.{output}" for output in step.outputs]

    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        steps = steps_of(pipeline).items()
        return {name: cls(step) for name, step in steps if step.outputs and not step.supervised}

    def run(self, events: Batch, declared: Frame) -> Floats:
        rows = [self.step.columns(x, not self.frozen) for x in self._inputs(events, declared)]
        return np.array(rows).reshape(len(rows), len(self.names))


class HashedStep(_OfStep, Hasher):
    """Any number of columns, which models see as they do the words of a text."""

    many = True

    def run(self, events: Batch, declared: Frame) -> list[bytes]:
        return [self._tokens(x) for x in self._inputs(events, declared)]

    def _tokens(self, x: dict[str, Any]) -> bytes:
        try:
            tokens = packed(self.step.make(x))
            if not self.frozen:
                self.step.learn(x)
            return tokens
        except Exception as error:
            self.step.failed(error)
            return b""


class LabelStep(_OfStep, Memory):
    """Learns one `source` of a task's labels, when each comes. It knows an id by its hash."""

    prefix, reads = "", True

    def __init__(self, step: Step, sources: Sequence[str], source: int, layout: Layout) -> None:
        super().__init__(step)
        self._source, self._layout, self.groups = source, layout, Parts()
        self.names = [f"{step.name}.{output}({sources[source]})" for output in step.outputs]
        for field in step.fields:
            if layout.hashed.get(field):
                raise PipelineError(
                    f"{step.spec.type} learns from labels, so it cannot read the text {field!r}, "
                    "whose words have their recent labels already; leave it out of fields"
                )

    def extend(self, readings: Readings, last: Floats) -> Floats:
        layout, features, step, rows = self._layout, readings.features, self.step, []
        columns = dict(zip(layout.hashed, features.get("tokens", np.empty(0)).T, strict=True))
        columns |= dict(zip(layout.categories, features["categories"].T, strict=True))
        columns |= dict(zip(layout.names, features["numbers"].T, strict=True))
        inputs = dicts(step.fields, [columns[f].tolist() for f in step.fields], len(readings.keys))
        labels = np.where(features["found"], readings.values[:, self._source], np.nan).tolist()
        places = zip(readings.keys, readings.times.tolist(), strict=True)
        for x, asks, y, place in zip(inputs, readings.asks.tolist(), labels, places, strict=True):
            with calls.on_event(step.type, *place, late=not asks):
                if asks:
                    rows.append(step.columns(x, learns=False))
                try:
                    if y == y:
                        step.learn(x, y)
                except Exception as error:
                    step.failed(error)
        return np.array(rows).reshape(len(rows), len(self.names))
