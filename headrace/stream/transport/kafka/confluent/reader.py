"""Reading by position, on confluent-kafka."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from confluent_kafka import KafkaError as Code

from headrace.stream.records import Record, Source
from headrace.stream.transport.kafka.confluent.client import REFUSALS, guard, open_client
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import OffsetGone
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.reader import FETCH_BYTES, POLL_BYTES, BaseReader

MESSAGES_PER_POLL = 4000
FIRST_STEP, LARGEST_STEP = 8, 128
# librdkafka unpacks a whole fetch as it arrives, and zstd can grow a thousandfold and more.
# A broker gives a fetch its first batch, however large.
MOST_FETCH_BYTES = 128 * 1024


class Reader(BaseReader):
    def __init__(self, connection: Connection, sources: Mapping[str, Source], wait_ms: int) -> None:
        super().__init__(connection, guard(connection))
        self._sources = sources
        self._consumer = open_client(
            Consumer,
            connection,
            {
                "fetch.wait.max.ms": wait_ms,
                "fetch.min.bytes": FETCH_BYTES,
                "fetch.max.bytes": MOST_FETCH_BYTES,
                "queued.max.messages.kbytes": 8 * 1024,
                # By default a full queue stops fetching for a second, long after it has emptied.
                "fetch.queue.backoff.ms": 5,
                "fetch.error.backoff.ms": 50,
                "check.crcs": True,
            },
            {
                # The client insists on a group, which a reader never joins or commits to.
                "group.id": "headrace",
                "enable.auto.commit": False,
                "enable.auto.offset.store": False,
                "auto.offset.reset": "error",
                "isolation.level": "read_committed",
                # It is for writing, but `fetch.max.bytes` may not be less.
                "message.max.bytes": FETCH_BYTES,
                "enable.partition.eof": True,
            },
        )

    def _poll(self, timeout: float, most: int) -> dict[Partition, list[Record]]:
        with self._guard:
            messages = self._consume(timeout, min(most, MESSAGES_PER_POLL))
            arrived: dict[Partition, list[Record]] = {}
            # The client's own methods as keys cost half of what one function of ours would.
            for topic, of_topic in groupby(messages, Message.topic):
                for number, run in groupby(of_topic, Message.partition):
                    partition = Partition(topic or "", number or 0)
                    if records := self._take(partition, list(run)):
                        arrived.setdefault(partition, []).extend(records)
            return arrived

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()

    def _consume(self, timeout: float, most: int) -> list[Any]:
        """In steps, since the client counts messages and not their bytes."""
        # With a timeout, `consume` waits for the full number.
        if (first := self._consumer.poll(timeout)) is None:
            return []
        messages, size, step = [first], 0, FIRST_STEP
        while size < POLL_BYTES and len(messages) < most:
            step = min(step, most - len(messages))
            messages += (more := self._consumer.consume(step, 0))
            if len(more) < step:
                break
            added = sum(map(len, more)) + sum(map(len, filter(None, map(Message.key, more))))
            size += added
            step = max(1, min(LARGEST_STEP, step * (POLL_BYTES - size) // max(1, added)))
        return messages

    def _take(self, partition: Partition, messages: list[Any]) -> list[Record]:
        source, number = self._sources.get(partition.topic, "events"), partition.number
        records = [
            Record(
                each.value(),
                source,
                number,
                each.offset(),
                each.key(),
                None if (timestamp := each.timestamp()[1]) < 0 else timestamp,
            )
            for each in messages
            if each.error() is None
        ]
        if records:
            self._positions[partition] = records[-1].offset + 1
        if len(records) < len(messages):
            for each in messages:
                if (error := each.error()) is not None:
                    self._hear(partition, error, each.offset())
        return records

    def _hear(self, partition: Partition, error: Code, offset: int) -> None:
        code = error.code()
        if code == Code._PARTITION_EOF:
            # Only this tells of the transaction markers after the last record.
            self._positions[partition] = max(offset, self._positions.get(partition, 0))
        elif code in (Code._AUTO_OFFSET_RESET, Code._LOG_TRUNCATION):
            raise OffsetGone(self._gone(partition))
        elif error.fatal() or code in REFUSALS - {Code.GROUP_AUTHORIZATION_FAILED}:
            raise KafkaException(error)

    def _start(self, offsets: Mapping[Partition, int]) -> None:
        self._consumer.incremental_assign([TopicPartition(*p, offsets[p]) for p in offsets])

    def _stop(self, partitions: Collection[Partition]) -> None:
        self._consumer.incremental_unassign([TopicPartition(*each) for each in partitions])
