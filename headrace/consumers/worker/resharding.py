"""Handing the old shards' state, and their places in the topics, to another number of shards."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.consumers.worker.recovered import Recovered
from headrace.consumers.worker.sharding import Sharding
from headrace.consumers.worker.takeover import Takeover
from headrace.stream.ownership import shard_of
from headrace.stream.reshard import reshard
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.interface import Partition


def save_resharded(takeover: Takeover, old: Sequence[Recovered], count: int) -> None:
    """A shard that is no longer needed is saved empty, so that its journal can go on one day."""
    recovery = takeover.recovery
    sharding, pipeline = replace(recovery.sharding, count=count), old[0].shard.pipeline
    for found in old:
        recovery.obey_commands(found)
    shards = reshard([found.shard for found in old], count)
    for number in range(max(count, len(old))):
        found = replace(old[number] if number < len(old) else recovery.logs_of(number))
        found.shard = next(shards, None) or Shard(pipeline, number)
        commands = Partition(sharding.topics.commands, number)
        found.positions = {commands: recovery.spans[commands].stable}
        for where in sharding.partitions(number)[:-1]:
            _place(found, where, old, sharding)
        takeover.save(found, sharding)


def _place(new: Recovered, where: Partition, old: Sequence[Recovered], sharding: Sharding) -> None:
    """Go on from where the slowest reader stood, since a label there may be for any shard."""
    owner, topics = old[shard_of(where.number, len(old))], sharding.topics
    readers = old if where.topic in topics.for_every_shard else [owner]
    new.positions[where] = min(each.positions[where] for each in readers)
    place = topics.inputs[where.topic].name, where.number
    answered = max(owner.positions[where], owner.shard.ownership.answered.get(place, 0))
    if answered > new.positions[where] and sharding.owns(new.partition, where):
        new.shard.ownership.answered[place] = answered
