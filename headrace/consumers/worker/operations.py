"""What an operator does to a pipeline's state from outside its workers."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import msgspec

from headrace.consumers.worker.consent import consent, prepare
from headrace.consumers.worker.generations import Generation, moment
from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.membership import POLL_SECONDS, SESSION_TIMEOUT, Membership
from headrace.consumers.worker.outbox import SizeLimits
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovery import Recovered, Recovery
from headrace.consumers.worker.topics import Topics, shard_count
from headrace.consumers.worker.transaction import Transaction, fence
from headrace.stream import snapshot
from headrace.stream.errors import HeadraceError, StateError, UsageError
from headrace.stream.parts import Part
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.tasks.commands import check_command
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import StartOver, TryAgain
from headrace.stream.transport.kafka.interface import Admin, Assignment

log = logging.getLogger(__name__)

# A killed worker stays in the group for its session timeout.
LEAVE_SECONDS = SESSION_TIMEOUT + 3
JOIN_SECONDS = 30.0
CHANGE_SECONDS = 300.0


class Operations:
    """Reading and commands work beside running workers. Replacing state needs them stopped."""

    def __init__(self, pipeline: Pipeline, connection: Connection) -> None:
        self.pipeline, self._connection = pipeline, connection
        self._topics = Topics(pipeline)

    def generations(self) -> dict[int, list[Generation]]:
        """The snapshots kept of each shard, newest first."""
        with self._looking() as (look_at, count):
            recovery = look_at(range(count))
            manifests = {number: recovery.manifest(number) for number in range(count)}
        return {n: manifest.generations if manifest else [] for n, manifest in manifests.items()}

    def shards(self, choose: Callable[[int], int] | None = None) -> Iterator[tuple[int, Shard]]:
        """Each shard as of its last commit, or the one that `choose` picks, given their count."""
        with self._looking() as (look_at, count):
            only = choose(count) if choose else None
            if only is not None and only >= count:
                raise UsageError(f"there is no shard {only}; the shards are 0 to {count - 1}")
            for number in range(count) if only is None else [only]:
                # One by one: a running worker drops old snapshots while the others are read.
                found = look_at([number]).recover(number)
                if not found.generations and not found.number:
                    raise StateError(f"shard {number} has no state yet: no worker has run it")
                for loss in found.losses:
                    log.warning("left out of this reading: %s", loss)
                yield number, found.shard

    def order(self, command: Command) -> int:
        """Put the command in every shard's records. Returns how many shards there are."""
        check_command(self.pipeline, command)
        with self._looking() as (_, count), closing(self._connection.producer()) as producer:
            for number in range(count):
                producer.send(self._topics.commands, None, msgspec.json.encode(command), number)
            producer.flush()
        return count

    def rollback(self, to: float, discard: bool = False) -> dict[int, Generation]:
        """Give each shard the models of its last snapshot at or before this time."""
        chosen = {}

        def change(found: Recovered, recovery: Recovery) -> None:
            number = found.partition
            older = [each for each in found.generations if each.time <= to]
            if not older:
                raise StateError(
                    f"shard {number} has no snapshot from {moment(to)} or before; see `headrace "
                    "state list`, or start again with `headrace state reset`"
                )
            chosen[number] = older[0]
            try:
                blob = recovery.read(number, older[0])
                # What waits for labels stays as it is, so the older rows of that need not be read.
                parts = [Part() for _ in snapshot.header(blob).parts]
                found.shard.adopt(recovery.load(blob, found, parts))
            except StateError as error:
                raise StateError(
                    f"shard {number}'s snapshot of {moment(older[0].time)} cannot be used: "
                    f"{error}; choose another time"
                ) from error

        self._change("rollback", change, discard)
        return chosen

    def reset(self) -> int:
        """Start every shard cold from where it stands in its inputs."""

        def change(found: Recovered, recovery: Recovery) -> None:
            found.shard = Shard(self.pipeline, found.partition)

        return self._change("reset", change, discard=True)

    def take_in(
        self,
        snapshots: Mapping[int, bytes],
        partitions: int | None = None,
        skip_backlog: bool = False,
        discard: bool = False,
    ) -> int:
        """Give every shard the models of the only snapshot, or each shard those of its own."""
        for blob in snapshots.values():
            snapshot.header(blob)

        def change(found: Recovered, recovery: Recovery) -> None:
            if len(snapshots) > 1 and set(snapshots) != set(range(recovery.count)):
                raise UsageError(
                    f"the file has {len(snapshots)} shards and {self._topics.events} has "
                    f"{recovery.count} partitions; give every partition one shard's models with "
                    "--shard"
                )
            if events := found.shard.view().events:
                found.lose(f"its own models, learned from {events:,} events")
            blob = snapshots.get(found.partition) or next(iter(snapshots.values()))
            found.shard.adopt(recovery.load(blob, found))
            if skip_backlog:
                for where in self._topics.partitions([found.partition]):
                    if where.topic in self._topics.theirs:
                        found.positions[where] = recovery.spans[where].stable

        return self._change("import", change, discard, create=True, partitions=partitions)

    @contextmanager
    def _looking(self) -> Iterator[tuple[Callable[[Collection[int]], Recovery], int]]:
        """A way to look at some shards as they are then, and how many there are."""
        connection = self._connection
        with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
            count = shard_count(admin, self._topics)
            yield partial(Recovery, self.pipeline, admin, ranges, count=count, owner=False), count

    def _change(
        self,
        cut: str,
        change: Callable[[Recovered, Recovery], None],
        discard: bool,
        create: bool = False,
        partitions: int | None = None,
    ) -> int:
        """Own every shard, change each, and commit them all or none."""
        topics, connection = self._topics, self._connection
        with ExitStack() as stack:
            admin = stack.enter_context(closing(connection.admin()))
            if not create:
                shard_count(admin, topics)
            self._wait_until_alone(admin)
            count = prepare(admin, topics, partitions, discard)
            member = Membership(connection, topics, count, "headrace-state", SESSION_TIMEOUT)
            stack.callback(member.close)
            assignment = self._take_all(member)
            writer = fence(connection, topics, range(count), CHANGE_SECONDS)
            stack.callback(writer.close)
            ranges = stack.enter_context(closing(RangeReader(connection, member.poll)))
            recovery = Recovery(self.pipeline, admin, ranges, range(count), count, owner=True)
            transaction, losses = Transaction(), []
            for number in range(count):
                found = recovery.recover(number)
                # The state as it stands is saved first, so that the change can be undone exactly.
                before = snapshot.split(found.shard) if found.relearned else None
                change(found, recovery)
                losses += found.losses
                live = LiveShard(found, topics, count, SizeLimits(0, 0))
                if before:
                    live.seal_with(transaction, before, admin.spans(live.logs))
                live.cut = cut
                live.seal_with(transaction, snapshot.split(found.shard), admin.spans(live.logs))
            consent(losses, discard)
            try:
                transaction.commit(writer, assignment)
            except StartOver as error:
                raise StateError(
                    f"the {cut} was not confirmed ({error}); it happened for every shard or for "
                    "none, and `headrace state list` shows which"
                ) from error
        return count

    def _wait_until_alone(self, admin: Admin) -> None:
        deadline = time.monotonic() + LEAVE_SECONDS
        if admin.peers(self._topics.group):
            log.info("waiting up to %g s for the pipeline's workers to stop", LEAVE_SECONDS)
        while peers := admin.peers(self._topics.group):
            if time.monotonic() > deadline:
                raise self._busy(len(peers))
            time.sleep(0.2)

    def _take_all(self, member: Membership) -> Assignment:
        deadline = time.monotonic() + JOIN_SECONDS
        while (assignment := member.poll()) is None:
            if time.monotonic() > deadline:
                raise TryAgain(f"could not join the group {self._topics.group}; nothing changed")
            time.sleep(POLL_SECONDS)
        if len(member.shards(assignment)) < member.count:
            raise self._busy(1)
        return assignment

    def _busy(self, workers: int) -> HeadraceError:
        return HeadraceError(
            f"{self.pipeline.name} has workers running ({workers}), so nothing changed; stop "
            "them, run this again, and start them: events wait in Kafka meanwhile"
        )
