"""How many shards a pipeline has, and what each of them reads."""

from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from headrace.consumers.worker import store
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.topics import Topics, ensure
from headrace.stream.errors import UsageError
from headrace.stream.labels import unclaimed
from headrace.stream.labels.outcomes import ELSEWHERE
from headrace.stream.ownership import shard_of
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Admin, Assignment, Partition


@dataclass(frozen=True)
class Sharding:
    """`sizes` has the partition count of each topic that is read."""

    topics: Topics = field(compare=False)
    count: int
    sizes: Mapping[str, int]

    @property
    def event_partitions(self) -> int:
        """The most shards that can all have events."""
        return max(self.sizes[topic] for topic in self.topics.of_events)

    def partitions(self, shard: int) -> list[Partition]:
        """Its share of the events, and all that may hold a label or a source's record.

        Records of equal time are applied in this order.
        """
        theirs = [
            Partition(topic, number)
            for topic in self.topics.theirs
            for number in range(self.sizes.get(topic, 0))
            if topic in self.topics.for_every_shard or shard_of(number, self.count) == shard
        ]
        return [*theirs, Partition(self.topics.commands, shard)]

    def owns(self, shard: int, where: Partition) -> bool:
        return shard_of(where.number, self.count) == shard

    def shards(self, assignment: Assignment) -> list[int]:
        """The group shares out the commands' partitions, of which a reshard may leave some over.

        Each shard goes with the first of the range that one of `count` members would be given.
        """
        given = {each.number for each in assignment.partitions}
        each, extra = divmod(self.sizes[self.topics.commands], self.count)
        return [shard for shard in range(self.count) if shard * each + min(shard, extra) in given]

    def problems(self) -> list[str]:
        most = self.event_partitions
        return [
            f"there are {self.count} shards and only {most} partitions of events, so some have "
            f"nothing to do; add partitions, or run `headrace state reshard --shards {most}`"
        ] * (self.count > most)


def find(admin: Admin, connection: Connection, topics: Topics) -> Sharding:
    """The count that the pipeline's state has; if it has none, what its file asks for, or one."""
    sizes = admin.partition_counts([*topics.inputs, topics.state, topics.journal])
    logs = (topics.state, topics.journal)
    spans = admin.spans([Partition(log, n) for log in logs for n in range(sizes.pop(log, 0))])
    with closing(RangeReader(connection)) as ranges:
        for where in sorted(where for where in spans if where.topic == topics.state):
            span = spans[where]._replace(end=spans[where].stable)
            if manifest := store.newest_manifest(ranges, where, span):
                return Sharding(topics, manifest.shards, sizes)
    # A journal without a snapshot tells of shards whose state is gone.
    used = [where.number + 1 for where, span in spans.items() if span.stable]
    return Sharding(topics, topics.shards or max(used, default=1), sizes)


def prepare(
    admin: Admin, connection: Connection, topics: Topics, partitions: int | None = None
) -> Sharding:
    """Make the topics, and give the pipeline's own a partition for every shard."""
    ensure(admin, topics, partitions)
    return with_count(admin, topics, find(admin, connection, topics).count)


def with_count(admin: Admin, topics: Topics, count: int) -> Sharding:
    for topic, size in admin.partition_counts(topics.own).items():
        if size < count:
            admin.grow(topic, count)
    return Sharding(topics, count, admin.partition_counts(topics.inputs))


def patience_spent(shards: Iterable[Shard]) -> float:
    """Rises by 1 in the time that a label and its event wait for each other.

    They are lost if so much is committed while one of them lies in a partition that is not known.
    """
    return sum(
        each.watermark.elapsed / each.watermark.wait
        + each.outcomes.counts[ELSEWHERE] / unclaimed.LIMIT
        for each in (shard.pending for shard in shards)
    )


def check_count(sharding: Sharding) -> None:
    if (wanted := sharding.topics.shards) not in (None, sharding.count):
        raise UsageError(
            f"the pipeline asks for {wanted} shards, and its state has {sharding.count}. To change "
            f"that, stop the workers and run `headrace state reshard --shards {wanted}`"
        )
