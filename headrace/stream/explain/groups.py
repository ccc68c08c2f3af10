"""Which of a task's columns belong together, under the name that a user knows them by."""

import numpy as np

from headrace.stream.columns import Columns, Mask
from headrace.stream.explain.sample import EARLIER, LAST
from headrace.stream.features.calendar import PARTS
from headrace.stream.features.cycles import PERIODS
from headrace.stream.features.layout import Layout
from headrace.stream.pipeline.pipeline import Pipeline

TIMED = (
    *(f"{wave}({cycle})" for cycle in PERIODS for wave in ("sin", "cos")),
    *(f"calendar({part})" for part in PARTS),
    "holiday(",
)


class Groups:
    """A feature goes with its history, one-hots, products and tokens, so none is ever torn apart.

    The `key`, the `time` and the earlier `labels` are groups too. Any other column is its own.
    `numbers` has the group of each of the layout's numbers.
    """

    def __init__(self, pipeline: Pipeline, layout: Layout, target: str) -> None:
        self._features, self._hashed = pipeline.features, layout.hashed
        self.key = pipeline.input.key or "key"
        self.time = " ".join(pipeline.input.time_fields) or "time"
        self.labels = f"earlier {target}"
        self.numbers = [self._group(column) for column in layout.names]
        own = [*self.numbers, *layout.categories, *layout.hashed]
        self.names = list(dict.fromkeys([*own, self.key, self.time, self.labels]))
        self.width = len(own) + len(layout.terms) + 1
        place = {name: place for place, name in enumerate(self.names)}
        numbers, categories, tokens = (
            np.array([place[name] for name in names], int)
            for names in (self.numbers, layout.categories, layout.hashed)
        )
        self._places = {
            "numbers": numbers[None],
            "categories": categories,
            "codes": categories,
            "tokens": tokens,
            "keys": np.array(place[self.key]),
            "serials": np.array(place[self.time]),
            "times": np.array(place[self.time]),
            LAST: np.array(place[self.labels]),
            EARLIER: np.array([place[self.labels]]),
        }

    def mixed(self, events: Columns, others: Columns, swapped: Mask) -> Columns:
        """The events with some groups taken from the others. `swapped` is events × `names`."""
        return {
            name: np.where(swapped[:, self._places[name]], others[name], column)
            for name, column in events.items()
        }

    def shown(self, amounts: list[float]) -> dict[str, float]:
        """Each group's amount, largest first. One that is no feature is left out if it has none."""
        pairs = sorted(zip(self.names, amounts, strict=True), key=lambda pair: -abs(pair[1]))
        return {name: amount for name, amount in pairs if amount or name in self._features}

    def _group(self, column: str) -> str:
        if column in self._features:
            return column
        for name in self._hashed:
            if column.endswith(f", {name})") or column == f"labels({name})":
                return name
        if column.startswith("label "):
            return self.labels
        if column.startswith(TIMED):
            return self.time
        source = column.partition("(")[2].rpartition(", ")[0]
        return source if source in self._features else column
