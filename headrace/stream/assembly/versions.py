"""Each key's values through time, for look-ups as of an event."""

import math
from bisect import bisect_right
from collections.abc import Container, Iterator
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from headrace.stream.stateful import Stateful

Version: TypeAlias = tuple[float, float, Any]
"""The time that a value is about, the time when it became known, and the value."""
ALWAYS = -math.inf
_ABOUT, _TIMES = itemgetter(0), itemgetter(0, 1)


class Bounds(NamedTuple):
    """At most `limit` versions, of which `spare` may be older than any recent event has needed."""

    limit: int
    spare: int
    max_age: float = math.inf


class Versions(Stateful):
    """`series` has each key's versions in order, and the key that was silent longest first.

    A sweep comes when `size` passes `due`. `asked` is the earliest time of an event since the last
    one, and `needed` that of the time before. `lost` counts what the limit took and events need.
    """

    kept = ("size", "due", "asked", "needed", "lost")

    def __init__(self, bounds: Bounds) -> None:
        self.bounds = bounds
        self.series: dict[str, list[Version]] = {}
        self.size = self.lost = 0
        self.due, self.asked, self.needed = 2 * bounds.spare, math.inf, ALWAYS

    def put(self, key: str, version: Version) -> None:
        """It takes the place of one with the same times."""
        versions = self.series.pop(key, None)
        if versions is None:
            versions = [version]
        elif versions[-1][0] < version[0]:
            versions.append(version)
        else:
            place = bisect_right(versions, _TIMES(version), key=_TIMES)
            same = place > 0 and _TIMES(versions[place - 1]) == _TIMES(version)
            versions[place - same : place] = [version]
            self.size -= same
        self.series[key] = versions
        self.size += 1
        if self.size > self.due or self.size > self.bounds.limit:
            self._sweep()

    def find(self, key: str, about: float, known: float) -> Version | None:
        """The latest that is about no later time than `about`, of those known by `known`.

        >>> versions = Versions(Bounds(limit=10, spare=10))
        >>> versions.put("", (12, 6, "rain")), versions.put("", (12, 9, "sun"))
        (None, None)
        >>> versions.find("", about=13, known=8)
        (12, 6, 'rain')
        """
        versions = self.series.get(key) or []
        place = len(versions)
        if place and versions[-1][0] > about:
            place = bisect_right(versions, about, key=_ABOUT)
        while place:
            place -= 1
            if versions[place][1] <= known:
                return versions[place]
        return None

    def drop(self, key: str) -> None:
        self.size -= len(self.series.pop(key, ()))

    def retain(self, keys: Container[str]) -> None:
        for key in [key for key in self.series if key not in keys]:
            self.drop(key)

    def absorb(self, other: "Versions") -> None:
        self.series = other.series | self.series
        self.size = sum(map(len, self.series.values()))

    def state(self) -> dict[str, Any]:
        # pickle would remember each of a million keys' several objects while it writes.
        return super().state() | {"series": msgspec.msgpack.encode(self.series)}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.series = msgspec.msgpack.decode(state["series"], type=dict[str, list[Version]])

    def _sweep(self) -> None:
        limit, spare, _ = self.bounds
        if self.asked < math.inf:
            self.needed, self.asked = self.asked, math.inf
        ends = np.fromiter(chain.from_iterable(map(self._ends, self.series.values())), float)
        order = np.argsort(ends, kind="stable")
        unneeded = int(np.count_nonzero(ends < self.needed))
        excess = self.size - (limit - limit // 10) if self.size > limit else 0
        # Without times, versions have no end, and only whole keys can go.
        count = min(max(unneeded - spare, excess, 0), int(np.count_nonzero(ends < math.inf)))
        self.lost += max(excess - unneeded, 0)
        if count:
            keep = np.ones(len(ends), bool)
            keep[order[:count]] = False
            self._keep(iter(keep.tolist()))
        for key in list(self.series)[: max(excess - count, 0)]:
            self.drop(key)
        self.due = self.size + max(self.size // 2, spare)

    def _ends(self, versions: list[Version]) -> list[float]:
        """For each version, the time from which no event will take it."""
        age = self.bounds.max_age
        ends = [
            min(max(b[0], b[1]), a[0] + age) if a[0] > ALWAYS else b[0]
            for a, b in pairwise(versions)
        ]
        return [*ends, versions[-1][0] + age if versions[-1][0] > ALWAYS else math.inf]

    def _keep(self, keep: Iterator[bool]) -> None:
        for versions in self.series.values():
            versions[:] = [version for version in versions if next(keep)]
        self.series = {key: versions for key, versions in self.series.items() if versions}
        self.size = sum(map(len, self.series.values()))
