"""Telling a sender that has stopped from one that makes its usual pause."""

import math

from headrace.stream.stateful import Stateful

# A silence is too long at so many times the longest pause, once there have been enough of those.
TOO_LONG, ENOUGH = 10, 20


class Pauses(Stateful):
    """`latest` is the time of the last record, and `longest` the longest of `count` pauses.

    `overdue` is how many events in a row have come after too long a silence.
    """

    kept = ("latest", "longest", "count", "overdue")

    def __init__(self) -> None:
        self.latest, self.longest = math.inf, 0.0
        self.count = self.overdue = 0

    def record(self, time: float | None) -> None:
        if time is not None:
            if time > self.latest:
                self.count += 1
                self.longest = max(self.longest, time - self.latest)
            self.latest, self.overdue = time, 0

    def event(self, time: float | None) -> None:
        silent = time is not None and time - self.latest > TOO_LONG * self.longest
        self.overdue = self.overdue + 1 if silent and self.count >= ENOUGH else 0
