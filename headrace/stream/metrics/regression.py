"""Regression: the sums that are kept, and the metrics that follow from them.

A batch has `labels` (rows), `predictions` (models × rows, NaN where a model abstained) and the
served `intervals` (2 × rows). The served answer is the first model.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.stream.metrics.arrays import Array, Arrays, running_sum
from headrace.stream.metrics.metric import Metric, ratio

ABSTAINED = np.nan


class Errors(NamedTuple):
    """One model's sums. Labels are summed less the first one, so that R² survives an offset."""

    n: float
    absolute: float
    squared: float
    squared_log: float
    shifted: float
    shifted_squared: float
    intervals: float = 0.0
    covered: float = 0.0
    width: float = 0.0

    def metrics(self) -> dict[str, Any]:
        return {"n": int(self.n)} | {name: m.compute(self) for name, m in METRICS.items()}


def _root(value: float | None) -> float | None:
    return None if value is None else math.sqrt(value)


def _r2(e: Errors) -> float | None:
    variation = e.shifted_squared - e.shifted * e.shifted / e.n if e.n else 0.0
    unexplained = ratio(e.squared, variation)
    return None if unexplained is None else 1 - unexplained


METRICS: dict[str, Metric[Errors]] = {
    "mae": Metric(lambda e: ratio(e.absolute, e.n), "Mean absolute error"),
    "mse": Metric(lambda e: ratio(e.squared, e.n), "Mean squared error"),
    "rmse": Metric(lambda e: _root(ratio(e.squared, e.n)), "Root mean squared error"),
    "rmsle": Metric(lambda e: _root(ratio(e.squared_log, e.n)), "Root mean squared log error"),
    "r2": Metric(_r2, "Share of the labels' variance that is explained"),
    "sse": Metric(lambda e: ratio(e.squared, e.n > 0), "Sum of squared errors"),
    "coverage": Metric(lambda e: ratio(e.covered, e.intervals), "Share of labels in the interval"),
    "interval_width": Metric(lambda e: ratio(e.width, e.intervals), "Mean width of the interval"),
}


def no_rows(models: int) -> Arrays:
    shapes = {"labels": (0,), "predictions": (models, 0), "intervals": (2, 0)}
    return {name: np.empty(shape) for name, shape in shapes.items()}


def empty(models: int, classes: int = 0) -> Arrays:
    return {
        "origins": np.full(models, np.nan),
        "sums": np.zeros((models, 6)),
        "intervals": np.zeros((models, 3)),
    }


@np.errstate(all="ignore")
def count(totals: Arrays, batch: Arrays) -> None:
    """Score a batch into `totals`, the same to the bit however rows are cut into batches."""
    labels, predictions, origins = batch["labels"], batch["predictions"], totals["origins"]
    scored = predictions == predictions
    # A model's origin is its first label.
    for model in np.flatnonzero(np.isnan(origins) & scored.any(axis=1)):
        origins[model] = labels[scored[model].argmax()]
    errors, shifted = losses(batch), labels - origins[:, None]
    logs = np.log1p(predictions) - np.log1p(labels)
    logs[logs != logs] = np.inf  # unlike NaN, infinity has the same bits however it is summed
    silent = ~scored
    errors[silent] = logs[silent] = shifted[silent] = 0
    terms = np.array([scored, errors, errors**2, logs**2, shifted, shifted**2])
    totals["sums"] = running_sum(totals["sums"].T, terms).T

    low, high = batch["intervals"]
    given = low == low
    terms = np.array([given, (low <= labels) & (labels <= high), np.where(given, high - low, 0)])
    totals["intervals"][0] = running_sum(totals["intervals"][0], terms)


def losses(batch: Arrays) -> Array:
    """The absolute errors, NaN where a model abstained."""
    errors: Array = np.abs(batch["predictions"] - batch["labels"])
    return errors


def served(totals: Arrays) -> tuple[int, float]:
    """How many served predictions were scored, and the sum of their losses."""
    errors = Errors(*totals["sums"][0].tolist())
    return int(errors.n), errors.absolute


@np.errstate(all="ignore")
def merge(shards: Sequence[Arrays]) -> list[Errors]:
    """Each model's sums over the totals of several shards."""
    origins, sums, intervals = (
        np.stack([totals[name] for totals in shards]) for name in ("origins", "sums", "intervals")
    )
    shift = np.nan_to_num(origins - np.fmin.reduce(origins))
    n, shifted, shifted_squared = sums[..., 0], sums[..., 4], sums[..., 5]
    shifted_squared += shift * (2 * shifted + n * shift)
    shifted += n * shift
    return [Errors(*row) for row in np.hstack([sums.sum(axis=0), intervals.sum(axis=0)]).tolist()]
