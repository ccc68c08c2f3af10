"""A few of a task's recent events, which explanations compare with."""

import zlib
from collections import deque
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Floats, concatenate, length, take
from headrace.stream.features.frame import Frame
from headrace.stream.features.layout import Layout
from headrace.stream.stateful import Stateful

ROWS = 128
LONGEST_GAP = 256
LAST, EARLIER = "last", "earlier"


class Sample(Stateful):
    """`ROWS` events as models saw them, of the stream's later half or its last 16,000 or so.

    The gaps between them are uneven, so that they fall in step with no cycle of keys or hours.
    They depend only on the count of events `seen`. An edit of the columns starts a new sample.
    """

    kept = ("seen", "due")

    def __init__(self, layout: Layout) -> None:
        self._names = [list(layout.methods.items()), layout.categories, list(layout.hashed)]
        self._rows: deque[Columns] = deque(maxlen=ROWS)
        self.seen = self.due = 0

    def add(self, events: Frame, last: Floats, earlier: Floats | None) -> None:
        first, self.seen = self.seen, self.seen + len(last)
        while self.due < self.seen:
            self._rows.append(take(table(events, last, earlier), np.array([self.due - first])))
            longest = min(1 + self.due // ROWS, LONGEST_GAP)
            self.due += 1 + zlib.crc32(b"%d" % self.due) % longest

    def events(self) -> Columns:
        """A `table` of them, which is empty if there are none."""
        return concatenate(list(self._rows))

    def state(self) -> dict[str, Any]:
        return super().state() | {"names": self._names, "events": self.events()}

    def restore(self, state: dict[str, Any]) -> None:
        if state.get("names") == self._names:
            super().restore(state)
            events = state["events"]
            self._rows = deque((take(events, np.array([n])) for n in range(length(events))), ROWS)


def table(events: Frame, last: Floats, earlier: Floats | None) -> Columns:
    """All that a task's models and baselines read of these events."""
    return events.columns() | {LAST: last} | ({} if earlier is None else {EARLIER: earlier})
