"""Finding the keys that have stopped reporting, by the times of those that have not."""

from typing import Any

import numpy as np
from numba import njit

# A key is silent after so many of its longest pauses, once it has made `KNOWN` of them.
PATIENCE, KNOWN = 3.0, 30
GROWTH, FADING = 4.0, 0.999

# `time` and `turn` are the time and the number of the key's latest event, and `pause` and `turns`
# its longest pause by each. It has reported without a break since `steady`, for `span` in all.
PULSE = np.dtype(
    [
        *[("time", "f8"), ("turn", "i8"), ("pause", "f8"), ("turns", "f8"), ("pauses", "i8")],
        *[("steady", "f8"), ("span", "f8"), ("heard", "?"), ("silent", "?")],
    ],
    align=True,
)


@njit(cache=True)
def _longest(longest: float, pause: float) -> float:
    return max(longest * FADING, min(pause, GROWTH * longest)) if longest else pause


@njit(cache=True)
def hear(pulse: Any, time: float, turn: int) -> float:
    """Note an event. Gives the time since the key's last, or 0 if that is not known."""
    elapsed = time - pulse.time if pulse.heard else 0.0
    if not pulse.heard or abs(elapsed) > PATIENCE * pulse.pause:
        pulse.steady = time
    if elapsed > 0:
        pulse.pause = _longest(pulse.pause, elapsed)
        pulse.turns = _longest(pulse.turns, float(turn - pulse.turn))
        pulse.pauses += 1
        pulse.span += min(elapsed, pulse.pause)
    if time == time:
        pulse.time, pulse.heard = time, True
    pulse.turn, pulse.silent = turn, False
    return elapsed if elapsed > 0 else 0.0


@njit(cache=True)
def has_stopped(pulse: Any, witness: Any) -> bool:
    """Whether a key has missed its time, and also its turn, while the witness kept reporting.

    So neither a device whose clock is wrong nor a break in the whole stream silences the rest.
    """
    return bool(
        not pulse.silent
        and min(pulse.pauses, witness.pauses) >= KNOWN
        and witness.time - max(pulse.time, witness.steady) > PATIENCE * pulse.pause
        and witness.turn - pulse.turn > PATIENCE * pulse.turns
    )
