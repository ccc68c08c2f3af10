"""Writing posted records to Kafka."""

import asyncio
from collections.abc import Sequence
from functools import partial

from headrace.consumers.http.questions import Posted
from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import KafkaError, TryAgain
from headrace.stream.transport.kafka.interface import Producer

QUEUE_SECONDS = 10


class Intake:
    """Requests write one at a time, so that a failed flush is reported to the one it concerns."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._producer: Producer | None = None
        self._turn = asyncio.Lock()

    async def write(
        self, topic: str, records: Sequence[Posted], partitions: Sequence[int | None]
    ) -> None:
        """Returns once Kafka has them all. Raises `KafkaError`."""
        try:
            await asyncio.wait_for(self._turn.acquire(), QUEUE_SECONDS)
        except TimeoutError:
            raise TryAgain("earlier requests are still waiting for Kafka") from None
        try:
            await asyncio.wrap_future(in_daemon(partial(self._write, topic, records, partitions)))
        finally:
            self._turn.release()

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()

    def _write(
        self, topic: str, records: Sequence[Posted], partitions: Sequence[int | None]
    ) -> None:
        producer = self._producer = self._producer or self._connection.producer()
        try:
            for posted, partition in zip(records, partitions, strict=True):
                producer.send(topic, posted.kafka_key, posted.value, partition, posted.timestamp)
            producer.flush()
        except KafkaError:
            # What it still holds must not arrive after the client was told to send it again.
            self.close()
            raise
