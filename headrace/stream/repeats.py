"""Noticing an event that has been delivered twice."""

import zlib
from itertools import islice
from typing import Any

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Unusable
from headrace.stream.stateful import Stateful

REPEAT = "repeat"
REMEMBERED = 5000


class Repeats(Stateful):
    """Remembers at least the last `REMEMBERED` events, by all that the pipeline reads of them.

    Without `input.id`, two readings that are alike cannot be told from one that came twice.
    """

    kept = ("recent", "events")

    def __init__(self, pipeline: Pipeline) -> None:
        self._watching, self._timed = bool(pipeline.input.id), bool(pipeline.input.time)
        self.recent: dict[tuple[Any, ...], int] = {}
        self.events = 0

    def find(self, batch: Batch) -> dict[int, Unusable]:
        """Note the batch's events. Gives by row those that repeat one before them."""
        if not self._watching:
            return {}
        whole = np.ascontiguousarray(batch.numbers).view(f"V{8 * len(batch.names) or 8}")
        numbers = map(zlib.crc32, whole.ravel().tolist() or [b""] * len(batch))
        # A record that is sent again gets a new timestamp from Kafka.
        times = [batch.times] if self._timed else []
        values = *times, *batch.categories.values(), *batch.targets.values()
        rows = zip(batch.ids, batch.keys, numbers, *values)  # noqa: B905
        repeats, recent, count = {}, self.recent, self.events
        for row, (role, event) in enumerate(zip(batch.roles, rows)):  # noqa: B905
            if role != "events":
                continue
            count += 1
            if recent.setdefault(event, count) != count:
                repeats[row] = Unusable(REPEAT, f"the event {event[0]!r} has come before, as it is")
            elif len(recent) == 2 * REMEMBERED:
                recent = dict(islice(recent.items(), REMEMBERED, None))
        self.recent, self.events = recent, count
        return repeats
