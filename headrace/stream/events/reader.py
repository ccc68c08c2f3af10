"""What is the same in reading events and a source: lists, paths, `where`, times and fields."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.events.batches import items, split
from headrace.stream.events.fields import Faults, Reader, Rows, attempt, read_column, read_numbers
from headrace.stream.events.paths import Paths
from headrace.stream.events.payload import key_text, parse
from headrace.stream.events.times import LATEST, Times
from headrace.stream.events.values import MAX_TEXT, Values, as_name
from headrace.stream.events.where import Where
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.inputs import Reading
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable

# A record that reached Kafka so many seconds after the first of two such times means the second.
SOONEST, FURTHEST = 1800, 3 * 3600
# For fields that take few values, so that most cost one look-up.
remembered = lru_cache(maxsize=1024, typed=True)


class InputReader:
    """`fields` are read by their types. `others` are the further names that rows are asked for."""

    def __init__(
        self,
        spec: Reading,
        fields: Mapping[str, Feature],
        others: Iterable[str],
        limits: Limits,
        key: str | None,
    ) -> None:
        self._each, self._limits = spec.each, limits
        self.values = values = Values(spec.missing)
        self._times = Times(spec, values)
        self.time = spec.time_fields, self._times.read
        self.key = listed(key), remembered(as_name)
        self.where = Where(spec.where)
        self.numeric = [name for name, field in fields.items() if field.is_numeric]
        self._plain = [name for name in self.numeric if fields[name].type == "number"]
        self._readers = {n: _reader(f, values) for n, f in fields.items() if n not in self._plain}
        self._categorical = [name for name in fields if name not in self.numeric]
        names = *fields, *others, *spec.time_fields, *spec.where
        self._paths = Paths({name: name for name in names if "." in name})

    def split(self, record: Record) -> Iterable[Record]:
        return split([record], self._each, self._limits)

    def firsts(self, records: Sequence[Record]) -> Sequence[Record]:
        """A list of events has the time and the key of its first."""
        return [items(r, self._each, self._limits)[0] for r in records] if self._each else records

    def parse(
        self, records: Sequence[Record], faults: Faults, keep: bool = False
    ) -> tuple[Any, list[dict[str, Any]]]:
        """Each record's fields, and the same with those at dotted paths lifted to the top.

        With `keep`, a record holds on to its fields for the next call.
        """

        def note(row: int, error: Any) -> dict[str, Any]:
            faults[row] = error.bare()
            return {}

        values = [record.parsed or record.value for record in records]
        fields = attempt(map(parse, values, repeat(self._limits)), len(values), note)
        if keep:
            for record, each in zip(records, fields, strict=True):
                record.parsed = each
        else:
            for record in records:
                record.parsed = None
        return fields, list(map(self._paths.lifted, fields)) if self._paths.groups else fields

    def times(self, records: Sequence[Record], faults: Faults) -> list[float | None]:
        """What the time fields say."""
        rows = self.parse(self.firsts(records), faults, keep=not self._each)[1]
        return self.read_times(records, rows, faults)

    def read_times(
        self, records: Sequence[Record], rows: Rows, faults: Faults
    ) -> list[float | None]:
        """Of a local time that comes twice, the record's Kafka timestamp tells which is meant."""
        times = read_column(rows, *self.time, faults)
        for row, record in enumerate(records) if self._times.zone else ():
            time, sent = times[row], record.timestamp
            if time is not None and sent and SOONEST <= sent / 1000 - time < FURTHEST:
                second = self._times.repeat(*map(rows[row].get, self._times.fields))
                times[row] = self._times.read(second) if second else time
        return times

    def key_of(self, record: Record) -> str | None:
        faults: Faults = {}
        rows = self.parse(self.firsts([record]), faults)[1] if self.key[0] else [{}]
        [key] = read_column(rows, *self.key, faults)
        try:
            return None if faults else key or self._kafka_key(record)
        except Unusable:
            return None

    def _kafka_key(self, record: Record) -> str | None:
        return kafka_key(record)

    def numbers(self, rows: Rows, faults: Faults) -> Floats:
        numbers = read_numbers(rows, self._plain, self.values, faults)
        if len(self._plain) == len(self.numeric):
            return numbers
        columns: dict[str, Any] = dict(zip(self._plain, numbers.T, strict=True))
        columns |= self._read(rows, [n for n in self.numeric if n in self._readers], faults)
        return np.array([columns[name] for name in self.numeric], float).T

    def categories(self, rows: Rows, faults: Faults) -> dict[str, list[Any]]:
        return self._read(rows, self._categorical, faults)

    def _read(self, rows: Rows, names: list[str], faults: Faults) -> dict[str, list[Any]]:
        return {name: read_column(rows, [name], self._readers[name], faults) for name in names}


def _reader(feature: Feature, values: Values) -> Reader:
    unique: dict[str, Reader] = {"id": values.identifier, "text": values.text}
    if feature.type in unique:
        return unique[feature.type]
    if feature.type == "ordinal":
        return remembered(partial(values.rank, order=feature.order))
    return remembered(values.truth if feature.type == "bool" else values.category)


def listed(name: str | None) -> list[str]:
    return [name] if name else []


def kafka_key(record: Record) -> str | None:
    key = key_text(record.key) if record.key else None
    if key and len(key) > MAX_TEXT:
        raise Unusable("size", f"the record's key has {len(key):,} bytes; the limit is {MAX_TEXT}")
    return key


def kafka_time(record: Record) -> float | None:
    timestamp = record.timestamp
    return timestamp / 1000 if timestamp is not None and 0 <= timestamp <= LATEST * 1000 else None
