"""One group's readings in order of time, as a table that compiled code keeps and reads.

A row has a time, a count of readings and their total. Spare rows follow, with an infinite time.
"""

import numpy as np
from numba import njit

from headrace.stream.columns import Floats

TIME, COUNT, TOTAL = range(3)
# How a row's total takes in another's. A distinct value can be taken in only by its like.
SUM, LEAST, GREATEST, DISTINCT = range(4)
EMPTY = np.empty((0, 3))
ROWS = 8192
# A reading stands for a time that is `NEAR` seconds off, or so many `STEPS` of the readings
# `BEYOND` it, but never further off than the share `FAR` of the lag.
NEAR, STEPS, BEYOND, FAR = 900.0, 1.5, 8, 0.1


@njit(cache=True)
def until(series: Floats, time: float) -> int:
    """How many rows there are up to and at a time."""
    return int(np.searchsorted(series[:, TIME], time, side="right"))


@njit(cache=True)
def nearest(series: Floats, time: float, lag: float) -> float:
    """The reading nearest to a time that is `lag` back, or NaN if none is near."""
    after = until(series, time)
    value, least = np.nan, FAR * lag
    for row, away in ((after, 1), (after - 1, -1)):
        distance = abs(series[row, TIME] - time) if 0 <= row < len(series) else np.inf
        if distance <= least and distance <= max(NEAR, STEPS * _step(series, row, away)):
            value, least = series[row, TOTAL] / series[row, COUNT], distance
    return value


@njit(cache=True)
def _step(series: Floats, row: int, away: int) -> float:
    """The mean time between the rows on one side of this one, or on the other if it has none."""
    times = series[: np.searchsorted(series[:, TIME], np.inf), TIME]
    before, after = times[max(row - BEYOND, 0) : row + 1], times[row : row + BEYOND + 1]
    side = before if len(after) < 2 or (away < 0 and len(before) > 1) else after
    return (side[-1] - side[0]) / (len(side) - 1) if len(side) > 1 else np.inf


@njit(cache=True)
def summary(series: Floats, time: float, span: float, how: int) -> tuple[float, float]:
    """The count and the total of the readings in the span that ends with `time`."""
    rows = series[until(series, time - span) : until(series, time)]
    count, total = 0.0, 0.0
    for row in range(len(rows)):
        total = _combine(total, rows[row, TOTAL], how) if row else rows[row, TOTAL]
        count += rows[row, COUNT]
    return count, total


@njit(cache=True)
def insert(series: Floats, time: float, value: float) -> bool:
    """Add a reading after any of the same time, if there is a spare row."""
    if not len(series) or series[-1, TIME] < np.inf:
        return False
    row = np.searchsorted(series[:, TIME], np.inf)
    while row and series[row - 1, TIME] > time:
        for column in range(3):
            series[row, column] = series[row - 1, column]
        row -= 1
    series[row, TIME], series[row, COUNT], series[row, TOTAL] = time, 1.0, value
    return True


def with_room(series: Floats, now: float, spans: Floats, how: int) -> tuple[Floats, bool]:
    """A full series with spare rows, and whether any in reach were lost. `spans` are in order.

    Only a few rows expire at once, and only well after the longest span. So a reading with a wild
    time costs nothing that is still needed, and one that comes late finds what it needs.
    """
    spare = len(series) // 16 + 2
    series = series[min(until(series, now - 1.25 * spans[-1]), spare) :]
    lost = False
    if len(series) >= ROWS:
        series = _thinned(series, now, spans, how)
        ages = np.abs(series[:, TIME] - _middling(series, now))
        closest, farthest = np.split(np.argsort(ages, kind="stable"), [ROWS * 7 // 8])
        series, lost = series[np.sort(closest)], bool((ages[farthest] < spans[-1]).any())
    return np.concatenate([series, np.full((spare, 3), np.inf)]), lost


def _middling(series: Floats, now: float) -> float:
    """The time, unless it is so wild that every row would look far off."""
    times = series[:, TIME]
    return float(min(max(now, times[len(times) // 2]), times[-len(times) // 64]))


def _thinned(series: Floats, now: float, spans: Floats, how: int) -> Floats:
    """Join rows whose times are too close for any span that still reaches them to tell apart."""
    times, now = series[:, TIME], _middling(series, now)
    if how == DISTINCT:
        latest = np.unique(series[::-1, TOTAL], return_index=True)[1]
        series = series[np.sort(len(series) - 1 - latest)]
    else:
        reach = spans[np.searchsorted(spans, now - times).clip(max=len(spans) - 1)]
        cells = np.floor(times / reach * (ROWS / 2 / len(spans)))
        starts = np.flatnonzero(np.diff(cells, prepend=np.nan))
        counts = np.add.reduceat(series[:, COUNT], starts)
        ages = np.add.reduceat((now - times) * series[:, COUNT], starts) / counts
        totals = (np.add, np.minimum, np.maximum)[how].reduceat(series[:, TOTAL], starts)
        series = np.column_stack([np.maximum.accumulate(now - ages), counts, totals])
    return series


@njit(cache=True)
def _combine(total: float, value: float, how: int) -> float:
    if how == LEAST:
        return min(total, value)
    return max(total, value) if how == GREATEST else total + value
