"""Classification: the counts that are kept, and the metrics that follow from them.

A batch has `labels` (rows), `predictions` (models × rows, -1 where a model abstained) and
`probabilities` (models × classes × rows). The served answer is the first model.
"""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from headrace.stream.metrics.arrays import Array, Arrays, add_at, running_sum, spread
from headrace.stream.metrics.metric import Metric, ratio
from headrace.stream.metrics.roc import BINS, RocCurve, bin_of

ABSTAINED = -1
EPSILON = float(np.finfo(float).eps)


@dataclass
class Counts:
    """One model's counts. `confusion` is actual × predicted; `curve` takes a class's index."""

    classes: Sequence[str]
    positive: int | None
    confusion: Array
    log_loss: float
    curve: Callable[[int], RocCurve]

    def __post_init__(self) -> None:
        self.curve = functools.cache(self.curve)
        self.hits: list[int] = self.confusion.diagonal().tolist()
        self.actual: list[int] = self.confusion.sum(axis=1).tolist()
        self.predicted: list[int] = self.confusion.sum(axis=0).tolist()
        self.n = sum(self.actual)

    @property
    def judged(self) -> list[int]:
        """The classes that a metric is about: the positive one, or all that occur."""
        if len(self.classes) <= 2:
            return [] if self.positive is None else [self.positive]
        return [c for c in range(len(self.classes)) if self.actual[c] or self.predicted[c]]

    def named_confusion(self) -> dict[str, dict[str, int]]:
        rows = zip(self.classes, self.confusion.tolist(), strict=True)
        return {name: dict(zip(self.classes, row, strict=True)) for name, row in rows}

    def metrics(self) -> dict[str, Any]:
        return {
            "n": self.n,
            **{name: metric.compute(self) for name, metric in METRICS.items()},
            "confusion": self.named_confusion(),
            "per_class": {
                name: {"n": self.actual[c]} | {m: of(self, c) for m, of in PER_CLASS.items()}
                for c, name in enumerate(self.classes)
            },
        }


PER_CLASS: dict[str, Callable[[Counts, int], float | None]] = {
    "precision": lambda counts, c: ratio(counts.hits[c], counts.predicted[c]),
    "recall": lambda counts, c: ratio(counts.hits[c], counts.actual[c]),
    "f1": lambda counts, c: ratio(2 * counts.hits[c], counts.actual[c] + counts.predicted[c]),
    "roc_auc": lambda counts, c: counts.curve(c).roc_auc(),
    "average_precision": lambda counts, c: counts.curve(c).average_precision(),
}


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return ratio(sum(defined), len(defined))


def _over_classes(name: str, meaning: str, fill: bool = False) -> Metric[Counts]:
    """With `fill`, an undefined class counts as 0 beside others: ignoring one must not pay."""

    def compute(counts: Counts) -> float | None:
        values = [PER_CLASS[name](counts, c) for c in counts.judged]
        return _mean([v or 0.0 for v in values] if fill and len(values) > 1 else values)

    return Metric(compute, f"{meaning} of the positive class, or the mean over many classes")


METRICS: dict[str, Metric[Counts]] = {
    "accuracy": Metric(
        lambda counts: ratio(sum(counts.hits), counts.n), "Share of right decisions"
    ),
    "balanced_accuracy": Metric(
        lambda counts: _mean(map(ratio, counts.hits, counts.actual)),
        "Mean recall of the classes that occur",
    ),
    "precision": _over_classes("precision", "Precision", fill=True),
    "recall": _over_classes("recall", "Recall", fill=True),
    "f1": _over_classes("f1", "F1", fill=True),
    "roc_auc": _over_classes("roc_auc", "Area under the ROC curve"),
    "average_precision": _over_classes("average_precision", "Average precision"),
    "log_loss": Metric(lambda counts: ratio(counts.log_loss, counts.n), "Mean log loss"),
}


def no_rows(models: int) -> Arrays:
    return {
        "labels": np.empty(0, np.int16),
        "predictions": np.empty((models, 0), np.int16),
        "probabilities": np.empty((models, 0, 0)),
    }


def empty(models: int, classes: int) -> Arrays:
    return {
        "log_loss": np.zeros(models),
        "confusion": np.zeros((models, classes, classes), np.int64),
        "bins": np.zeros((models, classes, 2, BINS), np.int64),
    }


def add(totals: Arrays, batch: Arrays) -> None:
    """Score a batch's decisions and log loss into `totals`."""
    labels, predictions = batch["labels"], batch["predictions"]
    probabilities = batch["probabilities"]
    models, classes, rows = probabilities.shape
    scored = predictions >= 0
    cells = (np.arange(models)[:, None] * classes + labels) * classes + predictions
    add_at(totals["confusion"], cells[scored], 1)
    right = probabilities.reshape(models, -1).take(labels * np.intp(rows) + np.arange(rows), axis=1)
    terms = np.log(right.clip(EPSILON, 1 - EPSILON)) * scored
    totals["log_loss"] = running_sum(totals["log_loss"], -terms)


def count(totals: Arrays, batch: Arrays) -> None:
    """As `add`, and count each class's probabilities by bin, apart for its rows and the rest."""
    add(totals, batch)
    models, classes, _ = batch["probabilities"].shape
    is_class = batch["labels"] == np.arange(classes)[:, None]
    starts = np.arange(0, models * classes * 2, 2).reshape(models, classes, 1)
    cells = (starts + is_class) * BINS + bin_of(batch["probabilities"])
    scored = (batch["predictions"] >= 0).astype(np.int64).repeat(classes, axis=0)
    add_at(totals["bins"], cells.ravel(), scored.ravel())


def losses(batch: Arrays) -> Array:
    """1 for a wrong decision and 0 for a right one, NaN where a model abstained."""
    return np.where(batch["predictions"] >= 0, batch["predictions"] != batch["labels"], np.nan)


def served(totals: Arrays) -> tuple[int, float]:
    """How many served decisions were scored, and how many were wrong."""
    confusion = totals["confusion"][0]
    return (n := int(confusion.sum())), float(n - confusion.trace())


def move_totals(totals: Arrays, places: Sequence[int], size: int) -> Arrays:
    """The totals with their classes at `places` among `size`."""
    bins = spread(totals["bins"], 1, places, size)
    # A class that was not known had probability 0 in every row.
    unknown = sorted(set(range(size)) - set(places))
    bins[:, unknown, 0, 0] = totals["confusion"].sum(axis=(1, 2))[:, None]
    confusion = spread(spread(totals["confusion"], 1, places, size), 2, places, size)
    return totals | {"bins": bins, "confusion": confusion}


def move_batch(batch: Arrays, places: Sequence[int], size: int) -> Arrays:
    """The batch with its classes at `places` among `size`."""
    moved = np.array([*places, -1], np.int16)
    batch = batch | {name: moved.take(batch[name]) for name in ("labels", "predictions")}
    if "probabilities" in batch:
        batch["probabilities"] = spread(batch["probabilities"], 1, places, size)
    return batch
