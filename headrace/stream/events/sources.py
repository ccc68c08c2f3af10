"""Reading the records of a source."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from headrace.stream.batch import Batch, Update
from headrace.stream.errors import nearest
from headrace.stream.events.envelopes import Deleted, Truncated
from headrace.stream.events.fields import Faults, read_column
from headrace.stream.events.payload import FAULT, key_fields, parse
from headrace.stream.events.reader import InputReader, kafka_key, kafka_time, listed
from headrace.stream.events.times import Times
from headrace.stream.events.values import MAX_TEXT
from headrace.stream.pipeline.features import Feature
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import joined
from headrace.stream.records import Record, Unusable

EVERY_ROW = Update("", None, None, None, None)
_pack = msgspec.msgpack.Encoder().encode


def source_fields(pipeline: Pipeline, source: str) -> dict[str, Feature]:
    """What is read from the source's records, in the order of an update's values."""
    fields = pipeline.fields
    own = {each.field: fields[n] for n, each in joined(pipeline).items() if each.source == source}
    return dict(sorted(own.items(), key=lambda each: not each[1].is_numeric))


class SourceReader(InputReader):
    def __init__(self, pipeline: Pipeline, name: str) -> None:
        self._spec = spec = pipeline.sources[name]
        others = *listed(spec.on), *listed(spec.for_)
        super().__init__(spec, source_fields(pipeline, name), others, pipeline.limits, spec.on)
        self._about = Times(spec.model_copy(update={"time": spec.for_}), self.values)

    def decode(self, records: Sequence[Record], like: Batch) -> Batch:
        """Rows that can stand among those of `like`, each with an update, a fault, or skipped."""
        faults: Faults = {}
        fields, rows = self.parse(records, faults)
        skipped = self.where.unmet(rows).keys() - faults.keys()
        batch = like.blank(records)
        batch.fields, batch.times = fields, self.read_times(records, rows, faults)
        keys = read_column(rows, *self.key, faults)
        abouts = read_column(rows, self._about.fields, self._about.read, faults)
        values = self.numbers(rows, faults).tolist()
        for column in self.categories(rows, faults).values():
            for own, value in zip(values, column, strict=True):
                own.append(value)
        for row, record in enumerate(records):
            try:
                if FAULT in fields[row]:
                    raise Unusable("shape", str(fields[row][FAULT])[:MAX_TEXT])
                if row in skipped:
                    faults.pop(row, None)
                    batch.roles[row] = "skipped"
                elif row in faults and faults[row].kind == "tombstone":
                    if deletion := self._deletion(record):
                        batch.updates[row] = deletion
                        del faults[row]
                elif row not in faults:
                    found = keys[row], batch.times[row], abouts[row], _pack(values[row])
                    batch.updates[row] = self._update(record, fields[row], *found)
            except Unusable as error:
                faults[row] = error.bare()
        return batch.rejecting(faults)

    def _deletion(self, record: Record) -> Update | None:
        """Of the key that a change event's last row names, or else its Kafka key; or of all."""
        named = [key_fields(record.key)]
        try:
            parse(record.value, self._limits)
        except Truncated as error:
            # It has no columns, so only a field such as `source.table` can rule it out.
            differs = self.where.unmet([self._paths.lifted(error.change)]).get(0)
            return None if differs else EVERY_ROW
        except Unusable as error:
            named += [error.row] if isinstance(error, Deleted) else []
        keys = read_column([self._paths.lifted(each) for each in named], *self.key, {})
        name = kafka_key(record)
        key = next(filter(None, keys), name)
        return Update(key, name, None, None, None) if key else None

    def _update(
        self,
        record: Record,
        fields: Mapping[str, Any],
        key: str | None,
        time: float | None,
        about: float | None,
        values: bytes,
    ) -> Update:
        spec, name = self._spec, kafka_key(record)
        if spec.on and not (key := key or name):
            raise _lacking(spec.on, "on", fields)
        if spec.time and time is None:
            raise _lacking(spec.time_fields[0], "time", fields)
        if spec.for_ and about is None:
            raise _lacking(spec.for_, "for", fields)
        if about is None:
            about = kafka_time(record) if time is None else time
        return Update(key or "", name, about, time, values)


def _lacking(name: str, setting: str, fields: Mapping[str, Any]) -> Unusable:
    hint = nearest(name, (each[:MAX_TEXT] for each in fields if each != name))
    return Unusable("fields", f"the record has no {name!r}, its source's `{setting}`{hint}")
