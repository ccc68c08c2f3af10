"""What the detector does with one event of one key: measure, judge, and learn."""

import math
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.anomaly import ranges as r
from headrace.stream.anomaly import signals as s
from headrace.stream.anomaly.relation import unexplained

# Variances are kept in single precision.
LARGEST = 1e15
# Few relations are straight to their ends, and few shapes recur exactly, so they count for less.
DISCOUNT = 0.7
# A signal that has fired keeps its episode open while it is this many deviations out.
STILL_OUT = 3.5
# What a field says of an event: its strongest signal, with its squared z-score if it has fired.
EVIDENCE = np.dtype([("strength", "f8"), ("expected", "f8"), ("signal", "i8")])


@njit(cache=True)
def measure(
    fields: Any, ranges: Any, values: Any, silences: Any, time: float, signals: Any, gaps: Any
) -> None:
    """Fill in each field's own signals, and its gap from its centre. `time` may be NaN."""
    signals.fill(np.nan)
    gaps.fill(np.nan)
    for f in range(len(values)):
        if values[f] == values[f]:
            value, usual = min(max(values[f], -LARGEST), LARGEST), ranges[f, s.VALUE]
            s.of_values(fields[f], usual, value, silences[f].resumed, signals[f])
            gaps[f] = signals[f, s.VALUE] - fields[f].centre
            if time == time:
                s.of_season(fields[f], time, signals[f])


@njit(cache=True)
def relate(fields: Any, covariance: Any, gaps: Any, work: Any, signals: Any) -> None:
    rest = work[len(gaps)]
    unexplained(covariance, gaps, work, rest)
    for f in range(len(gaps)):
        if rest[f] == rest[f] and fields[f].paired > s.LONG + 4 * len(gaps):
            s.of_relation(fields[f], rest[f], 1 / work[f, f], signals[f])


@njit(cache=True)
def judge(
    fields: Any, ranges: Any, signals: Any, odds: float, is_score: bool, evidence: Any
) -> tuple[float, bool]:
    """The event's score, and whether it is anomalous: a signal fires, or one that did is still out.

    One fires if its chance, times the number of signals, is less than one in `exp(odds)`.
    Of a field that `is_score`, only a high level counts.
    """
    tests = len(fields) * (s.SIGNALS if len(fields) > 1 else s.RELATION)
    most, anomalous, bar = -np.inf, False, odds + math.log(tests)
    for f in range(len(fields)):
        said, size = evidence[f], abs(ranges[f, s.VALUE].mean) + 1e-12
        for signal in range(s.STEP if is_score else s.SIGNALS):
            usual, value = ranges[f, signal], signals[f, signal]
            if value != value or usual.count < r.WARM_UP:
                continue
            if value < usual.mean and (
                is_score or signal in (s.SHAPE, s.REPEATS, s.RELATION_SPREAD)
            ):
                continue
            surprise, square, beyond = r.judge(usual, value, s.resolution(signal, usual, size))
            surprise *= DISCOUNT if signal >= s.RELATION or signal == s.SHAPE else 1.0
            most = max(most, surprise)
            if surprise > bar:
                usual.fired = fields[f].held = True
            if surprise > bar or (usual.fired and beyond > 0 and square > STILL_OUT**2):
                anomalous = True
                fields[f].odd = fields[f].odd if signal == s.SHAPE else fields[f].count
                s.rein(fields[f], signal, usual)
                if square > said.strength:
                    said.strength, said.signal = square, signal
        if said.strength:
            said.expected = _expected(fields[f], ranges[f], signals[f])
            if fields[f].repeats >= 3 and signals[f, s.SPREAD] < ranges[f, s.SPREAD].mean:
                said.signal = s.REPEATS
    return 1 / (
        1 + math.exp(min(math.log(tests) - most, 700.0))
    ) if most > -np.inf else 0.0, anomalous


@njit(cache=True)
def _expected(field: Any, ranges: Any, signals: Any) -> Any:
    """By the mean, the season or the other fields: whichever has been closest.

    A straight relation may imply what the field never does, such as negative sunshine.
    """
    expected, doubt, season = ranges[s.VALUE].mean, ranges[s.VALUE].variance, ranges[s.SEASON]
    if season.count >= r.WARM_UP and season.variance < doubt and not np.isnan(signals[s.SEASON]):
        expected, doubt = signals[s.VALUE] - signals[s.SEASON] + season.mean, season.variance
    if field.doubt < doubt and not np.isnan(signals[s.RELATION]):
        expected = signals[s.VALUE] - field.rest
    return s.tamed(ranges[s.VALUE], expected, 0.0)


@njit(cache=True)
def learn(fields: Any, ranges: Any, signals: Any, gaps: Any, time: float, elapsed: float) -> bool:
    """Take the event as normal, but for the fields that are held. Says whether none is."""
    whole = True
    for f in range(len(fields)):
        field, level = fields[f], ranges[f, s.VALUE]
        for signal in range(s.SIGNALS):
            value = signals[f, signal]
            if value == value:
                r.note(ranges[f, signal], value)
                if not field.held:
                    r.learn(ranges[f, signal], value)
        whole = whole and not field.held
        if not field.held and elapsed and signals[f, s.VALUE] == signals[f, s.VALUE]:
            s.learn_season(field, time, elapsed)
        if level.count == s.LONG and _has_a_wild_start(field, level):
            restart(fields, ranges, f)
            gaps[f] = np.nan
    return whole


@njit(cache=True)
def _has_a_wild_start(field: Any, level: Any) -> bool:
    """Nothing tames the first values, and a few of them may dwarf the way that the rest move."""
    wild = small = 0
    for lag in range(s.LONG - 1):
        step = abs(field.recent[lag] - field.recent[lag + 1])
        wild += step > r.width(level) / 100
        small += 0 < step <= r.width(level) / 100
    return wild <= 4 and small > s.LONG // 2


@njit(cache=True)
def restart(fields: Any, ranges: Any, which: int) -> None:
    """Have one field learn its normal anew, and with it the relations of all."""
    s.restart(fields[which])
    for f in range(len(fields)):
        fields[f].paired = fields[f].related = 0
        for signal in range(0 if f == which else s.RELATION, s.SIGNALS):
            fields[f].smooth[signal] = 0
            r.forget(ranges[f, signal])


@njit(cache=True)
def release(fields: Any, ranges: Any, lasting: bool, frozen: bool) -> None:
    """End an episode. After a `lasting` change, its fields learn their normal anew."""
    for f in range(len(fields)):
        for signal in range(s.SIGNALS if fields[f].held else 0):
            ranges[f, signal].fired = False
            if not frozen:
                r.widen(ranges[f, signal])
        if fields[f].held and lasting:
            restart(fields, ranges, f)
        fields[f].held = False
