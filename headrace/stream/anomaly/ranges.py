"""The normal range of one signal, and how surprising a value of it is.

A value must be unlikely in two ways: by the signal's variance, which guards a young range, and by
the furthest that the signal has strayed before, which guards one whose tails are heavy.
"""

import math
from typing import Any

import numpy as np
from numba import njit

WARM_UP = 200
# The values over which the mean and the variance are taken, and over which the extremes fade.
MEMORY, FADING = 1000, 50_000
# An extreme counts only after one to two blocks, or a ramp would carry its own limit along.
BLOCK = 32
# The tails are taken to be a little heavier than a normal distribution's, and beyond the extremes
# to fall as one's do at three deviations.
TEMPERING, STEEPNESS = 0.75, 9.0
# A new extreme so many deviations out may be the start of a fault, and is kept out of the moments.
SUSPECT = 4.0
# What an episode adds to a range of noise, at most, as a share of its half width.
WIDENING = 0.25

# `extremes` are distances below and above the mean: those that count, the last block's, and this
# block's. A range has `fired` if it was exceeded in the open episode.
RANGE = np.dtype(
    [
        ("mean", "f8"),
        ("count", "i8"),
        ("variance", "f4"),
        ("extremes", "f4", (3, 2)),
        ("fired", "?"),
    ],
    align=True,
)
SETTLED, WAITING, CURRENT = range(3)


@njit(cache=True)
def width(usual: Any) -> Any:
    return usual.extremes[SETTLED, 0] + usual.extremes[SETTLED, 1]


@njit(cache=True)
def judge(usual: Any, value: float, resolution: float) -> tuple[float, float, float]:
    """Minus the log of the chance of such a value, its squared z-score, and how far out it is."""
    gap = value - usual.mean
    beyond = (abs(gap) - usual.extremes[SETTLED, int(gap > 0)]) / (width(usual) / 2 + resolution)
    square = gap * gap / (usual.variance + resolution * resolution)
    by_variance = TEMPERING * square / 2 + math.log1p(math.sqrt(square))
    by_extremes = math.log(min(usual.count, FADING)) + STEEPNESS * beyond
    return min(by_variance, by_extremes), square, beyond


@njit(cache=True)
def note(usual: Any, value: float) -> None:
    """Keep the value if it is the block's furthest."""
    gap = value - usual.mean if usual.count else 0.0
    side = int(gap > 0)
    usual.extremes[CURRENT, side] = max(usual.extremes[CURRENT, side], abs(gap))


@njit(cache=True)
def learn(usual: Any, value: float) -> None:
    """Take a value that has been noted as normal."""
    usual.count += 1
    rate, gap, extremes = 1 / min(usual.count, MEMORY), value - usual.mean, usual.extremes
    is_new = usual.count > WARM_UP and abs(gap) > extremes[SETTLED, int(gap > 0)]
    if is_new and gap * gap > SUSPECT**2 * usual.variance:
        rate = 0.0
    usual.mean += rate * gap
    usual.variance += rate * (gap * (1 - rate) * gap - usual.variance)
    for side in range(2):
        if 1 < usual.count <= WARM_UP:
            # A young mean moves fast, and the extremes stay where they were seen.
            furthest = max(extremes[SETTLED, side], extremes[CURRENT, side])
            extremes[SETTLED, side] = furthest + (1 - 2 * side) * rate * gap
            extremes[CURRENT, side] = 0
        elif usual.count % BLOCK == 0:
            faded = extremes[SETTLED, side] * (1 - BLOCK / FADING)
            extremes[SETTLED, side] = max(faded, extremes[WAITING, side])
            extremes[WAITING, side], extremes[CURRENT, side] = extremes[CURRENT, side], 0


@njit(cache=True)
def widen(usual: Any) -> None:
    """After an episode, move toward its extremes: far if the signal is spiky, else a little."""
    extremes = usual.extremes
    furthest = np.float64(max(extremes[SETTLED, 0], extremes[SETTLED, 1]))
    spikiness = max(1.0, furthest * furthest / (16.0 * usual.variance + 1e-60))
    step = WIDENING * width(usual) / 2 * spikiness**2 or np.inf
    for side in range(2):
        settled, peak = (
            extremes[SETTLED, side],
            max(extremes[WAITING, side], extremes[CURRENT, side]),
        )
        extremes[SETTLED, side] = max(settled, min(peak, settled + step))
        extremes[WAITING, side] = extremes[CURRENT, side] = 0


@njit(cache=True)
def forget(usual: Any) -> None:
    usual.mean = usual.variance = usual.count = 0
    usual.fired = False
    usual.extremes.fill(0)
