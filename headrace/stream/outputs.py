"""What a shard gives for a run of records."""

from datetime import datetime
from itertools import repeat

import msgspec

from headrace.stream.batch import Batch
from headrace.stream.columns import dicts
from headrace.stream.records import Alert, Answer, Prediction, Rejection


class _Moments(msgspec.Struct, array_like=True):
    """msgspec makes datetimes of epoch seconds in bulk, and remembers how only for a struct."""

    times: list[datetime | None]


def predictions(events: Batch, answers: dict[str, list[Answer]], version: str) -> list[Prediction]:
    """Each event with every task's answer to it."""
    times = msgspec.convert([events.times], _Moments, strict=False).times
    partitions = [record.partition for record in events.records]
    offsets = [record.offset for record in events.records]
    tasks = dicts(list(answers), answers.values(), len(events))
    columns = events.ids, events.keys, times, partitions, offsets, tasks, repeat(version)
    return list(map(Prediction, *columns))


def in_order(
    run: Batch,
    predictions: list[Prediction],
    alerts: dict[int, list[Alert]],
    rejections: dict[int, Rejection],
) -> list[Prediction | Alert | Rejection]:
    """`alerts` are by event, and follow its prediction. `rejections` are by row of the run."""
    if not rejections and not alerts:
        return list(predictions)
    events = ([prediction, *alerts.get(n, ())] for n, prediction in enumerate(predictions))
    outputs: list[Prediction | Alert | Rejection] = []
    for row, role in enumerate(run.roles):
        if role == "events":
            outputs += next(events)
        elif role is None:
            outputs.append(rejections[row])
    return outputs
