"""The values that every task shares: declared features, and the columns derived from them."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from river.drift import ADWIN

from headrace.stream.features import scaler
from headrace.stream.features.categories import Categories
from headrace.stream.features.history import History
from headrace.stream.features.layout import Inputs, Layout
from headrace.stream.features.steps import Step
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Event
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.view import FieldView, Mark

PERIODS = {"day": 86_400.0, "week": 604_800.0, "year": 31_556_952.0}
# Prime, so that a fleet that reports in turn is sampled across its keys.
DRIFT_STRIDE = 13


class Features(Stateful):
    kept = ("scaler", "history", "categories", "steps", "detectors", "drifts", "marks")

    def __init__(self, pipeline: Pipeline) -> None:
        self.numbers = pipeline.numbers
        specs = {name: pipeline.features[name] for name in self.numbers}
        self.history = History({n: spec for n, spec in specs.items() if spec.depth}, newest=0)
        self.categories = Parts(
            {n: Categories(pipeline.limits.categories) for n in pipeline.categories}
        )
        self.steps = Parts(
            {s.model_dump_json(): Step(s, pipeline) for s in pipeline.transform.steps}
        )
        self._remembered = [self.numbers.index(name) for name in self.history.sources]
        cycles = dict.fromkeys(pipeline.transform.cycles)
        self._speeds = [math.tau / PERIODS[cycle] for cycle in cycles]

        self.method = scaler.MINMAX if pipeline.transform.scaling == "minmax" else scaler.STANDARD
        self.methods = {
            **{n: scaler.UNSCALED if s.type == "bool" else self.method for n, s in specs.items()},
            **dict.fromkeys(self.history.names, self.method),
            **{f"{wave}({cycle})": scaler.UNSCALED for cycle in cycles for wave in ("sin", "cos")},
        }
        for step in self.steps.values():
            for name in step.names:
                while name in self.methods:
                    name += "'"
                self.methods[name] = self.method
        self.layout = Layout(pipeline, self.methods)
        self.scaler = self.layout.scaler

        self.detectors = {
            name: ADWIN(delta=1e-6, clock=8) for name in (*self.numbers, *self.categories)
        }
        self._sampled: list[tuple[Inputs, float | None, list[float]]] = []
        self.drifts: dict[str, int] = {}
        self.marks: deque[tuple[Any, ...]] = deque(maxlen=100)

    def add(self, x: Inputs, event: Event, keep: bool) -> tuple[Sequence[float], Sequence[int]]:
        """Queue the inputs. Returns `methods`' columns, NaN where missing, and category codes."""
        values: Sequence[float] = event.numbers
        codes: Sequence[int] = ()
        if self.categories:
            pairs = zip(self.categories.values(), event.categories, strict=True)
            x.categories, codes = zip(*[known.read(v, keep) for known, v in pairs], strict=True)
        if self._remembered:
            newest = [values[j] for j in self._remembered]
            values = [*values, *self.history.recall(event.key, newest, keep).tolist()]
        if self._speeds:
            time = math.nan if event.time is None else event.time
            values = [*values, *[f(time * s) for s in self._speeds for f in (math.sin, math.cos)]]
        if self.steps:
            self.layout.complete()
            known = zip(
                self.numbers, values, self.scaler.columns[:, scaler.MEAN].tolist(), strict=False
            )
            features: dict[str, Any] = {n: mean if math.isnan(v) else v for n, v, mean in known}
            features.update(zip(self.categories, x.categories, strict=True))
            learn = keep and self.layout.effect == scaler.LEARN
            for step in self.steps.values():
                values = [*values, *step.compute(features, keep, learn)]
        self.layout.add(x, values, codes)
        if keep and not x.serial % DRIFT_STRIDE:
            self._sample(x, event.time)
        return values, codes

    def _sample(self, x: Inputs, time: float | None) -> None:
        """Set an event aside for `watch`, with whether each of its categories is the usual one."""
        pairs = zip(self.categories.values(), x.categories, strict=True)
        self._sampled.append((x, time, [float(name == known.mode) for known, name in pairs]))

    def watch(self) -> None:
        self.layout.complete()
        scaled = slice(2 * self.layout.width, 2 * self.layout.width + len(self.numbers))
        for x, time, usual in self._sampled:
            values = np.frombuffer(x.row)[scaled].tolist() + usual
            for (name, detector), value in zip(self.detectors.items(), values, strict=True):
                detector.update(value)
                if detector.drift_detected:
                    self.drifts[name] = self.drifts.get(name, 0) + 1
                    self.marks.append(("feature_drift", name, time, x.serial))
        self._sampled = []

    def restore(self, state: dict[str, Any]) -> None:
        detectors = {n: state["detectors"].get(n, fresh) for n, fresh in self.detectors.items()}
        super().restore(state | {"detectors": detectors})

    def adopt(self, other: "Features") -> None:
        """Take the other's statistics, and keep our counts, which must only grow."""
        missing = self.scaler.columns[:, scaler.MISSING].copy()
        counts = {name: known.missing for name, known in self.categories.items()}
        self.restore(other.state() | {"drifts": self.drifts, "marks": self.marks})
        self.scaler.columns[:, scaler.MISSING] = missing
        for name, known in self.categories.items():
            known.missing = counts[name]

    def view(self) -> tuple[dict[str, FieldView], list[Mark]]:
        fields = {}
        for name, column in zip(self.numbers, self.scaler.columns.tolist(), strict=False):
            field = fields[name] = FieldView(int(column[scaler.MISSING]), self.drifts.get(name, 0))
            if count := column[scaler.COUNT]:
                field.mean, field.deviation = (
                    column[scaler.MEAN],
                    (column[scaler.SQUARES] / count) ** 0.5,
                )
                field.low, field.high = column[scaler.LOW], column[scaler.HIGH]
        for name, known in self.categories.items():
            fields[name] = FieldView(
                known.missing, self.drifts.get(name, 0), counts=dict(known.counts)
            )
        return fields, [Mark(*mark) for mark in self.marks]
