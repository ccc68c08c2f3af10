"""Forecasts that wait for the moment that they are about."""

import bisect
from collections import OrderedDict

from headrace.stream.stateful import Stateful

# A time this far ahead of the shard's clock settles nothing, until the clock has followed it.
WILD = 365 * 86_400.0


class Forecasts(Stateful):
    """One task's forecasts: each one's key and due time by serial, and each key's in order."""

    kept = ("open", "due", "dropped")

    def __init__(self, horizon: float, limit: int) -> None:
        self.horizon, self.limit = horizon, limit
        self.open: OrderedDict[int, tuple[str, float]] = OrderedDict()
        self.due: dict[str, list[tuple[float, int]]] = {}
        self.dropped = 0

    def add(self, key: str, time: float, serial: int) -> list[int]:
        """Gives the serials of those that leave to make room."""
        # Times are floats of whole microseconds, whose sums must not miss by a rounding.
        due = time + self.horizon - 5e-7
        self.open[serial] = key, due
        bisect.insort(self.due.setdefault(key, []), (due, serial))
        left = []
        while len(self.open) > self.limit:
            serial, (key, due) = self.open.popitem(last=False)
            self.due[key].remove((due, serial))
            self._tidy(key)
            left.append(serial)
        self.dropped += len(left)
        return left

    def take(self, key: str, time: float, now: float | None) -> list[int]:
        """The serials of the key's forecasts for `time` or before."""
        queue = self.due.get(key)
        wild = now is not None and time - now > WILD + self.horizon
        if not queue or queue[0][0] > time or wild:
            return []
        count = bisect.bisect(queue, (time, float("inf")))
        serials = [serial for _, serial in queue[:count]]
        for serial in serials:
            del self.open[serial]
        del queue[:count]
        self._tidy(key)
        return serials

    def _tidy(self, key: str) -> None:
        if not self.due[key]:
            del self.due[key]
