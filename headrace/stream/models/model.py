"""What every model is, and the rows that it runs through."""

import abc
import heapq
import re
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from headrace.stream.columns import Floats, Index, Integers, Mask
from headrace.stream.features.frame import Form, Frame
from headrace.stream.features.layout import Layout
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.objective import Objective
from headrace.stream.view import Explanation

INTERCEPT = "(intercept)"
SHOWN_WEIGHTS = 300


class Context(Struct):
    """Where a model works. `units` gives each scaled column's origin and unit, as they are now."""

    pipeline: Pipeline
    task: str
    layout: Layout
    objective: Objective
    units: Callable[[], dict[str, tuple[float, float]]]


class Rows(Struct):
    """A run's work, in order. Each row is about the event `at` a place in the frame.

    A model predicts the event if `predict` says so, and then learns it with the label `y`, unless
    that is NaN. A label is a number, or a class's index. A late one has a row of its own. `last`
    is the key's latest label when the event came. Events up to the serial `stale` came before an
    edit, and have blanks in its new columns.
    """

    frame: Frame
    at: Integers
    last: Floats
    predict: Mask
    y: Floats
    weights: Floats | None = None
    stale: int = -1

    def __len__(self) -> int:
        return len(self.at)

    @property
    def learn(self) -> Mask:
        return self.y == self.y  # type: ignore[no-any-return]

    def take(self, index: Index) -> "Rows":
        return Rows(
            self.frame, self.at[index], self.last[index], self.predict[index], self.y[index]
        )

    def until(self, labels: int) -> "Rows":
        """The rows as far as so many labels."""
        if len(self) > labels and len(labelled := self.learn.nonzero()[0]) >= labels:
            return self.take(slice(labelled[labels - 1] + 1))
        return self

    def keys(self) -> list[str]:
        return self.frame.keys[self.at].tolist()  # type: ignore[no-any-return]

    def dicts(self, form: Form) -> list[dict[str, Any]]:
        """What river takes. Models share these, and must not change them."""
        return self.frame.dicts(form)[self.at].tolist()  # type: ignore[no-any-return]


class Result(NamedTuple):
    """For each row a number, or a probability of each class. NaN abstains.

    `failures` has each row on which the model failed, with the cause.
    """

    predictions: Floats
    failures: Sequence[tuple[int, str]] = ()

    def after(self, count: int) -> "Result":
        """The result for the rows that follow the first `count`."""
        failures = [(row - count, why) for row, why in self.failures if row >= count]
        return Result(self.predictions[count:], failures)


class Model(Stateful, abc.ABC):
    """Its results must not depend on how a stream is cut into runs.

    One that `reads_features` gets a challenger after an edit of them, and after a drift.
    """

    reads_features = learns = True

    @abc.abstractmethod
    def run(self, rows: Rows) -> Result:
        """Go through the rows in order. No prediction may depend on a later row's label."""

    def predict(self, rows: Rows) -> Result:
        """For rows that have no label. Changes nothing."""
        return self.run(rows)

    def retain(self, keys: Container[str]) -> None:
        """The shard has forgotten every other key."""

    def absorb(self, other: Self) -> None:
        """Take in what another shard's model knows of its keys. What is shared stays ours."""

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="This model has no explanation.")


def abstentions(count: int, objective: Objective) -> Floats:
    return np.full((count, objective.width), np.nan)


def weights_explanation(weights: dict[str, float], note: str = "") -> Explanation:
    if any(re.search(r"#\d+$", name) for name in weights):
        note += " A name that ends in # and a number stands for the ids or words with that hash."
    if len(weights) > SHOWN_WEIGHTS:
        note += f" These are the largest {SHOWN_WEIGHTS} of {len(weights):,} weights."
        largest = set(heapq.nlargest(SHOWN_WEIGHTS, weights, key=lambda name: abs(weights[name])))
        weights = {name: weight for name, weight in weights.items() if name in largest}
    if any("×" in name for name in weights):
        note += " A product's weight applies to the scaled values of its factors."
    return Explanation(weights=weights, note=note.strip())


def unlabelled(rows: Rows, where: Mask | bool = True) -> Rows:
    return replace(rows, y=np.where(where, np.nan, rows.y))
