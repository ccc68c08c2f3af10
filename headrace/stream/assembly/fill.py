"""Giving an event the fields that it lacks, from its key's earlier records."""

import math
from collections.abc import Container
from typing import Any

from headrace.stream.assembly.pauses import Pauses, for_keys
from headrace.stream.assembly.versions import ALWAYS, Bounds, Versions
from headrace.stream.batch import Batch
from headrace.stream.pipeline.anomalies import watched_fields
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import own_fields
from headrace.stream.stateful import Parts, Stateful

# Replaced values of each field that are kept for events that come out of order.
SPARE = 500
# Among the fields' pauses, those of the readings that make a pivot's events.
TRIGGERS = ""


class Fill(Stateful):
    """With `input.fill`, a value lasts that long. Without, until a pivot's message replaces it."""

    kept = ("versions", "pauses")

    def __init__(self, pipeline: Pipeline) -> None:
        spec, self._limit = pipeline.input, pipeline.limits.keys
        self._age, self._key = spec.fill or math.inf, spec.key
        own = own_fields(pipeline)
        # A value means the same only to a field that is read in the same way.
        self._types = {name: (field.is_numeric, field.order) for name, field in own.items()}
        bounds = Bounds(2 * (self._limit + SPARE), SPARE, self._age)
        self.versions = Parts({name: Versions(bounds) for name in own})
        self.pauses = Parts({n: Pauses(self._limit) for n in (*own, TRIGGERS) if spec.pivot})
        self._triggers = pipeline.triggers
        self._watched = [name for name in watched_fields(pipeline) if name in own]

    def run(self, batch: Batch) -> None:
        """Note the values of events and readings, and fill the events' gaps in place."""
        rows = [row for row, role in enumerate(batch.roles) if role in ("events", "reading")]
        lasting = self._age < math.inf
        batch.carried = {name: [None] * len(batch) for name in self._watched}
        if triggers := self.pauses.get(TRIGGERS):
            for row in rows:
                note = triggers.record if batch.roles[row] == "events" else triggers.event
                note(batch.keys[row], batch.times[row])
        for name, versions in self.versions.items():
            column, pauses = _column(batch, name), self.pauses.get(name)
            values = column if isinstance(column, list) else column.tolist()
            for row in rows:
                value, time, is_event = values[row], batch.times[row], batch.roles[row] == "events"
                if is_event and time is not None and time < versions.asked:
                    versions.asked = time
                given = value is not None and value == value
                if pauses and given:
                    pauses.record(batch.keys[row], time)
                elif pauses and is_event:
                    pauses.event(batch.keys[row], time)
                if given or (not lasting and name in batch.fields[row]):
                    time = ALWAYS if time is None else time
                    versions.put(batch.keys[row], (time, time, value))
                    if versions.is_due():
                        versions.sweep(time)
                elif is_event:
                    self._carry(batch, name, row, column)

    def complete(self, events: Batch) -> None:
        """As `run`, for events alone, noting nothing."""
        events.carried = {name: [None] * len(events) for name in self._watched}
        for name in self.versions:
            column = _column(events, name)
            for row, value in enumerate(column):
                if value is None or value != value:
                    self._carry(events, name, row, column)

    def retain(self, keys: Container[str]) -> None:
        for versions in self.versions.values():
            versions.retain(keys)

    def absorb(self, other: "Fill") -> None:
        for name, versions in self.versions.items():
            versions.absorb(other.versions[name])

    def is_empty(self) -> bool:
        return not any(versions.series for versions in self.versions.values())

    def problems(self) -> list[str]:
        found = [
            self._silence(name, keys)
            for name, pauses in self.pauses.items()
            if (keys := pauses.stopped())
        ]
        if any(each.lost and len(each.series) > self._limit for each in self.versions.values()):
            found.append(
                "the idlest keys have lost the values that fill their rows; raise limits.keys"
            )
        return found

    def state(self) -> dict[str, Any]:
        return super().state() | {"types": self._types, "key": self._key}

    def restore(self, state: dict[str, Any]) -> None:
        same = [n for n, type_ in state["types"].items() if self._types.get(n) == type_]
        if state["key"] == self._key:
            super().restore(state | {"versions": {name: state["versions"][name] for name in same}})

    def _carry(self, batch: Batch, name: str, row: int, column: Any) -> None:
        """Put the key's last value in the field's column, unless it is too old."""
        time = batch.times[row]
        now = math.inf if time is None else time
        version = self.versions[name].find(batch.keys[row], now, now)
        if version and not self._age < now - version[0] < math.inf:
            column[row] = version[2]
            if name in batch.carried and version[0] > ALWAYS:
                batch.carried[name][row] = version[0]

    def _silence(self, name: str, keys: list[str]) -> str:
        names = " or ".join(map(repr, [name] if name else self._triggers))
        said = f"{names} has had no reading{for_keys(keys)} in much longer than usual"
        if name == TRIGGERS:
            return f"{said}, so the other readings make no events; check what writes it"
        advice = "" if self._age < math.inf else ", and set input.fill to limit how long one lasts"
        return f"{said}; check what writes it{advice}"


def _column(batch: Batch, name: str) -> Any:
    return batch.categories[name] if name in batch.categories else batch.number(name)
