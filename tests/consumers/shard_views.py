"""Views of real shards, for what shows them."""

import functools

import msgspec

from headrace.examples import AIRCO
from headrace.producers.fleet import Fleet
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard
from tests.shards import apply

PIPELINE = Pipeline.load(AIRCO)


def learned(pipeline, rows, partition=0):
    """The view of a shard that has had these rows, and its outputs."""
    shard = Shard(pipeline, partition)
    records = [
        Record(msgspec.json.encode(row), partition=partition, offset=offset)
        for offset, row in enumerate(rows)
    ]
    outputs = apply(shard, records)
    shard.measure()
    return shard.view(), outputs


@functools.cache
def airco():
    """Two shards of unequal size, and a (reading, prediction) pair for each of their events."""
    views, pairs = [], []
    for partition, count in enumerate((700, 300)):
        readings = list(Fleet(units=4, seed=partition).readings(count))
        view, outputs = learned(PIPELINE, [*readings, "not an object"], partition)
        views.append(view)
        pairs += zip(readings, outputs, strict=False)
    return views, pairs


def served(pairs, task):
    """The labels and the answers of the events that the task predicted."""
    both = [(reading[task], output.tasks[task]) for reading, output in pairs]
    return zip(*(each for each in both if each[1].prediction is not None), strict=True)


def tiny(kind, **tables):
    """A pipeline with no features, whose only model is the baseline."""
    return Pipeline.from_dict({"name": "tiny", "tasks": {"y": {"kind": kind}}} | tables)
