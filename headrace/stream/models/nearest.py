"""An exact, compiled search for the nearest of the latest points."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.columns import Floats, Integers, Mask
from headrace.stream.stateful import Stateful

LANES = 64


class Window(Stateful):
    """The latest `size` points: `numbers` numbers and then category codes.

    They are the columns of `points` before `end`, so that loops over them vectorise.
    """

    def __init__(self, size: int, p: float, numbers: int, codes: int) -> None:
        self.size, self.p, self.numbers = size, p, numbers
        self.points, self.end = np.empty((numbers + codes, 0)), 0

    def __len__(self) -> int:
        return min(self.end, self.size)

    def make_room(self, count: int) -> int:
        """Call before `run`. It may let old points go, and gives how many there then are."""
        if self.end + count > self.points.shape[1]:
            held = self.points[:, self.end - len(self) : self.end]
            room = np.empty((len(held), count + len(self) // 2 + 8))
            self.points, self.end = np.concatenate([held, room], axis=1), len(self)
        return self.end

    def run(
        self, rows: Floats, asks: Mask, adds: Mask, k: int
    ) -> Iterator[tuple[list[int], list[float]]]:
        """For each row that `asks`, the places and distances of its nearest among those before."""
        places, distances = np.zeros((len(rows), k), np.int64), np.zeros((len(rows), k))
        short = len(self) < k
        self.end = _run(
            self.points, self.end, self.size, np.ascontiguousarray(rows), asks, adds,
            self.numbers, self.p, places, distances,
        )  # fmt: skip
        if short:
            counts = np.isfinite(distances).sum(axis=1)
            found = zip(places.tolist(), distances.tolist(), counts, strict=True)
            return ((each[:count], gaps[:count]) for each, gaps, count in found)
        return zip(places.tolist(), distances.tolist(), strict=True)

    def state(self) -> dict[str, Any]:
        return {"points": self.points[:, self.end - len(self) : self.end].copy()}

    def restore(self, state: dict[str, Any]) -> None:
        self.points = np.array(state["points"][:, -self.size :], order="C")
        self.end = self.points.shape[1]


@njit(cache=True)
def _run(
    points: Floats, end: int, size: int, rows: Floats, asks: Mask, adds: Mask, numbers: int,
    p: float, places: Integers, distances: Floats,
) -> int:  # fmt: skip
    room, lows = np.empty(min(size, end + len(rows))), np.empty(LANES)
    for row in range(len(rows)):
        if asks[row]:
            first, gaps = max(end - size, 0), distances[row]
            sums = room[: end - first]
            _measure(points, first, rows[row], numbers, p, sums)
            _select(sums, first, _bound(sums, len(gaps), lows), places[row], gaps)
            for place in range(len(gaps)):
                gaps[place] = math.sqrt(gaps[place]) if p == 2 else gaps[place] ** (1 / p)
        if adds[row]:
            for j in range(len(points)):
                points[j, end] = rows[row, j]
            end += 1
    return end


@njit(cache=True)
def _measure(
    points: Floats, first: int, query: Floats, numbers: int, p: float, sums: Floats
) -> None:
    """Each distance to the power of `p`, for the points from `first` on."""
    count = len(sums)
    for i in range(count):
        sums[i] = 0.0
    for j in range(len(points)):
        column, value = points[j, first:], query[j]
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
def _bound(sums: Floats, k: int, lows: Floats) -> float:
    """A sum that at least `k` do not exceed: the kth least of the minima of `LANES` subsets."""
    if len(sums) < 2 * LANES or k > LANES:
        return np.inf
    for lane in range(LANES):
        lows[lane] = sums[lane]
    for block in range(1, len(sums) // LANES):
        part = sums[block * LANES :]
        for lane in range(len(lows)):
            lows[lane] = part[lane] if part[lane] < lows[lane] else lows[lane]
    bound = np.inf
    for low in lows:
        if low < bound:
            count = 0
            for lane in range(len(lows)):
                count += lows[lane] <= low
            bound = low if count >= k else bound
    return bound


@njit(cache=True)
def _select(sums: Floats, first: int, bound: float, places: Integers, least: Floats) -> None:
    """The least sums in order, and infinity if there are too few. The older point wins a tie."""
    for place in range(len(least)):
        least[place] = np.inf
    # Newest first: those tend to be near, and then few of the rest get in.
    for i in range(len(sums) - 1, -1, -1):
        gap = sums[np.uint64(i)]
        if gap <= bound:
            place = len(least) - 1
            while place > 0 and least[place - 1] >= gap:
                least[place], places[place] = least[place - 1], places[place - 1]
                place -= 1
            least[place], places[place] = gap, first + i
            bound = min(bound, least[-1])
