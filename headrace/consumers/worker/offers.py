"""A shard that was trained aside, left in the state topic for the live one to take its models."""

import uuid
from collections.abc import Mapping
from contextlib import closing, suppress

import msgspec

from headrace.consumers.worker import commands, store
from headrace.consumers.worker.generations import CHUNK
from headrace.consumers.worker.sharding import Sharding
from headrace.stream import snapshot
from headrace.stream.records import Command
from headrace.stream.shard import Shard
from headrace.stream.transport.kafka.connection import Connection
from headrace.stream.transport.kafka.interface import Admin, Partition


class Offer(msgspec.Struct):
    """A whole snapshot, stored as a part with this `name`, which has read up to `positions`.

    Only a worker whose pipeline has this `version` takes it.
    """

    name: str
    part: store.StoredPart
    version: str
    shards: int
    positions: list[tuple[str, int, int]]


def among(given: Mapping[int, Command]) -> dict[int, Offer]:
    found = {}
    for offset, command in given.items():
        with suppress(msgspec.ValidationError):
            found[offset] = msgspec.convert(command.offer, Offer)
    return found


def make(
    connection: Connection,
    admin: Admin,
    sharding: Sharding,
    shard: Shard,
    positions: Mapping[Partition, int],
) -> None:
    """Store the shard, and then tell its owner with a command."""
    topics, number, blob = sharding.topics, shard.partition, snapshot.dump(shard)
    state, name = Partition(topics.state, number), f"offer-{uuid.uuid4().hex}"
    part = store.StoredPart(len(blob), admin.spans([state])[state].end)
    places = [(*where, offset) for where, offset in positions.items()]
    offer = Offer(name, part, shard.version, sharding.count, places)
    with closing(connection.producer()) as producer:
        for n, key in enumerate(store.keys_of(name, len(blob))):
            producer.send(topics.state, key, blob[n * CHUNK : (n + 1) * CHUNK], number)
        producer.flush()
    command = Command("relearn", offer=msgspec.to_builtins(offer))
    commands.send(connection, sharding, command, only=number)
