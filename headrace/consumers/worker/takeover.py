"""Owning every shard of a stopped pipeline, to change them all or none."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.membership import POLL_SECONDS, SESSION_TIMEOUT, Membership
from headrace.consumers.worker.outbox import Outlets
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.recovery import Recovery
from headrace.consumers.worker.sharding import Sharding, prepare, with_count
from headrace.consumers.worker.topics import Topics
from headrace.consumers.worker.transaction import Transaction, fence
from headrace.stream import snapshot
from headrace.stream.errors import HeadraceError, StateError
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver, TryAgain
from headrace.stream.transport.kafka.interface import Admin, Assignment

log = logging.getLogger(__name__)

# A killed worker stays in the group for its session timeout.
LEAVE_SECONDS = SESSION_TIMEOUT + 3
JOIN_SECONDS = 30.0
CHANGE_SECONDS = 300.0


class Takeover:
    """Snapshots that are saved here are committed together."""

    def __init__(self, admin: Admin, recovery: Recovery, cut: str) -> None:
        self.recovery, self.transaction = recovery, Transaction()
        self._admin, self._cut = admin, cut

    def save(
        self, found: Recovered, sharding: Sharding, before: snapshot.Split | None = None
    ) -> None:
        """The state `before` the change is saved first, so that it can be undone exactly."""
        live = LiveShard(found, sharding, Outlets(0, 0))
        if before:
            live.seal_with(self.transaction, before, self._admin.spans(live.logs))
        live.cut = self._cut
        live.seal_with(self.transaction, snapshot.split(found.shard), self._admin.spans(live.logs))


@contextmanager
def take_over(
    pipeline: Pipeline,
    connection: Connection,
    cut: str,
    partitions: int | None = None,
    room: int = 0,
) -> Iterator[Takeover]:
    """Commits if the block ends well. The topics get `room` for at least so many shards."""
    topics = Topics(pipeline)
    with ExitStack() as stack:
        admin = stack.enter_context(closing(connection.admin()))
        _wait_until_alone(admin, topics)
        count = prepare(admin, connection, topics, partitions).count
        shards = range(max(count, room))
        sharding = Sharding(topics, count, with_count(admin, topics, len(shards)).sizes)
        member = Membership(connection, topics, "headrace-state", SESSION_TIMEOUT)
        stack.callback(member.close)
        assignment = _take_all(member, sharding)
        writer = stack.enter_context(closing(fence(connection, topics, shards, CHANGE_SECONDS)))
        ranges = stack.enter_context(closing(RangeReader(connection, member.poll)))
        recovery = Recovery(pipeline, admin, ranges, shards, sharding, owner=True)
        yield (takeover := Takeover(admin, recovery, cut))
        try:
            takeover.transaction.commit(writer, assignment)
        except StartOver as error:
            raise StateError(
                f"the {cut} was not confirmed ({error}); it happened for every shard or for "
                "none, and `headrace state list` shows which"
            ) from error


def _wait_until_alone(admin: Admin, topics: Topics) -> None:
    deadline = time.monotonic() + LEAVE_SECONDS
    if admin.peers(topics.group):
        log.info("waiting up to %g s for the pipeline's workers to stop", LEAVE_SECONDS)
    while peers := admin.peers(topics.group):
        if time.monotonic() > deadline:
            raise _busy(topics, len(peers))
        time.sleep(0.2)


def _take_all(member: Membership, sharding: Sharding) -> Assignment:
    deadline = time.monotonic() + JOIN_SECONDS
    while (assignment := member.poll()) is None:
        if time.monotonic() > deadline:
            raise TryAgain(f"could not join the group {sharding.topics.group}; nothing changed")
        time.sleep(POLL_SECONDS)
    if len(sharding.shards(assignment)) < sharding.count:
        raise _busy(sharding.topics, 1)
    return assignment


def _busy(topics: Topics, workers: int) -> HeadraceError:
    return HeadraceError(
        f"{topics.name} has workers running ({workers}), so nothing changed; stop "
        "them, run this again, and start them: events wait in Kafka meanwhile"
    )
