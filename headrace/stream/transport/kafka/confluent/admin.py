"""Topics and groups, on confluent-kafka."""

import logging
import re
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from logging.handlers import BufferingHandler
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaException, TopicPartition
from confluent_kafka import KafkaError as Code
from confluent_kafka.admin import ConfigResource  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from headrace.stream.transport.kafka.admin import BaseAdmin, Edge
from headrace.stream.transport.kafka.confluent.client import ANY_TOPIC, construct, guard, open_admin
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.creation import REFUSALS, Refusal
from headrace.stream.transport.kafka.errors import TryAgain
from headrace.stream.transport.kafka.interface import Partition

_API_VERSIONS = re.compile(r"ApiKey \S+ \((\d+)\) Versions \d+\.\.(\d+)")


class Admin(BaseAdmin):
    """Prefers librdkafka's older, blocking calls.

    Its newer calls about clusters and groups can abort the process when a broker goes away.
    """

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, guard(connection))
        self._seconds = connection.patience
        self._client: Any = open_admin(connection)
        self._consumers: dict[tuple[str, str], Consumer] = {}
        self._lock = threading.Lock()

    def close(self) -> None:
        while self._consumers:
            self._consumers.popitem()[1].close()
        self._client.__exit__(None, None, None)

    def _api_versions(self) -> dict[int, int]:
        # Only the client's log tells.
        log, lines = logging.Logger("librdkafka"), BufferingHandler(sys.maxsize)
        log.addHandler(lines)
        with open_admin(self._connection, debug="feature", log_level=7, logger=log) as client:
            client.poll(0)
        said = _API_VERSIONS.findall("\n".join(line.getMessage() for line in lines.buffer))
        if not said:
            raise TryAgain(f"Kafka at {self._connection.broker} has not said what version it is")
        return {int(key): int(newest) for key, newest in said}

    def _brokers(self) -> list[int]:
        return list(self._metadata(ANY_TOPIC).brokers)

    def _topics(self) -> list[str]:
        return list(self._metadata(None).topics)

    def _configs(self, kind: str, name: str) -> dict[str, str]:
        [answer] = self._ask("describe_configs", [ConfigResource(kind, name)]).values()
        if kind == "broker" and (error := answer.exception()) and error.args[0].code() > 0:
            return {}  # The broker's own refusal, whichever code a service gives it.
        return {key: each.value for key, each in answer.result().items() if each.value is not None}

    def _replicas(self, topics: list[str]) -> dict[str, list[int]]:
        found = {}
        for topic in topics:
            with _allowing(Code.UNKNOWN_TOPIC_OR_PART):
                partitions = _checked(self._metadata(topic).topics[topic]).partitions
                found[topic] = [len(each.replicas) for each in partitions.values()]
        return found

    def _create(
        self, topic: str, partitions: int, replicas: int, configs: dict[str, str]
    ) -> Refusal | None:
        wanted = NewTopic(topic, partitions, replicas, config=configs)
        answer = self._ask("create_topics", [wanted])[topic]
        if (error := answer.exception()) and error.args[0].code() in REFUSALS:
            return Refusal(error.args[0].code(), error.args[0].str())
        with _allowing(Code.TOPIC_ALREADY_EXISTS):
            answer.result()
        return None

    def _grow(self, topic: str, partitions: int) -> None:
        with _allowing(Code.INVALID_PARTITIONS):
            self._ask("create_partitions", [NewPartitions(topic, partitions)])[topic].result()

    def _offsets(self, partitions: Collection[Partition], edge: Edge) -> dict[Partition, int]:
        time = OFFSET_BEGINNING if edge == "first" else OFFSET_END
        asked = [
            TopicPartition(*each, edge if isinstance(edge, int) else time) for each in partitions
        ]
        level = "read_uncommitted" if edge == "end" else "read_committed"
        with self._consumer("headrace", level) as consumer:
            found = map(_checked, consumer.offsets_for_times(asked, self._seconds))
            return {Partition(each.topic, each.partition): each.offset for each in found}

    def _committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        asked = [TopicPartition(*each) for each in partitions]
        with self._consumer(group, "read_committed") as consumer:
            found = map(_checked, consumer.committed(asked, self._seconds))
            return {Partition(p.topic, p.partition): p.offset for p in found}

    def _peers(self, group: str) -> list[str]:
        self._client.poll(0)
        groups = map(_checked, self._client.list_groups(group, self._seconds))
        return [member.client_id for each in groups for member in each.members]

    def _metadata(self, topic: str | None) -> Any:
        # Connection errors queue up until they are polled.
        self._client.poll(0)
        return self._client.list_topics(topic, self._seconds)

    def _ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self._client, method)(*arguments, request_timeout=self._seconds)

    @contextmanager
    def _consumer(self, group: str, level: str) -> Iterator[Consumer]:
        """One that never joins. Its settings are the only way to say these two things."""
        with self._lock:
            fixed = {"group.id": group, "isolation.level": level, "enable.auto.commit": False}
            if (consumer := self._consumers.pop((group, level), None)) is None:
                consumer = construct(Consumer, self._connection, {}, fixed)
            try:
                consumer.consume(1000, 0)
                yield consumer
            except BaseException:
                # What it has cached about the cluster may be why.
                consumer.close()
                raise
            self._consumers[group, level] = consumer


def _checked(answer: Any) -> Any:
    if answer.error:
        raise KafkaException(answer.error)
    return answer


@contextmanager
def _allowing(code: int) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        if error.args[0].code() != code:
            raise
