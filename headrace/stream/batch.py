"""Decoded records, as columns."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Literal, TypeAlias

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from headrace.stream.columns import Floats
from headrace.stream.inputs import Role
from headrace.stream.records import Command, Record, Target, Unusable

# A `reading` is a pivot's message that is no target. A row is `skipped` if `where` finds another
# value in it, and `unmarked` if it finds none: a stream skips that too, but `/predict` answers it.
# `end` says that a file has no more records.
RowRole: TypeAlias = Role | Literal["reading", "skipped", "unmarked", "end"]
_LISTS = ("records", "roles", "faults", "commands", "fields", "ids", "keys", "times", "updates")
_TABLES = ("categories", "targets", "links", "carried")


class Update(Struct, gc=False):
    """A source's record: from the time `known`, `values` hold for `key` at the time `about`.

    `values` is a MessagePack list, or None for a tombstone.
    """

    key: str
    kafka_key: str | None
    about: float | None
    known: float | None
    values: bytes | None


class Batch(Struct):
    """A row for each record, in order. A missing value is None, or NaN among the `numbers`.

    A row's role says whether it is an event, a label or a command. A row that cannot be used has
    no role, and a fault; its other columns mean nothing. An event always has an id and a key.

    `numbers` has a column for each of `names`. `categories` are by feature, and `targets` by task.
    `fields` has each record's parsed value, whole. Only a pipeline with sources has `updates`, and
    `links`, which are by source the values that events are matched on. `carried` has, for a
    watched field that an event took from an earlier record of its key, that record's time.
    """

    records: Sequence[Record]
    roles: list[RowRole | None]
    faults: list[Unusable | None]
    commands: list[Command | None]
    fields: list[Mapping[str, Any]]
    ids: list[Any]
    keys: list[Any]
    times: list[float | None]
    names: list[str]
    numbers: Floats
    categories: dict[str, list[str | None]]
    targets: dict[str, list[Target | None]]
    links: dict[str, list[str | None]] = {}
    updates: list[Update | None] = []
    carried: dict[str, list[float | None]] = {}

    def __len__(self) -> int:
        return len(self.records)

    def number(self, name: str) -> Floats:
        return self.numbers[:, self.names.index(name)]

    def take(self, rows: range | list[int]) -> "Batch":
        """Some of the rows, which must be in order."""
        return self if len(rows) == len(self) else self.ordered(rows)

    def ordered(self, rows: range | list[int]) -> "Batch":
        """A copy of these rows, in this order."""
        index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows

        def of(column: Any) -> Any:
            if isinstance(index, slice) or not column:
                return column[index] if column else []
            return [column[row] for row in index]

        return Batch(
            *(of(self.records), of(self.roles), of(self.faults), of(self.commands)),
            *(of(self.fields), of(self.ids), of(self.keys), of(self.times)),
            *(self.names, self.numbers[index]),
            {name: of(column) for name, column in self.categories.items()},
            {task: of(column) for task, column in self.targets.items()},
            {source: of(column) for source, column in self.links.items()},
            of(self.updates),
            {name: of(column) for name, column in self.carried.items()},
        )

    def blank(self, records: Sequence[Record]) -> "Batch":
        """A batch with the same columns and no values, for the records of a source."""
        count = len(records)
        lists: dict[str, Any] = {name: [None] * count for name in _LISTS}
        lists |= {"records": records, "roles": ["source"] * count, "fields": [{}] * count}
        lists |= {name: {n: [None] * count for n in getattr(self, name)} for name in _TABLES}
        return replace(self, numbers=np.full((count, len(self.names)), np.nan), **lists)

    def followed_by(self, *others: "Batch") -> "Batch":
        """A copy with the rows of the others after its own."""
        parts = self, *others
        lists: dict[str, Any] = {n: [*chain(*(getattr(p, n) for p in parts))] for n in _LISTS}
        for table in _TABLES:
            tables = [getattr(part, table) for part in parts]
            lists[table] = {name: [*chain(*(each[name] for each in tables))] for name in tables[0]}
        return replace(self, numbers=np.concatenate([part.numbers for part in parts]), **lists)

    def events(self) -> "Batch":
        if self.roles.count("events") == len(self):
            return self
        return self.take([row for row, role in enumerate(self.roles) if role == "events"])

    def rejecting(self, faults: Mapping[int, Unusable]) -> "Batch":
        """The batch with these faults too. A row keeps a fault that it has."""
        if not faults:
            return self
        batch = replace(self, roles=self.roles.copy(), faults=self.faults.copy())
        for row, fault in faults.items():
            batch.roles[row], batch.faults[row] = None, self.faults[row] or fault
        return batch
