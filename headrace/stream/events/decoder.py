"""The one way from records to a batch, for Kafka, files and HTTP alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, repeat
from typing import Any, NamedTuple

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.errors import nearest
from headrace.stream.events.batches import items, split
from headrace.stream.events.fields import Faults, Reader, Rows, attempt, read_column, read_numbers
from headrace.stream.events.paths import ABSENT, Paths, find, leaves
from headrace.stream.events.payload import FAULT, parse
from headrace.stream.events.times import LATEST, Times
from headrace.stream.events.values import MAX_TEXT, Values, as_name
from headrace.stream.inputs import Role
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record, Unusable
from headrace.stream.tasks.commands import read_command

CHUNK = 256
# For fields that take few values, so that most cost one look-up.
_remembered = lru_cache(maxsize=1024, typed=True)


class Row(NamedTuple):
    """What a batch says of one record, less its values."""

    record: Record
    role: Role | None
    fault: Unusable | None
    id: str
    key: str | None
    time: float | None


class Decoder:
    """Reads records as a pipeline describes them. A record's row depends on that record alone."""

    def __init__(self, pipeline: Pipeline) -> None:
        spec, values = pipeline.input, Values(pipeline.input.missing)
        self._pipeline, self._limits, self._values = pipeline, pipeline.limits, values
        self._roles = {name: each.role for name, each in pipeline.inputs.items()}
        self._each = spec.each
        self._id = _names(spec.id), as_name
        self._key = _names(spec.key), _remembered(as_name)
        self._time = spec.time_fields, Times(spec, values).read
        self._targets = {
            name: ([task.target], task.objective.reader(task, values))
            for name, task in pipeline.tasks.items()
        }
        features = pipeline.fields
        self._numeric, self._category = pipeline.numbers, _remembered(values.category)
        self._categorical = pipeline.categories
        self._plain = [name for name in self._numeric if features[name].type == "number"]
        self._coded = {
            n: _coder(features[n], values) for n in self._numeric if n not in self._plain
        }
        self._target_names = [task.target for task in pipeline.tasks.values()]
        self._names = [*features, *self._id[0], *self._key[0], *self._time[0], *self._target_names]
        self._paths = Paths({name: name for name in self._names if "." in name})

    def decode(self, records: Sequence[Record]) -> Batch:
        """Raises nothing: a record that cannot be used gets a fault."""
        if self._each:
            records = list(split(records, self._each, self._limits))
        faults: Faults = {}
        roles: list[Any] = [self._roles.get(record.source) for record in records]
        fields, rows = self._parse(records, faults)
        events = rows
        if roles.count("events") < len(roles):
            events = [
                row if role == "events" else {} for row, role in zip(rows, roles, strict=True)
            ]
        batch = Batch(
            records=records,
            roles=roles,
            faults=[None] * len(rows),
            commands=[None] * len(rows),
            fields=fields,
            ids=read_column(rows, *self._id, faults),
            keys=read_column(rows, *self._key, faults),
            times=read_column(rows, *self._time, faults),
            names=self._numeric,
            numbers=self._numbers(events, faults),
            categories={
                name: read_column(events, [name], self._category, faults)
                for name in self._categorical
            },
            targets={task: read_column(rows, *how, faults) for task, how in self._targets.items()},
        )
        for row in _incomplete(batch):
            try:
                if roles[row] == "commands":
                    faults.pop(row, None)
                    batch.commands[row] = read_command(self._pipeline, records[row])
                elif not roles[row]:
                    raise Unusable("shape", f"the pipeline has no input {records[row].source!r}")
                elif row not in faults:
                    self._complete(batch, row)
            except Unusable as error:
                faults[row] = error.bare()
        return batch.rejecting(faults)

    def rows(self, records: Iterable[Record]) -> Iterator[Row]:
        """What each record of a stream is."""
        records = iter(records)
        while chunk := list(islice(records, CHUNK)):
            batch = self.decode(chunk)
            yield from map(
                Row, batch.records, batch.roles, batch.faults, batch.ids, batch.keys, batch.times
            )

    def times_of(self, records: Sequence[Record]) -> list[float | None]:
        """The times that `decode` would give, or None where one cannot be read."""
        if not self._time[0]:
            return list(map(_kafka_time, records))
        faults: Faults = {}
        times = read_column(self._parse(self._firsts(records), faults)[1], *self._time, faults)
        for row, record in enumerate(records):
            if (
                times[row] is None
                and row not in faults
                and self._roles.get(record.source) != "labels"
            ):
                times[row] = _kafka_time(record)
        return times

    def key_of(self, record: Record) -> str | None:
        """The key that `decode` would give, or None if there is none or it cannot be read."""
        faults: Faults = {}
        rows = self._parse(self._firsts([record]), faults)[1] if self._key[0] else [{}]
        [key] = read_column(rows, *self._key, faults)
        try:
            return None if faults else key or _kafka_key(record)
        except Unusable:
            return None

    def _firsts(self, records: Sequence[Record]) -> Sequence[Record]:
        """A list of events has the time and the key of its first."""
        return [items(r, self._each, self._limits)[0] for r in records] if self._each else records

    def _parse(self, records: Sequence[Record], faults: Faults) -> tuple[Any, Rows]:
        """Each record's fields, and the same with those at dotted paths lifted to the top."""

        def note(row: int, error: Any) -> dict[str, Any]:
            faults[row] = error.bare()
            return {}

        values = [record.value for record in records]
        fields = attempt(map(parse, values, repeat(self._limits)), len(values), note)
        return fields, list(map(self._paths.lifted, fields)) if self._paths.groups else fields

    def _numbers(self, rows: Rows, faults: Faults) -> Floats:
        numbers = read_numbers(rows, self._plain, self._values, faults)
        if not self._coded:
            return numbers
        columns: dict[str, Any] = dict(zip(self._plain, numbers.T, strict=True))
        columns |= {n: read_column(rows, [n], read, faults) for n, read in self._coded.items()}
        return np.array([columns[name] for name in self._numeric], float).T

    def _complete(self, batch: Batch, row: int) -> None:
        """A row takes what it lacks from its record. An event may turn out to be a label."""
        record, late = batch.records[row], self._pipeline.labels is not None
        labelled = any(column[row] is not None for column in batch.targets.values())
        featureless = all(map(math.isnan, batch.numbers[row])) and not any(
            column[row] for column in batch.categories.values()
        )
        if batch.roles[row] == "events" and featureless:
            if labelled and late and batch.ids[row] and not self._is_bare_event(batch, row):
                batch.roles[row] = "labels"
            elif not labelled:
                names = self._names if self._pipeline.fields else []
                self._require(batch.fields[row], names, "every field")

        if batch.roles[row] == "labels":
            if not labelled:
                self._require(batch.fields[row], self._target_names, "every target")
            if not batch.ids[row]:
                name = self._pipeline.input.id or "id"
                raise Unusable("fields", f"the label has no {name} to find its event")
            batch.keys[row] = batch.keys[row] or _kafka_key(record)
            batch.times[row] = batch.times[row] if self._time[0] else _kafka_time(record)
        else:
            # A bare offset could equal another event's id, and take its label.
            place = f"{record.offset}.{record.item}" if record.item else str(record.offset)
            batch.ids[row] = batch.ids[row] or "offset-" * late + place
            batch.keys[row] = batch.keys[row] or _kafka_key(record) or ""
            if batch.times[row] is None:
                batch.times[row] = _kafka_time(record)

    def _is_bare_event(self, batch: Batch, row: int) -> bool:
        """With no features to go by, an event is known by its topic, or by its other fields."""
        if self._pipeline.fields or not self._pipeline.labels_topic:
            return False
        from_kafka = batch.records[row].timestamp is not None
        return from_kafka or any(
            name not in self._names and self._values.present(value)
            for name, value in leaves(batch.fields[row], self._limits.nesting)
        )

    def _require(self, fields: Any, names: list[str], what: str) -> None:
        """Tell a record whose values are all missing from one that is something else."""
        if isinstance(fault := fields.get(FAULT), str):
            raise Unusable("shape", fault[:MAX_TEXT])
        if names and all(find(fields, name) is ABSENT for name in names):
            present = islice(leaves(fields, self._limits.nesting), 100)
            hint = nearest(names[0], (name[:MAX_TEXT] for name, _ in present))
            raise Unusable(
                "fields", f"the record lacks {what} of the pipeline, such as {names[0]!r}{hint}"
            )


def _incomplete(batch: Batch) -> list[int]:
    """The rows other than events that have their first number, an id, a key and a time."""
    firsts = batch.numbers[:, 0].tolist() if batch.names else repeat(math.nan)
    columns = zip(firsts, batch.ids, batch.keys, batch.times)  # noqa: B905
    return [
        row
        for row, (first, id_, key, time) in enumerate(columns)
        if not (first == first and id_ and key) or time is None
    ]


def _names(name: str | None) -> list[str]:
    return [name] if name else []


def _coder(feature: Feature, values: Values) -> Reader:
    ranks = feature.type == "ordinal"
    return _remembered(partial(values.rank, order=feature.order) if ranks else values.truth)


def _kafka_key(record: Record) -> str | None:
    key = record.key
    if key and len(key) > MAX_TEXT:
        raise Unusable("size", f"the record's key has {len(key):,} bytes; the limit is {MAX_TEXT}")
    return key.decode("utf-8", "backslashreplace") if key else None


def _kafka_time(record: Record) -> float | None:
    timestamp = record.timestamp
    return timestamp / 1000 if timestamp is not None and 0 <= timestamp <= LATEST * 1000 else None
