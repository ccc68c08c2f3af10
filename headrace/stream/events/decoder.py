"""The one way from a record to an event or a label, for Kafka, files and HTTP alike."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import islice, repeat
from typing import Any, TypeAlias

from headrace.stream.errors import nearest
from headrace.stream.events.fields import Column, Field, Reader, TimedFields
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.payload import FAULT, parse
from headrace.stream.events.times import LATEST, Times
from headrace.stream.events.values import MAX_TEXT, Values, as_name
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.schema import Feature, TaskSpec
from headrace.stream.records import Event, Label, Record, Unusable

Decoded: TypeAlias = Event | Label | Unusable
CHUNK = 256
# For fields that take few values, so that most cost one look-up.
_remembered = lru_cache(maxsize=1024, typed=True)


class Decoder:
    """Reads records as a pipeline describes them. What it gives depends on the record alone."""

    def __init__(self, pipeline: Pipeline) -> None:
        spec, values = pipeline.input, Values(pipeline.input.missing)
        key: Field = (spec.key, _remembered(as_name))
        times = Times(spec, values)
        time: Field = (None, times.read)
        targets = [(task.target, _target(task, values)) for task in pipeline.tasks.values()]
        features = [
            (name, _feature(pipeline.features[name], values))
            for name in (*pipeline.numbers, *pipeline.categories)
        ]
        label = [(spec.id, as_name), key, time, *targets]
        self._key, self._time, self._label, self._event = (
            TimedFields(fields, values, pipeline.limits, times)
            for fields in ([key], [time], label, label + features)
        )
        numbers_end = len(label) + len(pipeline.numbers)
        self._targets = slice(len(label) - len(targets), len(label))
        self._numbers, self._categories = slice(len(label), numbers_end), slice(numbers_end, None)
        self._target_names = [name for name, _ in targets]
        self._names = [name for name, _ in (*features, *label) if name] + times.fields
        self._spec, self._limits, self._values = spec, pipeline.limits, values
        self._labels_topic = pipeline.labels_topic
        self._has_labels, self._has_features = bool(pipeline.labels), bool(features)

    def decode_all(self, records: Sequence[Record]) -> list[Decoded]:
        """What each record holds, or why it cannot be used. Raises nothing."""
        labels = [record for record in records if record.source == "labels"]
        if not labels:
            return self._events(records)
        events = iter(self._events([record for record in records if record.source != "labels"]))
        decoded = self._labels(labels)
        return [next(decoded if record.source == "labels" else events) for record in records]

    def decode(self, record: Record) -> Event | Label:
        """Raises `Unusable`, and nothing else."""
        [decoded] = self.decode_all([record])
        if isinstance(decoded, Unusable):
            raise decoded
        return decoded

    def pairs(self, records: Iterable[Record]) -> Iterator[tuple[Record, Decoded]]:
        """Each record of a stream, with what it holds."""
        records = iter(records)
        while chunk := list(islice(records, CHUNK)):
            yield from zip(chunk, self.decode_all(chunk), strict=True)

    def times_of(self, records: Sequence[Record]) -> list[float | None]:
        """The times that `decode` would give, or None where one cannot be read."""
        if not self._spec.time or not records:
            return list(map(_kafka_time, records))
        [times], faults = self._time.read([record.value for record in records])
        return [
            _kafka_time(r) if time is None and r.source != "labels" and at not in faults else time
            for at, (r, time) in enumerate(zip(records, times, strict=True))
        ]

    def key_of(self, record: Record) -> str | None:
        """The key that `decode` would give, or None if there is none or it cannot be read."""
        [[key]], faults = self._key.read([record.value]) if self._spec.key else ([[None]], {})
        try:
            return None if faults else key or _kafka_key(record)
        except Unusable:
            return None

    def fields(self, record: Record) -> set[str]:
        """The dotted names that a record has; none if it cannot be read."""
        try:
            row = parse(record.value, self._limits)
        except Unusable:
            return set()
        return {name for name, _ in leaves(row, self._limits.nesting)} - {FAULT}

    def _events(self, records: Sequence[Record]) -> list[Decoded]:
        if not records:
            return []
        columns, faults = self._event.read([record.value for record in records])
        parts = (_rows(columns[part]) for part in (self._numbers, self._categories, self._targets))
        events: list[Any] = list(map(Event, *columns[:3], *parts))
        for at, event in enumerate(events):
            has_first = event.numbers and event.numbers[0] == event.numbers[0]
            if not (has_first and event.id and event.key and event.time) and at not in faults:
                try:
                    events[at] = self._complete(records[at], event, has_first)
                except Unusable as error:
                    events[at] = error.bare()
        for at, fault in faults.items():
            events[at] = fault
        return events

    def _complete(self, record: Record, event: Event, has_first: bool) -> Event | Label:
        """An event that lacks something takes it from its record, or turns out to be a label."""
        if not has_first and all(map(math.isnan, event.numbers)) and not any(event.categories):
            labelled = event.targets.count(None) < len(event.targets)
            if labelled and self._has_labels and event.id and not self._is_bare_event(record):
                return self._as_label(record, Label(event.id, event.key, event.time, event.targets))
            if not labelled:
                self._require(record, self._names if self._has_features else [], "every field")
        if not event.id:
            # A bare offset could equal another event's id, and take its label.
            event.id = f"offset-{record.offset}" if self._has_labels else str(record.offset)
        if event.time is None:
            event.time = _kafka_time(record)
        event.key = event.key or _kafka_key(record) or ""
        return event

    def _labels(self, records: Sequence[Record]) -> Iterator[Decoded]:
        columns, faults = self._label.read([record.value for record in records])
        for at, label in enumerate(map(Label, *columns[:3], _rows(columns[self._targets]))):
            try:
                yield faults.get(at) or self._as_label(records[at], label)
            except Unusable as error:
                yield error.bare()

    def _is_bare_event(self, record: Record) -> bool:
        """With no features to go by, an event is known by its topic, or by its other fields."""
        if self._has_features or not self._labels_topic:
            return False
        from_kafka = record.timestamp is not None
        return from_kafka or any(
            name not in self._names and self._values.present(value)
            for name, value in leaves(parse(record.value, self._limits), self._limits.nesting)
        )

    def _as_label(self, record: Record, label: Label) -> Label:
        if label.targets.count(None) == len(label.targets):
            self._require(record, self._target_names, "every target")
        if not label.id:
            raise Unusable("fields", f"the label has no {self._spec.id or 'id'} to find its event")
        label.key = label.key or _kafka_key(record)
        label.time = label.time if self._spec.time else _kafka_time(record)
        return label

    def _require(self, record: Record, names: list[str], what: str) -> None:
        """Tell a record whose values are all missing from one that is something else."""
        row = parse(record.value, self._limits)
        if isinstance(fault := row.get(FAULT), str):
            raise Unusable("shape", fault[:MAX_TEXT])
        if names and all(find(row, name) is ABSENT for name in names):
            present = islice(leaves(row, self._limits.nesting), 100)
            hint = nearest(names[0], (name[:MAX_TEXT] for name, _ in present))
            raise Unusable(
                "fields", f"the record lacks {what} of the pipeline, such as {names[0]!r}{hint}"
            )


def _rows(columns: Sequence[Column]) -> Iterator[tuple[Any, ...]]:
    return zip(*columns, strict=True) if columns else repeat(())


def _feature(feature: Feature, values: Values) -> Reader:
    if feature.type == "number":
        return values.number
    if feature.type == "ordinal":
        return _remembered(partial(values.rank, order=feature.order))
    return _remembered(values.truth if feature.type == "bool" else values.category)


def _target(task: TaskSpec, values: Values) -> Reader:
    if task.kind == "regression":
        return values.amount
    return _remembered(partial(values.class_, declared=task.classes))


def _kafka_key(record: Record) -> str | None:
    key = record.key
    if key and len(key) > MAX_TEXT:
        raise Unusable("size", f"the record's key has {len(key):,} bytes; the limit is {MAX_TEXT}")
    return key.decode("utf-8", "backslashreplace") if key else None


def _kafka_time(record: Record) -> float | None:
    timestamp = record.timestamp
    return timestamp / 1000 if timestamp is not None and 0 <= timestamp <= LATEST * 1000 else None
