"""Telling a sender that has stopped from one that makes its usual pause."""

import math

from headrace.stream.stateful import Stateful

# A silence is too long at so many times the usual pause, once there have been enough of those.
TOO_LONG, ENOUGH = 10, 20
# It is a problem once so many events have found it too long.
OVERDUE = 20
# Stands for all keys together.
ALL = ""
NAMED = 3


class Pauses(Stateful):
    """Of all keys together, and of each of the first `limit` keys.

    `senders` has the time of each one's last record, its count of pauses, and the longest two. The
    shorter of those is the usual pause, so that one outage does not hide the next. `overdue` has
    how many events in a row have come after too long a silence, and the time of the last.
    """

    kept = ("senders", "overdue", "now")

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.senders: dict[str, list[float]] = {ALL: [math.inf, 0, 0.0, 0.0]}
        self.overdue: dict[str, tuple[int, float]] = {}
        self.now = -math.inf

    def record(self, key: str, time: float | None) -> None:
        if time is None:
            return
        for each in (ALL, key) if key else (ALL,):
            if sender := self.senders.get(each):
                pause, sender[0] = time - sender[0], time
                sender[1] += pause > 0
                if pause > sender[2]:
                    sender[2:] = sorted((pause, sender[3]))
                self.overdue.pop(each, None)
            elif len(self.senders) <= self._limit:
                self.senders[each] = [time, 0, 0.0, 0.0]

    def event(self, key: str | None, time: float | None) -> None:
        if time is None:
            return
        self.now = time
        for each in (ALL, key) if key else (ALL,):
            sender = self.senders.get(each)
            if sender and sender[1] >= ENOUGH and time - sender[0] > TOO_LONG * sender[2]:
                self.overdue[each] = self.overdue.get(each, (0,))[0] + 1, time
            elif self.overdue:
                self.overdue.pop(each, None)

    def forget(self, key: str) -> None:
        if key:
            self.senders.pop(key, None)
            self.overdue.pop(key, None)

    def stopped(self) -> list[str]:
        """Those that events still miss: a key whose events have ended too is left out in time."""
        return [
            key
            for key, (events, last) in self.overdue.items()
            if events >= OVERDUE and self.now - last <= last - self.senders[key][0]
        ]


def for_keys(keys: list[str]) -> str:
    """
    >>> for_keys(["a"]), for_keys([*"abcde"]), for_keys(["a", ALL])
    (" for 'a'", " for 'a', 'b', 'c' and 2 more", '')
    """
    more = f" and {len(keys) - NAMED:,} more" if len(keys) > NAMED else ""
    return "" if ALL in keys else f" for {', '.join(map(repr, keys[:NAMED]))}{more}"
