"""The detector: every key's normal as rows of arrays, and the loop that judges events by them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numba import njit

from headrace.stream.anomaly import steps
from headrace.stream.anomaly.ranges import RANGE, WARM_UP
from headrace.stream.anomaly.relation import learn_relation
from headrace.stream.anomaly.signals import (
    FIELD,
    LONG,
    RELATION,
    REPEATS,
    SIGNALS,
    SPREAD,
    STEP,
    VALUE,
)
from headrace.stream.anomaly.silence import PULSE, has_stopped, hear
from headrace.stream.anomaly.tables import KeyTables
from headrace.stream.columns import Array, Floats
from headrace.stream.features.local_time import DAY

# An episode ends after so many normal events in a row.
CALM = 12
BEFORE = 48
NORMAL, OPENED, OPEN, RECOVERED, ACCEPTED, MISSING = range(6)
ENDINGS = {RECOVERED: "recovered", ACCEPTED: "accepted", MISSING: "missing"}
EPISODE = np.dtype([("age", "i8"), ("calm", "i8")])
# `silent` is the row of a key that the event shows to have stopped, or -1, and `heard` its time.
# `further` is a field whose fault opens an episode in the place of the key's last, or -1.
VERDICT = np.dtype(
    [("score", "f8"), ("phase", "i8"), ("silent", "i8"), ("heard", "f8"), ("further", "i8")]
)


class Findings(NamedTuple):
    """For each event its verdict, each field's evidence, and each field's values up to it.

    The values, the newest first, are filled in only where an episode opens.
    """

    verdicts: Array
    evidence: Array
    before: Array


@njit(cache=True)
def _awaits_values(fields: Any) -> bool:
    """Whether a field of the episode has had too few values since its last odd one to be sound."""
    awaits = False
    for field in fields:
        awaits |= field.held and field.count - field.odd < CALM
    return awaits


@njit(cache=True)
def _is_faulty(ranges: Any) -> bool:
    """Whether one of a field's own signals has fired. A relation may be broken by another field."""
    faulty = False
    for signal in range(RELATION):
        faulty |= ranges[signal].fired
    return faulty


@njit(cache=True)
def _has_broken(ranges: Any) -> bool:
    """By the signals that slow change cannot fire, even in a field that has stopped learning."""
    return bool(ranges[STEP].fired or ranges[SPREAD].fired or ranges[REPEATS].fired)


@njit(cache=True)
def _lacks_a_field(silences: Any) -> bool:
    lacks = False
    for field in silences:
        lacks |= OPENED <= field.phase <= OPEN
    return lacks


@njit(cache=True)
def _run(tables: Any, events: Any, settings: Any, findings: Any) -> None:
    all_fields, all_ranges, covariances, pulses, episodes = tables
    rows, known, silences, values, times, local = events
    turn, odds, accept_after, frozen, is_score = settings
    verdicts, evidence, before = findings
    count = values.shape[1]
    signals, gaps, work = np.empty((count, SIGNALS)), np.empty(count), np.empty((count + 1, count))
    faulty, held = np.empty(count, np.bool_), np.empty(count, np.bool_)
    for n in range(len(rows)):
        row, verdict = rows[n], verdicts[n]
        fields, ranges, pulse, episode = (
            all_fields[row],
            all_ranges[row],
            pulses[row],
            episodes[row],
        )
        if pulse.silent and episode.age:
            steps.release(fields, ranges, False, frozen)
            episode.age = 0
        elapsed = hear(pulse, times[n], turn + n)

        hour = local[n] if pulse.span > DAY else np.nan
        steps.measure(fields, ranges, values[n], silences[n], hour, signals, gaps)
        if count > 1:
            steps.relate(fields, covariances[row], gaps, work, signals)
        # By now, the slowest mean has shown every field that shares in the first fault.
        settled = count if episode.age > LONG else 0
        for f in range(settled):
            faulty[f], held[f] = _is_faulty(ranges[f]), fields[f].held
        verdict.score, anomalous = steps.judge(fields, ranges, signals, odds, is_score, evidence[n])
        verdict.further = -1
        # Where only relations are broken, a field that now fires may be the first fault's own.
        for f in range(settled):
            if _has_broken(ranges[f]) and not faulty[f] and (faulty.any() or not held[f]):
                verdict.further, episode.age = f, 0
        if not frozen:
            elapsed = elapsed if local[n] == local[n] else 0.0
            whole = steps.learn(fields, ranges, signals, gaps, local[n], elapsed)
            # Were some centres to move while others stood still, relations would never come right.
            if whole and count > 1 and not _lacks_a_field(silences[n]):
                learn_relation(fields, covariances[row], gaps)

        if anomalous or episode.age:
            verdict.phase = OPEN if episode.age else OPENED
            episode.age, episode.calm = episode.age + 1, 0 if anomalous else episode.calm + 1
            if episode.age > accept_after and anomalous and not frozen:
                verdict.phase = ACCEPTED
            elif episode.calm >= CALM and not _awaits_values(fields):
                verdict.phase = RECOVERED
            elif episode.calm >= max(accept_after, CALM):
                verdict.phase = MISSING
            if verdict.phase > OPEN:
                steps.release(fields, ranges, verdict.phase == ACCEPTED, frozen)
                episode.age = 0
        for f in range(count if verdict.phase == OPENED else 0):
            for lag in range(BEFORE):
                before[n, f, lag] = fields[f].recent[lag]

        # Each event looks at one key in turn. The turns slip, so that its witness changes.
        other = (turn + n + (turn + n) // (known[n] + 1)) % known[n]
        verdict.silent = -1
        if has_stopped(pulses[other], pulse):
            pulses[other].silent, verdict.silent, verdict.heard = True, other, pulses[other].time


class Detector(KeyTables):
    """`turn` counts the events of all keys."""

    kept = ("turn",)

    def __init__(
        self, fields: int, false_alerts: float, accept_after: int, is_score: bool = False
    ) -> None:
        self._settings = math.log(1 / false_alerts - 1), accept_after, is_score
        self.turn = 0
        super().__init__(
            np.zeros((0, fields), FIELD),
            np.zeros((0, fields, SIGNALS), RANGE),
            np.zeros((0, fields, fields)),
            np.zeros(0, PULSE),
            np.zeros(0, EPISODE),
        )

    def run(
        self,
        keys: Sequence[str],
        values: Floats,
        silences: Array,
        times: Floats,
        local: Floats,
        frozen: bool,
    ) -> Findings:
        """Judge each event, then learn from it.

        `silences` are what `SilentFields` found. `local` has the times by the zone's clocks.
        """
        before, rows = len(self.keys), self._rows(keys)
        known = np.maximum(np.maximum.accumulate(rows) + 1, before)
        findings = Findings(
            np.zeros(len(rows), VERDICT),
            np.zeros(values.shape, steps.EVIDENCE),
            np.empty((*values.shape, BEFORE), np.float32),
        )
        odds, accept_after, is_score = self._settings
        numbers = (np.array(each, float, order="C") for each in (values, times, local))
        events = rows, known, np.array(silences, order="C"), *numbers
        _run(
            self.tables, events, (self.turn, odds, accept_after, frozen, is_score), tuple(findings)
        )
        self.turn += len(rows)
        return findings

    def learning(self) -> int:
        """How many keys have no field with a normal yet."""
        counts = self.tables[1]["count"][: len(self.keys), :, VALUE]
        return int((counts < WARM_UP).all(axis=1).sum())

    def has_had(self, field: int) -> bool:
        """Whether any key has had a value of this field."""
        return bool(self.tables[0]["count"][:, field].any())

    def absorb(self, other: Self) -> None:
        super().absorb(other)
        # Among other keys, each has to learn again how many events pass between its own.
        pulses = self.tables[3]
        pulses["turn"], pulses["turns"], pulses["pauses"] = self.turn, 0, 0
