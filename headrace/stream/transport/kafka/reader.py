"""What both back ends do alike in reading by position."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import suppress

from headrace.stream.records import Record
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import Guard, TryAgain
from headrace.stream.transport.kafka.interface import Partition
from headrace.stream.transport.registry.resolver import UnknownIds

LOOK_AHEAD_SECONDS = 1.0
# A fetch waits its time for this much. A trickle of tiny fetches would cost more than the events.
FETCH_BYTES = 64 * 1024
# About as much as one poll hands over, once unpacked.
POLL_BYTES = 16 << 20


class BaseReader(ABC):
    """Keeps the positions itself. To the client, a paused partition is one that is not assigned."""

    def __init__(self, connection: Connection, guard: Guard) -> None:
        self._resolver = connection.resolver
        self._guard = guard
        self._positions: dict[Partition, int] = {}
        self._active: set[Partition] = set()

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        self.drop(offsets)
        self._positions.update(offsets)
        self.resume(offsets)

    def drop(self, partitions: Collection[Partition]) -> None:
        self.pause(partitions)
        for partition in partitions:
            self._positions.pop(partition, None)

    def pause(self, partitions: Collection[Partition]) -> None:
        if stopping := self._active.intersection(partitions):
            self._active -= stopping
            with self._guard:
                self._stop(stopping)

    def resume(self, partitions: Collection[Partition]) -> None:
        if starting := set(partitions) - self._active:
            self._active |= starting
            with self._guard:
                self._start({each: self._positions[each] for each in starting})

    def poll(self, timeout: float, most: int = sys.maxsize) -> dict[Partition, list[Record]]:
        arrived = self._poll(timeout, most)
        try:
            self._resolver.resolve(arrived)
        except TryAgain as error:
            starts = {each: self.position(each) for each in self._active}
            starts |= {partition: records[0].offset for partition, records in arrived.items()}
            try:
                if isinstance(error, UnknownIds) and self._readable_later(error):
                    return {}
            finally:
                self.seek(starts)
            raise
        return arrived

    def position(self, partition: Partition) -> int:
        return self._positions[partition]

    def _readable_later(self, error: UnknownIds) -> bool:
        """Read on for a moment from where the last try ended. One good record settles it."""
        self.seek({each: end for each, end in error.seen.items() if each in self._active})
        deadline = time.monotonic() + LOOK_AHEAD_SECONDS
        while time.monotonic() < deadline and not self._resolver.has_read(error.topic):
            with suppress(UnknownIds):
                self._resolver.resolve(self._poll(0.1, sys.maxsize))
        return self._resolver.has_read(error.topic)

    def _gone(self, partition: Partition) -> str:
        return (
            f"{partition} has no offset {self._positions.get(partition)}: "
            "its records were deleted before they were read, or the topic was made anew"
        )

    @abstractmethod
    def _poll(self, timeout: float, most: int) -> dict[Partition, list[Record]]: ...

    @abstractmethod
    def _start(self, offsets: Mapping[Partition, int]) -> None: ...

    @abstractmethod
    def _stop(self, partitions: Collection[Partition]) -> None: ...
