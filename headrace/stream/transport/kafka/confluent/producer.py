"""Writing without transactions, on confluent-kafka."""

import confluent_kafka
from confluent_kafka import KafkaError as Code
from confluent_kafka import KafkaException

from headrace.stream.transport.kafka.confluent.client import PRODUCING, guard, open_client
from headrace.stream.transport.kafka.errors import Guard, TryAgain
from headrace.stream.transport.kafka.producer import BaseProducer


class Producer(BaseProducer):
    def _open(self) -> Guard:
        failures: list[Code] = []

        def delivered(error: Code | None, message: object) -> None:
            if error:
                failures.append(error)

        self._failures = failures
        self._producer = open_client(
            confluent_kafka.Producer,
            self._connection,
            PRODUCING,
            {"enable.idempotence": True, "on_delivery": delivered},
        )
        return guard(self._connection, TryAgain)

    def close(self) -> None:
        self._producer.purge()
        self._producer.poll(0)

    def _flush(self) -> None:
        drain(self._producer, self._connection.patience)
        self._check()

    def _queue(
        self, topic: str, key: bytes | None, value: bytes | None, partition: int, time: int | None
    ) -> None:
        try:
            self._producer.produce(topic, value, key, partition, timestamp=time or 0)
        except BufferError:
            drain(self._producer, self._connection.patience)
            self._producer.produce(topic, value, key, partition, timestamp=time or 0)
        self._producer.poll(0)
        self._check()

    def _check(self) -> None:
        if self._failures:
            raise KafkaException(self._failures[0])


def drain(producer: confluent_kafka.Producer, seconds: float) -> None:
    if producer.flush(seconds):
        raise KafkaException(Code(Code._TIMED_OUT, f"no acknowledgement in {seconds:g} s"))
