"""A shard's outputs between two commits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import msgspec

from headrace.consumers.worker import journal
from headrace.consumers.worker.topics import LARGEST_REJECTION, Topics
from headrace.stream import wire
from headrace.stream.inputs import is_events
from headrace.stream.pipeline.output import Output
from headrace.stream.records import Alert, Prediction, Record, Rejection
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Admin, Message

KAFKA_DEFAULT_LIMIT = 1_000_000
FRAMING = 4096
KEPT_OF_KEY = 1024

Serialize: TypeAlias = Callable[[Prediction], bytes]


def serializer(connection: Connection, output: Output, topic: str) -> Serialize | None:
    """For predictions that are not to be JSON. Registers their schema."""
    if output.format == "json":
        return None
    from headrace.stream.schemas.predictions import SCHEMA, serialize

    return partial(serialize, connection.resolver.schemas.id_for(f"{topic}-value", SCHEMA))


class Outlets(NamedTuple):
    """The bytes of key and value that each output topic takes in one record, and their format."""

    prediction: int
    rejection: int
    serialize: Serialize | None = None

    @classmethod
    def of(cls, admin: Admin, topics: Topics, serialize: Serialize | None = None) -> Self:
        def room(topic: str) -> int:
            limit = int(admin.configs(topic).get("max.message.bytes", KAFKA_DEFAULT_LIMIT))
            return min(limit, LARGEST_REJECTION) - FRAMING

        return cls(room(topics.predictions), room(topics.rejected), serialize)


class Outbox:
    """Every message fits its topic: one that Kafka refused would stop the shard for good."""

    def __init__(self, room: Outlets) -> None:
        self.predictions: list[Message] = []
        self.rejections: list[Message] = []
        self.alerts: list[Message] = []
        self.last_rejection: Rejection | None = None
        self.digest = 0
        self._room = room

    def add(
        self, records: Sequence[Record], outputs: Sequence[Prediction | Alert | Rejection]
    ) -> int:
        """Take the outputs that these records gave. Returns their bytes."""
        values = wire.encode_all(outputs)
        self.digest = journal.digest(values, self.digest)
        # The digest is of the JSON, so that it depends on neither the format nor a schema's id.
        if serialize := self._room.serialize:
            values = [
                serialize(output) if isinstance(output, Prediction) else value
                for output, value in zip(outputs, values, strict=True)
            ]
        room, predictions = self._room.prediction, self.predictions
        for output, value in zip(outputs, values, strict=True):
            if isinstance(output, Rejection):
                self._reject(output, value)
            elif isinstance(output, Alert):
                self.alerts.append((output.key.encode() or None, value))
            elif len(key := output.key.encode()) + len(value) <= room:
                predictions.append((key or None, value))
            else:
                # A pivot's event may have come in an earlier slice.
                event = Record(None, "events", output.partition, output.offset)
                event = next((r for r in records if _is_at(r, event)), event)
                reason = f"its prediction has {len(value):,} bytes, more than the topic takes"
                rejection = Rejection(event, "too_large", reason)
                self._reject(rejection, wire.encode(rejection))
        return sum(map(len, values))

    def _reject(self, rejection: Rejection, value: bytes) -> None:
        self.last_rejection = rejection
        key = rejection.record.key
        if len(key or b"") + len(value) > self._room.rejection:
            self.rejections.append(_shortened(rejection, self._room.rejection))
        else:
            self.rejections.append((key, value))


def _is_at(record: Record, place: Record) -> bool:
    same = (record.partition, record.offset) == (place.partition, place.offset)
    return same and is_events(record.source)


def _shortened(rejection: Rejection, room: int) -> Message:
    record = rejection.record
    key = record.key and record.key[:KEPT_OF_KEY]
    value = record.value if isinstance(record.value, bytes) else b""
    reason = f"{rejection.reason[:1000]} (cut short here: the whole record is at its offset)"

    def encoded(length: int) -> bytes:
        short = msgspec.structs.replace(record, key=key, value=value[:length])
        return wire.encode(Rejection(short, rejection.kind, reason))

    # Escaping makes a byte up to six.
    return key, encoded(max(0, room - len(key or b"") - len(encoded(0))) // 6)
