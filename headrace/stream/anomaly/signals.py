"""The signals that are drawn from one field of one key. Each kind of fault moves some of them."""

import math
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.anomaly.ranges import SETTLED, width
from headrace.stream.features.local_time import DAY, WEEK

# Each signal's kind of fault, as a reason names it.
KINDS = (
    *("level", "level", "level", "spike", "variance", "shape", "stuck"),
    *("season", "season", "relation", "relation", "relation"),
)
VALUE, SHORT_MEAN, LONG_MEAN, STEP, SPREAD, SHAPE, REPEATS = range(7)
SEASON, SEASON_MEAN, RELATION, RELATION_MEAN, RELATION_SPREAD = range(7, 12)
SIGNALS = len(KINDS)
SHORT, LONG = 8, 32
LAGS = 96
PRECISION = 1e-6
# How many widths beyond its range a value may go, and a mean that has fired.
WILD, REIN = 2.0, 0.3
DAY_SLOTS, WEEK_SLOTS, DAYS, WEEKS = 48, 84, 7, 4

# `recent` has the latest values, the newest first, and `distances` how unlike the latest stretch
# is to that at each lag. A slot of `day` or `week` has a level and a count of visits. A field is
# `held` while an episode keeps it from learning. Relations have a `centre` of their own, from
# `paired` values; they leave the `rest` of the latest, whose variance should be `doubt`. `odd` is
# the count at the latest anomalous value or gap: no shape is compared with a stretch with one.
FIELD = np.dtype(
    [
        *[("centre", "f8"), ("paired", "i8"), ("related", "i8"), ("rest", "f8"), ("doubt", "f8")],
        *[
            ("count", "i8"),
            ("odd", "i8"),
            ("repeats", "i8"),
            ("raw", "f8"),
            ("last", "f8"),
            ("smooth", "f8", (SIGNALS,)),
        ],
        *[("recent", "f4", (LAGS,)), ("distances", "f4", (LAGS,))],
        *[("day", "f4", (DAY_SLOTS, 2)), ("week", "f4", (WEEK_SLOTS, 2)), ("held", "?")],
    ],
    align=True,
)


@njit(cache=True)
def tamed(usual: Any, value: float, widths: float) -> float:
    """The value, kept within so many widths of its range, so that a wild one does not linger."""
    if usual.count < LONG or not width(usual):
        return value
    room = width(usual) * widths
    low, high = usual.extremes[SETTLED, 0] + room, usual.extremes[SETTLED, 1] + room
    return float(min(max(value, usual.mean - low), usual.mean + high))


@njit(cache=True)
def _smoothed(field: Any, signal: int, value: float, span: int) -> Any:
    field.smooth[signal] += (value - field.smooth[signal]) / span
    return field.smooth[signal]


@njit(cache=True)
def of_values(field: Any, usual: Any, value: float, resumed: bool, signals: Any) -> None:
    """Take the field's next value, and fill in the signals that need nothing else.

    One that has `resumed` after a gap may lie anywhere from the last, so it makes no step or shape.
    """
    field.count += 1
    tame = tamed(usual, value, WILD)
    furthest = (1 + 2 * WILD) * width(usual) or np.inf
    count, last = field.count, field.last if field.count > 1 and not resumed else tame
    short = _smoothed(field, SHORT_MEAN, tame, min(count, SHORT))
    long = _smoothed(field, LONG_MEAN, tame, min(count, LONG))
    spread = _smoothed(field, SPREAD, abs(tame - last), min(count, LONG))
    field.repeats = field.repeats + 1 if count > 1 and value == field.raw else 0
    signals[REPEATS], field.raw = field.repeats, value
    signals[VALUE], signals[STEP], field.last = tame, tame - last, tame
    if resumed:
        signals[STEP], field.odd = np.nan, count
    if count > LONG // 2:
        signals[SHORT_MEAN], signals[LONG_MEAN], signals[SPREAD] = short, long, math.sqrt(spread)

    recent, distances, nearest = field.recent, field.distances, np.inf
    for lag in range(min(count - 1, LAGS)):
        distance = min(abs(tame - recent[lag]), furthest)
        distances[lag] += (distance - distances[lag]) / min(count - 1 - lag, SHORT)
        if lag >= SHORT:
            nearest = min(nearest, distances[lag])
    if count - field.odd > LAGS + SHORT:
        signals[SHAPE] = math.sqrt(nearest)
    for lag in range(LAGS - 1, 0, -1):
        recent[lag] = recent[lag - 1]
    recent[0] = value


@njit(cache=True)
def _slots(field: Any, time: float) -> Any:
    day, week = int(time % DAY / DAY * DAY_SLOTS), int(time % WEEK / WEEK * WEEK_SLOTS)
    return field.day[day % DAY_SLOTS], field.week[week % WEEK_SLOTS]


@njit(cache=True)
def of_season(field: Any, time: float, signals: Any) -> None:
    """Fill in the gap from the usual value at this time of the day and the week, if known."""
    day, week = _slots(field, time)
    if day[1] > 0:
        signals[SEASON] = gap = signals[VALUE] - day[0] - week[0]
        signals[SEASON_MEAN] = _smoothed(field, SEASON_MEAN, gap, SHORT)


@njit(cache=True)
def learn_season(field: Any, time: float, elapsed: float) -> None:
    """A value weighs as much as the time that it stands for, so the rate of events is no matter."""
    day, week = _slots(field, time)
    gap = field.last - day[0]
    if day[1] > 1:
        weight = min(elapsed * WEEK_SLOTS / WEEK, 1.0)
        week[1] += weight
        week[0] += weight / min(week[1] + 1, WEEKS) * (gap - week[0])
    weight = min(elapsed * DAY_SLOTS / DAY, 1.0)
    day[1] += weight
    day[0] += weight / min(day[1], DAYS) * gap


@njit(cache=True)
def of_relation(field: Any, rest: float, doubt: float, signals: Any) -> None:
    """Fill in the gap from what the others imply, in deviations, whichever of them are there."""
    field.related, field.rest, field.doubt = field.related + 1, rest, doubt
    gap = rest / math.sqrt(doubt)
    mean = _smoothed(field, RELATION_MEAN, gap, LONG)
    spread = _smoothed(field, RELATION_SPREAD, abs(gap), min(field.related, LONG))
    signals[RELATION] = gap
    if field.related > LONG // 2:
        signals[RELATION_MEAN], signals[RELATION_SPREAD] = mean, math.sqrt(spread)


@njit(cache=True)
def rein(field: Any, signal: int, usual: Any) -> None:
    """Keep a mean that has fired near its range, so that an episode ends soon after its fault."""
    if signal in (SPREAD, RELATION_SPREAD):
        field.smooth[signal] = tamed(usual, math.sqrt(field.smooth[signal]), REIN) ** 2
    else:
        field.smooth[signal] = tamed(usual, field.smooth[signal], REIN)


@njit(cache=True)
def resolution(signal: int, usual: Any, size: float) -> float:
    """The least change of a signal that means anything, in a field of this size."""
    if signal == REPEATS:
        # A sensor that often repeats itself has long runs by chance, and is left to SPREAD.
        return float(2 + 20 * usual.mean)
    if signal >= RELATION:
        return PRECISION
    return PRECISION * (math.sqrt(size) if signal in (SPREAD, SHAPE) else size)


@njit(cache=True)
def restart(field: Any) -> None:
    field.count = field.odd = 0
    field.day.fill(0)
    field.week.fill(0)
