"""What a pipeline is called in Kafka, and the topics that it needs."""

import logging
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from headrace.stream.errors import HeadraceError, PipelineError, UsageError, nearest
from headrace.stream.transport.kafka.interface import Admin, Partition, Span

if TYPE_CHECKING:
    from headrace.stream.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

LARGEST_REJECTION = 8_000_000
CLIENT_PREFIX = "headrace-worker@"
# Compaction skips the open segment, which by default grows to a gigabyte.
COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)}


class Topics:
    """`inputs` has each topic that is read, with its input. Those that users write are `theirs`."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self.name = name = pipeline.name
        self.events = pipeline.events_topic
        [self.commands] = pipeline.inputs["commands"].topics
        self.predictions = f"{name}.predictions"
        self.rejected = f"{name}.rejected"
        self.journal = f"{name}.journal"
        self.state = f"{name}.state"
        self.group = f"{name}.workers"
        self.default_count = pipeline.default_partitions
        self.own = {
            self.commands: {"retention.ms": "-1", "retention.bytes": "-1"},
            self.predictions: {},
            self.rejected: {"max.message.bytes": str(LARGEST_REJECTION)},
            self.journal: COMPACTED,
            self.state: COMPACTED,
        }
        read = [(topic, each) for each in pipeline.inputs.values() for topic in each.topics]
        self.inputs = dict(read)
        self.theirs = [topic for topic, each in read if each.role != "commands"]
        if taken := self.own.keys() & self.theirs:
            raise PipelineError(
                f"{taken.pop()} cannot be an input: the pipeline {name!r} writes to it; "
                "rename the pipeline or the topic"
            )

    def partitions(self, shards: Iterable[int]) -> list[Partition]:
        """What these shards read. Nothing else in the worker knows which partitions those are."""
        return [Partition(topic, shard) for shard in shards for topic in self.inputs]

    def logs(self, shard: int) -> tuple[Partition, Partition]:
        """The shard's snapshots, and its journal."""
        return Partition(self.state, shard), Partition(self.journal, shard)


def spans_of(admin: Admin, partitions: Collection[Partition]) -> dict[Partition, Span]:
    """Those that do not exist are left out."""
    counts = admin.partition_counts({where.topic for where in partitions})
    return admin.spans([where for where in partitions if where.number < counts.get(where.topic, 0)])


def addresses(admin: Admin, pipeline: "Pipeline") -> set[str]:
    """Where the pipeline's running workers serve HTTP."""
    ids = admin.peers(Topics(pipeline).group)
    return {id.removeprefix(CLIENT_PREFIX) for id in ids if id.startswith(CLIENT_PREFIX)} - {""}


def shard_count(admin: Admin, topics: Topics) -> int:
    """How many shards a pipeline has that has run before."""
    counts = admin.partition_counts([topics.events, *topics.own])
    if missing := [topic for topic in (topics.state, *topics.own) if topic not in counts]:
        raise HeadraceError(
            f"there is no topic {missing[0]}: has `headrace run` ever run the pipeline "
            f"{topics.name!r} on this cluster?"
        )
    return min(counts.values())


def ensure(admin: Admin, topics: Topics, partitions: int | None = None) -> int:
    """Create the topics that are missing. Returns the events topic's partition count."""
    theirs = topics.theirs
    counts = admin.partition_counts([*theirs, *topics.own])
    found = [counts[topic] for topic in (*theirs, topics.journal) if topic in counts]
    count = found[0] if found else partitions or topics.default_count
    for topic in theirs:
        if topic not in counts:
            hint = nearest(topic, set(admin.topics()) - {*theirs, *topics.own})
            log.warning("there is no topic %s, so it is being created, empty%s", topic, hint)
            counts[topic] = admin.create(topic, count)
    count = counts[topics.events]
    if partitions and partitions != count:
        log.warning("%s has %d partitions, so --partitions is ignored", topics.events, count)
    if unlike := [topic for topic in theirs if counts[topic] != count]:
        raise UsageError(
            f"{topics.events} has {count} partitions and {unlike[0]} has {counts[unlike[0]]}; a "
            "label must land on its event's partition, so raise the smaller count with "
            "`kafka-topics.sh --alter --partitions`"
        )
    for topic, configs in topics.own.items():
        if topic not in counts:
            admin.create(topic, count, configs)
        elif configs is COMPACTED:
            _must_be_compacted(admin, topic)
    return count


def _must_be_compacted(admin: Admin, topic: str) -> None:
    policy = admin.configs(topic).get("cleanup.policy", "compact")
    if policy != "compact":
        raise HeadraceError(
            f"{topic} has cleanup.policy={policy}, so Kafka would delete learned state; run "
            f"`kafka-configs.sh --alter --topic {topic} --add-config cleanup.policy=compact`"
        )
