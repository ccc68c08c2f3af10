"""One atomic step of a worker: outputs, journal entries, snapshots and offsets."""

import threading
import time
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from headrace.consumers.worker.topics import Topics
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Assignment, Message, Partition, Writer

# Unless a snapshot has needed longer. It delays no takeover: see `fence`.
TIMEOUT = 60.0
OVERDUE_SECONDS = 10.0
SLOWEST_RATE = 1e6
FENCES_AT_ONCE = 32


@dataclass
class Transaction:
    """`timestamps` are those of the events that it answers, in epoch milliseconds.

    `saves` has the shards whose snapshots it holds.
    """

    messages: dict[Partition, list[Message]] = field(default_factory=dict)
    offsets: dict[Partition, int] = field(default_factory=dict)
    timestamps: list[int] = field(default_factory=list)
    saves: list[int] = field(default_factory=list)

    def add(self, partition: Partition, messages: list[Message]) -> None:
        if messages:
            self.messages.setdefault(partition, []).extend(messages)

    @property
    def size(self) -> int:
        return sum(len(value or b"") for each in self.messages.values() for _, value in each)

    def overdue(self, seconds: float) -> bool:
        """Whether to give up on it. After a broker's restart, librdkafka can wait for minutes."""
        return seconds > OVERDUE_SECONDS and seconds > OVERDUE_SECONDS + self.size / SLOWEST_RATE

    def commit(self, writer: Writer, assignment: Assignment) -> None:
        for partition, messages in self.messages.items():
            writer.send(partition, messages)
        writer.commit(self.offsets, assignment)

    def start(self, writer: Writer, assignment: Assignment) -> Future[float]:
        """Commit while the caller goes on learning. The result is the time of the commit."""
        outcome: Future[float] = Future()

        def commit() -> None:
            try:
                self.commit(writer, assignment)
                outcome.set_result(time.time())
            except Exception as error:
                outcome.set_exception(error)

        # Not an executor: a commit that hangs in an outage must not hold up the exit.
        threading.Thread(target=commit, name="commit", daemon=True).start()
        return outcome


def fence(
    connection: Connection, topics: Topics, shards: Collection[int], timeout: float = TIMEOUT
) -> Writer:
    """A writer for these shards, once any transaction left open in their name is aborted.

    A writer is named after its lowest shard. So whoever gains that shard ends a dead worker's
    transaction at once, where otherwise every reader would wait for it to time out.
    """

    def writer(shard: int) -> Writer:
        return connection.writer(f"{topics.name}.shard-{shard}", timeout)

    lowest, *others = sorted(shards)
    with ThreadPoolExecutor(FENCES_AT_ONCE) as pool, ExitStack() as failing:
        fenced = pool.map(lambda shard: writer(shard).close(), others)
        kept = failing.enter_context(closing(writer(lowest)))
        list(fenced)
        failing.pop_all()
    return kept
