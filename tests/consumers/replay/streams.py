"""A quick pipeline for the fleet, and the fleet's readings as the records of several partitions."""

from collections import Counter

import msgspec

from headrace.consumers.replay.fold import fold
from headrace.consumers.replay.shards import Shards
from headrace.producers.fleet import Fleet, with_late_labels
from headrace.stream.records import Record

QUICK = {
    "name": "quick",
    "input": {"key": "unit", "time": "time"},
    "features": {"outdoor_temp": "number", "occupancy": "number", "co2": "number"},
    "tasks": {
        "beta": {
            "kind": "regression",
            "models": {"ridge": {"type": "ridge"}, "smoothing": {"type": "smoothing"}},
        },
        "override": {"kind": "classification", "models": {"tree": {"type": "hoeffding_tree"}}},
    },
}
LATE = QUICK | {"input": QUICK["input"] | {"id": "id"}, "labels": {"topic": "labels"}}


def records(events, partitions=1, delay=None, fleet=None):
    readings = (fleet or Fleet(units=8)).readings(events)
    rows = with_late_labels(readings, delay) if delay else (("events", each) for each in readings)
    offsets, made = Counter(), []
    for source, row in rows:
        partition = int(row["unit"].removeprefix("unit-")) % partitions
        value, offset = msgspec.json.encode(row), offsets[source, partition]
        made.append(Record(value, source, partition, offset, row["unit"].encode(), shard=partition))
        offsets[source, partition] += 1
    return made


def replayed(pipeline, records, delay=None, jobs=1):
    """The shards, and every output."""
    shards = Shards(pipeline, delay)
    return shards, [output for _, outputs in fold(shards, records, jobs) for output in outputs]
