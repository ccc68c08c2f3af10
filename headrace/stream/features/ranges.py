"""The range of a field's sound values, and what lies far outside it."""

from numba import njit

# A wild value lies so many widths outside the range.
SPANS = 10.0
# The range of fewer values says less: a wild one lies further out, and no key is tried yet.
SETTLED = 200
# Up to so many values, one end of the range may itself turn out to be wild.
FIRST = 4


@njit(cache=True)
def is_wild(value: float, low: float, high: float, count: float) -> bool:
    """Whether it lies far outside the range of `count` earlier values."""
    reach = SPANS * (high - low) * max(1.0, SETTLED / max(count, 1.0))
    return reach > 0 and (value < low - reach or value > high + reach)


@njit(cache=True)
def widened(value: float, low: float, high: float, count: float) -> tuple[float, float]:
    """The range with a further value.

    >>> widened(25.0, 20.0, 21.0, 2.0), widened(21.0, 20.0, 65535.0, 2.0)
    ((20.0, 25.0), (20.0, 21.0))
    """
    if count <= FIRST and low < high:
        for end, other in (low, high), (high, low):
            if is_wild(other, min(end, value), max(end, value), count):
                return min(end, value), max(end, value)
    return min(low, value), max(high, value)
