"""Reading by position, on kafka-python."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from headrace.stream.records import Record, Source
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import OffsetGone
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.python.client import close_consumer, guard, open_client
from headrace.stream.transport.kafka.python.unpacking import DROPPED, Allowance
from headrace.stream.transport.kafka.reader import FETCH_BYTES, BaseReader


class Reader(BaseReader):
    def __init__(self, connection: Connection, sources: Mapping[str, Source], wait_ms: int) -> None:
        super().__init__(connection, guard(connection))
        self._sources, self._allowance = sources, Allowance()
        self._consumer = open_client(
            KafkaConsumer,
            connection,
            {
                "fetch_max_wait_ms": wait_ms,
                "fetch_min_bytes": FETCH_BYTES,
                "fetch_max_bytes": 4 << 20,
            },
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            key_deserializer=self._allowance,
            value_deserializer=self._allowance,
        )

    def _poll(self, timeout: float, most: int) -> dict[Partition, list[Record]]:
        with self._guard:
            try:
                fetched = self._consumer.poll(timeout * 1000, min(most, self._allowance.records))
            except errors.OffsetOutOfRangeError as error:
                raise OffsetGone(self._gone(Partition(*min(error.args[0])))) from error
            except errors.LogTruncationError as error:
                raise OffsetGone(self._gone(Partition(*min(error.divergent_offsets)))) from error
        if self._allowance.exceeded:
            fetched = self._without_dropped(fetched)
        self._allowance.renew(sum(map(len, fetched.values())))
        arrived = {}
        for (topic, number), theirs in fetched.items():
            source, partition = self._sources.get(topic, "events"), Partition(topic, number)
            arrived[partition] = [
                Record(
                    each.value,
                    source,
                    number,
                    each.offset,
                    each.key,
                    None if each.timestamp is None or each.timestamp < 0 else each.timestamp,
                )
                for each in theirs
            ]
            self._positions[partition] = theirs[-1].offset + 1
        return arrived

    def position(self, partition: Partition) -> int:
        # Only the client knows of the transaction markers after the last record.
        if partition in self._active:
            with self._guard:
                self._positions[partition] = self._consumer.position(TopicPartition(*partition), 0)
        return super().position(partition)

    def close(self) -> None:
        close_consumer(self._consumer)

    def _without_dropped(self, fetched: Mapping[Any, list[Any]]) -> dict[Any, list[Any]]:
        """Those that were dropped will be read again."""
        kept = {}
        for partition, records in fetched.items():
            count = bisect_left(records, True, key=lambda each: each.value is DROPPED)
            if count < len(records):
                self._consumer.seek(partition, records[count].offset)
            if count:
                kept[partition] = records[:count]
        return kept

    def _start(self, offsets: Mapping[Partition, int]) -> None:
        self._assign()
        for partition, offset in offsets.items():
            self._consumer.seek(TopicPartition(*partition), offset)

    def _stop(self, partitions: Collection[Partition]) -> None:
        self._assign()

    def _assign(self) -> None:
        self._consumer.assign([TopicPartition(*each) for each in self._active])
