"""Events as models see them."""

from collections.abc import Container, Iterable
from typing import Any, Literal, TypeAlias

import numpy as np

from headrace.stream.columns import Array, Floats, Integers, dicts, objects
from headrace.stream.features.layout import Layout
from headrace.stream.features.tokens import BUCKETS, unpacked

# `raw` is in the features' own units. `rounded` is the same on a grid, which bounds a regression
# tree's split candidates. `scaled` is standardised, or between 0 and 1.
Form: TypeAlias = Literal["raw", "rounded", "scaled"]
FORMS: tuple[Form, ...] = ("raw", "rounded", "scaled")
RAW, ROUNDED, SCALED = range(3)


class Frame:
    """A row for each event, with no gaps. Nothing changes it.

    `numbers` is rows × `FORMS` × the layout's names. `categories` has text, and `codes` a number
    for each text. Only if the layout has any that are hashed are there `tokens`, packed.
    A serial counts the shard's events, and a missing time is NaN.
    """

    COLUMNS = ("serials", "keys", "times", "numbers", "categories", "codes", "tokens")

    def __init__(
        self,
        layout: Layout,
        serials: Integers,
        keys: Array,
        times: Floats,
        numbers: Floats,
        categories: Array,
        codes: Floats,
        tokens: Array | None = None,
    ) -> None:
        self.layout, self.serials, self.keys, self.times = layout, serials, keys, times
        self.numbers, self.categories, self.codes = numbers, categories, codes
        self.tokens = tokens
        self.projections: dict[str, Frame] = {}
        self._dicts: dict[Form, Array] = {}

    def __len__(self) -> int:
        return len(self.serials)

    def columns(self) -> dict[str, Array]:
        return {name: each for name in self.COLUMNS if (each := getattr(self, name)) is not None}

    def moment(self, row: int) -> tuple[float | None, int]:
        """An event's time and serial."""
        time = float(self.times[row])
        return time if time == time else None, int(self.serials[row])

    def widened(self, layout: Layout, numbers: Floats, tokens: Array | None = None) -> "Frame":
        """The frame with any tokens, and further numbers that `layout` names after its own."""
        wide = np.concatenate([self.numbers, numbers], axis=2)
        texts = self.categories, self.codes, self.tokens if tokens is None else tokens
        return Frame(layout, self.serials, self.keys, self.times, wide, *texts)

    def narrowed(self, layout: Layout) -> "Frame":
        """The frame with only those of its columns that `layout` names."""
        if (own := self.layout) is layout:
            return self
        numbers = self.numbers.take(_places(layout.methods, own.names), axis=2)
        categories = _places(layout.categories, own.categories)
        texts = self.categories.take(categories, axis=1), self.codes.take(categories, axis=1)
        hashed = _places(layout.hashed, own.hashed)
        tokens = self.tokens[:, hashed] if hashed and self.tokens is not None else None
        return Frame(layout, self.serials, self.keys, self.times, numbers, *texts, tokens)

    def dicts(self, form: Form) -> Array:
        """A column of what river takes. The scaled form has terms, one-hots and tokens."""
        if form not in self._dicts:
            layout, numbers = self.layout, self.numbers[:, FORMS.index(form)]
            rows: list[dict[str, Any]]
            if form == "scaled":
                columns = layout.with_terms(numbers).T.tolist()
                rows = dicts(layout.names + layout.terms, columns, len(self))
                for j, feature in enumerate(layout.categories):
                    for row, value in zip(rows, self.categories[:, j].tolist(), strict=True):
                        row[f"{feature}={value}"] = 1.0
                self._add_tokens(rows)
            else:
                columns = numbers.T.tolist() + self.categories.T.tolist()
                rows = dicts(layout.names + layout.categories, columns, len(self))
            self._dicts[form] = objects(rows)
        return self._dicts[form]

    def _add_tokens(self, rows: list[dict[str, Any]]) -> None:
        for j, feature in enumerate(self.layout.hashed):
            if self.tokens is not None and feature not in self.layout.categories:
                for row, tokens in zip(rows, self.tokens[:, j].tolist(), strict=True):
                    row.update({f"{feature}#{h % BUCKETS}": w for h, w in unpacked(tokens)})


def _places(names: Container[str], among: Iterable[str]) -> list[int]:
    return [place for place, name in enumerate(among) if name in names]
