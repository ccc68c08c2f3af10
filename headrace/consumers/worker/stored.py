"""What Kafka holds of some shards at one moment: their logs, and how far their inputs go."""

from collections.abc import Collection

from headrace.consumers.worker import commands, journal, store
from headrace.consumers.worker.generations import Generation
from headrace.consumers.worker.journal import Entry
from headrace.consumers.worker.last_records import LastRecord, replaced
from headrace.consumers.worker.ranges import RangeReader
from headrace.consumers.worker.sharding import Sharding
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command
from headrace.stream.transport.kafka.interface import Admin, Partition


class Stored:
    """Reads no further than the topics went when this was made.

    An `owner` waits out open transactions, and has the group's offsets in `committed`. An onlooker
    does neither.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        admin: Admin,
        ranges: RangeReader,
        shards: Collection[int],
        sharding: Sharding,
        owner: bool,
    ) -> None:
        self.pipeline = pipeline.model_copy(update={"shards": sharding.count})
        self.admin, self.ranges = admin, ranges
        self.sharding, self.topics = sharding, sharding.topics
        # The group's offsets, then the logs, then the inputs: each is past all that the last names.
        inputs = {where for shard in shards for where in sharding.partitions(shard)}
        self.committed = admin.committed(self.topics.group, inputs) if owner else {}
        logs = admin.spans([log for shard in shards for log in self.topics.logs(shard)])
        # A former owner flushed its records before it asked to commit, so whatever it may still
        # commit lies before `end`. An open transaction can hide later commits from `stable`.
        if not owner:
            logs = {where: span._replace(end=span.stable) for where, span in logs.items()}
        ranges.read_tails(logs)
        self.spans = logs | admin.spans(inputs)
        self.last_entries = {shard: self._last_entry(shard) for shard in shards}

    def manifest(self, shard: int) -> store.Manifest | None:
        state = Partition(self.topics.state, shard)
        return store.newest_manifest(self.ranges, state, self.spans[state])

    def read(self, shard: int, generation: Generation) -> bytes:
        state = Partition(self.topics.state, shard)
        return store.read(self.ranges, state, self.spans[state], generation)

    def positions(self, shard: int) -> dict[Partition, int]:
        """The next offset in each partition that the shard read at its last commit."""
        entry = self.last_entries[shard]
        return {each.where: each.end for each in entry.stretches} if entry else {}

    def last_records(self, shard: int) -> dict[Partition, LastRecord]:
        entry = self.last_entries[shard]
        return {each.where: each.last for each in entry.stretches if each.last} if entry else {}

    def commands(self, shard: int, start: int, action: str) -> dict[int, Command]:
        """By offset, the shard's commands from `start` on that have this action."""
        span = self.spans[where := Partition(self.topics.commands, shard)]
        records = self.ranges.read(where, max(start, span.first), span.stable)
        return commands.among(records, self.pipeline, action)

    def replaced(self, shards: Collection[int]) -> set[Partition]:
        """The inputs that are no longer those that these shards read."""
        known = {p: each for n in shards for p, each in self.last_records(n).items()}
        return replaced(known, self.spans, self.ranges, self.admin)

    def _last_entry(self, shard: int) -> Entry | None:
        span = self.spans[log := Partition(self.topics.journal, shard)]
        return next(journal.entries(self.ranges.backwards(log, span.first, span.end), log), None)
