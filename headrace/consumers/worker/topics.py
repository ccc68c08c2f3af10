"""What a pipeline is called in Kafka, and the topics that it needs."""

import logging
from collections.abc import Collection
from functools import cache
from typing import TYPE_CHECKING

from headrace.stream.errors import HeadraceError, PipelineError, nearest
from headrace.stream.transport.kafka.interface import Admin, Partition, Span

if TYPE_CHECKING:
    from headrace.stream.pipeline.pipeline import Pipeline

log = logging.getLogger(__name__)

LARGEST_REJECTION = 8_000_000
CLIENT_PREFIX = "headrace-worker@"
# Compaction skips the open segment, which by default grows to a gigabyte.
COMPACTED = {"cleanup.policy": "compact", "segment.bytes": str(64 * 2**20)}


class Topics:
    """`inputs` has each topic that is read, with its input. Those that users write are `theirs`.

    Sources come first, so that an event sees a source's record of its own time.
    """

    def __init__(self, pipeline: "Pipeline") -> None:
        self.name = name = pipeline.name
        self.events = pipeline.events_topic
        [self.commands] = pipeline.inputs["commands"].topics
        self.predictions = pipeline.output.topic or f"{name}.predictions"
        self.rejected = f"{name}.rejected"
        self.alerts = f"{name}.alerts"
        self.journal = f"{name}.journal"
        self.state = f"{name}.state"
        self.group = f"{name}.workers"
        self.shards, self.default_partitions = pipeline.shards, pipeline.default_partitions
        self.own = {
            self.commands: {"retention.ms": "-1", "retention.bytes": "-1"},
            self.predictions: {},
            self.rejected: {"max.message.bytes": str(LARGEST_REJECTION)},
            self.journal: COMPACTED,
            self.state: COMPACTED,
        }
        if pipeline.anomalies:
            self.own[self.alerts] = {}
        read = [(topic, each) for each in pipeline.inputs.values() for topic in each.topics]
        read.sort(key=lambda each: each[1].role != "source")
        self.inputs = dict(read)
        self.theirs = [topic for topic, each in read if each.role != "commands"]
        self.of_events = [topic for topic, each in read if each.role == "events"]
        among_events = pipeline.labels and not pipeline.labels_topic
        self.for_every_shard = {t for t in self.theirs if among_events or t not in self.of_events}
        if len(self.own) < 5 + bool(pipeline.anomalies):
            raise PipelineError(f"output.topic cannot be {self.predictions}, which has another use")
        if taken := self.own.keys() & self.theirs:
            raise PipelineError(
                f"{taken.pop()} cannot be an input: the pipeline {name!r} writes to it; "
                "rename the pipeline or the topic"
            )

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


def must_have_run(admin: Admin, topics: Topics) -> None:
    counts = admin.partition_counts(topics.own)
    # The topic of alerts comes with the first run that has an anomaly task.
    needed = [topic for topic in (topics.state, *topics.own) if topic != topics.alerts]
    if missing := [topic for topic in needed if topic not in counts]:
        raise HeadraceError(
            f"there is no topic {missing[0]}: has `headrace run` ever run the pipeline "
            f"{topics.name!r} on this cluster?"
        )


def ensure(admin: Admin, topics: Topics, partitions: int | None = None) -> None:
    """Create the topics that are missing. `partitions` is for those that users write."""
    admin.must_fence()
    theirs = topics.theirs
    counts = admin.partition_counts([*theirs, *topics.own])
    if partitions and (found := counts.get(topics.events, partitions)) != partitions:
        log.warning("%s has %d partitions, so --partitions is ignored", topics.events, found)
    for topic in theirs:
        if topic not in counts:
            hint = nearest(topic, set(admin.topics()) - {*theirs, *topics.own})
            log.warning("there is no topic %s, so it is being created, empty%s", topic, hint)
            admin.create(topic, partitions or topics.default_partitions)
    for topic, configs in topics.own.items():
        if topic not in counts:
            admin.create(topic, topics.shards or 1, configs)
        elif configs is COMPACTED:
            _must_be_compacted(admin, topic)
    for topic, weakness in admin.weaknesses([*theirs, *topics.own]).items():
        _warn_once(f"the loss of a broker could lose records of {topic}, which has {weakness}")


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def _must_be_compacted(admin: Admin, topic: str) -> None:
    policy = admin.configs(topic).get("cleanup.policy", "compact")
    if policy != "compact":
        raise HeadraceError(
            f"{topic} has cleanup.policy={policy}, so Kafka would delete learned state; run "
            f"`kafka-configs.sh --alter --topic {topic} --add-config cleanup.policy=compact`"
        )
