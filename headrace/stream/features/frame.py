"""Events as models see them."""

import itertools
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeAlias

import numpy as np

from headrace.stream.columns import Array, Floats, Integers, dicts, objects
from headrace.stream.errors import PipelineError
from headrace.stream.pipeline.pipeline import Pipeline

# `raw` is in the features' own units. `rounded` is the same on a grid, which bounds a regression
# tree's split candidates. `scaled` is standardised, or between 0 and 1.
Form: TypeAlias = Literal["raw", "rounded", "scaled"]
FORMS: tuple[Form, ...] = ("raw", "rounded", "scaled")
RAW, ROUNDED, SCALED = range(3)


class Layout:
    """The names of a frame's columns: numbers, each with a way of scaling, and categories.

    `terms` are the products of scaled numbers that `[transform]` asks for.
    """

    def __init__(self, pipeline: Pipeline, methods: Mapping[str, int]) -> None:
        self.methods, self.names, self.categories = (
            dict(methods),
            list(methods),
            pipeline.categories,
        )
        room = pipeline.limits.features - len(self.names) - len(self.categories)
        terms = list(itertools.islice(_terms(pipeline, self.names), max(room, 0) + 1))
        if len(terms) > room:
            raise PipelineError(
                "with history and polynomial terms there are more columns than "
                f"limits.features, {pipeline.limits.features}; use fewer, or raise the limit"
            )
        self.terms = ["×".join(self.names[j] for j in term) for term in terms]
        self._factors = np.array([j for term in terms for j in term], dtype=np.intp)
        self._starts = np.cumsum([0, *map(len, terms[:-1])])
        signature = [
            *(f"{name} by {method}" for name, method in methods.items()),
            *self.terms,
            *(f"category {name}" for name in self.categories),
            *(f"{n} in order {f.order}" for n, f in pipeline.features.items() if f.order),
            *(step.model_dump_json() for step in pipeline.transform.steps),
        ]
        # Models that learned under another fingerprint cannot read these columns.
        self.fingerprint = zlib.crc32("\n".join(signature).encode())

    def with_terms(self, scaled: Floats) -> Floats:
        if not self.terms:
            return scaled
        products = np.multiply.reduceat(scaled[:, self._factors], self._starts, axis=1)
        return np.hstack([scaled, products])


class Frame:
    """A row for each event, with no gaps. Nothing changes it.

    `numbers` is rows × `FORMS` × the layout's names. `categories` has text, and `codes` a number
    for each text. A serial counts the shard's events, and a missing time is NaN.
    """

    COLUMNS = ("serials", "keys", "times", "numbers", "categories", "codes")

    def __init__(
        self,
        layout: Layout,
        serials: Integers,
        keys: Array,
        times: Floats,
        numbers: Floats,
        categories: Array,
        codes: Floats,
    ) -> None:
        self.layout, self.serials, self.keys, self.times = layout, serials, keys, times
        self.numbers, self.categories, self.codes = numbers, categories, codes
        self._dicts: dict[Form, Array] = {}

    def __len__(self) -> int:
        return len(self.serials)

    def columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.COLUMNS}

    def moment(self, row: int) -> tuple[float | None, int]:
        """An event's time and serial."""
        time = float(self.times[row])
        return time if time == time else None, int(self.serials[row])

    def widened(self, layout: Layout, numbers: Floats) -> "Frame":
        """The frame with further numbers, which `layout` names after its own."""
        wide = np.concatenate([self.numbers, numbers], axis=2)
        return Frame(layout, self.serials, self.keys, self.times, wide, self.categories, self.codes)

    def dicts(self, form: Form) -> Array:
        """A column of what river takes. The scaled form has the terms, and one-hot categories."""
        if form not in self._dicts:
            layout, numbers = self.layout, self.numbers[:, FORMS.index(form)]
            rows: list[dict[str, Any]]
            if form == "scaled":
                columns = layout.with_terms(numbers).T.tolist()
                rows = dicts(layout.names + layout.terms, columns, len(self))
                for j, feature in enumerate(layout.categories):
                    for row, value in zip(rows, self.categories[:, j].tolist(), strict=True):
                        row[f"{feature}={value}"] = 1.0
            else:
                columns = numbers.T.tolist() + self.categories.T.tolist()
                rows = dicts(layout.names + layout.categories, columns, len(self))
            self._dicts[form] = objects(rows)
        return self._dicts[form]


def _terms(pipeline: Pipeline, names: list[str]) -> Iterator[tuple[int, ...]]:
    """The columns to multiply for each polynomial term of the declared features."""
    transform = pipeline.transform
    declared = range(len(pipeline.numbers))
    curved = [j for j in declared if pipeline.features[names[j]].type != "bool"]
    yield from ((j,) * power for power in range(2, transform.degree + 1) for j in curved)
    if transform.interactions:
        yield from itertools.combinations(declared, 2)
