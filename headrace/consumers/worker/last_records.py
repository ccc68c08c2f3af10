"""Telling whether a partition is still the one that was read, by a record that was read there.

Offsets cannot tell, once a topic that was made anew has passed the old ones. Topic ids could, but
librdkafka's call for them can abort the process in an outage, and Kafka 2.5 has none.
"""

import zlib
from collections.abc import Mapping
from typing import NamedTuple, Self

from headrace.consumers.worker.ranges import RangeReader
from headrace.stream.records import Record
from headrace.stream.transport.kafka.interface import Admin, Partition, Span


class LastRecord(NamedTuple):
    """The checksum is of the record's timestamp and value."""

    offset: int
    checksum: int

    @classmethod
    def of(cls, record: Record) -> Self:
        value = record.value if isinstance(record.value, bytes) else b""
        return cls(record.offset, zlib.crc32(value, (record.timestamp or 0) % 2**32))


def replaced(
    known: Mapping[Partition, LastRecord],
    spans: Mapping[Partition, Span],
    ranges: RangeReader,
    admin: Admin,
) -> set[Partition]:
    """Those that were made anew or cut short. A record that Kafka has cleaned up tells nothing."""
    offsets = {where: each.offset for where, each in known.items() if where in spans}
    found = {where for where, at in offsets.items() if at >= spans[where].end}
    held = {p: at for p, at in offsets.items() if spans[p].first <= at < spans[p].stable}
    ranges.read_together({where: range(at, at + 1) for where, at in held.items()})
    for where, at in held.items():
        if records := ranges.read(where, at, at + 1):
            if LastRecord.of(records[0]) != known[where]:
                found.add(where)
        elif admin.configs(where.topic).get("cleanup.policy") == "delete":
            found.add(where)
    return found
