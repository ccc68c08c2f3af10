"""A small stream whose every name is markup, and shards that have learned it."""

import random

from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Prediction, Record
from headrace.stream.shard import Shard
from tests.shards import apply

KEY = '</script><img src=x onerror="document.title=1">'
KEYS = [KEY, "a&b=c#d", "unit-1", "unit-2"]
NOISY = "unit-2"
CLASS = "<u>hot</u><!--"
FEATURE = "<u>x</u>"
TASK = "<u>grade</u>"
COSTS = {"false_positive": 1.0, "false_negative": 4.0, "true_positive": -2.0}

PIPELINE = Pipeline.from_dict(
    {
        "name": "plant",
        "input": {"key": "key", "time": "time"},
        "features": {FEATURE: "number", "room": "category"},
        "tasks": {
            "level": {
                "kind": "regression",
                "window": 300,
                "interval": 0.9,
                "models": {
                    "ridge": {"type": "ridge", "solver": "exact"},
                    "tree": {"type": "hoeffding_tree", "grace_period": 50, "delta": 0.01},
                },
            },
            "alarm": {
                "kind": "classification",
                "window": 300,
                "costs": COSTS,
                "models": {"logistic": {"type": "logistic", "rate": 0.1}},
            },
            TASK: {
                "kind": "classification",
                "window": 300,
                "models": {"logistic": {"type": "logistic", "rate": 0.1}},
            },
        },
    }
)


def readings(count, drift_at=None):
    draw = random.Random(1)
    for number in range(count):
        key, x = KEYS[number % 4], draw.gauss(0, 1)
        shift = 8 if drift_at is not None and number >= drift_at else 0
        yield {
            "key": key,
            "time": 1_700_000_000 + 60 * number,
            FEATURE: x + number % 2,
            "room": draw.choice(["<u>hall</u>", "lab"]),
            "level": 20 + shift + 3 * (x + number % 2) + draw.gauss(0, 2 if key == NOISY else 0.3),
            "alarm": x + draw.gauss(0, 0.7) > 0.8,
            TASK: CLASS if x > 0.5 else "10" if x > -0.5 else "9",
        }


def learn(rows, shards=1, pipeline=PIPELINE):
    """The shards, which take the rows in turn, and each row beside its prediction."""
    learners = [Shard(pipeline, partition) for partition in range(shards)]
    pairs = []
    for offset, row in enumerate(rows):
        partition = offset % shards
        output, *_ = apply(learners[partition], [Record(row, partition=partition, offset=offset)])
        if isinstance(output, Prediction):
            pairs.append((row, output))
    return learners, pairs


def answers(pairs, task):
    """Each row that the task scored, beside its answer."""
    return [(row, p.tasks[task]) for row, p in pairs if p.tasks[task].prediction is not None]
