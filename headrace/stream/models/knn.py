"""river's k nearest neighbours, on a search that takes a whole run at once."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field
from river.neighbors import KNNClassifier, KNNRegressor
from river.neighbors.base import BaseNN

from headrace.stream.errors import PipelineError
from headrace.stream.features.frame import SCALED
from headrace.stream.models.adapter import Adapter
from headrace.stream.models.model import Context, Model, Rows
from headrace.stream.models.nearest import Window
from headrace.stream.pipeline.base import Count
from headrace.stream.pipeline.models import ModelSpec
from headrace.stream.stateful import Stateful
from headrace.stream.view import Explanation


class KnnSpec(ModelSpec):
    adjustable = {"k", "window", "p", "weights"}
    k: Annotated[int, Field(ge=1, le=1000)] = 10
    window: Annotated[int, Field(ge=1, le=1_000_000)] = 1000
    p: Annotated[float, Field(ge=1, le=16)] = 2.0
    weights: Literal["uniform", "distance"] = "distance"
    dimensions: Count | None = None

    def build(self, context: Context) -> Model:
        models = {"regression": KnnRegressor, "classification": KnnClassifier}
        return models[context.objective.family](self, context)


class Engine(BaseNN, Stateful):
    """Holds the labels that river learns. Each event comes with its neighbours' places in them."""

    def __init__(self, window: int) -> None:
        self.window = window
        self.items: list[tuple[None, Any]] = []  # river takes a label from a pair

    def append(self, item: Any, **kwargs: Any) -> None:
        self.items.append((None, item[1]))

    def search(self, item: Any, n_neighbors: int, **kwargs: Any) -> tuple[list[Any], list[float]]:
        places, distances = item[0]["nearest"]
        return [*map(self.items.__getitem__, places)], distances

    def refresh_targets(self) -> set[Any]:
        return {label for _, label in self.items[-self.window :]}

    def keep_last(self, count: int) -> None:
        del self.items[: len(self.items) - count]

    def state(self) -> dict[str, Any]:
        return {"labels": [label for _, label in self.items[-self.window :]]}

    def restore(self, state: dict[str, Any]) -> None:
        self.items = [(None, label) for label in state["labels"][-self.window :]]

    def _clone_for_tuple_items(self) -> Self:
        return self


class Knn(Adapter):
    """With `dimensions`, numbers go through a random projection."""

    kept = ("engine", "window", "projection", "learned", "huber")

    def __init__(self, estimator: Any, spec: KnnSpec, context: Context) -> None:
        super().__init__(estimator, spec, context)
        width, codes = len(context.layout.names), len(context.layout.categories)
        if not width + codes:
            raise PipelineError("knn needs features or history to measure a distance")
        numbers = min(spec.dimensions or width, width)
        self.spec, self.engine = spec, estimator.engine
        self.window = Window(spec.window, spec.p, numbers, codes)
        self.projection: Any = None
        if numbers < width:
            self.projection = np.random.default_rng(0).normal(0, numbers**-0.5, (numbers, width))

    def inputs(self, rows: Rows) -> list[dict[str, Any]]:
        points = rows.frame.numbers[rows.at, SCALED]
        if self.projection is not None:
            points = np.add.reduce(points[:, None] * self.projection, axis=2)
        if rows.frame.codes.size:
            points = np.concatenate([points, rows.frame.codes[rows.at]], axis=1)
        self.engine.keep_last(self.window.make_room(len(rows)))
        found = self.window.run(points, rows.predict, rows.learn, self.spec.k)
        return [{"nearest": each} for each in found]

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note=f"Asks the {self.spec.k} nearest of {len(self.window)} events.")


class KnnRegressor(Knn):
    def __init__(self, spec: KnnSpec, context: Context) -> None:
        super().__init__(KNNRegressor(spec.k, Engine(spec.window), "weighted_mean"), spec, context)

    def inputs(self, rows: Rows) -> list[dict[str, Any]]:
        inputs = super().inputs(rows)
        # river's plain mean computes in fractions, and takes longer than the search. At equal
        # distances, its weighted mean is the plain one. An exact match still answers alone.
        for x in inputs if self.spec.weights == "uniform" else ():
            if (distances := x["nearest"][1]) and distances[0]:
                distances[:] = [1.0] * len(distances)
        return inputs


class KnnClassifier(Knn):
    def __init__(self, spec: KnnSpec, context: Context) -> None:
        weighted = spec.weights == "distance"
        super().__init__(KNNClassifier(spec.k, Engine(spec.window), weighted), spec, context)

    def inputs(self, rows: Rows) -> list[dict[str, Any]]:
        # river adds up votes in its set's order, which must not depend on how the set was filled.
        self.estimator.classes = set(range(len(self.objective.classes)))
        return super().inputs(rows)
