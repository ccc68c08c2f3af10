"""All that headrace asks of a Kafka client. `Connection` makes these; each back end has them all.

Every call returns or raises a `KafkaError` in bounded time. `close` never raises.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from headrace.stream.records import Record

Message: TypeAlias = tuple[bytes | None, bytes | None]
"""A key and a value."""


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.number}"


class Span(NamedTuple):
    """A partition's first offset, where its first open transaction starts, and its next offset."""

    first: int
    stable: int
    end: int


class Assignment(NamedTuple):
    """The outcome of one completed rebalance. `fence` is what lets the broker refuse a zombie."""

    partitions: frozenset[Partition]
    fence: Any


class Admin(Protocol):
    """Topics and groups. Thread-safe."""

    def topics(self) -> list[str]:
        """Every name that the user may see."""

    def configs(self, topic: str) -> dict[str, str]:
        """The settings in force, or none if the user may not read them."""

    def partition_counts(self, topics: Collection[str]) -> dict[str, int]:
        """Topics that do not exist are left out."""

    def create(self, topic: str, partitions: int, configs: Mapping[str, str] = ...) -> int:
        """Make the topic unless it exists. Returns its partition count once it can be used.

        A setting in `creation.DISPENSABLE` that the cluster refuses is left out, with a warning.
        """

    def weaknesses(self, topics: Collection[str]) -> dict[str, str]:
        """Those that are less durable than a new topic would be, each with how, and the cure."""

    def must_fence(self) -> None:
        """Raise `GiveUp` if the broker would ignore an `Assignment`'s fence."""

    def grow(self, topic: str, partitions: int) -> None:
        """Raise the topic's partition count."""

    def spans(self, partitions: Collection[Partition]) -> dict[Partition, Span]: ...

    def offsets_at(self, partitions: Collection[Partition], when: float) -> dict[Partition, int]:
        """The first offset stamped at or after these epoch seconds, or else the stable end."""

    def committed(self, group: str, partitions: Collection[Partition]) -> dict[Partition, int]:
        """The next offset that the group reads, where it has one. Waits for open transactions."""

    def peers(self, group: str) -> list[str]:
        """The client id of each member."""

    def close(self) -> None: ...


class Member(Protocol):
    """A seat in a consumer group. It reads nothing, so a rebalance never moves a `Reader`.

    The range assignor gives one member partition N of every topic, if their counts are equal.
    """

    def poll(self) -> Assignment | None:
        """The current assignment: a new object after each rebalance, and None during one.

        Does not wait. The member rejoins only in this call, so unless it was evicted, a commit
        made just before is still in time. Five minutes without a call lose the seat.
        """

    def close(self) -> None:
        """Leave the group at once."""


class Reader(Protocol):
    """Reads committed records by position, in no group."""

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        """Read these partitions from these offsets, unpaused. Others go on as they were."""

    def drop(self, partitions: Collection[Partition]) -> None: ...

    def pause(self, partitions: Collection[Partition]) -> None:
        """Costs what was fetched ahead, so pause for long stretches, not for each poll."""

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def poll(self, timeout: float, most: int = ...) -> dict[Partition, list[Record]]:
        """What has arrived, up to `most` records and some tens of megabytes. Waits if nothing has.

        A key or a value that starts with a schema's id is a `Framed`. If the schemas cannot be
        had, this raises `TryAgain`, and the same records come again.
        """

    def position(self, partition: Partition) -> int:
        """The next offset. At the end it has passed transaction markers and aborted records."""

    def close(self) -> None: ...


class Writer(Protocol):
    """Writes in transactions. Any failure is `StartOver` or `GiveUp`, and so is each later call."""

    def send(self, partition: Partition, messages: Sequence[Message]) -> None:
        """Add to the open transaction, or open one."""

    def commit(self, offsets: Mapping[Partition, int], assignment: Assignment) -> None:
        """Commit the messages and offsets, unless the group has moved on from `assignment`.

        The broker checks that as it takes the offsets, which it gets after every message has been
        acknowledged. Without offsets, nothing is fenced.
        """

    def close(self) -> None:
        """Abort the open transaction, if that can be done quickly."""


class Producer(Protocol):
    """Writes without transactions, in order and without duplicates. Thread-safe.

    After a failure every call fails, so that no thread takes another's loss for a success.
    """

    def send(
        self,
        topic: str,
        key: bytes | None,
        value: bytes | None,
        partition: int | None = None,
        timestamp: int | None = None,
    ) -> None:
        """Queue a record, by default for its key's murmur2 partition. Waits if much is queued.

        A `Framed` key or value has its schema registered for the topic, and gets that id.
        """

    def flush(self) -> None:
        """Return once every replica in sync has all that was queued, or raise."""

    def close(self) -> None:
        """Drop what is still queued."""
