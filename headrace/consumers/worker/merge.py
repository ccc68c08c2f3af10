"""The order in which a shard applies the records of its partitions."""

from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from itertools import groupby, islice
from math import inf
from typing import TypeAlias

from headrace.consumers.worker.queue import NEIGHBOURS, Queue
from headrace.stream.records import Record

Order: TypeAlias = list[tuple[int, int]]
"""Runs of records: the index of a queue, and how many came from it in a row."""


def merge(queues: Sequence[Queue], limit: int) -> tuple[list[Record], Order]:
    """Take up to `limit` records by time.

    Stops at a queue that runs short and has more to come. Otherwise a backlog of events would
    outlast the wait for labels that are there, unread.
    """
    ready = {index: queue for index, queue in enumerate(queues) if queue.records}
    empty = [queue for queue in queues if not queue.records]
    if not ready or any(queue.awaits for queue in queues):
        return [], []
    idle = any(queue.input.role != "commands" for queue in empty)
    if len(ready) == 1:
        # Nothing is compared, so no time need be read.
        [(index, queue)] = ready.items()
        records = queue.take(min(limit, queue.settled, queue.ripe) if idle else limit)
        return records, [(index, len(records))] * bool(records)
    indexes = list(islice(_passing(ready, idle), limit))
    taken = {index: iter(queue.take(indexes.count(index))) for index, queue in ready.items()}
    order = [(index, len(list(run))) for index, run in groupby(indexes)]
    return [next(taken[index]) for index in indexes], order


def _passing(queues: dict[int, Queue], idle: bool) -> Iterator[int]:
    """Each next record's queue, for as long as the queues that are `idle` may be passed.

    That ends at a burst that has not settled, and after the last record that is ripe.
    """
    settled = {index: queue.settled for index, queue in queues.items()}
    ripe = {index: queue.ripe for index, queue in queues.items()}
    left = sum(ripe.values())
    for index, place in _by_time(queues):
        if idle and (place >= settled[index] or not left):
            return
        yield index
        left -= place < ripe[index]
        queue = queues[index]
        if (ahead := len(queue.records) - place - 1) <= NEIGHBOURS:
            if queue.read < queue.end:
                return
            idle = idle or (not ahead and queue.input.role != "commands")


def _by_time(queues: dict[int, Queue]) -> Iterator[tuple[int, int]]:
    """Each record's queue and place: by the records' times where they have any, else by Kafka's."""
    timed: list[tuple[float, int, int, int]] = []
    untimed: list[tuple[float, int, int, int]] = []

    def offer(index: int, place: int) -> None:
        if place < len((queue := queues[index]).records):
            due, stamp = queue.due(place), queue.records[place].timestamp or 0
            # Within its millisecond a label goes first. It is then held until just after its event.
            ahead = 0.5 if due == inf and queue.input.role == "labels" else 0
            heap, when = (timed, due) if due < inf else (untimed, stamp - ahead)
            heappush(heap, (when, index, place, stamp))

    for index in queues:
        offer(index, 0)
    while timed or untimed:
        first = timed and (not untimed or (timed[0][3], timed[0][1]) < untimed[0][:2])
        _, index, place, _ = heappop(timed if first else untimed)
        yield index, place
        offer(index, place + 1)
