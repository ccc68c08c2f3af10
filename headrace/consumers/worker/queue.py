"""One partition's records that a shard has read but not yet applied."""

from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Sequence
from math import inf
from operator import attrgetter
from typing import TypeAlias

from headrace.stream.inputs import Input
from headrace.stream.records import Record

TimesOf: TypeAlias = Callable[[Sequence[Record]], Sequence[float | None]]

# A record is due no later than the median of itself and so many on each side. So a time far ahead
# holds up nothing, one far behind hurries nothing, and times that are in order stay as they are.
NEIGHBOURS = 16
TIMES_AT_ONCE = 64
# As many records at each end must agree on how much time a burst spans.
BURST_SAMPLE = 8
RECORD_OVERHEAD = 200
OFFSET = attrgetter("offset")


class Queue:
    """Kafka is known to hold more while `read` is short of `end`.

    Records that arrive between two calls of `observe` are a burst if they span over `lead` seconds.
    A record is ripe once it has been in hand for `grace` seconds.
    """

    def __init__(
        self, input_: Input, position: int, times_of: TimesOf, lead: float = inf, grace: float = 0
    ) -> None:
        self.input = input_
        self.read = self.end = self._previous_end = self._burst_end = self._ripe_end = position
        self.records: list[Record] = []
        self.taken: list[Record] = []
        self._times_of, self._lead, self._grace, self._since = times_of, lead, grace, inf
        self._times: list[float] = []
        self._arrivals: deque[tuple[float, int]] = deque()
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
        return len(self.records) * (self._record_bytes + RECORD_OVERHEAD)

    @property
    def taken_size(self) -> int:
        """Roughly the bytes of the keys and values in `taken`."""
        return len(self.taken) * self._record_bytes

    @property
    def awaits(self) -> bool:
        """Whether Kafka holds records that are needed to know when the next one is due."""
        return self.read < self.end and len(self.records) <= NEIGHBOURS

    @property
    def settled(self) -> int:
        """How many records may pass an empty queue, whose own part of a burst may be on its way."""
        if self._burst_end <= self._previous_end:
            return len(self.records)
        return bisect_left(self.records, self._previous_end, key=OFFSET)

    @property
    def ripe(self) -> int:
        """How many records have waited for those that were written with them to other queues."""
        if not self._grace:
            return len(self.records)
        return bisect_left(self.records, max(self._ripe_end, self._previous_end), key=OFFSET)

    def observe(self, end: int) -> None:
        """Note where the partition ends. What the previous call saw is now settled and ripe."""
        self._previous_end, self.end, self._since = self.end, end, inf
        while self._arrivals and self._arrivals[0][1] <= self._previous_end:
            self._arrivals.popleft()

    def ripen(self, now: float) -> None:
        """The client has handed over all that it has fetched, of every partition."""
        while self._arrivals and self._arrivals[0][0] + self._grace <= now:
            self._ripe_end = self._arrivals.popleft()[1]

    def add(self, records: Sequence[Record], now: float = 0.0) -> None:
        if records:
            self.records += records
            self.read = records[-1].offset + 1
            self._arrivals.append((now, self.read))
            payload = sum([len(each.value or b"") + len(each.key or b"") for each in records])
            total = (len(self.records) - len(records)) * self._record_bytes + payload
            self._record_bytes = total // len(self.records)
        if self._lead < inf and len(records) >= BURST_SAMPLE:
            ends = map(self._times_of, (records[:BURST_SAMPLE], records[-BURST_SAMPLE:]))
            first, last = ([time for time in times if time is not None] for times in ends)
            self._since = min(self._since, max(first, default=inf))
            if min(last, default=-inf) - self._since > self._lead:
                self._burst_end = self.read

    def take(self, count: int) -> list[Record]:
        records = self.records[:count]
        known = len(self._times) >= NEIGHBOURS + len(records)
        del self.records[:count], self._times[: len(records) if known else None]
        self.taken += records
        return records

    def due(self, place: int) -> float:
        """When the record at this place is due, or infinity if no time is known."""
        times, at = self._times, NEIGHBOURS + place
        if len(times) <= at + NEIGHBOURS:
            self._read_times(place + NEIGHBOURS + TIMES_AT_ONCE)
        side = min(NEIGHBOURS, len(times) - 1 - at)
        return min(times[at], sorted(times[at - side : at + side + 1])[side])

    def _read_times(self, count: int) -> None:
        """`_times` has those of the last records taken, or stand-ins, and then those in hand."""
        if fresh := self.records[max(len(self._times) - NEIGHBOURS, 0) : count]:
            read = [None] * len(fresh) if self.input.role == "commands" else self._times_of(fresh)
            times = [inf if time is None else time for time in read]
            self._times += times if self._times else [min(times[:NEIGHBOURS])] * NEIGHBOURS + times
