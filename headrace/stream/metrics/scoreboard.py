"""One task's scores on one shard."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct

from headrace.stream.metrics import classification, regression
from headrace.stream.metrics.arrays import Array, Arrays, Packed, Ring, pack, spread
from headrace.stream.metrics.timeline import Timeline
from headrace.stream.records import Class, class_name

Family: TypeAlias = Literal["regression", "classification"]
FAMILIES: dict[Family, Any] = {"regression": regression, "classification": classification}

SERVED = "served"
TRACE = 3000
RECENT_STRIDE = 50


class ChartsView(Struct):
    timeline: dict[str, Packed]
    recent_timeline: dict[str, Packed]
    trace: dict[str, Packed]
    trace_keys: list[str]


class ScoreboardView(Struct):
    """A scoreboard's parts as plain data. Read one or several with `Scores`.

    `scored` counts the served predictions, and `loss` sums their absolute errors or mistakes.
    """

    kind: Family
    models: list[str]
    classes: list[str]
    positive: str | None
    balance: list[int]
    scored: int
    loss: float
    totals: dict[str, Packed]
    window: dict[str, Packed]
    charts: ChartsView | None


class Scoreboard:
    """Totals over all rows, and the last `window` rows, for what was served and for each model.

    The state is bounded, and the same to the bit however the rows are cut into batches.
    """

    def __init__(self, kind: Family, window: int, models: Sequence[str]) -> None:
        self.kind, self._metrics = kind, FAMILIES[kind]
        self.models = [SERVED, *models]
        self._size = window
        self._classes: list[str] = []
        self._positive: int | None = None
        self._balance = np.zeros(0, np.int64)
        self._totals = self._no_totals()
        nothing = self._metrics.no_rows(len(self.models))
        self._window = Ring(window, nothing)
        self._trace = Ring(TRACE, _traced(np.empty(0, object), np.empty(0), nothing))
        self._timeline = Timeline(len(self.models), stride=1, slides=False)
        self._recent_timeline = Timeline(len(self.models), RECENT_STRIDE, slides=True)

    def name_classes(self, classes: Sequence[Class], positive: int | None) -> None:
        """Say what the indexes in the batches to come stand for. The classes may only grow."""
        self._positive = positive
        if len(classes) > len(self._classes):
            self._widen([class_name(each) for each in classes])

    def extend(self, keys: Array, times: Array, batch: Arrays) -> None:
        """Score a batch of the family's metrics, whose models follow `models`."""
        self._metrics.count(self._totals, batch)
        if self._classes:
            self._balance += np.bincount(batch["labels"], minlength=len(self._classes))
        losses = self._metrics.losses(batch)
        self._window.extend(batch)
        self._trace.extend(_traced(keys, times, batch))
        self._timeline.extend(times, losses)
        self._recent_timeline.extend(times, losses)

    def view(self, detail: bool = False) -> ScoreboardView:
        scored, loss = self._metrics.served(self._totals)
        return ScoreboardView(
            kind=self.kind,
            models=list(self.models),
            classes=list(self._classes),
            positive=None if self._positive is None else self._classes[self._positive],
            balance=self._balance.tolist(),
            scored=scored,
            loss=loss,
            totals=pack(self._totals),
            window=pack(self._window.rows()),
            charts=self._charts() if detail else None,
        )

    def state(self) -> dict[str, Any]:
        trace = self._trace.rows()
        return {
            "models": self.models,
            "classes": self._classes,
            "positive": self._positive,
            "balance": self._balance,
            "totals": self._totals,
            "window": self._window.rows(),
            "trace_keys": trace.pop("keys").tolist(),
            "trace": trace,
            "timeline": self._timeline.state(),
            "recent_timeline": self._recent_timeline.state(),
        }

    def resume(self, state: dict[str, Any], lost: Collection[str] = ()) -> None:
        """Take the scores of the models that `state` has, unless `lost`. The others start cold."""
        known = [name for name in self.models if name in state["models"] and name not in lost]
        here = [self.models.index(name) for name in known]
        there = [state["models"].index(name) for name in known]

        def fit(array: Array, blank: Array | float) -> Array:
            fitted = np.full((len(self.models), *array.shape[1:]), blank, array.dtype)
            fitted[here] = array[there]
            return fitted

        self._classes, self._positive = list(state["classes"]), state["positive"]
        self._balance = state["balance"].copy()
        self._totals = {n: fit(state["totals"][n], a) for n, a in self._no_totals().items()}
        blanks = {"predictions": self._metrics.ABSTAINED, "probabilities": 0}
        window = {n: fit(a, blanks[n]) if n in blanks else a for n, a in state["window"].items()}
        self._window = Ring(self._size, window)
        self._trace = Ring(TRACE, {"keys": np.array(state["trace_keys"], object)} | state["trace"])
        timelines = {"timeline": self._timeline, "recent_timeline": self._recent_timeline}
        for name, timeline in timelines.items():
            kept = state[name]
            timeline.restore(kept | {"times": kept["times"].copy(), "sums": fit(kept["sums"], 0)})

    def _no_totals(self) -> Arrays:
        return self._metrics.empty(len(self.models), len(self._classes))  # type: ignore[no-any-return]

    def _widen(self, classes: list[str]) -> None:
        places, size = range(len(self._classes)), len(classes)
        self._classes = classes
        self._balance = spread(self._balance, 0, places, size)
        self._totals = classification.move_totals(self._totals, places, size)
        self._window = Ring(
            self._size, classification.move_batch(self._window.rows(), places, size)
        )

    def _charts(self) -> ChartsView:
        trace = self._trace.rows()
        keys = trace.pop("keys").tolist()
        timelines = pack(self._timeline.buckets()), pack(self._recent_timeline.buckets())
        return ChartsView(*timelines, pack(trace), keys)


def _traced(keys: Array, times: Array, batch: Arrays) -> Arrays:
    return {
        "keys": keys,
        "times": times,
        "predictions": batch["predictions"][0],
    } | {name: batch[name] for name in ("labels", "intervals") if name in batch}
