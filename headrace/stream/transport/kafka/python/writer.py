"""Writing in transactions, on kafka-python."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kafka import OffsetAndMetadata, TopicPartition, errors

from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Assignment, Message, Partition
from headrace.stream.transport.kafka.python.client import guard
from headrace.stream.transport.kafka.python.guards import GuardedProducer, within
from headrace.stream.transport.kafka.tuning import CLOSE_SECONDS


class Writer:
    def __init__(self, connection: Connection, transactional_id: str, timeout: float) -> None:
        # A request costs the client as much as a hundred records, and a commit does not linger.
        defaults = {"transaction_timeout_ms": int(timeout * 1000), "linger_ms": 100}
        self._producer = GuardedProducer(
            connection, StartOver, defaults, transactional_id=transactional_id
        )
        self._client = self._producer.client
        self._seconds = timeout
        self._open = False
        try:
            with guard(connection):
                self._client.init_transactions()
        except BaseException:
            self.close()
            raise

    def send(self, partition: Partition, messages: Sequence[Message]) -> None:
        with self._producer.latch:
            self._begin()
            self._producer.send(partition, messages, int(time.time() * 1000), self._seconds)

    def commit(self, offsets: Mapping[Partition, int], assignment: Assignment) -> None:
        def finish() -> None:
            if offsets:
                theirs = {TopicPartition(*p): OffsetAndMetadata(offsets[p]) for p in offsets}
                self._client.send_offsets_to_transaction(theirs, assignment.fence)
            self._client.commit_transaction()

        with self._producer.latch:
            self._begin()
            self._producer.flush(self._seconds)
            within(self._seconds, finish)
            self._open = False

    def close(self) -> None:
        if self._open:
            self._open = False
            with suppress(errors.KafkaError):
                within(CLOSE_SECONDS, self._client.abort_transaction)
        self._producer.close()

    def _begin(self) -> None:
        if not self._open:
            self._client.begin_transaction()
            self._open = True
