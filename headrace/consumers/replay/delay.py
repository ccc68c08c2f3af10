"""Taking the labels out of events, to hand them to the shard later."""

import heapq
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from headrace.stream.batch import Batch
from headrace.stream.errors import UsageError
from headrace.stream.events.decoder import Decoder, Row
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.inputs import Labels
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import pivots_targets
from headrace.stream.records import Record
from headrace.stream.transport.merging import UntimedLabel


class _Event(Record):
    """A record that stands for its event alone."""


class _Label(Record):
    """An event's record that stands for its label alone. `origin` is the event's input."""

    origin: str = "events"


class HalfDecoder(Decoder):
    """Decodes what a `Postponer` gives."""

    def decode(self, records: Sequence[Record]) -> Batch:
        whole = [
            replace(each, source=each.origin) if isinstance(each, _Label) else each
            for each in records
        ]
        batch = replace(super().decode(whole), records=records)
        for row, record in enumerate(records):
            if type(record) is _Label:
                batch.roles[row], batch.times[row] = "labels", None
            for targets in batch.targets.values() if type(record) is _Event else ():
                targets[row] = None
        return batch


def with_labels(pipeline: Pipeline) -> Pipeline:
    """The pipeline, with predictions that wait for their labels."""
    labels = pipeline.labels or Labels.model_construct(wait=math.inf)
    return pipeline.model_copy(update={"labels": labels})


class Postponer:
    """Splits events from their labels. A delay in events counts those of the same shard."""

    def __init__(self, pipeline: Pipeline, delay: Delay) -> None:
        self._decoder, self._delay, self._most = Decoder(pipeline), delay, pipeline.limits.waiting
        self._due: dict[int, float] = {}
        self._firsts: dict[str | None, Row] | None = {} if pivots_targets(pipeline) else None
        self._order = itertools.count()
        self._events: Counter[int] = Counter()
        self._labels: defaultdict[int, list[tuple[float, int, Record]]] = defaultdict(list)

    def split(self, records: Iterable[Record]) -> Iterator[Record]:
        """The records, with each label just before the first event by which it has come."""
        for event in self._decoder.rows(records):
            record = event.record
            if type(record) is UntimedLabel and record.shard in self._due:
                heapq.heappush(
                    self._labels[record.shard], (self._due[record.shard], next(self._order), record)
                )
                continue
            if event.role != "events":
                yield record
                continue
            self._events[record.shard] += 1
            number, labels = self._events[record.shard], self._labels[record.shard]
            now, due = self._timing(event, number)
            self._due[record.shard] = due
            while labels and (labels[0][0] <= now or len(labels) > self._most):
                yield heapq.heappop(labels)[2]
            first = self._first(event)
            label = _Label(record.value, "labels", *_place(first), origin=first.source)
            heapq.heappush(labels, (due, next(self._order), label))
            yield _Event(record.value, record.source, *_place(record))

    def all(self, records: Iterable[Record]) -> Iterator[Record]:
        """As `split`, followed by the labels that were still on their way at the end."""
        yield from self.split(records)
        for labels in self._labels.values():
            while labels:
                yield heapq.heappop(labels)[2]

    def _first(self, event: Row) -> Record:
        """A pivot's targets of one time make one event, which is named after the first of them."""
        if self._firsts is None or event.time is None:
            return event.record
        if event.key not in self._firsts or self._firsts[event.key].time != event.time:
            self._firsts[event.key] = event
        return self._firsts[event.key].record

    def _timing(self, event: Row, number: int) -> tuple[float, float]:
        if not self._delay.seconds:
            return number, number + self._delay.events + 1
        if event.time is None:
            raise UsageError(
                f"event {event.id!r} has no time, so its label cannot be delayed by a duration; "
                "set input.time, or give the delay as a number of events"
            )
        return event.time, event.time + self._delay.seconds


def _place(record: Record) -> tuple[int, int, bytes | None, int | None, int, int, int]:
    kafka = record.partition, record.offset, record.key, record.timestamp
    return *kafka, record.item, record.shard, record.shards
