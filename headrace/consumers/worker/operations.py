"""What an operator does to a pipeline's state from outside its workers."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial

from headrace.consumers.worker import backlog, commands, offers
from headrace.consumers.worker.consent import consent
from headrace.consumers.worker.generations import Generation, moment
from headrace.consumers.worker.history import History, Offsets
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.recovery import Recovery
from headrace.consumers.worker.relearn import Relearning, Spans
from headrace.consumers.worker.resharding import save_resharded
from headrace.consumers.worker.sharding import Sharding, find
from headrace.consumers.worker.takeover import take_over
from headrace.consumers.worker.topics import Topics, must_have_run
from headrace.stream import reshard, snapshot
from headrace.stream.errors import StateError, UsageError
from headrace.stream.parts import Part
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.tasks.commands import check_command
from headrace.stream.tasks.settings import REMOVED
from headrace.stream.transport.kafka.connection import Connection

log = logging.getLogger(__name__)


class Operations:
    """Reading, commands and relearning work beside running workers. The rest needs none to run."""

    def __init__(self, pipeline: Pipeline, connection: Connection) -> None:
        self.pipeline, self._connection = pipeline, connection
        self._topics = Topics(pipeline)

    def generations(self) -> dict[int, list[Generation]]:
        """The snapshots kept of each shard, newest first."""
        with self._looking() as (look_at, sharding):
            recovery = look_at(numbers := range(sharding.count))
            manifests = {number: recovery.manifest(number) for number in numbers}
        return {n: manifest.generations if manifest else [] for n, manifest in manifests.items()}

    def shards(self, only: int | None = None) -> Iterator[tuple[int, Shard]]:
        """Each shard, or only one, as of its last commit."""
        with self._looking() as (look_at, sharding):
            count = sharding.count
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
        with self._looking() as (_, sharding):
            commands.send(self._connection, sharding, command)
        return sharding.count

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
                # What the pipeline no longer has is not asked for, and stays in that snapshot.
                found.losses[:] = [loss for loss in found.losses if not loss.endswith(REMOVED)]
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
            old, found.shard = found.shard, Shard(self.pipeline, found.partition)
            # These follow from records that will not be read again, and nothing in them is learned.
            found.shard.assembly, found.shard.ownership = old.assembly, old.ownership

        return self._change("reset", change, discard=True)

    def relearn(self, since: float) -> Iterator[tuple[int, int]]:
        """Offer each shard models that have learned only what Kafka stamped since this time.

        Gives each shard's number and count of events. One that has none is offered nothing.
        """
        connection = self._connection
        with (
            self._looking() as (look_at, sharding),
            closing(connection.admin()) as admin,
            closing(RangeReader(connection)) as ranges,
        ):

            def look(number: int) -> tuple[Offsets, Spans]:
                recovery = look_at([number])
                return recovery.positions(number), recovery.spans

            if absent := [t for t in self._topics.theirs if t not in sharding.sizes]:
                raise UsageError(f"there is no topic {absent[0]}, which the pipeline reads")
            history = History(self.pipeline, ranges)
            pipeline = self.pipeline.model_copy(update={"shards": sharding.count})
            for number in range(sharding.count):
                starts = history.starts(admin, admin.spans(sharding.partitions(number)), since)
                aside = Relearning(Shard(pipeline, number), starts, history, sharding)
                live = look_at([number]).recover(number).shard
                # Scores, waiting predictions and parked models all go by the live shard's numbers.
                aside.shard.number_like(live)
                aside.suspend_as_in(live)
                aside.follow(partial(look, number))
                if aside.shard.events:
                    offers.make(connection, admin, sharding, aside.shard, aside.positions)
                ranges.forget(aside.positions)
                yield number, aside.shard.events

    def discard(self) -> int:
        """Accept whatever a worker would refuse to lose."""
        return self._change("discard", lambda *_: None, discard=True)

    def take_in(
        self,
        snapshots: Mapping[int, bytes],
        partitions: int | None = None,
        skip_backlog: bool | None = None,
        discard: bool = False,
    ) -> int:
        """Give every shard the models of the only snapshot, or each shard those of its own.

        Unless `skip_backlog` decides it, a backlog that they may have learned is refused.
        """
        for blob in snapshots.values():
            snapshot.header(blob)

        def change(found: Recovered, recovery: Recovery) -> None:
            if len(snapshots) > 1 and set(snapshots) != set(
                range(count := recovery.sharding.count)
            ):
                raise UsageError(
                    f"the file has {len(snapshots)} shards and the pipeline has {count}; reshard "
                    "it first, or give every shard the models of one with --shard"
                )
            if events := found.shard.view().events:
                found.lose(f"its own models, learned from {events:,} events")
            blob = snapshots.get(found.partition) or next(iter(snapshots.values()))
            if skip_backlog:
                backlog.skip(found, recovery)
            elif skip_backlog is None:
                with closing(RangeReader(self._connection)) as ranges:
                    backlog.check(found, recovery, ranges, snapshot.header(blob).clock)
            found.shard.adopt(recovery.load(blob, found))

        # A new pipeline takes the file's count of shards.
        sized = self.pipeline.model_copy(update={"shards": self.pipeline.shards or len(snapshots)})
        return self._change("import", change, discard, sized, partitions)

    def reshard(self, count: int, discard: bool = False) -> int:
        """Share the state among `count` shards. Returns how many there were."""
        with self._looking() as (_, sharding):
            if sharding.count == count:
                return count
        if (most := sharding.event_partitions) < count:
            raise UsageError(
                f"{count} shards need as many partitions of events, and there are {most}. Add some "
                "with `kafka-topics.sh --alter --partitions`, and let the workers run until every "
                "key has sent an event. Then stop them, and reshard"
            )
        with take_over(self.pipeline, self._connection, "reshard", room=count) as takeover:
            sharding = takeover.recovery.sharding
            old = [takeover.recovery.recover(number) for number in range(sharding.count)]
            lost = reshard.losses([found.shard for found in old], count, most)
            consent([loss for found in old for loss in found.losses] + lost, discard)
            save_resharded(takeover, old, count)
        return len(old)

    @contextmanager
    def _looking(self) -> Iterator[tuple[Callable[[Collection[int]], Recovery], Sharding]]:
        """A way to look at some shards as they are then, and how they share the topics."""
        connection = self._connection
        with closing(connection.admin()) as admin, closing(RangeReader(connection)) as ranges:
            must_have_run(admin, self._topics)
            sharding = find(admin, connection, self._topics)
            look_at = partial(
                Recovery, self.pipeline, admin, ranges, sharding=sharding, owner=False
            )
            yield look_at, sharding

    def _change(
        self,
        cut: str,
        change: Callable[[Recovered, Recovery], None],
        discard: bool,
        new: Pipeline | None = None,
        partitions: int | None = None,
    ) -> int:
        """Change each shard, and commit them all or none. Only a `new` one need not have run."""
        if not new:
            with closing(self._connection.admin()) as admin:
                must_have_run(admin, self._topics)
        with take_over(new or self.pipeline, self._connection, cut, partitions) as takeover:
            recovery, losses = takeover.recovery, []
            for number in range(recovery.sharding.count):
                found = recovery.recover(number)
                before = snapshot.split(found.shard) if found.relearned else None
                change(found, recovery)
                losses += found.losses
                takeover.save(found, recovery.sharding, before)
            consent(losses, discard)
        return recovery.sharding.count
