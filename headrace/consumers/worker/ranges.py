"""Reading what Kafka already holds, by ranges of offsets."""

import time
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing

from headrace.consumers.worker.queue import OFFSET
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Partition, Reader, Span
from headrace.stream.transport.kafka.reader import POLL_BYTES

PATIENCE = 45.0
# A restore seeks several times for each shard, mostly from the end of a partition.
FETCH_WAIT_MS = 5
# A transaction's last record and its marker: nearly always all that is wanted of a log's end.
TAIL = 2


class RangeReader:
    """Keeps each partition's last fetch, so that ranges which follow each other seldom cost one.

    `tick` is called all through a long read, and may raise to end it.
    """

    def __init__(self, connection: Connection, tick: Callable[[], object] = lambda: None) -> None:
        self.tick, self._connection = tick, connection
        self._readers: dict[str, tuple[Reader, Partition]] = {}
        self._fetched: dict[Partition, tuple[range, list[Record]]] = {}

    def read(self, partition: Partition, start: int, end: int) -> list[Record]:
        """The committed records in [start, end), once every transaction there has ended."""
        if start >= end:
            return []
        offsets, records = self._fetched.get(partition, (range(0), []))
        if start not in offsets:
            offsets, records = range(start, start), []
        if end > offsets.stop:
            reader = self._reader_at(partition, offsets.stop)
            records = _between(records, start, end) + self._fetch(reader, {partition: end})[0]
            self._fetched[partition] = range(start, reader.position(partition)), records
        return _between(records, start, end)

    def read_some(self, partition: Partition, start: int, end: int) -> tuple[list[Record], int]:
        """The first of the records in [start, end), a poll's worth or two, and where they end."""
        records: list[Record] = []
        size = 0
        while start < end and size < POLL_BYTES:
            self.read(partition, start, start + 1)
            stop = min(end, self._fetched[partition][0].stop)
            records += (more := self.read(partition, start, stop))
            start, size = stop, size + sum([len(r.value or b"") + len(r.key or b"") for r in more])
        return records, start

    def read_tails(self, spans: Mapping[Partition, Span]) -> None:
        """Fetch the ends of many partitions together, so that `read` has them without a seek."""
        tails = {p: range(max(span.first, span.end - TAIL), span.end) for p, span in spans.items()}
        if tails := {partition: tail for partition, tail in tails.items() if tail}:
            with closing(self._connection.reader(wait_ms=FETCH_WAIT_MS)) as reader:
                reader.seek({partition: tail.start for partition, tail in tails.items()})
                found = self._fetch(reader, {p: tail.stop for p, tail in tails.items()})
            for (partition, tail), records in zip(tails.items(), found, strict=True):
                self._fetched[partition] = tail, _between(records, tail.start, tail.stop)

    def forwards(
        self, where: Partition, start: int, end: int, step: int = 5000
    ) -> Iterator[Record]:
        for offset in range(start, end, step):
            yield from self.read(where, offset, min(offset + step, end))

    def backwards(self, partition: Partition, start: int, end: int) -> Iterator[Record]:
        step = TAIL
        while end > start:
            yield from reversed(self.read(partition, max(start, end - step), end))
            end, step = end - step, min(4 * step, 128)

    def forget(self, partitions: Collection[Partition]) -> None:
        self._fetched = {p: kept for p, kept in self._fetched.items() if p not in partitions}

    def close(self) -> None:
        for reader, _ in self._readers.values():
            reader.close()

    def _fetch(self, reader: Reader, ends: Mapping[Partition, int]) -> list[list[Record]]:
        """Each partition's records from its position to its end, and perhaps some more."""
        found: dict[Partition, list[Record]] = {partition: [] for partition in ends}
        before, deadline = None, 0.0
        while behind := {p: at for p in ends if (at := reader.position(p)) < ends[p]}:
            self.tick()
            if behind != before:
                before, deadline = behind, time.monotonic() + PATIENCE
            elif time.monotonic() > deadline:
                partition, reached = min(behind.items())
                raise TryAgain(f"{partition} has given nothing after offset {reached}")
            for partition, records in reader.poll(0.02).items():
                found[partition] += records
        return list(found.values())

    def _reader_at(self, partition: Partition, offset: int) -> Reader:
        """A topic has one reader, which is on one partition at a time."""
        reader, last = self._readers.get(partition.topic, (None, None))
        reader = reader or self._connection.reader(wait_ms=FETCH_WAIT_MS)
        self._readers[partition.topic] = reader, partition
        if last != partition or reader.position(partition) != offset:
            reader.drop([last] if last else [])
            reader.seek({partition: offset})
        return reader


def _between(records: list[Record], start: int, end: int) -> list[Record]:
    return records[bisect_left(records, start, key=OFFSET) : bisect_left(records, end, key=OFFSET)]
