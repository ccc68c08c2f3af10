"""Imported by the process that workers are forked from, to pay their start-up once."""

from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from tests.chaos import stream, verifier, victim
from tests.shards import apply

__all__ = ["verifier", "victim"]

shard = Shard(stream.pipeline("warm", "added"))
apply(shard, [Record(row, source) for source, row in with_late_labels(Fleet().readings(1000), 5)])
shard.view()
