"""A shard's records that are read but not yet applied, and the order to apply them in."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from itertools import islice, takewhile
from math import inf
from typing import TypeAlias

from headrace.stream.events.decoder import Decoder
from headrace.stream.records import Record, Source

Times: TypeAlias = Callable[[Sequence[Record]], Sequence[float | None]]
# A record is due by the earliest time among this many, so that a wild time holds up nothing.
LOOKAHEAD = 4
RECORD_OVERHEAD = 200


class Queue:
    """One input's records. Kafka is known to hold more while `read` is short of `end`."""

    def __init__(self, position: int, times_of: Times) -> None:
        self.read = self.end = position
        self.records: deque[Record] = deque()
        self._times_of = times_of
        self._times: list[float] = []
        self._record_bytes = 0

    @property
    def position(self) -> int:
        """The next offset to apply."""
        return self.records[0].offset if self.records else self.read

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return len(self.records) * self._record_bytes

    def add(self, records: Sequence[Record]) -> None:
        if records:
            self.records.extend(records)
            self.read = records[-1].offset + 1
            payload = sum([len(record.value or b"") for record in records])
            self._record_bytes = RECORD_OVERHEAD + payload // len(records)

    def take(self, limit: int) -> list[Record]:
        del self._times[:limit]
        pop = self.records.popleft
        return [pop() for _ in range(min(limit, len(self.records)))]

    def due(self, count: int) -> list[float]:
        """When each of the next records is due, or infinity where no time is known."""
        times = self._times
        more = self._times_of(list(islice(self.records, len(times), count + LOOKAHEAD)))
        times += [inf if time is None else time for time in more]
        window = times[: count + LOOKAHEAD] + [inf] * LOOKAHEAD
        later = [window[step:] for step in range(1, LOOKAHEAD)]
        return list(map(min, times[:count], *later))


def queues_of(
    positions: Mapping[str, int], sources: Mapping[str, Source], decoder: Decoder
) -> dict[str, Queue]:
    """A queue for each topic that has both. A command has no time but Kafka's."""
    return {
        topic: Queue(positions[topic], _no_times if source == "commands" else decoder.times_of)
        for topic, source in sources.items()
        if topic in positions
    }


def _no_times(records: Sequence[Record]) -> list[None]:
    return [None] * len(records)


def merge(queues: Sequence[Queue], limit: int) -> list[Record]:
    """Take up to `limit` records by time, from the events, the labels and the commands.

    Gives nothing while an empty queue has more to come. Otherwise a backlog of events would
    outlast the wait for labels that are there, unread.
    """
    if any(not queue.records and queue.read < queue.end for queue in queues):
        return []
    ready = [queue for queue in queues if queue.records]
    if len(ready) < 2:
        return ready[0].take(limit) if ready else []
    taken = _interleave(ready[0], ready[1], limit)
    if len(ready) > 2:
        command = ready[2].records[0]
        taken = list(takewhile(lambda each: _stamp(each) <= _stamp(command), taken)) or [command]
    sources = [record.source for record in taken]
    for queue in ready:
        queue.take(sources.count(queue.records[0].source))
    return taken


def _interleave(first: Queue, second: Queue, limit: int) -> list[Record]:
    """By the records' times if both have one, else by Kafka's. Ends when either queue does."""
    ours, theirs = list(islice(first.records, limit)), list(islice(second.records, limit))
    our_times, their_times = first.due(limit), second.due(limit)
    taken: list[Record] = []
    i = j = 0
    while i < len(ours) and j < len(theirs) and i + j < limit:
        our_time, their_time = our_times[i], their_times[j]
        if our_time == inf or their_time == inf:
            our_time, their_time = _stamp(ours[i]), _stamp(theirs[j])
        if our_time <= their_time:
            taken.append(ours[i])
            i += 1
        else:
            taken.append(theirs[j])
            j += 1
    return taken


def _stamp(record: Record) -> int:
    return record.timestamp or 0
