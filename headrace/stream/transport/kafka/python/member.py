"""A seat in a group, on kafka-python."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from kafka import KafkaConsumer, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor

from headrace.stream.transport.kafka.base import CLOSE_SECONDS, HEARTBEAT_MS
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Assignment, Partition
from headrace.stream.transport.kafka.python.client import guard, open_client


class Member:
    """Joins on the client's network thread.

    The client's own `poll` would fetch, and starts over if a join ends between two short polls.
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
                "retry_backoff_ms": 20,
            },
            group_id=group,
            client_id=client_id,
            enable_auto_commit=False,
            partition_assignment_strategy=[RangePartitionAssignor],
        )
        self._consumer.subscribe(list(topics))
        self._coordinator = self._consumer._coordinator
        self._topics = topics
        self._joining: Any = None

    def poll(self) -> Assignment | None:
        joining = self._joining
        if joining and not joining.is_done:
            return None
        with self._guard:
            if joining and joining.failed():
                self._joining = None
                if not joining.retriable():
                    raise joining.exception
            self._coordinator.poll_heartbeat()
            if self._joining and not self._coordinator.need_rejoin():
                assignment: Assignment = joining.value
                return assignment
            self._joining = self._consumer._manager.call_soon(self._join)
            return None

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=CLOSE_SECONDS * 1000)

    async def _join(self) -> Assignment:
        # A leader that had not heard of the topics yet would hand out nothing.
        await self._consumer._cluster.request_update()
        if not all(map(self._consumer._cluster.partitions_for_topic, self._topics)):
            raise errors.RetriableError("the broker does not list the topics yet")
        await self._coordinator.ensure_active_group_async()
        # Taken now, since after an eviction the generation is -1, which the broker does not fence.
        fence = self._consumer.group_metadata()
        if fence.generation_id < 0:
            raise errors.RetriableError("evicted while joining")
        return Assignment(frozenset(Partition(*tp) for tp in self._consumer.assignment()), fence)
