"""Reading what Kafka already holds, by ranges of offsets."""

import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import TypeVar

import msgspec

from headrace.stream.errors import StateError
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Partition, Reader, Span

log = logging.getLogger(__name__)

FORMAT = 1
PATIENCE = 45.0
# A restore seeks several times for each shard, mostly from the end of a partition.
FETCH_WAIT_MS = 5
# A transaction's last record and its marker: nearly always all that is wanted of a log's end.
TAIL = 2


class Versioned(msgspec.Struct):
    """A record of the journal, or a manifest."""

    format: int


V = TypeVar("V", bound=Versioned)


def parse(record: Record, kind: type[V], partition: Partition) -> V | None:
    """What the record holds, or None if it is damaged. Callers notice what that leaves out."""
    value = record.value if isinstance(record.value, bytes) else b""
    try:
        if (found := msgspec.json.decode(value, type=Versioned).format) > FORMAT:
            raise StateError(
                f"offset {record.offset} of {partition} has format {found}, and this headrace "
                f"reads up to {FORMAT}; upgrade it"
            )
        return msgspec.json.decode(value, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        log.warning("passing over offset %d of %s: %r", record.offset, partition, error)
        return None


class RangeReader:
    """Ranges that follow each other in a topic cost no seek, whatever is read in between.

    `tick` is called all through a long read, and may raise to end it.
    """

    def __init__(self, connection: Connection, tick: Callable[[], object] = lambda: None) -> None:
        self.tick = tick
        self._connection = connection
        self._readers: dict[str, Reader] = {}
        self._ahead: dict[str, tuple[Partition, int, list[Record]]] = {}
        self._tails: dict[Partition, tuple[range, list[Record]]] = {}

    def read(self, partition: Partition, start: int, end: int) -> list[Record]:
        """The committed records in [start, end), once every transaction there has ended."""
        if start >= end:
            return []
        tail, records = self._tails.get(partition, (range(0), []))
        if start in tail and end - 1 in tail:
            return [record for record in records if start <= record.offset < end]
        reader, records = self._at(partition, start)
        records += self._fetch(reader, {partition: end})[partition]
        cut = bisect_left(records, end, key=lambda record: record.offset)
        self._ahead[partition.topic] = partition, end, records[cut:]
        return records[:cut]

    def read_tails(self, spans: Mapping[Partition, Span]) -> None:
        """Fetch the ends of many partitions together, so that `read` has them without a seek."""
        tails = {p: range(max(span.first, span.end - TAIL), span.end) for p, span in spans.items()}
        if tails := {partition: tail for partition, tail in tails.items() if tail}:
            with closing(self._connection.reader(wait_ms=FETCH_WAIT_MS)) as reader:
                reader.seek({partition: tail.start for partition, tail in tails.items()})
                found = self._fetch(reader, {p: tail.stop for p, tail in tails.items()})
            self._tails = {partition: (tails[partition], found[partition]) for partition in tails}

    def forwards(self, partition: Partition, start: int, end: int, step: int) -> Iterator[Record]:
        for offset in range(start, end, step):
            yield from self.read(partition, offset, min(offset + step, end))

    def backwards(self, partition: Partition, start: int, end: int) -> Iterator[Record]:
        step = TAIL
        while end > start:
            yield from reversed(self.read(partition, max(start, end - step), end))
            end, step = end - step, min(4 * step, 128)

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def _fetch(
        self, reader: Reader, ends: Mapping[Partition, int]
    ) -> dict[Partition, list[Record]]:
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
        return found

    def _at(self, partition: Partition, start: int) -> tuple[Reader, list[Record]]:
        if partition.topic not in self._readers:
            self._readers[partition.topic] = self._connection.reader(wait_ms=FETCH_WAIT_MS)
        reader = self._readers[partition.topic]
        last, offset, records = self._ahead.pop(partition.topic, (partition, None, []))
        if (last, offset) == (partition, start):
            return reader, records
        if last != partition:
            reader.drop([last])
        reader.seek({partition: start})
        return reader, []
