"""One source: its records so far, and the values that each event takes from them."""

import math
from typing import Any

import msgspec
import numpy as np

from headrace.stream.assembly.coverage import Coverage
from headrace.stream.assembly.versions import ALWAYS, Bounds, Version, Versions
from headrace.stream.batch import Batch, Update
from headrace.stream.events.sources import EVERY_ROW, source_fields
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.sources import joined
from headrace.stream.stateful import Stateful

# Replaced records that are kept for events that come late.
SPARE = 20_000
_unpack = msgspec.msgpack.Decoder().decode


class Source(Stateful):
    """`aliases` has the key that each Kafka key stands for, where they differ, for tombstones."""

    kept = ("versions", "aliases", "coverage")

    def __init__(self, pipeline: Pipeline, name: str) -> None:
        self.name, self._spec = name, pipeline.sources[name]
        self._on_key = self._spec.on == pipeline.input.key
        fields = source_fields(pipeline, name)
        self._fields = [(name, field.is_numeric, field.order) for name, field in fields.items()]
        # By how far ahead they look, the features, each with the place of its value.
        self._features: dict[float, dict[str, int]] = {0.0: {}}
        for feature, each in joined(pipeline).items():
            if each.source == name:
                self._features.setdefault(each.ahead, {})[feature] = list(fields).index(each.field)
        self._max_age = self._spec.max_age or math.inf
        self.versions = Versions(Bounds(pipeline.limits.source_rows, SPARE, self._max_age))
        self.aliases: dict[str, str] = {}
        self.coverage = Coverage(name, self._spec, list(fields), pipeline.limits.keys)

    def run(self, batch: Batch) -> None:
        """Take the source's rows, and give each event in place what was known at its row."""
        rows, versions = [], self.versions
        found: dict[float, list[Version | None]] = {ahead: [] for ahead in self._features}
        keys = self._keys(batch)
        for row, (role, time) in enumerate(zip(batch.roles, batch.times)):  # noqa: B905
            if role == "events":
                rows.append(row)
                key, now = keys[row], math.inf if time is None else time
                if now < versions.asked:
                    versions.asked = now
                versions.touch(key)
                for ahead, column in found.items():
                    column.append(self._find(key, now, ahead))
                self.coverage.event(key, time, column[-1], ahead, versions)
            elif role == "source" and batch.records[row].source == self.name:
                update = batch.updates[row]
                assert update
                self._take(update)
                self.coverage.record(update, batch.fields[row])
        self._write(batch, rows, found)

    def complete(self, events: Batch) -> None:
        """As `run`, for events alone, with no change to the source."""
        times = [math.inf if time is None else time for time in events.times]
        asked = list(zip(self._keys(events), times, strict=True))
        found = {ahead: [self._find(*each, ahead) for each in asked] for ahead in self._features}
        self._write(events, list(range(len(events))), found)

    def state(self) -> dict[str, Any]:
        return super().state() | {"fields": self._fields, "settings": self._settings()}

    def fits(self, state: dict[str, Any]) -> bool:
        return bool(state["settings"] == self._settings())

    def resume(self, state: dict[str, Any]) -> None:
        """A field that the stored records lack is missing until each key's next record."""
        self.restore(state)
        if (stored := state["fields"]) != self._fields:
            places = [stored.index(each) if each in stored else None for each in self._fields]
            for versions in self.versions.series.values():
                for n, (about, known, packed) in enumerate(versions):
                    values = _unpack(packed)
                    kept = [None if place is None else values[place] for place in places]
                    versions[n] = about, known, msgspec.msgpack.encode(kept)
            self.coverage.forget([f[0] for f in self._fields if f not in stored])

    def _settings(self) -> list[Any]:
        return [self._spec.on, bool(self._spec.time), self._spec.for_]

    def _keys(self, batch: Batch) -> list[Any]:
        if not self._spec.on:
            return [""] * len(batch)
        return batch.keys if self._on_key else batch.links[self.name]

    def _find(self, key: str, now: float, ahead: float) -> Version | None:
        # A table's records have only Kafka's timestamps, which tell their age but not their order.
        is_timed = self._spec.time or self._spec.for_
        version = self.versions.find(key, now + ahead if is_timed else math.inf, now)
        if version and self._max_age < now + ahead - version[0] < math.inf:
            return None
        return version

    def _take(self, update: Update) -> None:
        versions, key, name = self.versions, update.key, update.kafka_key
        if update is EVERY_ROW:
            versions.retain(())
            self.aliases = {}
            return
        if update.values is None:
            versions.drop(self.aliases.pop(name or key, key))
            return
        if update.known is None and not self._spec.for_:
            versions.drop(key)
            if self._spec.on and name and self.aliases.get(name, key) != key:
                versions.drop(self.aliases.pop(name))
        about = ALWAYS if update.about is None else update.about
        versions.put(key, (about, ALWAYS if update.known is None else update.known, update.values))
        if versions.is_due():
            # If keys take turns, the idlest is the very one that events ask for next.
            versions.sweep(self.coverage.pauses.now, evenly=self.coverage.lacks_keys())
        if name and name != key:
            self.aliases[name] = key
            if len(self.aliases) > 2 * len(versions.series) + SPARE:
                latest = {key: name for name, key in self.aliases.items() if key in versions.series}
                self.aliases = {name: key for key, name in latest.items()}

    def _write(
        self, batch: Batch, rows: list[int], found: dict[float, list[Version | None]]
    ) -> None:
        """A value that an event has itself stays."""
        nothing = [None] * len(self._fields)
        for ahead, versions in found.items() if rows else ():
            table = [_unpack(version[2]) if version else nothing for version in versions]
            columns = list(zip(*table, strict=True))
            for name, place in self._features[ahead].items():
                if name in batch.categories:
                    texts = batch.categories[name]
                    for row, value in zip(rows, columns[place], strict=True):
                        texts[row] = texts[row] or value
                else:
                    own = (numbers := batch.number(name))[rows]
                    numbers[rows] = np.where(own == own, own, np.array(columns[place], float))
