"""Scored rows as a task hands them over, and as arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from headrace.stream.bulk import table
from headrace.stream.metrics.arrays import Array, Arrays

# Key, time, label, served prediction, its interval or probabilities, and each model's opinion.
Row: TypeAlias = tuple[str, float | None, Any, Any, Any, Sequence[Any]]
Column: TypeAlias = Sequence[Any]


def regression_batch(labels: Column, answers: Sequence[Column], intervals: Column) -> Arrays:
    """`answers` has a column of numbers for each model, the served one first."""
    return {
        "labels": floats(labels),
        "predictions": np.array([floats(column) for column in answers]),
        "intervals": table(intervals, 2).T,
    }


def classification_batch(
    labels: Column, answers: Sequence[Column], decisions: Column, classes: int
) -> Arrays:
    """`answers` has a column of probability lists for each model, the served one first."""
    tables = np.array([table(column, classes) for column in answers])
    abstained = np.isnan(tables[..., :1]).all(axis=-1)
    tables[abstained] = 0
    predictions = np.full(abstained.shape, -1, np.int16)
    if classes:
        np.copyto(predictions, tables.argmax(axis=-1), where=~abstained, casting="unsafe")
    predictions[0] = [-1 if decision is None else decision for decision in decisions]
    return {
        "labels": np.array(labels, np.int16),
        "predictions": predictions,
        "probabilities": np.ascontiguousarray(tables.swapaxes(1, 2)),
    }


def floats(column: Column) -> Array:
    """None becomes NaN."""
    return np.fromiter(column, float, len(column))
