"""Giving events other columns than they have: those from before an edit, or from after it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from headrace.stream.columns import Array, Columns, length
from headrace.stream.features.categories import OTHER
from headrace.stream.features.frame import FORMS, RAW, SCALED, Frame
from headrace.stream.features.layout import Layout
from headrace.stream.features.scaler import CLIP

Usual: TypeAlias = dict[str, dict[str, Any]]
"""By a frame's array and by name, what is imputed in each column that has had a value."""

BLANKS: dict[str, Any] = {
    "numbers": [0.0] * len(FORMS),
    "categories": OTHER,
    "codes": 0.0,
    "tokens": b"",
}


class Projection:
    """Finds a layout's columns by name. One that events lack takes its `usual` value.

    One that they have scaled in another way is scaled anew, by its origin and unit in `units`.
    """

    def __init__(
        self, layout: Layout, usual: Usual, units: Mapping[str, tuple[float, float]] = {}
    ) -> None:
        self.layout, self.usual, self.units = layout, usual, dict(units)

    @classmethod
    def of(cls, state: dict[str, Any]) -> Self:
        return cls(Layout(**state["layout"]), state["usual"], state.get("units", {}))

    def state(self) -> dict[str, Any]:
        return {"layout": self.layout.state(), "usual": self.usual, "units": self.units}

    def fills(self, source: Layout) -> bool:
        """Whether every number and category that the source lacks has a usual value."""
        theirs, ours = _names(source), _names(self.layout)
        return all({*ours[kind]} <= {*theirs[kind], *usual} for kind, usual in self.usual.items())

    @cached_property
    def _identity(self) -> str:
        return repr((self.layout.signature, self.usual, self.units))

    def frame(self, frame: Frame) -> Frame:
        """Equal projections share the result, and so the dicts that are made of it."""
        if (key := self._identity) not in frame.projections:
            columns = self.columns(frame.columns(), frame.layout)
            frame.projections[key] = Frame(self.layout, **columns)
        return frame.projections[key]

    def columns(self, columns: Columns, source: Layout) -> Columns:
        """The same for a frame's arrays. Those that have no columns, such as times, are kept."""
        theirs, count = _names(source), length(columns)
        projected = {name: each for name, each in columns.items() if name not in theirs}
        for kind, names in _names(self.layout).items():
            if kind != "tokens" or names:
                projected[kind] = self._array(kind, names, count, columns.get(kind), theirs[kind])
        self._rescale(projected["numbers"], source)
        return projected

    def _rescale(self, numbers: Array, source: Layout) -> None:
        for j, (name, method) in enumerate(self.layout.methods.items()):
            if source.methods.get(name, method) != method and name in self.units:
                origin, unit = self.units[name]
                scaled = (numbers[:, RAW, j] - origin) / (unit or np.inf)
                numbers[:, SCALED, j] = scaled.clip(-CLIP, CLIP)

    def _array(
        self, kind: str, names: Sequence[str], count: int, found: Array | None, its: Sequence[str]
    ) -> Array:
        blank, usual = BLANKS[kind], self.usual.get(kind, {})
        dtype: type = object if isinstance(blank, str | bytes) else float
        array = np.empty((count, *np.shape(blank), len(names)), dtype)
        places = {name: place for place, name in enumerate(its)}
        here = [j for j, name in enumerate(names) if name in places]
        if found is not None:
            array[..., here] = found[..., [places[names[j]] for j in here]]
        for j, name in enumerate(names):
            if name not in places:
                array[..., j] = usual.get(name, blank)
        return array


def _names(layout: Layout) -> Mapping[str, Sequence[str]]:
    texts = {"categories": layout.categories, "codes": layout.categories}
    return {"numbers": layout.names, **texts, "tokens": list(layout.hashed)}
