"""The one way from records to a batch, for Kafka, files and HTTP alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from headrace.stream.batch import Batch, RowRole
from headrace.stream.events.events import EventReader
from headrace.stream.events.sources import SourceReader
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record, Unusable

CHUNK = 256


class Row(NamedTuple):
    """What a batch says of one record, less its values."""

    record: Record
    role: RowRole | None
    fault: Unusable | None
    id: str
    key: str | None
    time: float | None


class Decoder:
    """Reads records as a pipeline describes them. A record's row depends on that record alone."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._events = EventReader(pipeline)
        self._sources = {name: SourceReader(pipeline, name) for name in pipeline.sources}
        self._has_lists = any(spec.each for spec in (pipeline.input, *pipeline.sources.values()))

    def decode(self, records: Sequence[Record]) -> Batch:
        """Raises nothing: a record that cannot be used gets a fault."""
        if self._has_lists:
            readers = [self._sources.get(record.source, self._events) for record in records]
            records = [
                i for reader, r in zip(readers, records, strict=True) for i in reader.split(r)
            ]
        if not self._sources:
            return self._events.decode(records)
        own, places = self._places(records)
        batch = self._events.decode([records[row] for row in own])
        batch.updates = [None] * len(own)
        if not places:
            return batch
        parts = [
            self._sources[name].decode([records[row] for row in rows], batch)
            for name, rows in places.items()
        ]
        order = np.argsort([*chain(own, *places.values())])
        return batch.followed_by(*parts).ordered(order.tolist())

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        """What each record of a stream is."""
        records = iter(records)
        while chunk := list(islice(records, CHUNK)):
            batch = self.decode(chunk)
            yield from map(
                Row, batch.records, batch.roles, batch.faults, batch.ids, batch.keys, batch.times
            )

    def times_of(self, records: Sequence[Record]) -> list[float | None]:
        """The times that `decode` would give, or None where one cannot be read."""
        if not self._sources:
            return self._events.times_of(records)
        own, places = self._places(records)
        times = dict(zip(own, self._events.times_of([records[row] for row in own]), strict=True))
        for name, rows in places.items():
            if (source := self._sources[name]).time[0]:
                times.update(zip(rows, source.times([records[r] for r in rows], {}), strict=True))
        return [*map(times.get, range(len(records)))]

    def key_of(self, record: Record) -> str | None:
        """The key that `decode` would give, or None if there is none or it cannot be read."""
        return self._sources.get(record.source, self._events).key_of(record)

    def _places(self, records: Sequence[Record]) -> tuple[list[int], dict[str, list[int]]]:
        """The rows that are of no source, and those of each source that has any."""
        own: list[int] = []
        places: dict[str, list[int]] = {name: [] for name in self._sources}
        for row, record in enumerate(records):
            places.get(record.source, own).append(row)
        return own, {name: rows for name, rows in places.items() if rows}
