"""Filling the shards' queues from Kafka, in bounded memory."""

import copy
import time
from collections import defaultdict
from collections.abc import Sequence

from headrace.consumers.worker.queue import Queue
from headrace.stream.transport.kafka.errors import OffsetGone
from headrace.stream.transport.kafka.interface import Admin, Partition, Reader

HELD_BYTES = 128 * 2**20
SMALLEST_SHARE = 2**20
# After a poll with fewer records than this, the client is taken to have no more in hand.
FEW = 1000


class Fetcher:
    """A partition that several shards read is fetched once, from where the last of them stands."""

    def __init__(self, reader: Reader, queues: Sequence[tuple[Partition, Queue]]) -> None:
        self._reader, self._all = reader, queues
        self._queues: defaultdict[Partition, list[Queue]] = defaultdict(list)
        for where, queue in queues:
            self._queues[where].append(queue)
        self._share = max(SMALLEST_SHARE, HELD_BYTES // len(queues))
        self._paused: set[Partition] = set()
        self._applied = -1
        reader.seek({where: min(q.read for q in each) for where, each in self._queues.items()})

    @property
    def behind(self) -> bool:
        return any(queue.read < queue.end for _, queue in self._all)

    @property
    def taken_size(self) -> int:
        return sum([queue.taken_size for _, queue in self._all])

    def look_ahead(self, admin: Admin) -> None:
        """Learn how much each input holds. Past an open transaction, nothing can be read yet."""
        spans = admin.spans(self._queues.keys())
        for where, queue in self._all:
            # A reader that has records in hand, or is paused, would not notice in time.
            if spans[where].end < queue.end:
                raise OffsetGone(f"{where} has become shorter: it was made anew or cut short")
            queue.observe(spans[where].stable)
        # Two shards may each wait for a partition that the other's full queue has paused.
        before, self._applied = self._applied, sum([queue.position for _, queue in self._all])
        if self._applied == before:
            self._resume({p for p in self._paused if any(q.awaits for q in self._queues[p])})

    def fill(self, timeout: float) -> None:
        self._resume({where for where in self._paused if self._size(where) < self._share // 4})
        arrived, now = self._reader.poll(timeout), time.monotonic()
        for where, records in arrived.items():
            first, *others = self._queues[where]
            for queue in others:
                queue.add([copy.copy(each) for each in records if each.offset >= queue.read], now)
            first.add([r for r in records if r.offset >= first.read] if others else records, now)
            if self._size(where) > self._share:
                self._reader.pause([where])
                self._paused.add(where)
        few = sum(map(len, arrived.values())) < FEW
        for where, queue in self._all:
            if few:
                queue.ripen(now)
            # Transaction markers and aborted records take offsets but never arrive.
            if queue.awaits:
                queue.read = max(queue.read, self._reader.position(where))

    def _size(self, where: Partition) -> int:
        """A queue that awaits more has room for it, however large its few records are."""
        return max([0 if queue.awaits else queue.size for queue in self._queues[where]])

    def _resume(self, partitions: set[Partition]) -> None:
        if partitions:
            self._reader.resume(partitions)
            self._paused -= partitions
