"""Writing without transactions, on kafka-python."""

from headrace.stream.transport.kafka.errors import Guard, TryAgain
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.kafka.producer import BaseProducer
from headrace.stream.transport.kafka.python.guards import GuardedProducer


class Producer(BaseProducer):
    def _open(self) -> Guard:
        self._producer = GuardedProducer(self._connection, TryAgain, {"linger_ms": 20})
        return self._producer.latch

    def close(self) -> None:
        self._producer.close()

    def _flush(self) -> None:
        self._producer.flush(self._connection.patience)

    def _queue(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, time: int | None
    ) -> None:
        where = Partition(topic, partition)
        self._producer.send(where, [(key, value)], time, self._connection.patience)
