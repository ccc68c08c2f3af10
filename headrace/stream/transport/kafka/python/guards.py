"""What exactly-once needs of kafka-python's producer, and does not get from it.

Each numbered guard has a test in test_guards.py that fails once the client no longer needs it.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import wait
from contextlib import suppress
from typing import Any

from kafka import KafkaProducer, Serializer, errors

from headrace.stream.threads import in_daemon
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import KafkaError
from headrace.stream.transport.kafka.interface import Message, Partition
from headrace.stream.transport.kafka.python.client import guard, open_client
from headrace.stream.transport.kafka.tuning import BATCH_BYTES, MESSAGE_BYTES

QUEUE_BYTES = 32 << 20
FUTURE_BYTES = 500


class GuardedProducer:
    """Make every call inside `with latch`, which raises `lost` for all but outright refusals."""

    def __init__(
        self,
        connection: Connection,
        lost: type[KafkaError],
        defaults: Mapping[str, Any],
        **fixed: Any,
    ) -> None:
        # 1. The client commits an aborted transaction's offsets with the next. So there is no next.
        self.latch = guard(connection, lost)
        defaults = {
            "batch_size": BATCH_BYTES,
            "max_request_size": MESSAGE_BYTES,
            "compression_type": "lz4",
            "max_block_ms": int(connection.patience * 1000),
            # The client sleeps this long before each retry of a step of a transaction.
            "retry_backoff_ms": 10,
            **defaults,
        }
        fixed |= {"enable_idempotence": True, "value_serializer": _Unwrap()}
        self.client = open_client(_Closable, connection, defaults, **fixed)
        self._futures: deque[Any] = deque()
        self._unflushed = 0

    def send(
        self, partition: Partition, messages: Iterable[Message], time: int | None, seconds: float
    ) -> None:
        send, futures, (topic, number) = self.client.send, self._futures, partition
        while futures and futures[0].is_done:
            futures.popleft().get()
        for key, value in messages:
            futures.append(send(topic, (value,), key, None, number, time))
            # 2. The client's queue has no bound.
            self._unflushed += FUTURE_BYTES + len(key or b"") + len(value or b"")
            if self._unflushed > QUEUE_BYTES:
                self.flush(seconds)

    def flush(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        # It fails like this when it has split a batch that was too large. The futures go on.
        with suppress(errors.UnknownError):
            self.client.flush(seconds)
        # 3. The client tells of an expired record only through its future, and commits without it.
        for future in self._futures:
            if not future.succeeded():
                future.get(max(0, deadline - time.monotonic()))
        self._futures.clear()
        self._unflushed = 0

    def close(self) -> None:
        self.client.close(timeout=0)


def within(seconds: float, step: Callable[[], object]) -> None:
    """4. The client waits for a step of a transaction without limit, so another thread does."""
    if not wait([outcome := in_daemon(step)], seconds).done:
        raise errors.KafkaTimeoutError(f"no answer about the transaction in {seconds:g} s")
    outcome.result()


class _Closable(KafkaProducer):  # type: ignore[misc]
    """5. The client's `close` flushes first. If that times out it stays open, and sends on."""

    def flush(self, timeout: float | None = None) -> None:
        if timeout != 0:
            super().flush(timeout)


class _Unwrap(Serializer):  # type: ignore[misc]
    """6. The client refuses a record with neither key nor value, so each value goes in a tuple."""

    def serialize(self, topic: str, headers: object, data: tuple[bytes | None]) -> bytes | None:
        return data[0]
