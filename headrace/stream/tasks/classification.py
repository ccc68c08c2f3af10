"""Predicting a class. Models know a class by its index, in order of first appearance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.stream.bulk import table
from headrace.stream.events.values import as_class
from headrace.stream.features.scaler import Floats
from headrace.stream.models.model import Opinion
from headrace.stream.pipeline.schema import TaskSpec
from headrace.stream.records import Answer, Class, class_name
from headrace.stream.tasks.kind import Kind, Scored
from headrace.stream.tasks.step import Step
from headrace.stream.tasks.threshold import Threshold

NEGATIVES = (0, "no", "off", "negative", "normal", "ok")


class Classification(Kind):
    kept = ("classes", "cut")
    # Most labels are easy for every model, so it takes more of them to tell models apart.
    memory, luck = 5, 2.0

    def __init__(self, task: str, spec: TaskSpec, limit: int) -> None:
        self.task, self.spec, self.limit = task, spec, limit
        self.declared = list(dict.fromkeys(map(as_class, spec.classes)))
        self.cut = Threshold(spec)
        self.classes = []
        self._register(self.declared)

    def register(self, value: Any) -> None:
        if not self.full:
            self._register([value])

    def encode(self, value: Class) -> int | None:
        return self._indexes.get(value)

    def remembered(self, y: int) -> list[float]:
        if len(self.declared) > 2:
            return [float(self.classes[y] == value) for value in self.declared]
        return [float(y > 0)]

    def blend(self, weighted: list[tuple[float, Opinion]]) -> list[float]:
        shares = [0.0] * len(self.classes)
        for weight, opinion in weighted:
            for index, share in enumerate(opinion):
                shares[index] += weight * share
        total = sum(shares)
        return [share / total for share in shares]

    def answer(self, steps: Sequence[Step], seat: int, model: str) -> None:
        task, classes, names = self.task, self.classes, self._names
        cuts = self.threshold is not None and self.spec.threshold != 0.5
        for step in steps:
            step.detail = opinion = step.opinions[seat]
            probabilities, index, at = {}, 0, 0
            for share in opinion:
                probabilities[names[at]] = share
                if share > opinion[index]:
                    index = at
                at += 1  # noqa: SIM113
            step.prediction = index = self._by_threshold(opinion) if cuts else index
            step.answers[task] = Answer(classes[index], model, probabilities)

    def losses(self, labels: NDArray[Any], opinions: Sequence[Opinion]) -> Floats:
        """Half the Brier score, averaged with the error rate when the argmax is what is served."""
        shares = table(opinions, len(self.classes))
        rows, truths = np.arange(len(shares)), labels.repeat(len(opinions) // len(labels))
        losses: Floats = (np.einsum("ij,ij->i", shares, shares) + 1) / 2 - shares[rows, truths]
        if self.spec.threshold == 0.5:
            losses = (losses + (shares.argmax(axis=1) != truths)) / 2
        return losses.reshape(len(labels), -1)

    def errors(self, rows: Sequence[Scored]) -> list[float]:
        """From the probabilities, so that a moving threshold is not taken for a drift."""
        return [(miss := 1.0 - p[y]) * miss if y < len(p) else 1.0 for _, _, y, _, p, _ in rows]

    def review(self, rows: list[Scored]) -> None:
        if self.cut.adaptive and self.threshold is not None:
            scores = table([row[4] for row in rows], len(self.classes))[:, self._sought]
            self.cut.review(scores, np.array([row[2] == self._sought for row in rows], float))
            self.threshold = self.cut.value

    def restore(self, state: dict[str, Any]) -> None:
        # In place: models hold this list.
        self.classes[:] = state["classes"]
        self.cut.restore(state["cut"])
        self._register(self.declared)

    def _by_threshold(self, opinion: list[float]) -> int:
        sought, threshold = self._sought, self.threshold
        assert sought is not None and threshold is not None
        if opinion[sought] >= threshold:
            return sought
        others = [*opinion[:sought], -1.0, *opinion[sought + 1 :]]
        return others.index(max(others))

    def _register(self, values: list[Class]) -> None:
        self.classes += [value for value in values if value not in self.classes]
        self._indexes = {value: index for index, value in enumerate(self.classes)}
        self.full = len(self.classes) >= self.limit
        self._names = [class_name(value) for value in self.classes]
        # A stray third class changes the metrics to macro averages, but not what a threshold seeks.
        self._sought = self._positive()
        self.positive = self._sought if len(self.classes) <= 2 else None
        cuts = len(self.classes) == 2 or (len(self.classes) > 2 and self.spec.threshold != 0.5)
        self.threshold = self.cut.value if cuts and self._sought is not None else None

    def _positive(self) -> int | None:
        """The declared class; else of the first two the one that is not a no, or the later."""
        if self.spec.positive is not None:
            return self._indexes.get(as_class(self.spec.positive))
        candidates = [value for value in self.classes[:2] if value not in NEGATIVES]
        return self._indexes[max(candidates, key=class_name)] if candidates else None
