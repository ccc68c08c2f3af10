"""The columns that a task's models see, and the forms in which they see them."""

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct

from headrace.stream import bulk
from headrace.stream.errors import PipelineError
from headrace.stream.features.scaler import LEARN, LOOK, Floats, Scaler, scale
from headrace.stream.pipeline.pipeline import Pipeline

Form: TypeAlias = Literal["raw", "rounded", "scaled", "point"]
UNSET: Any = None


class Inputs(Struct, gc=False):
    """One event as models see it. Models must not change it.

    `raw` is in the features' own units, with categories as text. `rounded` is the same on a grid
    that bounds a regression tree's split candidates. `scaled` has polynomial terms and one-hot
    categories. `row` holds the floats [raw | rounded | scaled | category codes], as bytes, which
    are cheap to make and to stack. `last` is the key's latest label of each task, and `searched`
    lets kNN models share a search.
    """

    key: str
    serial: int
    last: Mapping[str, Any]
    categories: Sequence[str] = ()
    row: bytes = UNSET
    raw: dict[str, Any] = UNSET
    rounded: dict[str, Any] = UNSET
    scaled: dict[str, float] = UNSET
    searched: dict[Any, Any] = {}


def stacked(inputs: Sequence[Inputs]) -> Floats:
    """The rows of one or more events, read-only."""
    return np.frombuffer(b"".join([x.row for x in inputs])).reshape(len(inputs), -1)


class Layout:
    """Queues events, and completes their inputs in bulk, in the `forms` that some model reads."""

    def __init__(self, pipeline: Pipeline, methods: Mapping[str, int]) -> None:
        self.names = list(methods)
        self.categories = pipeline.categories
        self.width = len(methods)
        self.scaler = Scaler(self.names, list(methods.values()))
        self.forms: set[Form] = set()

        room = pipeline.limits.features - self.width - len(self.categories)
        terms = list(itertools.islice(_terms(pipeline, self.names), max(room, 0) + 1))
        if len(terms) > room:
            raise PipelineError(
                "with history and polynomial terms there are more columns than "
                f"limits.features, {pipeline.limits.features}; use fewer, or raise the limit"
            )
        self.terms = ["×".join(self.names[j] for j in term) for term in terms]
        self._factors = np.array([j for term in terms for j in term], dtype=np.intp)
        self._starts = np.cumsum([0, *map(len, terms[:-1])])
        self.effect = LEARN
        self._new: list[Inputs] = []
        self._values: list[float] = []
        self._old: list[Inputs] = []
        signature = [
            *(f"{name} by {method}" for name, method in methods.items()),
            *self.terms,
            *(f"category {name}" for name in self.categories),
            *(f"{n} in order {f.order}" for n, f in pipeline.features.items() if f.order),
            *(step.model_dump_json() for step in pipeline.transform.steps),
        ]
        # Models that learned under another fingerprint cannot read these columns.
        self.fingerprint = zlib.crc32("\n".join(signature).encode())

    def add(self, x: Inputs, values: Sequence[float], codes: Sequence[int]) -> Inputs:
        """Queue a new event, with its numbers and category codes."""
        self._new.append(x)
        self._values += values
        self._values += codes
        return x

    def recall(self, x: Inputs) -> Inputs:
        """Queue an earlier event, which has the row that it had then."""
        self._old.append(x)
        return x

    def complete(self, keep: bool = True) -> None:
        if self._new:
            width, count = self.width, len(self._new)
            given = bulk.floats(self._values).reshape(count, -1)
            table = np.empty((count, 2 * width + given.shape[1]))
            table[:, :width], table[:, 3 * width :] = given[:, :width], given[:, width:]
            scale(self.scaler.columns, table, self.effect if keep else LOOK)
            for x, row in zip(self._new, bulk.rows(table), strict=True):
                x.row = row
            self._fill(self._new, table)
            self._new, self._values = [], []
        if self._old:
            self._fill(self._old, stacked(self._old))
            self._old = []

    def _fill(self, inputs: list[Inputs], table: Floats) -> None:
        for place, form in enumerate(("raw", "rounded", "scaled")):
            if form in self.forms:
                part, names = table[:, place * self.width : (place + 1) * self.width], self.names
                if form == "scaled" and self.terms:
                    products = np.multiply.reduceat(part[:, self._factors], self._starts, axis=1)
                    part, names = np.hstack([part, products]), names + self.terms
                for x, features in zip(inputs, bulk.dicts(names, part), strict=True):
                    setattr(x, form, features)
                for x in inputs if self.categories else ():
                    pairs = zip(self.categories, x.categories, strict=True)
                    one_hot = ((f"{feature}={name}", 1.0) for feature, name in pairs)
                    getattr(x, form).update(one_hot if form == "scaled" else pairs)


def _terms(pipeline: Pipeline, names: list[str]) -> Iterator[tuple[int, ...]]:
    """The columns to multiply for each polynomial term of the declared features."""
    transform = pipeline.transform
    declared = range(len(pipeline.numbers))
    curved = [j for j in declared if pipeline.features[names[j]].type != "bool"]
    yield from ((j,) * power for power in range(2, transform.degree + 1) for j in curved)
    if transform.interactions:
        yield from itertools.combinations(declared, 2)
