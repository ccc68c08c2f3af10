"""Small pipelines and files for the tests of reading."""

import json
from typing import NamedTuple

from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record
from headrace.stream.transport.files import open_records


def pipeline(features=None, kind="regression", task=None, **tables):
    """The target is y, and the one feature x unless others are given."""
    features = {"x": "number"} if features is None else features
    tasks = {"y": {"kind": kind, **(task or {})}}
    return Pipeline.from_dict({"name": "t", "features": features, "tasks": tasks, **tables})


class Event(NamedTuple):
    id: str
    key: str
    time: float | None
    numbers: tuple
    categories: tuple
    targets: tuple


class Label(NamedTuple):
    id: str
    key: str | None
    time: float | None
    targets: tuple


def outcomes(decoder, records):
    """Each row of the batch as an event, a label, or the Unusable."""
    batch, rows = decoder.decode(records), []
    for row, role in enumerate(batch.roles):
        head = batch.ids[row], batch.keys[row], batch.times[row]
        targets = tuple(column[row] for column in batch.targets.values())
        categories = tuple(column[row] for column in batch.categories.values())
        event = Event(*head, tuple(batch.numbers[row].tolist()), categories, targets)
        rows.append(batch.faults[row] or (event if role == "events" else Label(*head, targets)))
    return rows


def outcome(decoder, record):
    return outcomes(decoder, [record])[0]


def decode(row, pipeline_, **metadata):
    """Decode a row both as JSON and as a mapping, which must agree."""
    decoder = Decoder(pipeline_)
    from_json = outcome(decoder, Record(json.dumps(row).encode(), **metadata))
    assert repr(from_json) == repr(outcome(decoder, Record(row, **metadata)))
    return from_json


def read(path, pipeline_):
    with open_records(path, pipeline_) as records:
        decoder = Decoder(pipeline_)
        return [outcome(decoder, record) for record in records]
