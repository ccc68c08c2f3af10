"""Noticing an event that has been delivered twice."""

import zlib
from collections.abc import Iterable
from itertools import compress
from typing import Any, TypeAlias

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Integers, Mask, floats
from headrace.stream.features.local_time import DAY, LocalTime
from headrace.stream.fingerprints import Fingerprints, fingerprints
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Unusable
from headrace.stream.stateful import Stateful

REPEAT = "repeat"
REMEMBERED = 100_000
# One event in so many is remembered for longer, among this many such.
ONE_IN, SAMPLED = 256, 20_000
# Events among which a key's time is looked for, and for which finding it counts.
TIES = 10_000

# Which rows can be repeats, and for every row what makes it the one that it is.
Watched: TypeAlias = tuple[list[bool], Iterable[tuple[Any, ...]]]


class Repeats(Stateful):
    """A repeat of a `recent` event is rejected. The `sample` shows those that come too late for it.

    `missed` is the count of recent events at the last of those, or 0. `tied` is the same for the
    last event that was new, but had the key and the time of another among the `moments`.
    """

    kept = ("recent", "sample", "missed", "moments", "tied")

    def __init__(self, pipeline: Pipeline) -> None:
        self._identified, self._timed = bool(pipeline.input.id), bool(pipeline.input.time)
        self.recent, self.sample = Fingerprints(REMEMBERED), Fingerprints(SAMPLED)
        self.moments = Fingerprints(TIES)
        self.missed = self.tied = 0
        self._local = LocalTime(pipeline)

    def find(self, batch: Batch) -> dict[int, Unusable]:
        """Note the batch's events. Gives by row those that repeat one before them."""
        if not self._identified and not self._timed:
            return {}
        watched, events = self._by_id(batch) if self._identified else self._by_record(batch)
        values, before = fingerprints(compress(events, watched)), self.recent.count
        new = self.recent.add(values)
        counts, sure = before + new.cumsum(), np.ones(len(new), bool)
        if not self._identified:
            moments = compress(zip(batch.keys, batch.times, strict=True), watched)
            sure = self._untied(fingerprints(moments), new, counts)
        sampled = (new & sure & (values % ONE_IN == 0)).nonzero()[0]
        self.missed = max(
            [self.missed, *counts[sampled[~self.sample.add(values[sampled])]].tolist()]
        )
        rows = [] if new.all() else np.flatnonzero(watched)[sure & ~new].tolist()
        return {row: Unusable(REPEAT, self._reason(batch.ids[row])) for row in rows}

    def problems(self) -> list[str]:
        return [
            f"events have come again after more than {REMEMBERED:,} others, too late to be "
            "rejected as repeats, and were learned twice; see that no producer sends them anew"
        ] * (self.missed > max(self.recent.count - REMEMBERED, 0))

    def _by_id(self, batch: Batch) -> Watched:
        """An event is known by all that the pipeline reads of it."""
        whole = np.ascontiguousarray(batch.numbers).view(f"V{8 * len(batch.names) or 8}")
        numbers = map(zlib.crc32, whole.ravel().tolist() or [b""] * len(batch))
        # A record that is sent again gets a new timestamp from Kafka.
        times = [batch.times] if self._timed else []
        values = *times, *batch.categories.values(), *batch.targets.values()
        events = zip(batch.ids, batch.keys, numbers, *values)  # noqa: B905
        return [role == "events" for role in batch.roles], events

    def _by_record(self, batch: Batch) -> Watched:
        """With no id, any field may be what tells two events apart, even one that is not read."""
        # A midnight may be a bare date, on which equal events are no surprise.
        timed = (self._local.of(floats(batch.times)) % DAY > 0).tolist()
        rows = zip(batch.roles, batch.keys, timed, strict=True)
        watched = [role == "events" and bool(key) and time for role, key, time in rows]
        return watched, zip(batch.keys, [record.value for record in batch.records], strict=True)

    def _untied(self, moments: Integers, new: Mask, counts: Integers) -> Mask:
        """Where different events share a key and a time, equal ones may too."""
        tied = new & ~self.moments.add(moments)
        last = np.maximum.accumulate(np.where(tied, counts, self.tied))
        self.tied = int(last.max(initial=self.tied))
        return last <= np.maximum(counts - TIES, 0)

    def _reason(self, id_: str) -> str:
        if self._identified:
            return f"the event {id_!r} has come before, as it is"
        return (
            "the same record has come before, with this key and time; if both count, set input.id"
        )
