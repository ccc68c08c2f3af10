"""A seat in a group, on confluent-kafka."""

from collections.abc import Collection
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from headrace.stream.transport.kafka.confluent.client import REFUSALS, guard, open_client
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Assignment, Partition
from headrace.stream.transport.kafka.tuning import HEARTBEAT_MS


class Member:
    def __init__(
        self,
        connection: Connection,
        group: str,
        topics: Collection[str],
        client_id: str,
        session_timeout: float,
    ) -> None:
        self._guard = guard(connection)
        self._assignment: Assignment | None = None
        self._consumer = open_client(
            Consumer,
            connection,
            {
                "session.timeout.ms": int(session_timeout * 1000),
                "heartbeat.interval.ms": HEARTBEAT_MS,
            },
            {
                "group.id": group,
                "client.id": client_id,
                "group.protocol": "classic",
                "partition.assignment.strategy": "range",
                "enable.auto.commit": False,
            },
        )
        self._consumer.subscribe(list(topics), on_assign=self._assigned, on_revoke=self._revoked)

    def poll(self) -> Assignment | None:
        with self._guard:
            while (message := self._consumer.poll(0)) is not None:
                if (error := message.error()) and (error.fatal() or error.code() in REFUSALS):
                    raise KafkaException(error)
        return self._assignment

    def close(self) -> None:
        with suppress(KafkaException):
            self._consumer.close()

    def _assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        ours = frozenset(Partition(each.topic, each.partition) for each in partitions)
        # Taken now, since after an eviction the generation is -1, which the broker does not fence.
        self._assignment = Assignment(ours, consumer.consumer_group_metadata())
        consumer.assign([])

    def _revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._assignment = None
