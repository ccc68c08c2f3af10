"""Giving the records that come from Kafka their schemas."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from headrace.stream.records import Record
from headrace.stream.schemas.schema import Framed, Schema, Unresolved, has_header, id_of
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.registry.schemas import Schemas
from headrace.stream.transport.registry.settings import variable

# So many values in a row with no schema are a wrong setting, and not one producer's junk.
AT_THE_START, LATER = 10, 1000
NO_REGISTRY = Unresolved("they start with a schema's id, and no registry is set")


class UnknownIds(TryAgain):
    """Either the registry is the wrong one, or the topic starts with junk. `seen` is how far."""

    def __init__(self, message: str, topic: str, seen: dict[Partition, int]) -> None:
        super().__init__(message)
        self.topic, self.seen = topic, seen


@dataclass
class _Topic:
    """`counted` has each partition's next offset, so that a record read twice counts once."""

    was_read: bool = False
    unreadable: int = 0
    counted: dict[int, int] = field(default_factory=dict)


class Resolver:
    """Raises `TryAgain` rather than let a whole topic be rejected for want of its schemas."""

    def __init__(self, schemas: Schemas) -> None:
        self.schemas = schemas
        self._topics: defaultdict[str, _Topic] = defaultdict(_Topic)

    def resolve(self, arrived: Mapping[Partition, list[Record]]) -> None:
        """Make each framed value and key a `Framed`. A key that only looks like one is left."""
        if self.schemas.settings.urls:
            self._attach([record for records in arrived.values() for record in records])
        if self.schemas.settings.waits:
            for name in {partition.topic for partition in arrived}:
                self._watch(name, {p.number: arrived[p] for p in arrived if p.topic == name})

    def has_read(self, topic: str) -> bool:
        return self._topics[topic].was_read

    def _attach(self, records: list[Record]) -> None:
        values = [(r, r.value, id_of(r.value)) for r in records if has_header(r.value)]
        keys = [(r, r.key, id_of(r.key)) for r in records if has_header(r.key)]
        schemas = self.schemas.resolve(Counter([each[2] for each in values]))
        for record, value, schema_id in values:
            record.value = Framed(value, schemas[schema_id])
        schemas = self.schemas.resolve(Counter([each[2] for each in keys]))
        for record, key, schema_id in keys:
            if isinstance(schema := schemas[schema_id], Schema):
                record.key = Framed(key, schema)

    def _watch(self, name: str, arrived: dict[int, list[Record]]) -> None:
        topic, cause, count = self._topics[name], None, 0
        for number, records in arrived.items():
            for record in records:
                if record.value is None:
                    continue
                if (fault := _fault(record.value)) is None:
                    topic.was_read, topic.unreadable = True, 0
                    return
                # This registry is the right one for the topic, so an id that it lacks is junk.
                if not (fault.unknown and topic.was_read):
                    cause = fault
                    count += record.offset >= topic.counted.get(number, 0)
            topic.counted[number] = max(records[-1].offset + 1, topic.counted.get(number, 0))
        topic.unreadable += count
        if cause and topic.unreadable >= (LATER if topic.was_read else AT_THE_START):
            remedy = "Pass --registry URL" if cause is NO_REGISTRY else "Check --registry"
            message = (
                f"the records of {name} cannot be read: {cause.reason}. {remedy}, or set "
                f"{variable('unreadable')}=reject to pass over them"
            )
            seen = {Partition(name, number): end for number, end in topic.counted.items()}
            raise UnknownIds(message, name, seen) if cause.unknown else TryAgain(message)


def _fault(value: object) -> Unresolved | None:
    if isinstance(value, Framed):
        return value.schema if isinstance(value.schema, Unresolved) else None
    return NO_REGISTRY if has_header(value) else None
