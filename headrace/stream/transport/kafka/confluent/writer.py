"""Writing in transactions, on confluent-kafka."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from confluent_kafka import KafkaException, Producer, TopicPartition

from headrace.stream.transport.kafka.confluent.client import PRODUCING, guard, open_client
from headrace.stream.transport.kafka.confluent.producer import drain
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver
from headrace.stream.transport.kafka.interface import Assignment, Message, Partition
from headrace.stream.transport.kafka.tuning import CLOSE_SECONDS


class Writer:
    """librdkafka fails a transaction in which any record failed, so no send needs a check here."""

    def __init__(self, connection: Connection, transactional_id: str, timeout: float) -> None:
        self._guard = guard(connection, StartOver)
        self._seconds = timeout
        self._open = False
        self._producer = open_client(
            Producer,
            connection,
            {**PRODUCING, "transaction.timeout.ms": int(timeout * 1000)},
            {"transactional.id": transactional_id},
        )
        with guard(connection):
            self._producer.init_transactions(connection.patience)

    def send(self, partition: Partition, messages: Sequence[Message]) -> None:
        produce, (topic, number) = self._producer.produce, partition
        with self._guard:
            self._begin()
            for key, value in messages:
                try:
                    produce(topic, value, key, number)
                except BufferError:
                    drain(self._producer, self._seconds)
                    produce(topic, value, key, number)

    def commit(self, offsets: Mapping[Partition, int], assignment: Assignment) -> None:
        with self._guard:
            self._begin()
            drain(self._producer, self._seconds)
            if offsets:
                theirs = [TopicPartition(*each, offsets[each]) for each in offsets]
                self._producer.send_offsets_to_transaction(theirs, assignment.fence, self._seconds)
            self._producer.commit_transaction(self._seconds)
            self._open = False

    def close(self) -> None:
        if self._open:
            self._open = False
            with suppress(KafkaException):
                self._producer.abort_transaction(CLOSE_SECONDS)
        # The client's own close can wait on the broker. It ends as its last reference goes.
        self._producer.purge()

    def _begin(self) -> None:
        if not self._open:
            self._producer.begin_transaction()
            self._open = True
