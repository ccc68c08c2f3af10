"""Each key's values through time, for look-ups as of an event."""

import math
from bisect import bisect_right
from collections.abc import Container
from itertools import chain, compress
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from headrace.stream.columns import Floats, Integers, scattered
from headrace.stream.stateful import Stateful

Version: TypeAlias = tuple[float, float, Any]
"""The time that a value is about, the time when it became known, and the value."""
ALWAYS = -math.inf
_ABOUT, _KNOWN, _TIMES = itemgetter(0), itemgetter(1), itemgetter(0, 1)


class Bounds(NamedTuple):
    """At most `limit` versions, of which `spare` may be older than any recent event has needed."""

    limit: int
    spare: int
    max_age: float = math.inf


class Versions(Stateful):
    """`series` has each key's versions in order, and the key that was idle longest first.

    Its owner must `sweep` when that `is_due`. `asked` is the earliest time of an event since the
    last sweep, and `needed` that of the time before. Once the limit takes what events may need,
    `lost` is above 0 until they have passed as many versions as it left.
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

    def touch(self, key: str) -> None:
        """Note that the key is in use."""
        if versions := self.series.pop(key, None):
            self.series[key] = versions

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

    def is_due(self) -> bool:
        return self.size > self.due or self.size > self.bounds.limit

    def sweep(self, now: float, evenly: bool = False) -> None:
        """Drop what no event needs, and more to keep within the limit. Events have reached `now`.

        Before any has come, they are taken to begin where the versions' own clock stands.
        If whole keys must go, they are the idlest, or else are taken `evenly` from all.
        """
        limit, spare, _ = self.bounds
        if self.asked < math.inf:
            self.needed, self.asked = self.asked, math.inf
        counts = np.fromiter(map(len, self.series.values()), np.int64)
        about, known, ends = self._times(lasts := counts.cumsum() - 1)
        over = self.size - limit
        # Only a little room is made at the cost of events, and otherwise enough to sweep seldom.
        least, most = (over + limit // 50, over + limit // 10) if over > 0 else (0, 0)
        unneeded = int(np.count_nonzero(ends < self.needed))
        passed = int(np.count_nonzero(ends < (now if now > ALWAYS else known.max())))
        count = max(unneeded - spare, min(most, max(passed, unneeded)))
        gone = np.argsort(ends, kind="stable")[:count]
        if count < least:
            gone = np.append(gone, _thinned(about, counts, np.append(gone, lasts), least - count))
        self._remove(gone, lasts)
        if idle := max(least - len(gone), 0):
            keys = list(self.series)
            places = np.argsort(scattered(np.arange(len(keys)))) if evenly else range(len(keys))
            for place in places[:idle]:
                self.drop(keys[place])
        self.lost = self.size if idle or len(gone) > unneeded else max(self.lost - unneeded, 0)
        self.due = self.size + max(self.size // 2, spare)

    def _times(self, lasts: Integers) -> tuple[Floats, Floats, Floats]:
        """For each version, its two times, and that from which no event takes it."""
        about, known = (
            np.fromiter(map(time, chain.from_iterable(self.series.values())), float, self.size)
            for time in (_ABOUT, _KNOWN)
        )
        next_about, next_known = np.roll(about, -1), np.roll(known, -1)
        ends = np.where(next_about == about, next_known, np.maximum(next_about, next_known))
        ends[lasts] = math.inf
        # Without times, versions have no age.
        aged = np.where(about > ALWAYS, about, math.inf) + self.bounds.max_age
        return about, known, np.minimum(ends, aged)

    def _remove(self, places: Integers, lasts: Integers) -> None:
        """`places` count through all keys' versions, and `lasts` has that of each key's last."""
        keys, keep = list(self.series), np.ones(self.size, bool)
        keep[places] = False
        for n in np.unique(np.searchsorted(lasts, places)).tolist():
            versions, end = self.series[keys[n]], lasts[n] + 1
            versions[:] = compress(versions, keep[end - len(versions) : end].tolist())
            if not versions:
                del self.series[keys[n]]
        self.size -= len(places)


def _thinned(about: Floats, counts: Integers, exempt: Integers, most: int) -> Integers:
    """The places of versions from all times alike, and mostly of the keys that have the most.

    Were the oldest to go, they would be the very ones that events need next.
    """
    weights = np.repeat(counts, counts) * scattered(np.maximum(about, 0))
    weights[exempt] = -1
    places: Integers = np.argsort(-weights, kind="stable")[:most]
    return places[: np.count_nonzero(weights >= 0)]
