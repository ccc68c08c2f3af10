"""How well a task finds the faults that a user has labelled."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import Self

from headrace.stream.stateful import Stateful


class Detection(Stateful):
    """A fault is a key's run of events whose label is true. An event without a label is passed by.

    `faults` has, for each key in one, the time that it began and its events so far, or None once
    it has been found.
    """

    kept = ("counts", "faults")

    def __init__(self) -> None:
        self.counts: dict[str, float] = {}
        self.faults: dict[str, tuple[float | None, int] | None] = {}

    def add(self, key: str, time: float | None, faulty: bool, flagged: bool, alert: bool) -> None:
        self._count(labelled=1, faulty=faulty, flagged=flagged, right=faulty and flagged)
        if alert:
            self._count(alerts=1, false_alerts=not faulty)
        if not faulty:
            self.faults.pop(key, None)
            return
        if key not in self.faults:
            self.faults[key] = time, 0
            self._count(faults=1)
        if fault := self.faults[key]:
            began, events = fault
            self.faults[key] = None if flagged else (began, events + 1)
            if flagged:
                self._count(found=1, events_late=events)
            if flagged and began is not None and time is not None:
                self._count(timed=1, seconds_late=max(time - began, 0.0))

    def _count(self, **amounts: float) -> None:
        for name, amount in amounts.items():
            self.counts[name] = self.counts.get(name, 0) + amount

    def retain(self, keys: Container[str]) -> None:
        self.faults = {key: fault for key, fault in self.faults.items() if key in keys}

    def absorb(self, other: Self) -> None:
        self.faults |= other.faults


def scores(counts: Mapping[str, float]) -> dict[str, float | None]:
    """The scores of counts, which may have been added up over shards.

    >>> scores({"faulty": 10, "flagged": 5, "right": 4})["precision"]
    0.8
    """
    count = Counter(counts)

    def ratio(part: str, whole: str) -> float | None:
        return count[part] / count[whole] if count[whole] else None

    return {
        **{name: count[name] for name in ("labelled", "faults", "found", "alerts", "false_alerts")},
        "precision": ratio("right", "flagged"),
        "recall": ratio("right", "faulty"),
        "events_to_detection": ratio("events_late", "found"),
        "seconds_to_detection": ratio("seconds_late", "timed"),
    }
