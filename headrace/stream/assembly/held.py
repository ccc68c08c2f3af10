"""Events that wait between two batches."""

import math
from collections.abc import Container
from typing import Any

from msgspec.structs import astuple, replace

from headrace.stream.batch import Batch
from headrace.stream.events.payload import to_bytes
from headrace.stream.records import Record
from headrace.stream.stateful import Stateful


class Held(Stateful):
    """`rows` are plain data, with values by name, so that they outlast an edit of the pipeline."""

    kept = ("rows",)

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return len(self.rows)

    def keep(self, events: Batch) -> None:
        """Hold these events, and no others."""
        self.rows = [
            {
                "record": astuple(_plain(record)),
                "place": (events.ids[row], events.keys[row], events.times[row]),
                "fields": events.fields[row],
                "numbers": dict(zip(events.names, events.numbers[row].tolist(), strict=True)),
                "categories": {name: column[row] for name, column in events.categories.items()},
                "targets": {task: column[row] for task, column in events.targets.items()},
            }
            for row, record in enumerate(events.records)
        ]

    def before(self, batch: Batch) -> Batch:
        """A copy of the batch that starts with the held events."""
        held = batch.blank([Record(*each["record"]) for each in self.rows])
        for row, each in enumerate(self.rows):
            held.roles[row], held.fields[row] = "events", each["fields"]
            held.ids[row], held.keys[row], held.times[row] = each["place"]
            held.numbers[row] = [each["numbers"].get(name, math.nan) for name in held.names]
            for table in ("categories", "targets"):
                for name, column in getattr(held, table).items():
                    column[row] = each[table].get(name)
        return replace(held.followed_by(batch), updates=[])

    def retain(self, keys: Container[str]) -> int:
        """Gives how many stay."""
        self.rows = [each for each in self.rows if each["place"][1] in keys]
        return len(self.rows)

    def absorb(self, other: "Held") -> None:
        self.rows += other.rows


def _plain(record: Record) -> Record:
    """With bytes that carry no schema. The value serves only a rejection, and may be left out."""
    try:
        value = to_bytes(record.value)
    except (ValueError, TypeError):
        value = None
    key = record.key
    return replace(record, value=value and bytes(value), key=key and bytes(key), parsed=None)
