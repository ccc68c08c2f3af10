"""How a key's fields move together, and what the others imply for each."""

from typing import Any

import numpy as np
from numba import njit

from headrace.stream.anomaly.ranges import MEMORY

# The share of each variance that is added to it, so that fields may be copies of each other.
RIDGE = 1e-3


@njit(cache=True)
def unexplained(covariance: Any, gaps: Any, work: Any, out: Any) -> None:
    """Each field's gap from its mean, less its regression on the others'. NaN marks a missing one.

    Sweeping the fields that are present leaves the inverse of their covariance in `work`.
    """
    count = len(gaps)
    for i in range(count):
        for j in range(count):
            work[i, j] = covariance[i, j] * (1 + RIDGE * (i == j))
    for k in range(count):
        pivot, out[k] = work[k, k], np.nan
        if gaps[k] != gaps[k] or not pivot > RIDGE / 2 * covariance[k, k]:
            continue
        out[k], work[k, k] = 0.0, 1.0
        for j in range(count):
            work[k, j] /= pivot
        for i in range(count):
            if i != k:
                factor, work[i, k] = work[i, k], 0.0
                for j in range(count):
                    work[i, j] -= factor * work[k, j]
    for i in range(count):
        for j in range(count if out[i] == out[i] else 0):
            if out[j] == out[j]:
                out[i] += work[i, j] * gaps[j] / work[i, i]


@njit(cache=True)
def learn_relation(fields: Any, covariance: Any, gaps: Any) -> None:
    """Take a row of gaps from the fields' centres. A pair with a missing field stays as it is."""
    for i in range(len(gaps)):
        if gaps[i] == gaps[i]:
            fields[i].paired += 1
            fields[i].centre += gaps[i] / min(fields[i].paired, MEMORY)
    for i in range(len(gaps)):
        for j in range(len(gaps)):
            product, count = gaps[i] * gaps[j], min(fields[i].paired, fields[j].paired, MEMORY)
            if product == product:
                covariance[i, j] += (product * (1 - 1 / count) - covariance[i, j]) / count
