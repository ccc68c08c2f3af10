"""Decoded records, as columns."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from headrace.stream.columns import Floats
from headrace.stream.inputs import Role
from headrace.stream.records import Command, Record, Target, Unusable


class Batch(Struct):
    """A row for each record, in order. A missing value is None, or NaN among the `numbers`.

    A row's role says whether it is an event, a label or a command. A row that cannot be used has
    no role, and a fault; its other columns mean nothing. An event always has an id and a key.

    `numbers` has a column for each of `names`. `categories` are by feature, and `targets` by task.
    `fields` has each record's parsed value, whole.
    """

    records: Sequence[Record]
    roles: list[Role | None]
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

    def __len__(self) -> int:
        return len(self.records)

    def number(self, name: str) -> Floats:
        return self.numbers[:, self.names.index(name)]

    def take(self, rows: range | list[int]) -> "Batch":
        """Some of the rows, which must be in order."""
        if len(rows) == len(self):
            return self
        index = slice(rows.start, rows.stop) if isinstance(rows, range) else rows

        def of(column: Any) -> Any:
            return column[index] if isinstance(index, slice) else [column[row] for row in index]

        return Batch(
            *(of(self.records), of(self.roles), of(self.faults), of(self.commands)),
            *(of(self.fields), of(self.ids), of(self.keys), of(self.times)),
            *(self.names, self.numbers[index]),
            {name: of(column) for name, column in self.categories.items()},
            {task: of(column) for task, column in self.targets.items()},
        )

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
