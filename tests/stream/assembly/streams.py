"""Driving a shard with records of several inputs."""

import json
import random

from headrace.stream import snapshot
from headrace.stream.assembly.assembly import Assembly
from headrace.stream.events.decoder import Decoder
from headrace.stream.events.events import END
from headrace.stream.records import Record, Rejection
from headrace.stream.shard import Shard

RIDGE = {"m": {"type": "ridge"}}


def event(**fields):
    return Record(json.dumps(fields).encode())


def source(name="w", key=None, timestamp=None, **fields):
    value = json.dumps(fields).encode() if fields else None
    return Record(value, name, key=key and key.encode(), timestamp=timestamp)


def assembled(pipeline, records, name, assembly=None):
    """Each event's value of one feature."""
    batch = (assembly or Assembly(pipeline)).run(Decoder(pipeline).decode(records)).events()
    if name in batch.categories:
        return batch.categories[name]
    return [value if value == value else None for value in batch.number(name).tolist()]


def after(pipeline, records):
    shard = Shard(pipeline)
    shard.apply(Decoder(pipeline).decode(records))
    return shard


def predicted(pipeline, records, seed=None):
    """With a seed, in batches of random sizes, with a snapshot after some of them."""
    shard, decoder, rng = Shard(pipeline), Decoder(pipeline), random.Random(seed)
    records, outputs = [*records, Record(None, END)], []
    while records:
        size = len(records) if seed is None else rng.choice([1, 2, 7, 40])
        outputs += shard.apply(decoder.decode(records[:size]))
        records = records[size:]
        if seed is not None and rng.random() < 0.2:
            shard = snapshot.load(snapshot.dump(shard), pipeline)
    return [
        each.reason if isinstance(each, Rejection) else (each.key, each.time, each.tasks)
        for each in outputs
    ]
