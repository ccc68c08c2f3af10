"""Streams with planted faults, for tests of anomaly tasks."""

import numpy as np

from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Prediction
from headrace.stream.shard import Shard
from tests.shards import apply, records

START, STEP = 1.7e9, 60


def watching(tasks=None, tables=None, **settings):
    task = {"kind": "anomaly"} | ({} if "residual_of" in settings else {"fields": ["a", "b", "c"]})
    document = {"name": "test", "input": {"key": "k", "time": "t"}} | (tables or {})
    return Pipeline.from_dict(document | {"tasks": (tasks or {}) | {"odd": task | settings}})


def readings(turns, keys="x", seed=0, step=STEP):
    """`b` follows `a`, and `c` is a wave. Each key has a scale of its own."""
    rng, rows = np.random.default_rng(seed), []
    for turn in range(turns):
        for scale, key in enumerate(keys):
            a, b, c = rng.standard_normal(3).tolist()
            values = {"a": 10 + a, "b": 2 * a + 0.2 * b, "c": float(np.sin(turn / 5)) + 0.02 * c}
            scaled = {name: value * 100.0**scale for name, value in values.items()}
            rows.append({"k": key, "t": START + step * turn, **scaled})
    return rows


def spoiled(rows, field, start, end, change):
    """`change` gives the new value from the old one and the row's number."""
    return [r | {field: change(r[field], n)} if start <= n < end else r for n, r in enumerate(rows)]


def run(pipeline, rows):
    """The anomaly task's answers, and the alerts."""
    outputs = apply(pipeline if isinstance(pipeline, Shard) else Shard(pipeline), records(rows))
    answers = [each.tasks["odd"] for each in outputs if isinstance(each, Prediction)]
    return answers, [each for each in outputs if isinstance(each, Alert)]
