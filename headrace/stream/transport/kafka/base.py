"""What both back ends do alike, around the few calls in which their clients differ."""

import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from functools import partial
from typing import Literal, TypeAlias, TypeVar

from headrace.stream.records import Record
from headrace.stream.schemas.schema import Framed
from headrace.stream.transport.kafka import creation
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard, TryAgain
from headrace.stream.transport.kafka.interface import Partition, Span
from headrace.stream.transport.kafka.partitioner import partition_of
from headrace.stream.transport.registry.resolver import UnknownIds

T = TypeVar("T")
# A number is a time, in epoch milliseconds.
Edge: TypeAlias = Literal["first", "stable", "end"] | int

BATCH_BYTES = 256 * 1024
# High, so that the topic's own limit decides.
MESSAGE_BYTES = 16 << 20
# Members learn of a rebalance from the answer to a heartbeat.
HEARTBEAT_MS = 500
CLOSE_SECONDS = 1.0
LOOK_AHEAD_SECONDS = 1.0
# A fetch waits its time for this much. A trickle of tiny fetches would cost more than the events.
FETCH_BYTES = 64 * 1024
# About as much as one poll hands over, once unpacked.
POLL_BYTES = 16 << 20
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


class BaseReader(ABC):
    """Keeps the positions itself. To the client, a paused partition is one that is not assigned."""

    def __init__(self, connection: Connection, guard: Guard) -> None:
        self._resolver = connection.resolver
        self._guard = guard
        self._positions: dict[Partition, int] = {}
        self._active: set[Partition] = set()

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self.drop(offsets)
        self._positions.update(offsets)
        self.resume(offsets)

    def drop(self, partitions: Collection[Partition]) -> None:
        self.pause(partitions)
        for partition in partitions:
            self._positions.pop(partition, None)

    def pause(self, partitions: Collection[Partition]) -> None:
        if stopping := self._active.intersection(partitions):
            self._active -= stopping
            with self._guard:
                self._stop(stopping)

    def resume(self, partitions: Collection[Partition]) -> None:
        if starting := set(partitions) - self._active:
            self._active |= starting
            with self._guard:
                self._start({each: self._positions[each] for each in starting})

    def poll(self, timeout: float) -> dict[Partition, list[Record]]:
        arrived = self._poll(timeout)
        try:
            self._resolver.resolve(arrived)
        except TryAgain as error:
            starts = {each: self.position(each) for each in self._active}
            starts |= {partition: records[0].offset for partition, records in arrived.items()}
            try:
                if isinstance(error, UnknownIds) and self._readable_later(error):
                    return {}
            finally:
                self.seek(starts)
            raise
        return arrived

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def _readable_later(self, error: UnknownIds) -> bool:
        """Read on for a moment from where the last try ended. One good record settles it."""
        self.seek({each: end for each, end in error.seen.items() if each in self._active})
        deadline = time.monotonic() + LOOK_AHEAD_SECONDS
        while time.monotonic() < deadline and not self._resolver.has_read(error.topic):
            with suppress(UnknownIds):
                self._resolver.resolve(self._poll(0.1))
        return self._resolver.has_read(error.topic)

    def _gone(self, partition: Partition) -> str:
        return (
            f"{partition} has no offset {self._positions.get(partition)}: "
            "its records were deleted before they were read, or the topic was made anew"
        )

    @abstractmethod
    def _poll(self, timeout: float) -> dict[Partition, list[Record]]: ...

    @abstractmethod
    def _start(self, offsets: Mapping[Partition, int]) -> None: ...

    @abstractmethod
    def _stop(self, partitions: Collection[Partition]) -> None: ...


class BaseProducer(ABC):
    """Chooses partitions itself, so that a key's does not depend on the client."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._guard = self._open()
        self._counts: dict[str, int] = {}
        self._lock = threading.Lock()

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> None:
        count = self._counts.get(topic) or self._count(topic)
        if partition is None:
            partition = partition_of(key or b"", count)
        elif not 0 <= partition < count and not 0 <= partition < (count := self._count(topic)):
            raise GiveUp(f"{topic} has {count} partitions, so none is numbered {partition}")
        if type(key) is Framed:
            key = self._connection.resolver.schemas.reframed(key, f"{topic}-key")
        if type(value) is Framed:
            value = self._connection.resolver.schemas.reframed(value, f"{topic}-value")
        with self._lock, self._guard:
            self._queue(topic, key, value, partition, timestamp)

    def flush(self) -> None:
        # A flush waits for an empty queue, so other threads must not fill it meanwhile.
        with self._lock, self._guard:
            self._flush()

    def _count(self, topic: str) -> int:
        with closing(self._connection.admin()) as admin:
            count = admin.partition_counts([topic]).get(topic)
        if count is None:
            raise GiveUp(f"Kafka at {self._connection.broker} has no topic {topic}")
        with self._lock:
            if count > self._counts.get(topic, count):
                # A client refuses a partition that it has not heard of, and it seldom asks.
                with self._guard:
                    self._flush()
                self.close()
                self._guard = self._open()
            self._counts[topic] = count
        return count

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _open(self) -> Guard:
        """Make a new client, and the guard around its calls."""

    @abstractmethod
    def _flush(self) -> None: ...

    @abstractmethod
    def _queue(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, time: int | None
    ) -> None: ...
