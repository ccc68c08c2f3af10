"""Filling the shards' queues from Kafka, in bounded memory."""

from collections.abc import Iterable

from headrace.consumers.worker.merge import Queue
from headrace.stream.transport.kafka.interface import Admin, Partition, Reader

HELD_BYTES = 128 * 2**20
SMALLEST_SHARE = 4 * 2**20


class Fetcher:
    def __init__(self, reader: Reader, queues: Iterable[tuple[Partition, Queue]]) -> None:
        self._reader, self._queues = reader, dict(queues)
        self._share = max(SMALLEST_SHARE, HELD_BYTES // len(self._queues))
        self._paused: set[Partition] = set()
        reader.seek({where: queue.read for where, queue in self._queues.items()})

    @property
    def behind(self) -> bool:
        return any(queue.read < queue.end for queue in self._queues.values())

    def look_ahead(self, admin: Admin) -> None:
        """Learn how much each input holds. Past an open transaction, nothing can be read yet."""
        for where, span in admin.spans(self._queues.keys()).items():
            self._queues[where].observe(span.stable)

    def fill(self, timeout: float) -> None:
        if drained := {p for p in self._paused if self._queues[p].size < self._share // 4}:
            self._reader.resume(drained)
            self._paused -= drained
        for where, records in self._reader.poll(timeout).items():
            queue = self._queues[where]
            queue.add(records)
            if queue.size > self._share:
                self._reader.pause([where])
                self._paused.add(where)
        for where, queue in self._queues.items():
            # Transaction markers and aborted records take offsets but never arrive.
            if not queue.records and queue.read < queue.end:
                queue.read = max(queue.read, self._reader.position(where))
