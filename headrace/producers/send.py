"""Sending a file's records to a pipeline's topics."""

import logging
import time
from collections import OrderedDict
from contextlib import closing
from functools import cache, partial

from headrace.stream.errors import UsageError
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import to_bytes
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.partitioner import partition_of

log = logging.getLogger(__name__)


class Sender:
    """Makes the topics that are missing, with `partitions` each.

    A record that came from Kafka keeps its key, partition and timestamp. A row goes where its key
    belongs, and a label without a key goes where its event went.
    """

    def __init__(self, connection: Connection, pipeline: Pipeline, partitions: int) -> None:
        self.sent = 0
        self._pipeline = pipeline
        self._decoder = Decoder(pipeline)
        self._topics = {
            "events": pipeline.events_topic,
            "labels": pipeline.labels_topic or pipeline.events_topic,
        }
        self._events: OrderedDict[str, int] = OrderedDict()
        self._warn_once = cache(partial(log.warning, "%s"))
        self._oldest: dict[str, float] = {}
        with closing(connection.admin()) as admin:
            self._count = admin.create(pipeline.events_topic, partitions)
            for topic in dict.fromkeys(self._topics.values()):
                if (count := admin.create(topic, self._count)) != self._count:
                    raise UsageError(
                        f"{pipeline.events_topic} has {self._count} partitions and {topic} has "
                        f"{count}, so labels would not find their events"
                    )
                retention = int(admin.configs(topic).get("retention.ms", -1))
                # A record near the end of its life might be gone before it is read.
                self._oldest[topic] = 0 if retention < 0 else time.time() * 1000 - 0.9 * retention
        self._producer = connection.producer()

    def send(self, record: Record) -> None:
        if record.source == "commands":
            self._warn_once(
                "commands are left out: they would take effect at once, not in their place"
            )
            return
        topic = self._topics[record.source]
        if record.timestamp is None:
            key, partition = self._route(record)
        else:
            key, partition = record.key, self._fold(record.partition)
        timestamp = self._timestamp(record, topic)
        self._producer.send(topic, key, to_bytes(record.value), partition, timestamp)
        self.sent += 1

    def flush(self) -> None:
        self._producer.flush()

    def close(self) -> None:
        self._producer.close()

    def _route(self, row: Record) -> tuple[bytes | None, int]:
        name = self._decoder.key_of(row)
        key = name.encode() if name else None
        partition = partition_of(key, self._count) if key else self._fold(row.partition)
        if self._pipeline.labels and self._pipeline.input.key:
            [decoded] = self._decoder.rows([row])
            if decoded.role == "events":
                self._events[decoded.id] = partition
                if len(self._events) > self._pipeline.limits.unpacked:
                    self._events.popitem(last=False)
            elif decoded.role == "labels" and not key:
                partition = self._events.get(decoded.id, partition)
        return key, partition

    def _fold(self, partition: int) -> int:
        if partition >= self._count:
            self._warn_once(
                f"the recording has more partitions than the topic's {self._count}; "
                "some are merged, so predictions will differ from a replay's"
            )
        return partition % self._count

    def _timestamp(self, record: Record, topic: str) -> int | None:
        if record.timestamp is None or record.timestamp >= self._oldest[topic]:
            return record.timestamp
        if self._pipeline.input.time:
            return None
        raise UsageError(
            f"the recording's timestamps are older than {topic} keeps records, so Kafka would "
            f"delete them at once. First run `kafka-configs.sh --alter --topic {topic} "
            "--add-config retention.ms=-1`"
        )
