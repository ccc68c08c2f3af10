"""When events have waited long enough for their labels."""

from collections import deque

from headrace.stream.stateful import Stateful

# Events that come within this share of the wait share a deadline.
GRAIN = 1 / 256
# A silence is an outage if this many labels were to be expected in it.
MISSED = 10
# Default labels wait out an outage for at most this many waits.
LONGEST_OUTAGE = 10


class Deadlines(Stateful):
    """Times here are a watermark's `elapsed`.

    While no labels come, their producer may be down. Events that wait through such an outage get
    its length on top of their wait, which is all that the producer can need to catch up.

    Where labels are `sparse`, as when only frauds are reported, none need ever come.

    `groups` has, oldest first, the time of a group's first and last event, and the serial after it.
    `outages` has each one's end and length, less those that a later one outlasts.
    """

    kept = ("groups", "outages", "heard", "unheard", "events", "labels")

    def __init__(self, wait: float, sparse: bool) -> None:
        self.wait, self.sparse = wait, sparse
        self.groups: deque[tuple[float, float, int]] = deque()
        self.outages: deque[tuple[float, float]] = deque()
        self.heard, self.unheard = 0.0, 0
        self.events = self.labels = 0

    def event(self, serial: int, now: float) -> None:
        first = now
        if self.groups and now - self.groups[-1][0] < GRAIN * self.wait:
            first = self.groups.pop()[0]
        self.groups.append((first, now, serial + 1))
        self.events += 1
        self.unheard += 1

    def label(self, now: float) -> None:
        if length := self.outage(now):
            while self.outages and self.outages[-1][1] <= length:
                self.outages.pop()
            self.outages.append((now, length))
        self.heard, self.unheard = now, 0
        self.labels += 1

    def outage(self, now: float) -> float:
        """How long labels have been missing, or 0."""
        rate = self.labels / max(self.events - self.unheard, 1) if self.labels else 1 - self.sparse
        if self.unheard * min(rate, 1) <= MISSED:
            return 0.0
        return (
            min(now - self.heard, LONGEST_OUTAGE * self.wait) if self.sparse else now - self.heard
        )

    def passed(self, now: float) -> int | None:
        """The serial before which all events have waited long enough, if that has moved."""
        serial = None
        while self.groups and (waited := now - self.groups[0][1]) > self.wait:
            while self.outages and self.outages[0][0] < self.groups[0][0]:
                self.outages.popleft()
            if waited <= self.wait + max(
                self.outage(now), self.outages[0][1] if self.outages else 0
            ):
                break
            serial = self.groups.popleft()[2]
        return serial
