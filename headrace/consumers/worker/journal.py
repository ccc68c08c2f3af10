"""The order in which a shard applied its records. Offsets alone do not fix it."""

import logging
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, repeat
from typing import Annotated, Any, TypeVar

import msgspec

from headrace.consumers.worker.last_records import LastRecord
from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.errors import StateError
from headrace.stream.migrations import journal as migrations
from headrace.stream.records import Record
from headrace.stream.transport.kafka.interface import Message, Partition, Span

log = logging.getLogger(__name__)

T = TypeVar("T")
# Of entries, and of the manifests that name them.
FORMAT = 2
# Keys repeat after this many entries, so compaction bounds the journal without a clock.
RING = 2**20
Natural = Annotated[int, msgspec.Meta(ge=0)]


class Stretch(msgspec.Struct, array_like=True):
    """The offsets [start, end) of one partition of an input.

    `last` is of the last record that the shard applied from there, in this entry or an earlier one.
    """

    input: str
    topic: str
    partition: Natural
    start: Natural
    end: Natural
    last: LastRecord | None = None

    @property
    def where(self) -> Partition:
        return Partition(self.topic, self.partition)


class Entry(msgspec.Struct, omit_defaults=True):
    """What one transaction did to one shard. Numbers count up from 1 with no gaps.

    `order` has runs of records: the index of a stretch, and how many came from it in a row.
    `cut` says why the state after it cannot be relearned from the state before, as on a rollback.
    `shards` is how many were given every label. `consented` says that the worker had
    `--discard-state`.
    """

    format: int
    number: int
    stretches: list[Stretch]
    order: list[tuple[Natural, Annotated[int, msgspec.Meta(ge=0, lt=10**7)]]]
    digest: int
    cut: str | None = None
    shards: Annotated[int, msgspec.Meta(ge=1)] = 1
    consented: bool = False

    def __post_init__(self) -> None:
        if self.order and max(self.order)[0] >= len(self.stretches):
            raise ValueError("the order names a stretch that is not there")

    def message(self) -> Message:
        return str(self.number % RING).encode(), msgspec.json.encode(self)


def digest(values: Iterable[bytes], before: int = 0) -> int:
    """A checksum of outputs that does not depend on how they are cut into calls."""
    return zlib.crc32(b"".join(values), before)


def parse(
    record: Record, where: Partition, kind: type[T], migrate: Callable[[Any, int], Any]
) -> T | None:
    """What the record holds, or None if it is damaged. Callers notice what that leaves out."""
    try:
        data = msgspec.json.decode(record.value if isinstance(record.value, bytes) else b"")
        if data["format"] > FORMAT:
            raise StateError(
                f"offset {record.offset} of {where} has format {data['format']}, and this headrace "
                f"reads up to {FORMAT}; upgrade it"
            )
        return msgspec.convert(migrate(data, where.number), kind)
    except (msgspec.DecodeError, LookupError, TypeError, ValueError, RecursionError) as error:
        log.warning("passing over offset %d of %s: %r", record.offset, where, error)
        return None


def entries(records: Iterable[Record], journal: Partition) -> Iterator[Entry]:
    return filter(None, (parse(record, journal, Entry, migrations.entry) for record in records))


def records_of(
    entry: Entry, shard: int, ranges: RangeReader, spans: Mapping[Partition, Span]
) -> tuple[list[Record], list[Partition]]:
    """The entry's records in the order applied, and the partitions that no longer hold them all.

    Retention takes the oldest, so what is left of a stretch fills its last places.
    """
    indexes = list(chain.from_iterable(repeat(*run) for run in entry.order))
    places, lacking = {}, []
    for index in sorted(set(indexes)):
        each = entry.stretches[index]
        span = spans.get(each.where, Span(0, 0, 0))
        found = ranges.read(each.where, max(each.start, span.first), min(each.end, span.stable))
        for record in found:
            record.source, record.shard, record.shards = each.input, shard, entry.shards
        if gone := indexes.count(index) - len(found):
            lacking.append(each.where)
        places[index] = chain(repeat(None, gone), found)
    return list(filter(None, [next(places[index]) for index in indexes])), lacking
