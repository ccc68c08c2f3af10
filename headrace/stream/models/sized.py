"""`scale_by_key`: a shared model that sees each key's labels in a unit of that key's own."""

from collections.abc import Container
from typing import Self

import numpy as np
from msgspec.structs import replace

from headrace.stream.features.frame import RAW, SCALED, Frame
from headrace.stream.features.scaler import STANDARD, Scaler
from headrace.stream.models.boosted.sizes import WILD, Sizes
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.models.wrappers import Inner, Wrapper
from headrace.stream.view import Explanation

# No column counts for more than so many of its key's sizes.
FURTHEST = 100.0
TINY = 1e-150


class Sized(Wrapper):
    """Divides the label, and the columns that are in its units, by the key's size."""

    kept = ("model", "sizes", "scaler")

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model)
        layout = context.layout
        methods = {n: method for n, method in layout.methods.items() if n.startswith("label ")}
        self.sizes, self.scaler = Sizes(), Scaler(methods)
        self._columns = np.array([layout.names.index(name) for name in methods], np.intp)
        self._centred = np.array([method == STANDARD for method in methods.values()], bool)
        # Until a key has a size, it has not changed; but nothing is known of its value.
        self._unknown = np.nan if context.objective.spec.learn == "value" else 0.0

    def around(self, inner: Inner, rows: Rows) -> Result:
        return self._run(inner, rows, self.scaler)

    def predict(self, rows: Rows) -> Result:
        return self._run(self.model.predict, rows, self.scaler.fork())

    def _run(self, inner: Inner, rows: Rows, scaler: Scaler) -> Result:
        sizes = self.sizes.run(rows.keys(), rows.y)
        units = np.where(sizes > TINY, sizes, np.nan)[:, None]
        columns = {name: each[rows.at] for name, each in rows.frame.columns().items()}
        own = columns["numbers"][:, :, self._columns]
        # A missing value was given the mean of all keys, which suits none of them.
        missing = (own[:, SCALED] == 0) & self._centred
        values = np.where(missing, np.nan, own[:, RAW] / units).clip(-FURTHEST, FURTHEST)
        columns["numbers"][:, :, self._columns] = scaler.run(values)
        frame, y = Frame(rows.frame.layout, **columns), (rows.y / units[:, 0]).clip(-WILD, WILD)
        said, failures = inner(replace(rows, frame=frame, at=np.arange(len(rows)), y=y))
        return Result(np.where(units == units, said * units, self._unknown), failures)

    def retain(self, keys: Container[str]) -> None:
        super().retain(keys)
        self.sizes.retain(keys)

    def absorb(self, other: Self) -> None:
        super().absorb(other)
        self.sizes.absorb(other.sizes)

    def explain(self, context: Context, key: str | None) -> Explanation:
        units = context.units() | self.scaler.units()
        inner = super().explain(replace(context, units=lambda: units), key)
        inner.note = f"Labels are in units of each key's usual one. {inner.note}".strip()
        return inner
