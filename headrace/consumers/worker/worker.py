"""A worker's life: join the group, take up shards, learn, and start over after any failure."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing, suppress
from threading import Event

from headrace.consumers.host import Host
from headrace.consumers.worker import commands
from headrace.consumers.worker.consent import Consent
from headrace.consumers.worker.fetcher import Fetcher
from headrace.consumers.worker.inputs import Replacements, compacted
from headrace.consumers.worker.live import LiveShard
from headrace.consumers.worker.loop import Loop, Reload
from headrace.consumers.worker.membership import (
    POLL_SECONDS,
    SESSION_TIMEOUT,
    Membership,
    Rebalanced,
)
from headrace.consumers.worker.notices import SplitKeys
from headrace.consumers.worker.outbox import Outlets, serializer
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.recovery import Recovery
from headrace.consumers.worker.reporter import Reporter, asking
from headrace.consumers.worker.sharding import Sharding, check_count, find, patience_spent, prepare
from headrace.consumers.worker.topics import CLIENT_PREFIX, Topics
from headrace.consumers.worker.transaction import fence
from headrace.consumers.worker.uploads import Upload, timeout
from headrace.stream import calls
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.errors import OffsetGone, StartOver, TryAgain
from headrace.stream.transport.kafka.interface import Admin, Assignment

log = logging.getLogger(__name__)

RETRY_SECONDS = 0.5
CHECK_SECONDS = 1.0
CHECK_PATIENCE = 0.25


class Stopped(Exception):
    """The worker was told to stop while it had nothing to save."""


class Worker:
    """Runs the shards that the group gives it.

    `partitions` is for input topics that do not exist yet. `address` is where this worker's
    HTTP server can be reached. A killed worker's shards move after `session_timeout` seconds.
    """

    def __init__(
        self,
        host: Host,
        connection: Connection,
        *,
        partitions: int | None = None,
        discard_state: bool = False,
        address: str | None = None,
        session_timeout: float = SESSION_TIMEOUT,
    ) -> None:
        self._host, self._status, self._connection = host, host.status, connection
        self._partitions, self._consent = partitions, Consent(discard_state)
        self._name, self._session_timeout = CLIENT_PREFIX + (address or ""), session_timeout
        self._topics = Topics(host.pipeline)
        self._reporter, self._sharding = Reporter(), Sharding(self._topics, 0, {})
        self._shards: dict[int, LiveShard] = {}
        self._uploads: defaultdict[int, Upload] = defaultdict(Upload)
        self._compacted: list[str] = []
        self._member: Membership | None = None
        self._spent = 0.0
        self._assignment: Assignment | None = None
        self._checked, self._trouble, self._limits = 0.0, "", Outlets(0, 0)

    def run(self, stop: Event) -> None:
        """Return once `stop` is set. An outage is waited out; any error raised is final."""
        try:
            with suppress(Stopped):
                while not stop.is_set():
                    try:
                        with closing(self._connection.admin()) as admin:
                            self._serve(admin, stop)
                    except (TryAgain, StartOver, OffsetGone) as error:
                        if stop.is_set():
                            log.warning("%s; the next worker will redo what is uncommitted", error)
                            return
                        self._status.not_ready = self._trouble = str(error)
                        self._show(())
                        self._reporter.trouble(error, time.monotonic())
                        stop.wait(RETRY_SECONDS)
        finally:
            self._status.not_ready = "stopped"
            if self._member:
                self._member.close()

    def _serve(self, admin: Admin, stop: Event) -> None:
        self._prepare(admin)
        member = self._member = self._member or Membership(
            self._connection, self._topics, self._name, self._session_timeout
        )
        output = serializer(self._connection, self._host.pipeline.output, self._topics.predictions)
        self._limits = Outlets.of(admin, self._topics, output)
        self._compacted = compacted(admin, self._topics)
        while not stop.is_set():
            self._check(admin)
            if (assignment := member.poll()) is None:
                self._status.not_ready = "waiting for the group to share out the shards"
            elif self._accept(admin, assignment):
                with suppress(Rebalanced):
                    self._work(admin, member, assignment, stop)
                continue
            else:
                self._status.not_ready = None
            stop.wait(POLL_SECONDS)

    def _prepare(self, admin: Admin) -> None:
        topics, status, before = self._topics, self._status, self._sharding
        self._sharding = sharding = prepare(admin, self._connection, topics, self._partitions)
        check_count(sharding)
        if sharding != before:
            self._shards = {}
        if self._member and sharding.sizes[topics.commands] != before.sizes[topics.commands]:
            self._member.close()
            self._member = None
        status.shard_count, status.partition_count = sharding.count, sharding.sizes[topics.events]
        self._checked = time.monotonic()

    def _accept(self, admin: Admin, assignment: Assignment) -> list[int]:
        shards = self._sharding.shards(assignment)
        if assignment is not self._assignment:
            # A worker that restores a shard learns of a reshard from its manifest.
            if not shards and find(admin, self._connection, self._topics) != self._sharding:
                raise StartOver("the pipeline's shards have changed")
            self._assignment = assignment
            self._status.rebalances += 1
            self._shards = {n: live for n, live in self._shards.items() if n in shards}
            self._show(self._shards.keys() & self._status.partitions.keys())
            log.info("shards: %s", ", ".join(map(str, shards)) or "none, so standing by")
        return shards

    def _work(self, admin: Admin, member: Membership, assignment: Assignment, stop: Event) -> None:
        def tick() -> None:
            member.hold(assignment)
            spent = patience_spent(live.shard for live in self._shards.values())
            if abs(spent - self._spent) >= CHECK_PATIENCE:
                self._checked, self._spent = 0.0, spent
            self._check(admin)

        if self._status.not_ready != self._trouble:
            self._status.not_ready = "restoring"
        shards = self._sharding.shards(assignment)
        with ExitStack() as stack:
            writer = fence(self._connection, self._topics, shards, timeout(self._uploads))
            stack.callback(writer.close)
            with calls.during("restore"):
                self._restore(admin, member, assignment, stop)
            owned = [self._shards[number] for number in shards]
            names = {topic: each.name for topic, each in self._topics.inputs.items()}
            reader = stack.enter_context(closing(self._connection.reader(names)))
            fetcher = Fetcher(reader, [each for live in owned for each in live.queues.items()])
            loop = Loop(
                self._host,
                owned,
                admin,
                self._reporter,
                self._notices(owned),
                self._uploads,
                lambda t: t.start(writer, assignment),
            )
            try:
                loop.save(lambda live: bool(live.cut))
                self._show(shards)
                loop.work(fetcher, tick, stop)
            except Reload as reload:
                self._shards = {n: s for n, s in self._shards.items() if n not in reload.numbers}
            except OffsetGone:
                self._shards = {}
                raise
            finally:
                # An abort does not undo what was learned in memory.
                if loop.unsettled:
                    self._status.failed_commits += 1
                    self._shards = {}

    def _notices(self, shards: list[LiveShard]) -> Callable[[int, float], list[str]]:
        since = max(live.resharded for live in shards)
        keys = SplitKeys(self._host.pipeline, self._connection, self._sharding, since)
        topics = Replacements(self._connection, shards, time.monotonic())
        return lambda events, now: (
            self._compacted + topics.problems(now) + keys.problems(events, now)
        )

    def _restore(
        self, admin: Admin, member: Membership, assignment: Assignment, stop: Event
    ) -> None:
        def tick() -> None:
            if stop.is_set():
                raise Stopped
            # A long restore outlives a rebalance, unless that takes a shard away.
            if (now := member.poll()) and not now.partitions >= assignment.partitions:
                raise Rebalanced

        shards, lossy = self._sharding.shards(assignment), []
        with closing(RangeReader(self._connection, tick)) as ranges:
            recovery = Recovery(
                self._host.pipeline, admin, ranges, shards, self._sharding, owner=True
            )
            for number, live in list(self._shards.items()):
                # Someone else may have had the shard in between.
                if (entry := recovery.last_entries[number]) is None or entry.number != live.number:
                    del self._shards[number]
            if recovery.replaced(self._shards):
                self._shards = {}
            self._show(self._shards)
            for number in shards:
                if number not in self._shards:
                    found = recovery.recover(number)
                    if found.losses:
                        lossy.append(found)
                    else:
                        self._keep(found)
        # What looks lost to a worker that has left the group may only have moved on.
        member.hold(assignment)
        self._consent.check(lossy)
        for found in lossy:
            self._keep(found)

    def _keep(self, found: Recovered) -> None:
        # For the other shards, and for a replay: this is the next record that the shard applies.
        for command in found.suspensions:
            commands.send(self._connection, self._sharding, command)
        live = self._shards[found.partition] = LiveShard(found, self._sharding, self._limits)
        live.consented = self._consent.given
        self._status.restores += 1
        self._status.digest_mismatches += found.mismatches
        self._reporter.restored(found)

    def _show(self, shards: Collection[int]) -> None:
        """Let the HTTP server see these shards, and no others."""
        with self._host.turn() as shown:
            shown.clear()
            shown.update({number: self._shards[number].shard for number in shards})
            self._status.partitions = {number: self._shards[number].status() for number in shards}

    def _check(self, admin: Admin) -> None:
        """Notice an outage even with no shard, and a change of partition count."""
        if time.monotonic() - self._checked >= CHECK_SECONDS:
            with asking(self._status):
                sizes = admin.partition_counts(self._topics.inputs)
            for topic, size in self._sharding.sizes.items():
                if sizes.get(topic) != size:
                    raise StartOver(f"the partitions of {topic} have changed")
            self._checked = time.monotonic()
