"""What the Python interface, the server and the commands ask of a shard. None changes it."""

import math
from collections.abc import Iterable
from copy import deepcopy

from msgspec.structs import astuple, replace

from headrace.stream.batch import Batch
from headrace.stream.errors import UsageError
from headrace.stream.events.misspelt import misspellings
from headrace.stream.explain.contributions import contributions
from headrace.stream.explain.effects import effects
from headrace.stream.explain.views import Preview
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.records import Prediction
from headrace.stream.shard import Shard
from headrace.stream.view import Explanation


def most_informed(shards: Iterable[Shard], key: str | None = None) -> Shard:
    """The shard that knows the key, or else the busiest of those that have learned anything."""

    def knowledge(shard: Shard) -> tuple[bool, bool, int]:
        learned = any(task.selector.ranking.labels for task in shard.tasks.values())
        return key in shard.keys, learned, shard.events

    return max(shards, key=knowledge)


def check_explainable(pipeline: Pipeline, task: str) -> None:
    if task in pipeline.anomalies:
        raise UsageError(
            f"{task!r} is an anomaly task, which has no model to explain; "
            "its answers and alerts have their own `reasons`"
        )


def explanation(shard: Shard, task: str, model: str | None, key: str | None = None) -> Explanation:
    """What a model, or else the champion, has learned, with each feature's effect on it."""
    check_explainable(shard.pipeline, task)
    learned, own = shard.explain(task, model, key), shard.tasks[task]
    return replace(learned, effects=effects(own, model or own.selector.champion))


def preview(shard: Shard, event: Batch, prediction: Prediction, explain: bool) -> Preview:
    """The `prediction` that the shard has just made for one event, with what there is to add."""
    is_repeat = explain and deepcopy(shard.repeats).find(event)
    event, found = shard.assembly.complete(event), Preview(*astuple(prediction))
    found.missing = _missing(shard, event)
    if found.missing:
        found.warnings.append(f"the event has no value for {', '.join(map(repr, found.missing))}")
    spec = shard.pipeline.input
    wanted = [*own_fields(shard.pipeline), *filter(None, [spec.key]), *spec.time_fields]
    found.warnings += misspellings(event.fields[0], wanted, shard.pipeline)
    if not explain:
        return found
    if is_repeat:
        found.warnings.append(
            "the stream has had this event, so its history counts it twice here; "
            "`headrace model explain-event` explains the prediction that it got"
        )
    frame = shard.features.fork(event.keys).run(event, shard.serial)
    for name, answer in prediction.tasks.items():
        if name not in shard.tasks:
            continue
        if parts := contributions(shard.tasks[name], event, frame, answer):
            found.explanations[name] = parts
        else:
            found.warnings.append(f"the task {name!r} has seen too few events to explain this one")
    return found


def _missing(shard: Shard, event: Batch) -> list[str]:
    """What neither the event, a source nor `fill` gave."""
    numbers = zip(event.names, event.numbers[0].tolist(), strict=True)
    names = [name for name, number in numbers if math.isnan(number)]
    names += [name for name, texts in event.categories.items() if texts[0] is None]
    key = shard.pipeline.input.key
    return list(dict.fromkeys([*names, key])) if key and not event.keys[0] else names
