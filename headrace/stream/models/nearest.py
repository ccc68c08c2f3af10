"""The compiled parts of the neighbour search. A point is a column, so that loops vectorise."""

import math
from typing import TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from headrace.stream.features.scaler import Floats

Integers: TypeAlias = NDArray[np.int64]


@njit(cache=True)
def _measure(
    points: Floats, first: int, query: Floats, numbers: int, p: float, sums: Floats
) -> None:
    """Each distance to the power of `p`, for the points from `first` on."""
    count, skipped = len(sums), len(query) - len(points)
    for i in range(count):
        sums[i] = 0.0
    for j in range(len(points)):
        column, value = points[j, first:], query[skipped + j]
        if j >= numbers:
            # Two categories that differ are 1 apart in each of two one-hot columns.
            for i in range(count):
                sums[i] += 2.0 * (column[i] != value)
        elif p == 2:
            for i in range(count):
                sums[i] += (column[i] - value) * (column[i] - value)
        elif p == 1:
            for i in range(count):
                sums[i] += abs(column[i] - value)
        else:
            for i in range(count):
                sums[i] += abs(column[i] - value) ** p


@njit(cache=True)
def search(
    points: Floats, ends: Integers, window: int, queries: Floats, numbers: int, p: float,
    places: Integers, distances: Floats,
) -> None:  # fmt: skip
    """For the end of each query, the nearest of the `window` points before its place in `ends`.

    A place counts from the oldest of those points, which wins a tie.
    """
    k, room = places.shape[1], np.empty(min(window, ends[-1]))
    for n in range(len(queries)):
        sums, nearest, gaps = room[: min(window, ends[n])], places[n], distances[n]
        _measure(points, ends[n] - len(sums), queries[n], numbers, p, sums)
        for place in range(k):
            gaps[place] = np.inf
        worst = np.inf
        # Newest first: those tend to be near, and then few of the rest get in.
        for i in range(len(sums) - 1, -1, -1):
            gap = sums[np.uint64(i)]
            if gap <= worst:
                place = k - 1
                while place > 0 and gaps[place - 1] >= gap:
                    gaps[place], nearest[place] = gaps[place - 1], nearest[place - 1]
                    place -= 1
                gaps[place], nearest[place] = gap, i
                worst = gaps[k - 1]
        for place in range(k):
            gaps[place] = math.sqrt(gaps[place]) if p == 2 else gaps[place] ** (1 / p)


@njit(cache=True)
def store(
    points: Floats, sums: Integers, end: int, window: int, new: Floats, serials: Integers,
    trails: Integers,
) -> None:  # fmt: skip
    """Put the ends of the `new` rows after `end`, and give the trail of the window after each.

    A trail is a sum of hashes, each of a point's serial and the one before: equal trails mean the
    same points in the same order. The hash is SplitMix64's, since sums of Python's would collide.
    """
    skipped = new.shape[1] - len(points)
    for i in range(len(new)):
        for j in range(len(points)):
            points[j, end + i] = new[i, skipped + j]
        # Plus two, because zero would hash to zero, and serials start at -1.
        before, serial = np.uint64(serials[i] + 2), np.uint64(serials[i + 1])
        mixed = before * np.uint64(0x9E3779B97F4A7C15) + serial
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        link = np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(12))
        sums[end + i + 1] = sums[end + i] + link
        trails[i] = sums[end + i + 1] - sums[max(end + i + 1 - window, 0)]
