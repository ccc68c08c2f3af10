"""What a running driver shares with its HTTP server: its shards, and how it is doing."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from headrace.stream.shard import Shard


class PartitionStatus(Struct):
    """`lag` is in records, by source; `snapshot_time` is in epoch seconds."""

    lag: dict[str, int] = {}
    snapshot_time: float | None = None
    snapshot_bytes: int | None = None


class Status(Struct):
    """What only the driver knows. `not_ready` says why `/readyz` fails, or is None.

    `partition_count` is that of the events' first topic, and `partitions` is by shard.
    `latencies` counts events by the seconds from their Kafka timestamp to the commit of their
    prediction, under the upper bound of each bucket; the buckets do not overlap.
    """

    not_ready: str | None = "starting"
    shard_count: int = 1
    partition_count: int = 1
    partitions: dict[int, PartitionStatus] = {}
    rebalances: int = 0
    restores: int = 0
    commits: int = 0
    failed_commits: int = 0
    digest_mismatches: int = 0
    latencies: dict[float, int] = {}
    latency_sum: float = 0.0


class Host:
    """Shards are not thread-safe: the driver and the server take turns, a moment at a time.

    `asked` is the monotonic time of the server's latest question.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.decoder = Decoder(pipeline)
        self.status = Status()
        self.asked = -math.inf
        self._shards: dict[int, Shard] = {}
        self._lock = threading.Lock()
        self._next = threading.Lock()

    @contextmanager
    def turn(self) -> Iterator[dict[int, Shard]]:
        """The shards by partition, to read or change."""
        # A lock is not fair. Queueing on a second one stops a busy driver from taking every turn.
        with self._next:
            self._lock.acquire()
        try:
            yield self._shards
        finally:
            self._lock.release()
