"""A shard's records that are read but not yet applied, and the order to apply them in."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, groupby
from math import inf
from operator import attrgetter
from typing import TypeAlias, TypeVar

from headrace.stream.inputs import Input
from headrace.stream.records import Record

T = TypeVar("T")
TimesOf: TypeAlias = Callable[[Sequence[Record]], Sequence[float | None]]
Order: TypeAlias = list[tuple[int, int]]
"""Runs of records: the index of a queue, and how many came from it in a row."""

# A record is due by the earliest time among this many, so that a wild time holds up nothing.
LOOKAHEAD = 4
# As many records at each end must agree on how much time a burst spans.
BURST_SAMPLE = 8
RECORD_OVERHEAD = 200
OFFSET = attrgetter("offset")


class Queue:
    """One partition's records. Kafka is known to hold more while `read` is short of `end`.

    Records that arrive between two calls of `observe` are a burst if they span over `lead` seconds.
    """

    def __init__(self, input_: Input, position: int, times_of: TimesOf, lead: float = inf) -> None:
        self.input = input_
        self.read = self.end = self._previous_end = self._burst_end = position
        self.records: list[Record] = []
        self.taken: list[Record] = []
        self._times_of, self._lead, self._since = times_of, lead, inf
        self._times: list[float] = []
        self._record_bytes = 0

    @property
    def position(self) -> int:
        """The next offset to apply."""
        return self.records[0].offset if self.records else self.read

    @property
    def lag(self) -> int:
        return max(self.read, self.end) - self.position

    @property
    def size(self) -> int:
        """Roughly the bytes held."""
        return len(self.records) * self._record_bytes

    @property
    def settled(self) -> int:
        """How many records may pass an empty queue, whose own part of a burst may be on its way."""
        if self._burst_end <= self._previous_end:
            return len(self.records)
        return bisect_left(self.records, self._previous_end, key=OFFSET)

    def observe(self, end: int) -> None:
        """Note where the partition ends. A burst that the previous call saw has now settled."""
        self._previous_end, self.end, self._since = self.end, end, inf

    def add(self, records: Sequence[Record]) -> None:
        if records:
            self.records += records
            self.read = records[-1].offset + 1
            payload = sum([len(record.value or b"") for record in records])
            self._record_bytes = RECORD_OVERHEAD + payload // len(records)
        if self._lead < inf and len(records) >= BURST_SAMPLE:
            ends = map(self._times_of, (records[:BURST_SAMPLE], records[-BURST_SAMPLE:]))
            first, last = ([time for time in times if time is not None] for times in ends)
            self._since = min(self._since, max(first, default=inf))
            if min(last, default=-inf) - self._since > self._lead:
                self._burst_end = self.read

    def take(self, count: int) -> list[Record]:
        records = self.records[:count]
        del self.records[:count], self._times[:count]
        self.taken += records
        return records

    def due(self, count: int) -> list[float]:
        """When each of the next records is due, or infinity where no time is known."""
        fresh = self.records[len(self._times) : count + LOOKAHEAD]
        more = [None] * len(fresh) if self.input.role == "commands" else self._times_of(fresh)
        self._times += [inf if time is None else time for time in more]
        times = self._times[: count + LOOKAHEAD] + [inf] * LOOKAHEAD
        later = [times[step:] for step in range(1, LOOKAHEAD)]
        return list(map(min, self._times[:count], *later))


def merge(queues: Sequence[Queue], limit: int) -> tuple[list[Record], Order]:
    """Take up to `limit` records by time.

    Stops at an empty queue that has more to come. Otherwise a backlog of events would outlast the
    wait for labels that are there, unread.
    """
    records: list[Record] = []
    order: Order = []
    while spare := limit - len(records):
        ready = {index: queue for index, queue in enumerate(queues) if queue.records}
        empty = [queue for queue in queues if not queue.records]
        if any(queue.read < queue.end for queue in empty):
            break
        idle = any(queue.input.role != "commands" for queue in empty)
        free = {n: queue.settled if idle else len(queue.records) for n, queue in ready.items()}
        if not ready or not all(free.values()):
            break
        if len(ready) == 1:
            [(index, count)] = free.items()
            order.append((index, min(count, spare)))
            records += queues[index].take(min(count, spare))
        else:
            window = limit // len(ready) + 1
            indexes = _interleave(queues, {n: min(free[n], window) for n in ready})[:spare]
            order += [(index, len(list(run))) for index, run in groupby(indexes)]
            taken = {n: iter(queue.take(indexes.count(n))) for n, queue in ready.items()}
            records += [next(taken[index]) for index in indexes]
    return records, order


def _interleave(queues: Sequence[Queue], counts: dict[int, int]) -> list[int]:
    """Each next record's queue: by the records' times where they have any, else by Kafka's."""
    times, timed, untimed = [], [], []
    for index, count in counts.items():
        # A queue takes part up to where its records gain or lose their times.
        _, alike = next(groupby(queues[index].due(count), inf.__gt__))
        due = list(alike)
        stamped = [(record.timestamp or 0, index) for record in queues[index].records[: len(due)]]
        if due[0] < inf:
            times.append(due)
            timed.append(stamped)
        else:
            untimed.append(stamped)
    runs = [_merged(timed, times), *untimed] if timed else untimed
    merged = _merged(runs, [[stamp for stamp, _ in run] for run in runs]) if untimed else runs[0]
    return [index for _, index in merged]


def _merged(runs: Sequence[Sequence[T]], keys: Iterable[Iterable[float]]) -> list[T]:
    """Take the head with the lowest key until a run ends. That is a sort by running maximum."""
    items = list(chain(*runs))
    highest = list(chain(*(accumulate(each, max) for each in keys)))
    places = sorted(range(len(items)), key=highest.__getitem__)
    last = min((end - 1 for end in accumulate(map(len, runs))), key=highest.__getitem__)
    return [items[place] for place in places[: places.index(last) + 1]]
