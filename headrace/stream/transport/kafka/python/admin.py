"""Topics and groups, on kafka-python."""

import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kafka import (
    IsolationLevel,
    KafkaAdminClient,
    KafkaConsumer,
    OffsetSpec,
    TopicPartition,
    errors,
)
from kafka.admin import ConfigResource

from headrace.stream.transport.kafka.admin import BaseAdmin, Edge
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.creation import REFUSALS, Refusal
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.python.client import close_consumer, guard, open_client


class Admin(BaseAdmin):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, guard(connection))
        self._client = open_client(KafkaAdminClient, connection)
        self._second: Any = None
        self._lock = threading.Lock()

    def close(self) -> None:
        for client in filter(None, (self._client, self._second)):
            client.close()

    def _api_versions(self) -> dict[int, int]:
        return {int(key): newest for key, (_, newest) in self._client.api_versions().items()}

    def _brokers(self) -> list[int]:
        brokers = self._client.describe_cluster()["brokers"]
        return [each["broker_id"] for each in brokers if not each.get("is_fenced")]

    def _topics(self) -> list[str]:
        return list(self._client.list_topics())

    def _configs(self, kind: str, name: str) -> dict[str, str]:
        found = self._client.describe_configs([ConfigResource(kind, name)], config_filter="all")
        # The client gives no settings for any error, such as a topic that is still being made.
        if not (configs := found[kind][name]) and kind == "topic" and not self._replicas([name]):
            raise errors.UnknownTopicOrPartitionError(name)
        return {key: each["value"] for key, each in configs.items() if each["value"] is not None}

    def _replicas(self, topics: list[str]) -> dict[str, list[int]]:
        found = {}
        for topic in self._client.describe_topics(topics):
            with suppress(errors.UnknownTopicOrPartitionError):
                _check(topic["error_code"], topic["name"])
                found[topic["name"]] = [len(each["replica_nodes"]) for each in topic["partitions"]]
        return found

    def _create(
        self, topic: str, partitions: int, replicas: int, configs: dict[str, str]
    ) -> Refusal | None:
        wanted = {"num_partitions": partitions, "replication_factor": replicas, "configs": configs}
        with self._forgetful() as client, suppress(errors.TopicAlreadyExistsError):
            [result] = client.create_topics({topic: wanted}, raise_errors=False)["topics"]
            if result["error_code"] in REFUSALS:
                return Refusal(result["error_code"], result["error_message"])
            _check(result["error_code"], f"creating {topic}: {result['error_message']}")
        return None

    def _grow(self, topic: str, partitions: int) -> None:
        with self._forgetful() as client, suppress(errors.InvalidPartitionsError):
            [result] = client.create_partitions({topic: partitions}, raise_errors=False).results
            _check(result.error_code, f"growing {topic}: {result.error_message}")

    def _offsets(self, partitions: Collection[Partition], edge: Edge) -> dict[Partition, int]:
        spec = OffsetSpec.EARLIEST if edge == "first" else OffsetSpec.LATEST
        found = self._client.list_partition_offsets(
            {TopicPartition(*each): edge if isinstance(edge, int) else spec for each in partitions},
            IsolationLevel.READ_COMMITTED if edge == "stable" else IsolationLevel.READ_UNCOMMITTED,
        )
        return {Partition(*each): result.offset for each, result in found.items()}

    def _committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        # Only a read_committed consumer waits for the offsets of an open transaction.
        fixed = {
            "group_id": group,
            "isolation_level": "read_committed",
            "enable_auto_commit": False,
        }
        consumer = open_client(KafkaConsumer, self._connection, {}, **fixed)
        try:
            limit = self._connection.patience * 1000
            found = {
                p: consumer.committed(TopicPartition(*p), timeout_ms=limit) for p in partitions
            }
            return {each: offset for each, offset in found.items() if offset is not None}
        finally:
            close_consumer(consumer)

    def _peers(self, group: str) -> list[str]:
        with self._forgetful() as client:
            found = client.describe_groups([group])[group]
            if (error := found["error"]) and "GroupIdNotFound" not in error:
                refused = "Authorization" in error
                raise (errors.AuthorizationError if refused else errors.RetriableError)(error)
        return [member["client_id"] for member in found["members"]]

    @contextmanager
    def _forgetful(self) -> Iterator[Any]:
        """A client that is replaced when it fails: it would ask a moved coordinator for ever."""
        with self._lock:
            self._second = self._second or open_client(KafkaAdminClient, self._connection)
            try:
                yield self._second
            except errors.KafkaError:
                self._second.close()
                self._second = None
                raise


def _check(code: int, about: str) -> None:
    if code:
        raise errors.for_code(code)(about)
