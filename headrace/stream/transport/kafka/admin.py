"""What both back ends do alike about topics and groups."""

import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import partial
from typing import Literal, TypeAlias, TypeVar

from headrace.stream.transport.kafka import creation
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard, TryAgain
from headrace.stream.transport.kafka.interface import Partition, Span

T = TypeVar("T")
# A number is a time, in epoch milliseconds.
Edge: TypeAlias = Literal["first", "stable", "end"] | int

# From this version, the request that adds offsets to a transaction has the group's generation.
TXN_OFFSET_COMMIT, FENCING_VERSION = 28, 3


class BaseAdmin(ABC):
    """Asks again while the cluster elects leaders or spreads news, until patience runs out."""

    def __init__(self, connection: Connection, guard: Guard) -> None:
        self._connection = connection
        self._guard = guard

    def topics(self) -> list[str]:
        return self._insist(self._topics)

    def configs(self, topic: str) -> dict[str, str]:
        try:
            return self._insist(self._configs, "topic", topic)
        except GiveUp:
            return {}

    def partition_counts(self, topics: Collection[str]) -> dict[str, int]:
        return self._insist(self._partition_counts, list(topics)) if topics else {}

    def create(self, topic: str, partitions: int, configs: Mapping[str, str] = {}) -> int:
        # Asking first spares users of existing topics the permission to create one.
        if not self.partition_counts([topic]):
            attempt = partial(self._insist, self._create, topic, partitions)
            creation.create(attempt, topic, configs, self._insist(self._defaults))
        return self._insist(self._usable, topic, 1)

    def grow(self, topic: str, partitions: int) -> None:
        self._insist(self._grow, topic, partitions)
        self._insist(self._usable, topic, partitions)

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]:
        if not partitions:
            return {}
        # In this order, so that first <= stable <= end while the partitions move.
        edges = [self._insist(self._offsets, partitions, edge) for edge in Span._fields]
        return {each: Span(*(offsets[each] for offsets in edges)) for each in partitions}

    def offsets_at(self, partitions: Collection[Partition], when: float) -> dict[Partition, int]:
        spans = self.spans(partitions)
        found = self._insist(self._offsets, partitions, int(when * 1000)) if partitions else {}
        return {each: at if at >= 0 else spans[each].stable for each, at in found.items()}

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        found = self._insist(self._committed, group, partitions) if partitions else {}
        return {each: offset for each, offset in found.items() if offset >= 0}

    def peers(self, group: str) -> list[str]:
        return self._insist(self._peers, group)

    def weaknesses(self, topics: Collection[str]) -> dict[str, str]:
        defaults, found = self._insist(self._defaults), {}
        for topic, replicas in self._insist(self._replicas, list(topics)).items():
            least = _number(self.configs(topic), creation.MIN_IN_SYNC)
            if weakness := creation.weakness(min(replicas, default=0), least, defaults):
                found[topic] = weakness
        return found

    def must_fence(self) -> None:
        if self._insist(self._api_versions).get(TXN_OFFSET_COMMIT, -1) < FENCING_VERSION:
            raise GiveUp(
                f"Kafka at {self._connection.broker} cannot refuse the commit of a worker that has "
                "lost its shards, so predictions could be doubled. headrace needs Kafka 2.5 or "
                "later, with transactions"
            )

    def _defaults(self) -> creation.Defaults:
        if not (brokers := self._brokers()):
            raise TryAgain(f"Kafka at {self._connection.broker} has no broker in service")
        configs: dict[str, str] = {}
        # Many managed services keep their brokers' settings to themselves.
        with suppress(GiveUp), self._guard:
            configs = self._configs("broker", str(random.choice(brokers)))
        names = ("default.replication.factor", creation.MIN_IN_SYNC)
        return creation.Defaults(len(brokers), *(_number(configs, name) for name in names))

    def _partition_counts(self, topics: list[str]) -> dict[str, int]:
        return {topic: len(replicas) for topic, replicas in self._replicas(topics).items()}

    def _usable(self, topic: str, at_least: int) -> int:
        count = self._partition_counts([topic]).get(topic, 0)
        if count < at_least:
            raise TryAgain(f"Kafka at {self._connection.broker} has not finished making {topic}")
        self._offsets([Partition(topic, number) for number in range(count)], "end")
        return count

    def _insist(self, call: Callable[..., T], *arguments: object) -> T:
        deadline = time.monotonic() + self._connection.patience
        while True:
            try:
                with self._guard:
                    return call(*arguments)
            except TryAgain:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.05)

    @abstractmethod
    def _api_versions(self) -> dict[int, int]:
        """The newest version that a broker takes of each kind of request."""

    @abstractmethod
    def _brokers(self) -> list[int]:
        """The ids of those in service."""

    @abstractmethod
    def _topics(self) -> list[str]: ...

    @abstractmethod
    def _configs(self, kind: Literal["topic", "broker"], name: str) -> dict[str, str]: ...

    @abstractmethod
    def _replicas(self, topics: list[str]) -> dict[str, list[int]]:
        """How many each partition has. Topics that do not exist are left out."""

    @abstractmethod
    def _create(
        self, topic: str, partitions: int, replicas: int, configs: dict[str, str]
    ) -> creation.Refusal | None:
        """That another process has just made the topic is no error."""

    @abstractmethod
    def _grow(self, topic: str, partitions: int) -> None:
        """That the topic has as many already is no error."""

    @abstractmethod
    def _offsets(self, partitions: Collection[Partition], edge: Edge) -> dict[Partition, int]: ...

    @abstractmethod
    def _committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]: ...

    @abstractmethod
    def _peers(self, group: str) -> list[str]: ...


def _number(configs: Mapping[str, str], name: str) -> int | None:
    return int(configs[name]) if name in configs else None
