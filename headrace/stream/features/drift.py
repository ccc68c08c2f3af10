"""Noticing that a feature has shifted."""

from collections import deque
from typing import Any

import numpy as np
from river.drift import ADWIN

from headrace.stream.columns import Floats
from headrace.stream.features.frame import SCALED, Frame
from headrace.stream.stateful import Stateful

# Prime, so that a fleet that reports in turn is sampled across its keys.
STRIDE = 13


class FeatureDrift(Stateful):
    """river's ADWIN on each scaled number, and on whether each category is the usual one."""

    kept = ("detectors", "counts", "marks")

    def __init__(self, names: list[str]) -> None:
        self.detectors = {name: ADWIN(delta=1e-6, clock=8) for name in names}
        self.counts: dict[str, int] = {}
        self.marks: deque[tuple[Any, ...]] = deque(maxlen=100)

    def watch(self, declared: Frame, usual: Floats, first: int) -> None:
        """`first` is the serial of the frame's first event."""
        rows = range(-first % STRIDE, len(declared), STRIDE)
        if not rows:
            return
        sample = slice(rows.start, None, STRIDE)
        values = np.concatenate([declared.numbers[sample, SCALED], usual[sample]], axis=1)
        for row, each in zip(rows, values.tolist(), strict=True):
            for (name, detector), value in zip(self.detectors.items(), each, strict=True):
                detector.update(value)
                if detector.drift_detected:
                    self.counts[name] = self.counts.get(name, 0) + 1
                    self.marks.append(("feature_drift", name, *declared.moment(row)))

    def adopt(self, other: "FeatureDrift") -> None:
        self.detectors = other.detectors

    def restore(self, state: dict[str, Any]) -> None:
        self.detectors = {n: state["detectors"].get(n, new) for n, new in self.detectors.items()}
        self.counts, self.marks = state["counts"], state["marks"]
