"""Settings that apply to any model, each a model around another."""

import abc
from collections.abc import Callable, Container
from typing import ClassVar, Self, TypeAlias

import numpy as np
from msgspec.structs import replace

from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.models.roots import root, square
from headrace.stream.view import Explanation

Inner: TypeAlias = Callable[[Rows], Result]


class Wrapper(Model):
    kept: ClassVar[tuple[str, ...]] = ("model",)

    def __init__(self, model: Model) -> None:
        self.model, self.reads_features = model, model.reads_features

    @abc.abstractmethod
    def around(self, inner: Inner, rows: Rows) -> Result:
        """`inner` is the model's `run` or its `predict`."""

    def run(self, rows: Rows) -> Result:
        return self.around(self.model.run, rows)

    def predict(self, rows: Rows) -> Result:
        return self.around(self.model.predict, rows)

    def retain(self, keys: Container[str]) -> None:
        self.model.retain(keys)

    def absorb(self, other: Self) -> None:
        self.model.absorb(other.model)

    def explain(self, context: Context, key: str | None) -> Explanation:
        return self.model.explain(context, key)


class StopAfter(Wrapper):
    kept = ("model", "left")

    def __init__(self, model: Model, labels: int) -> None:
        super().__init__(model)
        self.left = labels

    def around(self, inner: Inner, rows: Rows) -> Result:
        y, labelled = rows.y.copy(), rows.learn.nonzero()[0]
        y[labelled[self.left :]] = np.nan
        self.left = max(self.left - len(labelled), 0)
        return inner(replace(rows, y=y))


class Change(Wrapper):
    """Learns the label's distance from the latest one that was known at the prediction."""

    note = "Predicts the change from the key's latest label."

    def around(self, inner: Inner, rows: Rows) -> Result:
        changes, failures = inner(replace(rows, y=rows.y - rows.last))
        return Result(changes + rows.last[:, None], failures)

    def explain(self, context: Context, key: str | None) -> Explanation:
        inner = super().explain(context, key)
        inner.note = f"{self.note} {inner.note}".strip()
        return inner


class RootChange(Change):
    note = "Predicts the change in the square root of the key's latest label."

    def around(self, inner: Inner, rows: Rows) -> Result:
        last = root(rows.last)[:, None]
        changes, failures = inner(replace(rows, y=root(rows.y) - last[:, 0]))
        # No change must give the last label itself, which the square of its root may not be.
        return Result(square(last + changes) - square(last) + rows.last[:, None], failures)
