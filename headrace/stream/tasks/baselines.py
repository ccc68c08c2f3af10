"""What anyone could predict without a model, besides the last label."""

from collections.abc import Callable, Container
from typing import ClassVar, Self

import numpy as np
from numba import njit

from headrace.stream.columns import Columns, Floats, Integers
from headrace.stream.models.model import Context, Model, Result, Rows
from headrace.stream.pipeline.tasks import SEASONAL
from headrace.stream.store import Store
from headrace.stream.tasks.objective import Objective
from headrace.stream.view import Explanation

# In usual distances from the median: its best step for normal labels, and the most that one counts.
STEP, WILD = 1.6, 20.0


class RunningMean(Model):
    """The mean of the key's labels, or of `all` labels for a key that has had none.

    Each mean is kept with its count, which stops at the task's window, so that old labels fade.
    """

    kept = ("all", "keys")
    reads_features = False
    cold: ClassVar[tuple[float, ...]] = np.nan, 0

    def __init__(self, context: Context) -> None:
        self.window = context.objective.spec.window
        self.all, self.keys = np.array(self.cold), Store()

    def run(self, rows: Rows) -> Result:
        keys, means = rows.keys(), np.empty((len(rows), 1))
        if new := [key for key in dict.fromkeys(keys) if key not in self.keys.places]:
            self.keys.put(new, {"mean": np.tile(self.cold, (len(new), 1))})
        if keys:
            own = self.keys.columns["mean"]
            _means(self.all, own, self.keys.find(keys), rows.y, self.window, means)
        return Result(means)

    def predict(self, rows: Rows) -> Result:
        places, own = map(self.keys.places.get, rows.keys()), self.keys.columns
        means = np.array([np.nan if place is None else own["mean"][place, 0] for place in places])
        return Result(np.where(means == means, means, self.all[0])[:, None])

    def retain(self, keys: Container[str]) -> None:
        self.keys.drop([key for key in self.keys.places if key not in keys])

    def absorb(self, other: Self) -> None:
        if keys := [key for key in other.keys.places if key not in self.keys.places]:
            self.keys.put(keys, other.keys.get(keys))

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="The mean of the key's labels.")


class RunningMedian(RunningMean):
    """The constant with the least absolute error, which for skewed labels is not their mean.

    After its count, each median is kept with the usual distance of labels from it.
    """

    cold = np.nan, 0, 0

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="The median of the key's labels.")


class CommonestClass(Model):
    """Each class at its share of the labels, which fade over as many as rank the models."""

    kept = ("shares", "labels")
    reads_features = False

    def __init__(self, context: Context) -> None:
        self.objective = objective = context.objective
        self.window = objective.memory * objective.spec.window
        self.shares, self.labels = np.zeros(context.pipeline.limits.classes), 0

    def run(self, rows: Rows) -> Result:
        shares = np.empty((len(rows), self.objective.width))
        if (more := len(self.objective.classes) - len(self.shares)) > 0:
            self.shares = np.pad(self.shares, (0, more))
        known = self.shares[: len(self.objective.classes)]
        self.labels = _shares(known, self.labels, rows.y, self.window, shares)
        return Result(shares)

    def explain(self, context: Context, key: str | None) -> Explanation:
        return Explanation(note="Gives each class its share of the labels.")


AVERAGES: dict[str, Callable[[Context], Model]] = {
    "running_mean": RunningMean,
    "running_median": RunningMedian,
    "commonest_class": CommonestClass,
}


def seasonal(objective: Objective, rows: Rows, earlier: Floats | None) -> Columns:
    """For the rows to predict, the labels a day and a week before the times that they are about.

    `earlier` has both for each event. A missing week gives way to the day, and that to the last
    label, so that all baselines are scored on the same labels.
    """
    columns: Columns = {}
    if earlier is not None:
        labels = rows.last[rows.predict]
        for name, found in zip(SEASONAL, earlier[rows.at[rows.predict]].T, strict=True):
            labels = np.where(found == found, found, labels)
            if name not in objective.spec.models:
                columns[name] = objective.certain(labels)
    return columns


@njit(cache=True)
def _means(
    all_: Floats, own: Floats, places: Integers, y: Floats, window: int, out: Floats
) -> None:
    for row in range(len(y)):
        key = own[places[row]]
        out[row, 0] = key[0] if key[1] else all_[0]
        if y[row] == y[row]:
            for mean in (key, all_):
                mean[1] = min(mean[1] + 1, window)
                if mean[1] == 1:
                    mean[0] = y[row]
                elif len(mean) == 2:
                    mean[0] += (y[row] - mean[0]) / mean[1]
                else:
                    _towards_median(mean, y[row])


@njit(cache=True)
def _towards_median(kept: Floats, label: float) -> None:
    """Robbins and Monro's step, which is as long on either side, however far the label is."""
    median, count, usual = kept
    distance = abs(label - median)
    kept[2] += (min(distance, WILD * usual if usual else distance) - usual) / (count - 1)
    kept[0] += np.sign(label - median) * min(STEP * kept[2] / count, distance)


@njit(cache=True)
def _shares(shares: Floats, labels: int, y: Floats, window: int, out: Floats) -> int:
    for row in range(len(y)):
        for class_ in range(out.shape[1]):
            out[row, class_] = shares[class_] if labels else np.nan
        if y[row] == y[row]:
            labels = min(labels + 1, window)
            for class_ in range(len(shares)):
                shares[class_] += ((y[row] == class_) - shares[class_]) / labels
    return labels
