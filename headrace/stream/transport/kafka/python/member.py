"""A seat in a group, on kafka-python."""

import time
from collections.abc import Collection
from concurrent.futures import Future

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Assignment, Partition
from headrace.stream.transport.kafka.python.client import close_consumer, guard, open_client
from headrace.stream.transport.kafka.tuning import HEARTBEAT_MS

JOIN_MS = 3_600_000


class _EndPoll(Exception):
    """The client passes a listener's exception on to the caller of `poll`."""


class Member(ConsumerRebalanceListener):  # type: ignore[misc]
    """The client starts over if a join ends between two polls, so one long poll spans each join.

    That poll has a thread of its own. The listener ends a short poll before it starts to join, and
    the long one once it has joined.
    """

    def __init__(
        self,
        connection: Connection,
        group: str,
        topics: Collection[str],
        client_id: str,
        session_timeout: float,
    ) -> None:
        self._guard = guard(connection)
        self._consumer = open_client(
            KafkaConsumer,
            connection,
            {
                "session_timeout_ms": int(session_timeout * 1000),
                "heartbeat_interval_ms": HEARTBEAT_MS,
            },
            group_id=group,
            client_id=client_id,
            enable_auto_commit=False,
            partition_assignment_strategy=[RangePartitionAssignor],
        )
        self._topics, self._closed = topics, False
        self._assignment: Assignment | None = None
        self._joining: Future[None] | None = None
        self._consumer.subscribe(list(topics), listener=self)

    def poll(self) -> Assignment | None:
        if self._joining and not self._joining.done():
            return None
        joined, self._joining = self._joining, None
        with self._guard:
            try:
                if joined:
                    joined.result()
                elif self._assignment:
                    self._consumer.poll(0)
            except errors.KafkaError as error:
                ended = isinstance(error.__cause__, _EndPoll)
                if not (ended or isinstance(error, errors.RetriableError)):
                    raise
        if assignment := self._assignment:
            return assignment
        self._joining = in_daemon(self._join)
        return None

    def close(self) -> None:
        self._closed = True
        close_consumer(self._consumer)

    def on_partitions_revoked(self, revoked: Collection[TopicPartition]) -> None:
        if self._assignment and not self._closed:
            self._assignment = None
            raise _EndPoll

    def on_partitions_assigned(self, assigned: Collection[TopicPartition]) -> None:
        # Paused and with a position, a partition makes a poll ask the broker for nothing.
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)
        # Taken now, since after an eviction the generation is -1, which the broker does not fence.
        if (fence := self._consumer.group_metadata()).generation_id >= 0:
            self._assignment = Assignment(frozenset(Partition(*each) for each in assigned), fence)
            raise _EndPoll

    def _join(self) -> None:
        # The client's own reason to join may have passed, as when one answer lacked the topic.
        # It would then keep its partitions, and never say so. No public call asks for a join.
        self._consumer._coordinator.request_rejoin()  # noqa: SLF001
        # A leader that had not heard of the topics yet would hand out nothing.
        while not all(map(self._consumer.partitions_for_topic, self._topics)):
            time.sleep(0.1)
        self._consumer.poll(JOIN_MS)
