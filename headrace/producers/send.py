"""Sending a file's records to a pipeline's topics."""

import logging
import time
from collections import Counter
from contextlib import closing
from functools import cache, partial

from headrace.stream.errors import UsageError
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.payload import to_bytes
from headrace.stream.ownership import is_own
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.partitioner import partition_of

log = logging.getLogger(__name__)


class Sender:
    """Makes the topics that are missing, with `partitions` each.

    A record that came from Kafka keeps its key, partition and timestamp. A row goes where its key
    belongs. `sent` counts the records of each topic.
    """

    def __init__(self, connection: Connection, pipeline: Pipeline, partitions: int) -> None:
        self.sent = Counter({pipeline.events_topic: 0})
        self._pipeline = pipeline
        self._decoder = Decoder(pipeline)
        self._topics = {
            name: next(iter(each.topics), pipeline.events_topic)
            for name, each in pipeline.inputs.items()
            if each.role != "commands"
        }
        self._warn_once = cache(partial(log.warning, "%s"))
        self._counts: dict[str, int] = {}
        self._oldest: dict[str, float] = {}
        with closing(connection.admin()) as admin:
            for topic in dict.fromkeys(self._topics.values()):
                self._counts[topic] = admin.create(topic, partitions)
                retention = int(admin.configs(topic).get("retention.ms", -1))
                # A record near the end of its life might be gone before it is read.
                self._oldest[topic] = 0 if retention < 0 else time.time() * 1000 - 0.9 * retention
        self._producer = connection.producer()

    def send(self, record: Record) -> None:
        """A recording has a label once for each shard, and it is sent once."""
        if record.source == "commands":
            self._warn_once(
                "commands are left out: they would take effect at once, not in their place"
            )
        elif record.source not in self._topics:
            raise UsageError(f"there are records of {record.source!r}, which the pipeline lacks")
        elif is_own(record):
            topic = self._topics["labels" if self._is_label(record) else record.source]
            key, partition = self._route(record, self._counts[topic])
            timestamp = self._timestamp(record, topic)
            self._producer.send(topic, key, to_bytes(record.value), partition, timestamp)
            self.sent[topic] += 1

    def flush(self) -> None:
        self._producer.flush()

    def close(self) -> None:
        self._producer.close()

    def _is_label(self, record: Record) -> bool:
        """A plain file may have labels among its events, though they have their own topic."""
        may_be = record.timestamp is None and record.source == "events"
        apart = may_be and self._pipeline.labels_topic is not None
        return apart and self._decoder.decode([record]).roles == ["labels"]

    def _route(self, record: Record, count: int) -> tuple[bytes | None, int]:
        if record.timestamp is None and (name := self._decoder.key_of(record)):
            return name.encode(), partition_of(name.encode(), count)
        if record.partition >= count:
            self._warn_once(
                f"the recording has more partitions than the topic's {count}; "
                "some are merged, so predictions may differ from a replay's"
            )
        return record.key, record.partition % count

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
