"""What a source costs: the rate of a join beside a plain stream's, and a million keys' memory.

Both go through the decoder and one shard, without Kafka, and are timed in processor time.
"""

import gc
import os
import random
import resource
import sys
import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from benchmarks.speed.stock import FEATURES
from benchmarks.speed.workloads import document, events
from headrace.consumers.replay.batches import batches
from headrace.consumers.replay.shards import Shards
from headrace.stream import snapshot
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record

EVENTS, KEYS = 60_000, int(os.environ.get("KEYS", "1000000"))
TURNS = 15
JOINED = FEATURES[:3]
encode = msgspec.json.encode


def joining(**source: str) -> Pipeline:
    """The standard pipeline, with three of its features from a source."""
    tables = document("bench", "standard")
    features = {f"w.{name}" if name in JOINED else name: "number" for name in FEATURES}
    return Pipeline.from_dict(tables | {"features": features, "sources": {"w": source}})


def apart(rows: list[dict[str, Any]], every: int) -> Iterator[Record]:
    """The source reports for each unit at one in `every` of its times."""
    units = len({row["unit"] for row in rows})
    for number, row in enumerate(rows):
        if number // units % every == 0:
            yield Record(encode({name: row[name] for name in ("unit", "time", *JOINED)}), "w")
        yield Record(encode({name: value for name, value in row.items() if name not in JOINED}))


def rates() -> None:
    rows = [msgspec.json.decode(value) for _, value in events(EVENTS)]
    joined = joining(on="unit", time="time")
    cases = {
        "plain": (
            Pipeline.from_dict(document("bench", "standard")),
            map(Record, map(encode, rows)),
        ),
        "a source record to 10 events": (joined, apart(rows, 10)),
        "a source record to each event": (joined, apart(rows, 1)),
    }
    runs = {name: (Shards(p), list(batches(records))) for name, (p, records) in cases.items()}
    seconds, warmed = dict.fromkeys(runs, 0.0), dict[str, int]()
    # The cases take turns, so that a busy machine slows them alike. The first turn warms up.
    for turn in range(TURNS):
        for name, (shards, parts) in runs.items():
            start = time.process_time()
            for part in parts[len(parts) * turn // TURNS : len(parts) * (turn + 1) // TURNS]:
                shards.apply(part)
            seconds[name] += (time.process_time() - start) * bool(turn)
            warmed.setdefault(name, shards[0].events)
    each = {name: seconds[name] / (EVENTS - warmed[name]) for name in runs}
    for name, cost in each.items():
        print(f"{name}: {cost * 1e6:.1f} µs an event, {each['plain'] / cost:.0%} of the plain rate")


def memory() -> None:
    shards = Shards(joining(on="unit"))
    draw = random.Random(0).random
    values = ({"unit": f"customer-{n:08}"} | {name: draw() for name in JOINED} for n in range(KEYS))
    table = (Record(encode(row), "w", key=str(row["unit"]).encode()) for row in values)
    start = time.process_time()
    for part in batches(chain(table, (Record(value) for _, value in events(2000)))):
        shards.apply(part)
    loaded = time.process_time()
    blob = snapshot.dump(shards[0])
    dumped = time.process_time()
    kept = shards[0].assembly.sources["w"].versions.size
    shards.by_partition.clear()
    gc.collect()
    snapshot.load(blob, shards.pipeline)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{KEYS:,} keys, {kept:,} kept: read in {loaded - start:.1f} s; a snapshot of "
        f"{len(blob) / 1e6:.0f} MB in {dumped - loaded:.1f} s, restored in "
        f"{time.process_time() - dumped:.1f} s; the process's peak is {peak:.0f} MB"
    )


if __name__ == "__main__":
    {"rates": rates, "memory": memory}[sys.argv[1]]()
