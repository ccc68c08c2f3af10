"""Small pipelines and streams for tests that drive a shard."""

import math
import random
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

from headrace.stream.events.decoder import Decoder
from headrace.stream.features.frame import FORMS
from headrace.stream.metrics.scores import Scores
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.shard import Shard

NUMBERS = {"a": "number", "b": "number", "c": "number"}


def pipeline(models=None, kind="regression", features=NUMBERS, task=None, folder=".", **tables):
    """One task, `y`."""
    spec = {"kind": kind, "models": models or {}} | (task or {})
    document = {"name": "test", "features": features, "tasks": {"y": spec}} | tables
    return Pipeline.from_dict(document, folder)


def shard(*args, **kwargs):
    return Shard(pipeline(*args, **kwargs))


def rows(count, classes=0, seed=0):
    """Three features on different scales, and a label that depends on them."""
    rng = random.Random(seed)
    made = []
    for _ in range(count):
        a, b, c = rng.gauss(0, 1), rng.gauss(50, 10), rng.uniform(0, 0.01)
        y = 2 * a + math.sin(b / 5) + 100 * c + rng.gauss(0, 0.3)
        label = "pqr"[(y > 0) + (classes > 2 and y > 2)] if classes else y
        made.append({"a": a, "b": b, "c": c, "y": label})
    return made


def records(values):
    return [
        each if isinstance(each, Record) else Record(each, offset=i)
        for i, each in enumerate(values)
    ]


def decoded(shard, values):
    return Decoder(shard.pipeline).decode(list(values))


def apply(shard, values):
    return shard.apply(decoded(shard, values))


def preview(shard, record):
    [output] = shard.predict(decoded(shard, [record]))
    return output


def answers(shard, values, task="y"):
    return [output.tasks[task] for output in apply(shard, records(values))]


def predictions(shard, values, task="y"):
    return [answer.prediction for answer in answers(shard, values, task)]


def command(action, task=None, model=None):
    return Record({"action": action, "task": task, "model": model}, source="commands")


def pinned(shard, model="m"):
    apply(shard, [command("promote", "y", model)])
    return shard


def scores(shard, model="served", task="y"):
    return Scores([shard.view().tasks[task].scores]).overall[model].metrics()


def seen(shard, values):
    """What the task's models are given for each event, in each form."""
    ensemble, caught = shard.tasks["y"].ensemble, []
    run = ensemble.run

    def watched(rows, done):
        events = rows.take(slice(0) if done else rows.predict)
        forms = zip(*map(events.dicts, FORMS), strict=True)
        caught.extend(SimpleNamespace(**dict(zip(FORMS, x, strict=True))) for x in forms)
        return run(rows, done)

    ensemble.run = watched
    apply(shard, records(values))
    del ensemble.run
    return caught


@contextmanager
def judged(shard):
    """Collects, by model, what was said of each event."""
    selector, said = shard.tasks["y"].selector, defaultdict(list)
    add = selector.add

    def watched(objective, table):
        count = add(objective, table)
        for name, column in table.items():
            said[name] += column[:count].tolist()
        return count

    with mock.patch.object(selector, "add", watched):
        yield said
