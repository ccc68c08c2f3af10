"""river's k nearest neighbours, on the compiled search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from river.neighbors import KNNClassifier, KNNRegressor

from headrace.stream.errors import PipelineError
from headrace.stream.features.layout import Inputs
from headrace.stream.models.model import Adapter, Classifier, Context, Regressor, Turn
from headrace.stream.models.search import CompiledSearch
from headrace.stream.pipeline.models import KnnSpec
from headrace.stream.view import Explanation


class EvenSearch(CompiledSearch):
    """Puts every neighbour at the same distance, so that river's weighted mean is the plain one.

    river's own plain mean computes in fractions, and takes longer than the search.
    """

    def search(self, item: Any, n_neighbors: int, **kwargs: Any) -> tuple[list[Any], list[float]]:
        neighbours, distances = super().search(item, n_neighbors)
        return neighbours, [1.0] * len(distances) if distances and distances[0] else distances


class Knn(Adapter):
    """The part that both kinds share. With `dimensions`, numbers go through a random projection."""

    kept = ("search", "projection", "learned")

    def prepare(self, spec: KnnSpec, context: Context, engine: type[CompiledSearch]) -> None:
        self.width, codes = context.layout.width, len(context.layout.categories)
        if not self.width + codes:
            raise PipelineError("knn needs features or history to measure a distance")
        numbers = min(spec.dimensions or self.width, self.width)
        self.search = engine(spec.window, spec.p, numbers, codes)
        self.projection: Any = None
        if numbers < self.width:
            self.projection = np.random.default_rng(0).normal(
                0, numbers**-0.5, (numbers, self.width)
            )

    def foresee(self, turns: Sequence[Turn]) -> None:
        if self.projection is not None:
            # A label that outlived an edit of the features is not learned, and has no row.
            turns = [(self._projected(x), asks, y) for x, asks, y in turns if asks or y is not None]
        self.search.foresee(turns, self.estimator.n_neighbors)

    def point(self, x: Inputs) -> dict[str, Inputs]:
        return {"x": x if self.projection is None else self._projected(x)}

    def _projected(self, x: Inputs) -> Inputs:
        if self not in x.searched:
            point = np.frombuffer(x.row)[2 * self.width :]
            scaled, codes = point[: self.width], point[self.width :]
            row = np.concatenate([(self.projection * scaled).sum(axis=1), codes])
            x.searched[self] = replace(x, row=row.tobytes(), searched={})
        projected: Inputs = x.searched[self]
        return projected

    def explain(self, context: Context, key: str | None) -> Explanation:
        held = len(self.search.items)
        return Explanation(note=f"Asks the {self.estimator.n_neighbors} nearest of {held} events.")


class KnnRegressor(Knn, Regressor):
    def __init__(self, spec: KnnSpec, context: Context) -> None:
        self.prepare(spec, context, EvenSearch if spec.weights == "uniform" else CompiledSearch)
        super().__init__(KNNRegressor(spec.k, self.search, "weighted_mean"), "point", self.point)


class KnnClassifier(Knn, Classifier):
    def __init__(self, spec: KnnSpec, context: Context) -> None:
        self.prepare(spec, context, CompiledSearch)
        estimator = KNNClassifier(spec.k, self.search, weighted=spec.weights == "distance")
        super().__init__(estimator, "point", context.classes, self.point)

    def votes(self, x: Inputs) -> Any:
        # river adds up votes in its set's order, which must not depend on how the set was filled.
        if len(self.estimator.classes) != len(self.classes):
            self.estimator.classes = set(range(len(self.classes)))
        return self.estimator.predict_proba_one(self.point(x))
