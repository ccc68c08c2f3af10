"""The topic of commands, as workers write it and look ahead in it."""

from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

import msgspec

from headrace.consumers.worker.sharding import Sharding
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record, Unusable
from headrace.stream.tasks.commands import read_command
from headrace.stream.transport.kafka.connection import Connection


def send(
    connection: Connection, sharding: Sharding, command: Command, only: int | None = None
) -> None:
    """Put the command in the records of every shard, or of only one."""
    with closing(connection.producer()) as producer:
        for number in range(sharding.count) if only is None else [only]:
            producer.send(sharding.topics.commands, None, msgspec.json.encode(command), number)
        producer.flush()


def among(records: Iterable[Record], pipeline: Pipeline, action: str) -> dict[int, Command]:
    """By offset, the commands with this action that the pipeline can follow."""
    return {at: each for at, each in _read(records, pipeline) if each.action == action}


def _read(records: Iterable[Record], pipeline: Pipeline) -> Iterator[tuple[int, Command]]:
    for record in records:
        with suppress(Unusable):
            yield record.offset, read_command(pipeline, record)
