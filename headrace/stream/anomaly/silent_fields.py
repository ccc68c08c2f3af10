"""Finding the fields that have stopped coming, by the events of their own key."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.anomaly.detector import ACCEPTED, OPEN, OPENED, RECOVERED
from headrace.stream.anomaly.silence import KNOWN, PATIENCE, PULSE, hear
from headrace.stream.anomaly.tables import KeyTables
from headrace.stream.columns import Array, Floats

# A value that is carried forward is stale once the next is due: at this share of the mean pause.
DUE = 0.9
# What an event says of one field: the `phase` of its silence, whether its value is `stale`, the
# time when it was last `heard`, and whether it has `resumed` after a pause that was too long.
SILENCE = np.dtype([("phase", "i1"), ("stale", "?"), ("resumed", "?"), ("heard", "f8")], True)


@njit(cache=True)
def _is_overdue(pulse: Any, time: float) -> bool:
    return bool(pulse.pauses >= KNOWN and time - pulse.time > PATIENCE * pulse.pause)


@njit(cache=True)
def _run(tables: Any, events: Any, accept_after: float, found: Any) -> None:
    turns, pulses, ages = tables
    rows, values, carried, times = events
    for n, row in enumerate(rows):
        turns[row] += 1
        turn = turns[row]
        now = times[n] if times[n] == times[n] else float(turn)
        for f in range(values.shape[1]):
            pulse, said = pulses[row, f], found[n, f]
            time = carried[n, f] if carried[n, f] == carried[n, f] else now
            is_new = values[n, f] == values[n, f] and carried[n, f] != pulse.time
            if is_new:
                said.resumed = _is_overdue(pulse, time)
                if ages[row, f]:
                    said.phase, ages[row, f] = RECOVERED, 0
                hear(pulse, time, turn)
            elif ages[row, f]:
                said.phase, ages[row, f] = OPEN, ages[row, f] + 1
                if ages[row, f] > accept_after:
                    said.phase, ages[row, f] = ACCEPTED, 0
            elif (
                not pulse.silent
                and _is_overdue(pulse, now)
                and turn - pulse.turn > PATIENCE * pulse.turns
            ):
                said.phase, ages[row, f], pulse.silent = OPENED, 1, True
            if not is_new and pulse.pauses >= KNOWN:
                said.stale = now - time > DUE * pulse.span / pulse.pauses
            said.heard = pulse.time


class SilentFields(KeyTables):
    """A key has a count of its events, and each of its fields a pulse and the age of a silence."""

    def __init__(self, fields: int, accept_after: int) -> None:
        super().__init__(
            np.zeros(0, np.int64), np.zeros((0, fields), PULSE), np.zeros((0, fields), np.int64)
        )
        self._accept_after = float(accept_after)

    def run(
        self, keys: Sequence[str], values: Floats, carried: Floats, times: Floats, frozen: bool
    ) -> Array:
        """A `SILENCE` for each value. One that was `carried` from a time counts once, as of then.

        Without times, a key's events are its clock.
        """
        events = (
            self._rows(keys),
            *(np.array(a, float, order="C") for a in (values, carried, times)),
        )
        found = np.zeros(values.shape, SILENCE)
        _run(self.tables, events, np.inf if frozen else self._accept_after, found)
        return found
