"""The join against one that forgets nothing, under random skew, delay, order and repeats."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

from headrace.stream import snapshot
from headrace.stream.metrics.scores import Scores
from headrace.stream.records import Record
from tests.shards import apply, records, shard

WAIT = 6 * 3600


def stream(rng):
    """Devices number their own events. Each label's value says which event it is for."""
    devices, step = rng.choice([1, 3, 10, 80]), rng.choice([5, 30, 120])
    skews = {
        d: rng.choice([-1, 1]) * rng.uniform(0, 5 * WAIT)
        for d in rng.sample(range(devices), devices // 3)
    }
    arrivals, numbers = [], Counter()
    for n in range(1200):
        device, now = rng.randrange(devices) if rng.random() < 0.5 else n % devices, n * step
        numbers[device] += 1
        name = {"k": f"d{device}", "id": numbers[device]}
        event = name | {"t": 1.7e9 + now + skews.get(device, 0), "a": n}
        label = Record(name | {"y": n}, "labels")
        for _ in range(1 + (rng.random() < 0.05)):
            arrivals.append((now + rng.uniform(0, 3 * step), event))
        for _ in range(rng.choices([0, 1, 2], [2, 7, 1])[0]):
            arrivals.append((now + rng.uniform(-0.1, 0.8) * WAIT, label))
    return [value for _, value in sorted(arrivals, key=lambda each: each[0])]


def naive(values):
    """The key and the value of each label that is learned, in order."""
    events, labels, learned = set(), {}, {}
    for value in values:
        row = value.value if isinstance(value, Record) else value
        name = row["k"], row["id"]
        labels.setdefault(name, row["y"]) if "y" in row else events.add(name)
        if name in events and name in labels:
            learned.setdefault(name, (row["k"], labels[name]))
    return list(learned.values())


@pytest.mark.parametrize("seed", range(25))
def test_it_learns_what_a_join_that_forgets_nothing_learns(seed, monkeypatch):
    # Small enough for rows to be packed, repacked and stored as parts.
    monkeypatch.setattr("headrace.stream.rowlog.UNPACKED", 8)
    monkeypatch.setattr("headrace.stream.rowlog.PART_ROWS", 32)
    monkeypatch.setattr("headrace.stream.parts.BLOCK_BYTES", 300)
    rng = random.Random(seed)
    values = stream(rng)
    models = {
        "m": {"type": "smoothing", "initial": 0},
        "exact": {"type": "ridge", "solver": "exact"},
    }
    tables = {"input": {"id": "id", "key": "k", "time": "t"}, "labels": {"wait": "6h"}}
    whole, cut = (shard(models, features={"a": "number"}, **tables) for _ in range(2))
    expected, outputs, data = apply(whole, records(values)), [], records(values)
    for start, stop in itertools.pairwise([0, *sorted(rng.sample(range(len(data)), 4)), len(data)]):
        cut = snapshot.load(snapshot.dump(cut), cut.pipeline)
        outputs += apply(cut, data[start:stop])
    assert (outputs, cut.view().labels) == (expected, whole.view().labels)

    trace = Scores([whole.view(detail=True).tasks["y"].scores]).traced()
    assert list(zip(trace["keys"], trace["labels"], strict=True)) == naive(values)
    # Each label was learned with its own event's feature, which equals it.
    assert np.isclose(whole.explain("y", "exact").weights["a"], 1, atol=0.01)
