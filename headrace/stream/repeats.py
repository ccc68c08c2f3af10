"""Noticing an event that has been delivered twice."""

import zlib
from typing import Any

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

    kept = ("newer", "older")

    def __init__(self, pipeline: Pipeline) -> None:
        self._watching, self._timed = bool(pipeline.input.id), bool(pipeline.input.time)
        self.newer: set[tuple[Any, ...]] = set()
        self.older: set[tuple[Any, ...]] = set()

    def find(self, batch: Batch) -> dict[int, Unusable]:
        """Note the batch's events. Gives by row those that repeat one before them."""
        if not self._watching:
            return {}
        data, size = batch.numbers.tobytes(), batch.numbers[:1].nbytes
        numbers = [zlib.crc32(data[row * size : (row + 1) * size]) for row in range(len(batch))]
        # A record that is sent again gets a new timestamp from Kafka.
        times = [batch.times] if self._timed else []
        values = *times, *batch.categories.values(), *batch.targets.values()
        repeats, roles = {}, batch.roles
        for row, event in enumerate(zip(batch.ids, batch.keys, numbers, *values)):  # noqa: B905
            if roles[row] != "events":
                continue
            if event in self.newer or event in self.older:
                repeats[row] = Unusable(REPEAT, f"the event {event[0]!r} has come before, as it is")
            else:
                self.newer.add(event)
                if len(self.newer) == REMEMBERED:
                    self.newer, self.older = set(), self.newer
        return repeats
