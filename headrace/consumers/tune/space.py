"""What `tune` may try.

A task's models learn apart from each other, so each model's settings are searched alone: their
grids add up rather than multiply. All other settings are shared, and multiply each model's grid.
"""

import itertools
import math
import random
from collections import defaultdict
from typing import Any, NamedTuple, TypeAlias

from headrace.consumers.tune.settings import Document, Place, Point, applied, locate, owner
from headrace.stream.errors import PipelineError, UsageError
from headrace.stream.pipeline.anomalies import tables_of
from headrace.stream.pipeline.pipeline import Pipeline

Axes: TypeAlias = dict[Place, list[Any]]

MAX_TRIALS = 5000
RATES = [0.001, 0.003, 0.01, 0.03, 0.1]
DEFAULTS: dict[str, dict[str, list[Any]]] = {
    "smoothing": {"rate": [0.01, 0.03, 0.1, 0.3, 0.6, 0.9]},
    "knn": {"k": [1, 3, 10, 30, 100], "window": [300, 1000, 3000]},
    "hoeffding_tree": {"max_depth": [1, 2, 4, 6, 10], "grace_period": [50, 200]},
    "ridge": {"l2": [0.0, 0.01, 0.1, 1.0], "rate": RATES},
    "exact": {"l2": [0.01, 1.0, 100.0, 10_000.0]},
    "logistic": {"l2": [0.0, 0.001, 0.01, 0.1], "rate": RATES},
}


class Candidate(NamedTuple):
    """A value of each shared setting, and the points to try under them for each (task, model)."""

    shared: Point
    models: dict[tuple[str, str], list[Point]]


class Space:
    """The lists on models and in `[tune]`. Without that table, other models get a default."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.document, self._folder = pipeline.to_dict(), pipeline.folder
        self._tasks = pipeline.tasks
        self.document.pop("tune", None)
        listed = {locate(key, self.document): values for key, values in pipeline.tune.items()}
        self.axes = _lists_on_models(self.document) | (listed or _defaults(pipeline))
        if not self.axes:
            raise UsageError(
                "there is nothing to tune; list some values in the pipeline, such as\n"
                '  [tune]\n  "tasks.TASK.models.MODEL.SETTING" = [1, 2, 3]'
            )
        for place, values in self.axes.items():
            if not values:
                raise PipelineError(f"tune: {'.'.join(place)!r} lists no values")
            for value in values:
                self.at({place: value})
        self._shared = {place: values for place, values in self.axes.items() if not owner(place)}
        self._models: defaultdict[tuple[str, str], Axes] = defaultdict(dict)
        for place, values in self.axes.items():
            if model := owner(place):
                self._models[model][place] = values

    def pipeline(self, document: Document) -> Pipeline:
        return Pipeline.from_dict(document, self._folder, origin="tune")

    def at(self, point: Point) -> Pipeline:
        return self.pipeline(applied(self.document, point))

    def changes(self, point: Point) -> int:
        """How many of these settings of models differ from what the pipeline has now."""
        return sum(self._present(place) != value for place, value in point.items() if owner(place))

    def shared_changes(self, point: Point) -> int:
        """How many of the shared settings among these differ from what the pipeline has now."""
        now = dict(self.at({}))
        return sum(dict(self.at({place: point[place]})) != now for place in self._shared)

    def _present(self, place: Place) -> Any:
        return getattr(self._tasks[place[1]].models.get(place[3]), place[-1], None)

    def grid(self) -> list[Candidate]:
        trials = _size(self._shared) * (1 + sum(map(_size, self._models.values())))
        if trials > MAX_TRIALS:
            raise UsageError(
                f"the grid has {trials:,} trials, and the limit is {MAX_TRIALS:,}; "
                "list fewer values, or search at random with --trials"
            )
        models = {model: _points(axes) for model, axes in self._models.items()}
        return [Candidate(shared, models) for shared in _points(self._shared)]

    def sample(self, draws: int, seed: int) -> list[Candidate]:
        """This many draws, and each model as it is now. No model gets the same trial twice."""
        rng = random.Random(seed)
        shared = _draws(self._shared, draws, rng)
        per_candidate = math.ceil(draws / len(shared))

        def points(axes: Axes) -> list[Point]:
            # Without the present settings, a few unlucky draws would make a good model worse.
            drawn, present = _draws(axes, per_candidate, rng), {p: self._present(p) for p in axes}
            listed = all(value in axes[place] for place, value in present.items())
            return [present, *drawn] if listed and present not in drawn else drawn

        return [
            Candidate(each, {model: points(axes) for model, axes in self._models.items()})
            for each in shared
        ]


def _size(axes: Axes) -> int:
    return math.prod(map(len, axes.values()))


def _points(axes: Axes) -> list[Point]:
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _draws(axes: Axes, count: int, rng: random.Random) -> list[Point]:
    drawn: set[tuple[int, ...]] = set()
    while len(drawn) < min(count, _size(axes)):
        drawn.add(tuple(rng.randrange(len(values)) for values in axes.values()))
    return [
        {place: axes[place][index] for place, index in zip(axes, indexes, strict=True)}
        for indexes in sorted(drawn)
    ]


def _lists_on_models(document: Document) -> Axes:
    return {
        ("tasks", task, "models", model, key): values
        for task, spec in document["tasks"].items()
        for model, table in spec.get("models", {}).items()
        for key, values in table.items()
        if isinstance(values, list)
    }


def _defaults(pipeline: Pipeline) -> Axes:
    axes: Axes = {}
    for task, table in tables_of(pipeline.to_dict()["tasks"], anomalous=False).items():
        # A model with a list is in the file under one name, and here under several others.
        written = table.get("models", {})
        for name, model in pipeline.tasks[task].models.items():
            if name not in written:
                continue
            kind = "exact" if getattr(model, "solver", None) == "exact" else model.type
            for key, values in DEFAULTS.get(kind, {}).items():
                axes["tasks", task, "models", name, key] = sorted({*values, getattr(model, key)})
    return axes
