"""Gradient-boosted trees that are refitted now and then, and learn every label in between."""

from collections.abc import Container, Iterator
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from headrace.stream import plugins
from headrace.stream.columns import Array, Floats
from headrace.stream.features.frame import RAW
from headrace.stream.models.boosted.fit import fit
from headrace.stream.models.boosted.forest import COLUMN, LEFT, Forest, Start
from headrace.stream.models.boosted.refit import Refit
from headrace.stream.models.boosted.sizes import WILD, Sizes
from headrace.stream.models.boosted.window import Window
from headrace.stream.models.model import Context, Model, Result, Rows, abstentions
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.view import Explanation

# The latest forests answer together, which evens out the luck of one fit. The newest is first.
SAY = (4, 3, 2)
HUBER, HASTE = 1.5, 1.05
LARGEST = 1e38


class BoostingSpec(ModelSpec):
    adjustable = {"trees", "leaves", "window", "every", "rate"}
    challenged = False
    trees: Annotated[int, Field(ge=1, le=2000)] = 120
    leaves: Annotated[int, Field(ge=2, le=1024)] = 40
    window: Annotated[int, Field(ge=10, le=1_000_000)] = 20_000
    every: Annotated[int, Field(ge=10, le=1_000_000)] = 4000
    rate: Annotated[float, Field(ge=0, le=1)] = 0.2

    def build(self, context: Context) -> Model:
        return Boosting(self, context)


class Boosting(Model):
    """A refit begins at one count of labels and is adopted at a later one.

    So nothing depends on how long it takes, and a snapshot need not hold it: it is begun again.
    """

    kept = ("window", "sizes", "width")

    def __init__(self, spec: BoostingSpec, context: Context) -> None:
        self.spec, self.objective, layout = spec, context.objective, context.layout
        self.names, self.categories = layout.names + layout.categories, len(layout.categories)
        self.regression = self.objective.family == "regression"
        self.sized = self.objective.spec.learn != "value"
        self.in_label_units = np.array([name.startswith("label ") for name in self.names], bool)
        self.window, self.sizes = Window(spec.window, spec.every, len(self.names)), Sizes()
        self.width = 1 if self.regression else 2
        # A forecast's errors overlap, so a run of large ones is no sign of a drift.
        self.pace = spec.rate, 1.0 if self.objective.spec.horizon else HASTE
        self.forests: list[Forest] = []
        self._refit: Refit | None = None

    def run(self, rows: Rows) -> Result:
        x, y, sizes = self._read(rows)
        predictions, failures = abstentions(len(rows), self.objective), []
        for part in self._parts(y):
            if self.forests:
                predictions[part] = self._predict(x[part], y[part])
            learns = y[part] == y[part]
            if learns.any():
                try:
                    self._learn(x[part][learns], y[part][learns])
                except Exception as error:
                    failures.append((range(len(rows))[part][-1], plugins.describe(error)))
        return Result(predictions if sizes is None else predictions * sizes[:, None], failures)

    def _read(self, rows: Rows) -> tuple[Array, Floats, Floats | None]:
        """The columns and the labels, and the size of each row's key if they are in that unit."""
        x = np.concatenate([rows.frame.numbers[rows.at, RAW], rows.frame.codes[rows.at]], axis=1)
        y, sizes = rows.y, None
        if self.sized:
            sizes = self.sizes.run(rows.keys(), y)
            units = np.where(sizes > 1 / LARGEST**2, sizes, np.nan)
            y = (y / units).clip(-WILD, WILD)
            x[:, self.in_label_units] /= np.fmax(units, 1 / LARGEST**2)[:, None]
        return x.clip(-LARGEST, LARGEST).astype(np.float32), y, sizes

    def _parts(self, y: Floats) -> Iterator[slice]:
        """Cut after each label that begins or ends a refit, or brings a new class."""
        start = 0
        while start < len(y):
            window, labelled = self.window, start + (y[start:] == y[start:]).nonzero()[0]
            due = (
                window.adoption if window.labels < window.adoption else window.end
            ) - window.labels
            ends = [len(y) - 1, *labelled[due - 1 : due]]
            if not self.regression:
                ends += [*start + (y[start:] >= self.width).nonzero()[0][:1]]
            yield slice(start, start := int(min(ends)) + 1)

    def _predict(self, x: Array, y: Floats) -> Floats:
        says = SAY[: len(self.forests)]
        said: Floats = sum(
            (
                say * each.run(x, y, *self.pace)
                for say, each in zip(says, self.forests, strict=True)
            ),
            np.zeros(1),
        ) / sum(says)
        if (width := self.objective.width) == self.width:
            return said
        said = np.pad(said, [(0, 0), (0, max(width - self.width, 0))])[:, :width] + 1 / LARGEST
        return said / np.add.accumulate(said, axis=1)[:, -1:]

    def _learn(self, x: Array, y: Floats) -> None:
        window = self.window
        window.add(x, y)
        if not self.regression and y[-1] >= self.width:
            self.width = int(y[-1]) + 1
            self.forests = [each.widened(self.width, window.labels) for each in self.forests]
        if window.labels == window.end:
            window.advance()
        if window.began and window.labels <= window.adoption:
            self._refit = refit = self._refit or self._begin()
            refit.keep_up((window.labels - window.began) / (window.adoption - window.began))
            if window.labels == window.adoption:
                self._refit = None
                forest = refit.result().widened(self.width, window.labels)
                forest.run(*window.latest(), *self.pace)
                self.forests = [forest, *self.forests][: len(SAY)]

    def _begin(self) -> Refit:
        (x, y), spec, seed = self.window.fitted(), self.spec, self.window.began % 2**32
        trees = min(spec.trees, 1 + len(y) // 8)
        width = 1 if self.regression else max(int(y.max()) + 1, 2)
        huber = (spec.huber or HUBER) if self.regression else 0.0
        return Refit(
            lambda grown: fit(
                x, y, categories=self.categories, width=width, huber=huber, trees=trees,
                leaves=spec.leaves, seed=seed, grown=grown,
            ),
            trees,
        )  # fmt: skip

    def retain(self, keys: Container[str]) -> None:
        self.sizes.retain(keys)

    def absorb(self, other: Self) -> None:
        self.sizes.absorb(other.sizes)

    def explain(self, context: Context, key: str | None) -> Explanation:
        if not self.forests:
            return Explanation(note="No trees have been fitted yet.")
        nodes = self.forests[0].nodes
        splits = np.bincount(nodes[nodes[..., LEFT] > 0, COLUMN], minlength=len(self.names))
        shares = (splits[: len(self.names)] / max(splits.sum(), 1)).tolist()
        note = (
            f"Each column's share of the splits in {len(nodes)} trees. They have learned "
            f"{self.window.labels:,} labels, and the next refit begins at {self.window.end:,}."
        )
        return Explanation(weights=dict(zip(self.names, shares, strict=True)), note=note)

    def state(self) -> dict[str, Any]:
        forests = [each._asdict() | {"start": each.start._asdict()} for each in self.forests]
        return super().state() | {"forests": forests}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.forests = [
            Forest(**each | {"start": Start(**each["start"])}).copy() for each in state["forests"]
        ]
        self._refit = None
