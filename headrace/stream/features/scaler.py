"""Running statistics of numeric columns, and the compiled step that imputes and scales."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numba import njit

from headrace.stream.columns import Floats
from headrace.stream.features.frame import RAW, ROUNDED, SCALED
from headrace.stream.stateful import Stateful
from headrace.stream.view import FieldView

UNSCALED, STANDARD, MINMAX = range(3)
METHOD, MISSING, COUNT, MEAN, SQUARES, LOW, HIGH, FLOOR, CEILING = range(9)
# What capping outliers has taken from the sum of the values, and from the sum of their squares.
EXCESS, EXCESS_SQUARES = range(9, 11)
# The latest outlier.
STUCK = 11
# The range of the values that follow the first SETTLED, up to as many again.
NEXT_LOW, NEXT_HIGH = range(12, 14)

# A feature that was nearly constant and then moves scales to millions, and SGD diverges.
CLIP = 4.0
# One reading of 1e9 would flatten a feature for good, so it counts as this many deviations.
OUTLIER = 50.0
# A stuck sensor repeats its outlier, and each would widen the scale for the next. So the repeats
# count for nothing, for as long as they are this many deviations away.
REPEATED = 10.0
SETTLED = 30
# The first values had an outlier if the deviation is so many times the range of the next ones.
INFLATED = 10.0


@njit(cache=True)
def _units(column: Floats) -> tuple[float, float]:
    """The origin and the unit of a column's scaled values."""
    if column[METHOD] == STANDARD:
        return column[MEAN], math.sqrt(column[SQUARES] / max(column[COUNT], 1.0))
    if column[METHOD] == MINMAX:
        return column[FLOOR], column[CEILING] - column[FLOOR]
    return 0.0, 1.0


@njit(cache=True)
def _start_over(column: Floats, low: float, high: float) -> None:
    """As if the values so far had spread over this range, two deviations to each side."""
    count, mean = column[COUNT], (low + high) / 2
    squares = count * ((high - low) / 4) ** 2
    excess = count * (column[MEAN] - mean)
    column[EXCESS] += excess
    column[EXCESS_SQUARES] += column[SQUARES] - squares + excess * (column[MEAN] + mean)
    column[MEAN], column[SQUARES], column[FLOOR], column[CEILING] = mean, squares, low, high


@njit(cache=True)
def _learn(column: Floats, value: float, deviation: float) -> None:
    count = column[COUNT]
    column[LOW] = min(column[LOW], value) if count else value
    column[HIGH] = max(column[HIGH], value) if count else value
    if count >= SETTLED and deviation > 0:
        reach = OUTLIER * deviation
        capped = min(max(value, column[MEAN] - reach), column[MEAN] + reach)
        if value == column[STUCK] and abs(value - column[MEAN]) > REPEATED * deviation:
            capped = column[MEAN]
        if capped != value:
            column[STUCK] = value if column[METHOD] != UNSCALED else math.inf
            column[EXCESS] += value - capped
            column[EXCESS_SQUARES] += (value - capped) * (value + capped)
            value = capped
    column[FLOOR] = min(column[FLOOR], value) if count else value
    column[CEILING] = max(column[CEILING], value) if count else value
    column[COUNT] = count + 1
    step = value - column[MEAN]
    column[MEAN] += step / (count + 1)
    column[SQUARES] += step * (value - column[MEAN])
    if SETTLED <= count < 2 * SETTLED:
        low, high = min(column[NEXT_LOW], value), max(column[NEXT_HIGH], value)
        column[NEXT_LOW], column[NEXT_HIGH] = low, high
        inflated = 0 < INFLATED * (high - low) < deviation and column[METHOD] != UNSCALED
        if inflated and count + 1 == 2 * SETTLED:
            _start_over(column, low, high)


@njit(cache=True)
def _scale(columns: Floats, values: Floats, frozen: bool, forms: Floats) -> None:
    for i in range(len(values)):
        for j in range(len(columns)):
            column, missing = columns[j], math.isnan(values[i, j])
            forms[i, RAW, j] = value = column[MEAN] if missing else values[i, j]
            deviation = math.sqrt(column[SQUARES] / max(column[COUNT], 1.0))
            # Powers of two: when the deviation moves, the coarser grid is part of the finer.
            grid = math.ldexp(1.0, math.frexp(deviation)[1] - 4)
            forms[i, ROUNDED, j] = np.rint(value / grid) * grid if deviation > 1e-100 else value
            origin, unit = _units(column)
            scaled = (value - origin) / unit if unit > 0 else 0.0
            forms[i, SCALED, j] = min(max(scaled, -CLIP), CLIP)
            if missing:
                column[MISSING] += 1
            elif not frozen:
                _learn(column, value, deviation)


def _moments(column: list[float]) -> tuple[float, float]:
    """The mean and the deviation of the values as they came, with no outlier capped."""
    count, excess = column[COUNT], column[EXCESS]
    mean = column[MEAN] + excess / count
    squares = column[SQUARES] + column[EXCESS_SQUARES] - excess * (column[MEAN] + mean)
    return mean, math.sqrt(max(squares, 0.0) / count)


class Scaler(Stateful):
    """Welford statistics for named columns. They are kept by name, so they outlive an edit."""

    def __init__(self, methods: Mapping[str, int]) -> None:
        self.names = list(methods)
        self.frozen = False
        self.columns = np.zeros((len(methods), NEXT_HIGH + 1))
        self.columns[:, METHOD] = list(methods.values())
        self.columns[:, [STUCK, NEXT_LOW, NEXT_HIGH]] = math.inf, math.inf, -math.inf

    def run(self, values: Floats) -> Floats:
        """Each row in the forms that a frame holds, by the statistics of the rows before it."""
        forms = np.empty((len(values), 3, len(self.names)))
        _scale(self.columns, np.ascontiguousarray(values), self.frozen, forms)
        return forms

    def fork(self) -> Self:
        fork = copy.copy(self)
        fork.columns = self.columns.copy()
        return fork

    def adopt(self, other: "Scaler") -> None:
        """Take the other's statistics, and keep our counts of gaps, which must only grow."""
        self.columns[:, COUNT:] = other.columns[:, COUNT:]

    def nudge(self) -> None:
        """Move scaled values by about a millionth, so that none repeats an earlier one exactly."""
        for column in self.columns:
            column[[MEAN, FLOOR]] -= 1e-6 * _units(column)[1]

    def units(self) -> dict[str, tuple[float, float]]:
        """Each column's origin and unit: scaled = (raw − origin) / unit."""
        return {n: _units(column) for n, column in zip(self.names, self.columns, strict=True)}

    def view(self) -> dict[str, FieldView]:
        fields = {}
        for name, column in zip(self.names, self.columns.tolist(), strict=True):
            field = fields[name] = FieldView(int(column[MISSING]))
            if column[COUNT]:
                field.mean, field.deviation = _moments(column)
                field.low, field.high = column[LOW], column[HIGH]
        return fields

    def state(self) -> dict[str, Any]:
        return dict(zip(self.names, self.columns[:, MISSING:].tolist(), strict=True))

    def restore(self, state: dict[str, Any]) -> None:
        """A statistic that the state lacks stays as it is."""
        for name, column in zip(self.names, self.columns, strict=True):
            stored = state.get(name, ())
            column[MISSING : MISSING + len(stored)] = stored
