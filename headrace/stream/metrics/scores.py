"""One task's metrics over any number of shards."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from headrace.stream.metrics import classification, regression
from headrace.stream.metrics.arrays import Array, Arrays, join, listed, spread, unpack
from headrace.stream.metrics.classification import Counts
from headrace.stream.metrics.regression import Errors
from headrace.stream.metrics.roc import LOWER_EDGES, RocCurve
from headrace.stream.metrics.scoreboard import FAMILIES, ScoreboardView
from headrace.stream.metrics.timeline import pool


class Losses(NamedTuple):
    """Points along the stream: an event time, the labels so far, and each model's loss there."""

    times: list[float | None]
    labels: list[int]
    losses: dict[str, list[float | None]]


class Scores:
    """The views of one task, from at least one shard, as if one scoreboard had seen all rows.

    `overall` and `rolling` hold the parts of each model, `served` first; `.metrics()` on those
    gives the figures. The rolling rows are the shards' windows together. During a rollout the
    shards' models differ, and a model counts as having abstained on the shards that lack it.
    """

    def __init__(self, views: Sequence[ScoreboardView]) -> None:
        self._views = views
        self.kind = views[0].kind
        self.models = list(dict.fromkeys(name for view in views for name in view.models))
        names = {name for view in views for name in view.classes}
        self.classes = sorted(names, key=lambda n: (n.zfill(20) if n.isdigit() else n, n))
        self.positive = max(views, key=lambda view: len(view.classes)).positive
        if len(self.classes) > 2:
            self.positive = None
        elif len(self.classes) == 2 and self.positive is None:
            self.positive = self.classes[1]

    @functools.cached_property
    def overall(self) -> dict[str, Errors | Counts]:
        shards = [self._totals(view) for view in self._views]
        if self.kind == "regression":
            return dict(zip(self.models, regression.merge(shards), strict=True))
        totals = {name: np.sum([shard[name] for shard in shards], axis=0) for name in shards[0]}
        return self._counts(totals, lambda m, c: RocCurve(LOWER_EDGES, *totals["bins"][m, c]))

    @functools.cached_property
    def rolling(self) -> dict[str, Errors | Counts]:
        rows = join([self._window(view) for view in self._views])
        if self.kind == "regression":
            totals = regression.empty(len(self.models))
            regression.count(totals, rows)
            return dict(zip(self.models, regression.merge([totals]), strict=True))

        def curve(model: int, class_: int) -> RocCurve:
            scored = rows["predictions"][model] >= 0
            scores = rows["probabilities"][model, class_]
            return RocCurve.exact(scores[scored], rows["labels"][scored] == class_)

        totals = classification.empty(len(self.models), len(self.classes))
        classification.add(totals, rows)
        return self._counts(totals, curve)

    def balance(self) -> dict[str, int]:
        """How many labels of each class there have been, scored or not."""
        counts: Counter[str] = Counter()
        for view in self._views:
            counts.update(dict(zip(view.classes, view.balance, strict=True)))
        return {name: counts[name] for name in self.classes}

    def timeline(self, recent: bool = False) -> Losses:
        """MAE or error rate along the whole stream, or finer along its end. Needs detail."""
        shards = []
        for view in self._views:
            if charts := view.charts:
                buckets = unpack(charts.recent_timeline if recent else charts.timeline)
                shards.append(self._with_every_model(view, buckets, {"sums": 0}))
        times, labels, losses = pool(shards)
        by_model = dict(zip(self.models, map(listed, losses), strict=True))
        return Losses(listed(times), labels.tolist(), by_model)

    def traced(self) -> Arrays:
        """The last served predictions of each shard, oldest first within it. Needs detail.

        Has `keys`, `times` (NaN for none), `labels`, `predictions` and, for regression, `intervals`
        (2 × rows). A class is an index into `classes`.
        """
        shards, keys = [], []
        for view in self._views:
            if view.charts:
                trace = self._aligned(view, unpack(view.charts.trace), classification.move_batch)
                shards.append(trace)
                keys += view.charts.trace_keys
        rows = join(shards) | {"keys": np.array(keys, object)}
        said = rows["predictions"]
        scored = said == said if self.kind == "regression" else said >= 0
        return {name: column[..., scored] for name, column in rows.items()}

    def _totals(self, view: ScoreboardView) -> Arrays:
        blanks = FAMILIES[self.kind].empty(1, len(view.classes))
        totals = self._with_every_model(view, unpack(view.totals), blanks)
        return self._aligned(view, totals, classification.move_totals)

    def _window(self, view: ScoreboardView) -> Arrays:
        blanks = {"predictions": FAMILIES[self.kind].ABSTAINED, "probabilities": 0}
        rows = self._with_every_model(view, unpack(view.window), blanks)
        return self._aligned(view, rows, classification.move_batch)

    def _with_every_model(
        self, view: ScoreboardView, arrays: Arrays, blanks: Mapping[str, Array | float]
    ) -> Arrays:
        """The arrays that `blanks` names run over models. One that the shard lacks is blank."""
        places = [self.models.index(name) for name in view.models]
        return arrays | {
            name: spread(arrays[name], 0, places, len(self.models), blanks[name])
            for name in arrays.keys() & blanks.keys()
        }

    def _aligned(
        self, view: ScoreboardView, arrays: Arrays, move: Callable[[Arrays, list[int], int], Arrays]
    ) -> Arrays:
        if view.classes == self.classes:
            return arrays
        return move(arrays, [self.classes.index(name) for name in view.classes], len(self.classes))

    def _counts(
        self, totals: Arrays, curve: Callable[[int, int], RocCurve]
    ) -> dict[str, Errors | Counts]:
        positive = None if self.positive is None else self.classes.index(self.positive)
        return {
            name: Counts(
                self.classes,
                positive,
                totals["confusion"][m],
                float(totals["log_loss"][m]),
                functools.partial(curve, m),
            )
            for m, name in enumerate(self.models)
        }
