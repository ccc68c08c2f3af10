"""Reading events, labels and commands."""

import math
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from headrace.stream.batch import Batch
from headrace.stream.errors import nearest
from headrace.stream.events.fields import Faults, read_column
from headrace.stream.events.misspelt import misspellings
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.payload import FAULT
from headrace.stream.events.reader import InputReader, kafka_key, kafka_time, listed
from headrace.stream.events.values import MAX_TEXT, as_name
from headrace.stream.pipeline.inputs import Pivot
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.records import Record, Unusable
from headrace.stream.schemas.read import unset
from headrace.stream.schemas.schema import Framed
from headrace.stream.tasks.commands import read_command

# The `source` of a record that says that a file has no more. No input can have this name.
END = "(end)"


class EventReader(InputReader):
    def __init__(self, pipeline: Pipeline) -> None:
        spec, self._pipeline = pipeline.input, pipeline
        self._pivot = pivot = spec.pivot
        self._links = {name: each.on for name, each in pipeline.sources.items() if each.on}
        self._target_names = [task.target for task in pipeline.tasks.values()]
        self._late = _late_targets(pipeline)
        self._triggers = set(pipeline.triggers)
        others = [*listed(spec.id), *listed(spec.key), *spec.time_fields, *self._target_names]
        parts = [pivot.name, pivot.value] if pivot else []
        asked = *others, *parts, *self._links.values()
        super().__init__(spec, pipeline.fields, asked, pipeline.limits, spec.key)
        self._own = list(own_fields(pipeline))
        self._first = next((j for j, name in enumerate(self.numeric) if name in self._own), None)
        self._names = [*self._own, *others]
        self._wanted = {*self._own, *self._target_names}
        self._roles = {name: each.role for name, each in pipeline.inputs.items()} | {END: "end"}
        self._id = listed(spec.id), as_name
        self._targets = {
            name: ([task.target], task.objective.reader(task, self.values))
            for name, task in pipeline.tasks.items()
        }

    def decode(self, records: Sequence[Record]) -> Batch:
        faults: Faults = {}
        roles: list[Any] = [self._roles.get(record.source) for record in records]
        fields, rows = self.parse(records, faults)
        unmarked = self._choose(rows, roles, faults)
        if self._late and Framed in {type(record.value) for record in records}:
            rows = [
                self._without_unset(record, row) if row and role == "events" else row
                for record, row, role in zip(records, rows, roles, strict=True)
            ]
        if self._pivot:
            fields = rows = self._pivoted(rows, roles, self._pivot, faults)
        events = rows
        if roles.count("events") < len(roles):
            rows = [{} if roles[n] == "skipped" else row for n, row in enumerate(rows)]
            events = [
                row if roles[n] in ("events", "reading") else {} for n, row in enumerate(rows)
            ]
        batch = Batch(
            records=records,
            roles=roles,
            faults=[None] * len(rows),
            commands=[None] * len(rows),
            fields=fields,
            ids=read_column(rows, *self._id, faults),
            keys=read_column(rows, *self.key, faults),
            times=self.read_times(records, rows, faults),
            names=self.numeric,
            numbers=self.numbers(events, faults),
            categories=self.categories(events, faults),
            targets={task: read_column(rows, *how, faults) for task, how in self._targets.items()},
            links={n: read_column(events, [on], as_name, faults) for n, on in self._links.items()},
        )
        for row in self._incomplete(batch):
            try:
                if roles[row] in ("commands", "skipped", "end"):
                    faults.pop(row, None)
                    if roles[row] == "commands":
                        batch.commands[row] = read_command(self._pipeline, records[row])
                elif not roles[row]:
                    raise Unusable("shape", f"the pipeline has no input {records[row].source!r}")
                elif row not in faults:
                    self._complete(batch, row)
            except Unusable as error:
                faults[row] = error.bare()
        for row in unmarked:
            if roles[row] != "labels":
                roles[row] = (
                    "skipped" if faults.pop(row, None) or roles[row] != "events" else "unmarked"
                )
        return batch.rejecting(faults)

    def times_of(self, records: Sequence[Record]) -> list[float | None]:
        if not self.time[0]:
            return list(map(kafka_time, records))
        faults: Faults = {}
        times = self.times(records, faults)
        for row, record in enumerate(records):
            if times[row] is None and row not in faults and record.source != "labels":
                times[row] = kafka_time(record)
        return times

    def _choose(self, rows: list[dict[str, Any]], roles: list[Any], faults: Faults) -> list[int]:
        """Skip what `where` rules out. Gives the rows that lack its fields, as labels may."""
        unmarked = []
        for row, differs in self.where.unmet(rows).items():
            if roles[row] == "events" and row not in faults and FAULT not in rows[row]:
                if differs:
                    roles[row] = "skipped"
                else:
                    unmarked.append(row)
        return unmarked

    def _without_unset(self, record: Record, row: dict[str, Any]) -> dict[str, Any]:
        """Protobuf's zero is no label in an event, and no feature in a label among the events."""
        zeros = unset(record.value, row, (*self._late, *self._own))
        is_label = (
            not self._pipeline.labels_topic
            and any(row.get(name) is not None for name in self._late)
            and all(name in zeros or row.get(name) is None for name in self._own)
        )
        absent = self._own if is_label else [name for name in self._late if name in zeros]
        return row | dict.fromkeys(absent)

    def _pivoted(
        self, rows: list[dict[str, Any]], roles: list[Any], pivot: Pivot, faults: Faults
    ) -> list[dict[str, Any]]:
        """Each message with its value under its name. A row without a name is whole already."""
        rows = rows.copy()
        for row, field in enumerate(read_column(rows, [pivot.name], as_name, {})):
            if not field:
                continue
            if field in self._wanted and pivot.value not in rows[row]:
                hint = nearest(pivot.value, (str(each)[:MAX_TEXT] for each in rows[row]))
                reason = f"the reading has no {pivot.value!r}, its input.pivot.value{hint}"
                faults[row] = Unusable("fields", reason)
            rows[row] = rows[row] | {field: rows[row].get(pivot.value)}
            if roles[row] == "events" and field not in self._triggers:
                roles[row] = "reading" if field in self._wanted else "skipped"
        return rows

    def _incomplete(self, batch: Batch) -> list[int]:
        """The rows other than events that have their first number, an id, a key and a time."""
        firsts = repeat(math.nan) if self._first is None else batch.numbers[:, self._first].tolist()
        columns = zip(firsts, batch.ids, batch.keys, batch.times)  # noqa: B905
        return [
            row
            for row, (first, id_, key, time) in enumerate(columns)
            if not (first == first and id_ and key) or time is None
        ]

    def _complete(self, batch: Batch, row: int) -> None:
        """A row takes what it lacks from its record. An event may turn out to be a label."""
        record, late = batch.records[row], self._pipeline.labels is not None
        labelled = any(column[row] is not None for column in batch.targets.values())
        if batch.roles[row] == "events" and _is_featureless(batch, row):
            if labelled and late and batch.ids[row] and not self._is_bare_event(batch, row):
                batch.roles[row] = "labels"
            elif not labelled:
                names = self._names if self._own else []
                self._require(batch.fields[row], names, "every field")

        if batch.roles[row] == "labels":
            if not labelled:
                self._require(batch.fields[row], self._target_names, "every target")
            if not batch.ids[row]:
                name = self._pipeline.input.id or "id"
                raise Unusable("fields", f"the label has no {name} to find its event")
            batch.keys[row] = batch.keys[row] or kafka_key(record)
            batch.times[row] = batch.times[row] if self.time[0] else kafka_time(record)
        else:
            # A bare offset could equal another event's id, and take its label.
            batch.ids[row] = batch.ids[row] or "offset-" * late + _place(record)
            batch.keys[row] = batch.keys[row] or self._kafka_key(record) or ""
            if batch.times[row] is None:
                batch.times[row] = kafka_time(record)

    def _kafka_key(self, record: Record) -> str | None:
        """A pivot's messages are often keyed by their names, which would tear each row apart."""
        return None if self._pivot and not self.key[0] else kafka_key(record)

    def _is_bare_event(self, batch: Batch, row: int) -> bool:
        """With no features to go by, an event is known by its topic, or by its other fields."""
        if self._pivot:
            return self._pivot.name in batch.fields[row]
        if self._own or not (self._pipeline.labels_topic or self._pipeline.fields):
            return False
        from_kafka = batch.records[row].timestamp is not None
        return (from_kafka and self._pipeline.labels_topic is not None) or any(
            name not in self._names and self.values.present(value)
            for name, value in leaves(batch.fields[row], self._limits.nesting)
        )

    def _require(self, fields: Any, names: list[str], what: str) -> None:
        """Tell a record whose values are all missing from one that is something else."""
        if isinstance(fault := fields.get(FAULT), str):
            raise Unusable("shape", fault[:MAX_TEXT])
        if names and all(find(fields, name) is ABSENT for name in names):
            lack = f"the record lacks {what} of the pipeline, such as {names[0]!r}"
            hints = misspellings(fields, names, self._pipeline)[:1]
            raise Unusable("fields", ": ".join([lack, *hints]))


def _late_targets(pipeline: Pipeline) -> list[str]:
    """Those whose labels are known to come late. Of several, some might come in their events."""
    targets = {name: task.target for name, task in pipeline.tasks.items()}
    if pipeline.labels and len({*targets.values()}) == 1:
        return [*{*targets.values()}]
    return [targets[name] for name in pipeline.default_labels]


def _is_featureless(batch: Batch, row: int) -> bool:
    return all(map(math.isnan, batch.numbers[row])) and not any(
        column[row] for column in batch.categories.values()
    )


def _place(record: Record) -> str:
    """An offset, with as much of its origin as sets it apart from the shard's other records."""
    place = f"{record.offset}.{record.item}" if record.item else str(record.offset)
    if record.source != "events":
        return f"{record.source.removeprefix('events.')}:{record.partition}:{place}"
    return place if record.partition == record.shard else f"{record.partition}:{place}"
