"""What both back ends do alike in writing without transactions."""

import threading
from abc import ABC, abstractmethod
from contextlib import closing

from headrace.stream.schemas.schema import Framed
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import GiveUp, Guard
from headrace.stream.transport.kafka.partitioner import partition_of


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
