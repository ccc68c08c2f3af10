"""When events have waited long enough for their labels. Times are a watermark's `elapsed`."""

import math
from collections import deque
from collections.abc import Collection, Iterable

from headrace.stream.health import LATELY
from headrace.stream.stateful import Parts, Stateful

# Events that come within this share of the wait share a deadline.
GRAIN = 1 / 256
# A silence is an outage if this many labels were to be expected in it.
MISSED = 10
# Default labels wait out an outage for at most this many waits.
LONGEST_OUTAGE = 10


class Silence(Stateful):
    """Since when one task has had no label, and how many of its `events` are `unheard` of since.

    Where labels are `sparse`, as when only frauds are reported, none need ever come.
    """

    kept = ("since", "unheard", "events", "labels")

    def __init__(self, sparse: bool) -> None:
        self.sparse = sparse
        self.since = 0.0
        self.unheard = self.events = self.labels = 0

    def outage(self, now: float) -> float:
        """How long labels have been missing, or 0."""
        rate = self.labels / max(self.events - self.unheard, 1) if self.labels else 1 - self.sparse
        return now - self.since if self.unheard * min(rate, 1) > MISSED else 0.0


class Deadlines(Stateful):
    """While a task's labels do not come, their producer may be down.

    Events that wait through such an outage get its length on top of their wait, which is all that
    the producer can need to catch up.

    `groups` has, oldest first, the time of a group's first and last event, and the serial after it.
    `outages` has each one's end and length, less those that a later one outlasts. `stalled` counts
    the events since time last moved, and `longest_stall` the most that it did before.
    """

    kept = ("groups", "outages", "silences", "now", "stalled", "longest_stall")

    def __init__(self, wait: float, tasks: Iterable[str], defaulted: Collection[str]) -> None:
        self.wait, self._defaults = wait, bool(defaulted)
        self._longest = LONGEST_OUTAGE * wait if defaulted else math.inf
        self.silences = Parts({task: Silence(task in defaulted) for task in tasks})
        self.groups: deque[tuple[float, float, int]] = deque()
        self.outages: deque[tuple[float, float]] = deque()
        self.now, self.stalled, self.longest_stall = 0.0, 0, 0

    def event(self, serial: int, tasks: Iterable[str], now: float) -> None:
        """An event lacks these tasks' labels."""
        if now > self.now:
            self.stalled, self.longest_stall = 0, max(self.stalled, self.longest_stall)
        self.now = now
        self.stalled += 1
        self.place(serial, now)
        for task in tasks:
            silence = self.silences[task]
            silence.since = silence.since if silence.unheard else now
            silence.events += 1
            silence.unheard += 1

    def place(self, serial: int, since: float) -> None:
        """Give the newest event its deadline."""
        shared = self.groups and since - self.groups[-1][0] < GRAIN * self.wait
        self.groups.append((self.groups.pop()[0] if shared else since, since, serial + 1))

    def label(self, tasks: Iterable[str]) -> None:
        for task in tasks:
            silence = self.silences[task]
            if length := min(silence.outage(self.now), self._longest):
                while self.outages and self.outages[-1][1] <= length:
                    self.outages.pop()
                self.outages.append((self.now, length))
            silence.unheard = 0
            silence.labels += 1

    def passed(self) -> int | None:
        """The serial before which all events have waited long enough, if that has moved."""
        serial = None
        while self.groups and (waited := self.now - self.groups[0][1]) > self.wait:
            while self.outages and self.outages[0][0] < self.groups[0][0]:
                self.outages.popleft()
            present = min(
                max(each.outage(self.now) for each in self.silences.values()), self._longest
            )
            if waited <= self.wait + max(present, self.outages[0][1] if self.outages else 0):
                break
            serial = self.groups.popleft()[2]
        return serial

    def problems(self, keys: int) -> list[str]:
        found = [
            f"no label has come for {task!r} in {outage / 3600:,.1f} h of the stream's time, "
            "against their usual rate, so predictions go on waiting; see to the labels' producer"
            for task, silence in self.silences.items()
            if (outage := silence.outage(self.now)) > self.wait
        ]
        if self._defaults and self.stalled > max(LATELY, 3 * keys, 3 * self.longest_stall):
            found.append(
                f"the stream's time has stood still for {self.stalled:,} events, so no wait ends "
                "and nothing is learned with labels.default; see to input.time and the keys' clocks"
            )
        return found
