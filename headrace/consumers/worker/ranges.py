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
# Reading ahead starts at so many records, and grows for as long as ranges follow each other.
# So what is fetched is in proportion to what is asked for, however long the backlog after it.
LEAST_AHEAD, GROWTH = 256, 4


class RangeReader:
    """Keeps each partition's last fetch, so that ranges which follow each other seldom cost one.

    `tick` is called all through a long read, and may raise to end it.
    """

    def __init__(self, connection: Connection, tick: Callable[[], object] = lambda: None) -> None:
        self.tick, self._connection = tick, connection
        self._readers: dict[str, tuple[Reader, Partition]] = {}
        self._fetched: dict[Partition, tuple[range, list[Record]]] = {}
        self._origins: dict[Partition, int] = {}

    def read(self, partition: Partition, start: int, end: int) -> list[Record]:
        """The committed records in [start, end), once every transaction there has ended."""
        if start >= end:
            return []
        offsets, records = self._fetched.get(partition, (range(0), []))
        if not offsets.start <= start <= offsets.stop:
            offsets, records, self._origins[partition] = range(start, start), [], start
        if end > offsets.stop:
            reader = self._reader_at(partition, offsets.stop)
            ahead = LEAST_AHEAD + GROWTH * (start - self._origins.setdefault(partition, start))
            [more] = self._fetch(reader, {partition: end}, ahead)
            records = _between(records, start, end) + more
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
        self.read_together(
            {p: range(max(span.first, span.end - TAIL), span.end) for p, span in spans.items()}
        )

    def read_together(self, ranges: Mapping[Partition, range]) -> None:
        """Fetch short ranges of many partitions at once, so that `read` has them without a seek."""
        if ranges := {partition: each for partition, each in ranges.items() if each}:
            with closing(self._connection.reader(wait_ms=FETCH_WAIT_MS)) as reader:
                reader.seek({partition: each.start for partition, each in ranges.items()})
                found = self._fetch(reader, {p: each.stop for p, each in ranges.items()})
            for (partition, each), records in zip(ranges.items(), found, strict=True):
                self._fetched[partition] = each, _between(records, each.start, each.stop)
                self._origins[partition] = each.start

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

    def _fetch(
        self, reader: Reader, ends: Mapping[Partition, int], ahead: int = 0
    ) -> list[list[Record]]:
        """Each partition's records from its position to its end, and any at hand `ahead` of it."""
        found: dict[Partition, list[Record]] = {partition: [] for partition in ends}
        before, deadline = None, 0.0
        while behind := {p: at for p in ends if (at := reader.position(p)) < ends[p]}:
            self.tick()
            if behind != before:
                before, deadline = behind, time.monotonic() + PATIENCE
            elif time.monotonic() > deadline:
                partition, reached = min(behind.items())
                raise TryAgain(f"{partition} has given nothing after offset {reached}")
            reader.pause([p for p in ends if reader.position(p) > ends[p]])
            wanted = sum(ends[partition] - at for partition, at in behind.items())
            for partition, records in reader.poll(0.02, wanted + ahead).items():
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
