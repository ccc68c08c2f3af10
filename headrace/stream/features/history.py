"""Lags, changes and rolling means, for each key, of features or of labels."""

import copy
import math
from collections.abc import Collection, Container, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numba import njit

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats, Integers, Mask
from headrace.stream.features.frame import Frame
from headrace.stream.features.operator import Operator
from headrace.stream.pipeline.features import Past, counts
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful
from headrace.stream.store import Store

LAG, CHANGE, MEAN, GAP = range(4)


@njit(cache=True)
def _recall(past: Floats, plan: Integers, out: Floats) -> None:
    for i in range(len(plan)):
        source, kind, steps = plan[i, 0], plan[i, 1], plan[i, 2]
        if kind == LAG:
            out[i] = past[steps, source]
        elif kind == CHANGE:
            out[i] = past[0, source] - past[steps, source]
        else:
            total, count = 0.0, 0
            for step in range(steps):
                if not math.isnan(past[step, source]):
                    total += past[step, source]
                    count += 1
            out[i] = total / count if count else np.nan
            if kind == GAP:
                out[i] -= past[0, source]


@njit(cache=True)
def _run(
    pasts: Floats, places: Integers, values: Floats, adds: Mask, own: bool, plan: Integers,
    out: Floats,
) -> None:  # fmt: skip
    for row in range(len(places)):
        past = pasts[places[row]]
        if not own:
            _recall(past, plan, out[row])
        if adds[row]:
            for source in range(past.shape[1]):
                for step in range(len(past) - 1, 0, -1):
                    past[step, source] = past[step - 1, source]
                past[0, source] = values[row, source]
        if own:
            _recall(past, plan, out[row])


class History(Stateful):
    """Each key's latest values of some sources, newest first.

    A feature's newest value is the event's own, so its lag 1 is one row down. A label's newest
    value is already lag 1: `newest` says which. `relative` gives means as gaps from the newest.
    """

    def __init__(self, sources: Mapping[str, Past], newest: int, relative: bool = False) -> None:
        self.sources = list(sources)
        plan: dict[str, tuple[int, int, int]] = {}
        for j, (name, spec) in enumerate(sources.items()):
            mean, word = (GAP, "gap") if relative else (MEAN, "mean")
            plan |= {f"lag({name}, {n})": (j, LAG, n - newest) for n in counts(spec.lags)}
            plan |= {f"change({name}, {n})": (j, CHANGE, n) for n in counts(spec.changes)}
            plan |= {f"{word}({name}, {n})": (j, mean, n) for n in counts(spec.means)}
        self.names = list(plan)
        self._plan = np.array(list(plan.values()), dtype=np.int64).reshape(-1, 3)
        self._shape = 1 + max((spec.depth for spec in sources.values()), default=0), len(sources)
        self.pasts = Store()

    def extend(self, keys: Sequence[str], values: Floats, adds: Mask, own: bool) -> Floats:
        """Add the rows that `adds` marks. Gives each row's columns, from its `own` values too."""
        out = np.empty((len(keys), len(self.names)))
        if new := [key for key in dict.fromkeys(keys) if key not in self.pasts.places]:
            self.pasts.put(new, {"past": np.full((len(new), *self._shape), np.nan)})
        if keys:
            pasts, values = self.pasts.columns["past"], np.ascontiguousarray(values)
            _run(pasts, self.pasts.find(keys), values, adds, own, self._plan, out)
        return out

    def fork(self, keys: Collection[str]) -> Self:
        fork, known = copy.copy(self), [key for key in set(keys) if key in self.pasts.places]
        fork.pasts = Store()
        fork.pasts.restore({"ids": known, "columns": self.pasts.get(known)})
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.pasts.drop([key for key in self.pasts.places if key not in keys])

    def absorb(self, other: Self) -> None:
        if keys := [key for key in other.pasts.places if key not in self.pasts.places]:
            self.pasts.put(keys, other.pasts.get(keys))

    def state(self) -> dict[str, Any]:
        keys = list(self.pasts.places)
        pasts = self.pasts.get(keys).get("past", np.empty((0, *self._shape)))
        return {"sources": self.sources, "keys": keys, "pasts": pasts}

    def restore(self, state: dict[str, Any]) -> None:
        stored = state["pasts"][:, : self._shape[0]]
        pasts = np.full((len(stored), *self._shape), np.nan)
        for j, name in enumerate(self.sources):
            if name in state["sources"]:
                pasts[:, : stored.shape[1], j] = stored[:, :, state["sources"].index(name)]
        self.pasts.restore({"ids": state["keys"], "columns": {"past": pasts}})


class FeatureHistory(History, Operator):
    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        sources = {name: spec for name, spec in pipeline.features.items() if spec.depth}
        return {"history": cls(sources, newest=0)} if sources else {}

    def run(self, events: Batch, declared: Frame) -> Floats:
        values = events.numbers[:, [events.names.index(name) for name in self.sources]]
        return self.extend(events.keys, values, np.ones(len(events), bool), own=True)
