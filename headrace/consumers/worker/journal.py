"""The order in which a shard applied its records. Offsets alone do not fix it."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import msgspec

from headrace.consumers.worker.ranges import RangeReader, Versioned, parse
from headrace.stream.records import Record, Source
from headrace.stream.transport.kafka.interface import Message, Partition, Span

# Keys repeat after this many entries, so compaction bounds the journal without a clock.
RING = 2**20
Offset = Annotated[int, msgspec.Meta(ge=0)]


class Stretch(msgspec.Struct, array_like=True):
    """The offsets [start, end) of one input."""

    source: Source
    topic: str
    start: Offset
    end: Offset


class Entry(Versioned, omit_defaults=True):
    """What one transaction did to one shard. Numbers count up from 1 with no gaps.

    `cut` says why the state after it cannot be relearned from the state before, as on a rollback.
    """

    number: int
    stretches: list[Stretch]
    order: Annotated[str, msgspec.Meta(pattern=r"\A(?:[elc]\d{0,7})*\Z")]
    digest: int
    cut: str | None = None

    def message(self) -> Message:
        return str(self.number % RING).encode(), msgspec.json.encode(self)


def digest(values: Iterable[bytes], before: int = 0) -> int:
    """A checksum of outputs that does not depend on how they are cut into calls."""
    return zlib.crc32(b"".join(values), before)


def order_of(records: Iterable[Record]) -> str:
    """Each record's source by its first letter, with a count for a run.

    >>> order_of(Record(None, source) for source in ["events"] * 12 + ["labels", "events"])
    'e12le'
    """
    letters = "".join([record.source[0] for record in records])
    return re.sub(r"eee+|lll+", lambda run: f"{run[0][0]}{len(run[0])}", letters)


def entries(ranges: RangeReader, journal: Partition, start: int, end: int) -> Iterator[Entry]:
    return _parsed(ranges.forwards(journal, start, end, step=10_000), journal)


def last_entry(ranges: RangeReader, journal: Partition, span: Span) -> Entry | None:
    return next(_parsed(ranges.backwards(journal, span.first, span.end), journal), None)


def records_of(
    entry: Entry, ranges: RangeReader, shard: int, spans: dict[str, Span]
) -> tuple[list[Record], list[str]]:
    """The entry's records in the order applied, and the topics that no longer hold them all.

    Retention takes the oldest, so what is left of a stretch fills its last places.
    """
    letters = re.sub(r"(\D)(\d+)", lambda run: run[1] * int(run[2]), entry.order)
    places: dict[str, Iterator[Record | None]] = {letter: iter(()) for letter in "elc"}
    lacking = []
    for source, topic, start, end in map(msgspec.structs.astuple, entry.stretches):
        if not (wanted := letters.count(source[0])):
            continue
        span = spans.get(topic, Span(0, 0, 0))
        found = ranges.read(Partition(topic, shard), max(start, span.first), min(end, span.stable))
        for record in found:
            record.source = source
        if len(found) != wanted:
            lacking.append(topic)
        gone: Sequence[None] = [None] * (wanted - len(found))
        places[source[0]] = iter([*gone, *found])
    in_order = [next(places[letter], None) for letter in letters]
    return [record for record in in_order if record is not None], lacking


def _parsed(records: Iterable[Record], journal: Partition) -> Iterator[Entry]:
    return filter(None, (parse(record, Entry, journal) for record in records))
