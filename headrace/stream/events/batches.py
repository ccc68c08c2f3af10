"""Records that hold a list of events each, as Telegraf's batch format writes them."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from msgspec.json import encode
from msgspec.structs import replace

from headrace.stream.errors import InputError
from headrace.stream.events.paths import ABSENT, find, leaves
from headrace.stream.events.payload import parse
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable

INSPECTED = 20


def items(record: Record, each: str, limits: Limits) -> list[Record]:
    """A record for each item of the list at `each`, or the record itself if it has no items.

    An item also has the fields that stand beside its list.
    """
    with suppress(Unusable):
        row = parse(record.value, limits)
        if (found := find(row, each)) and isinstance(found, list):
            shared = {n: v for n, v in row.items() if n not in (each, each.partition(".")[0])}
            return [
                replace(
                    record, value=shared | item if type(item) is dict else encode(item), item=number
                )
                for number, item in enumerate(found, 1)
            ]
    return [record]


def split(records: Iterable[Record], each: str | None, limits: Limits) -> Iterator[Record]:
    return chain.from_iterable(items(r, each, limits) for r in records) if each else iter(records)


def batch_list(
    records: Iterable[Record], targets: Collection[str]
) -> tuple[str | None, Iterator[Record]]:
    """The list in the first records whose items are events, if any; and all the records."""
    records = iter(records)
    first = list(islice(records, INSPECTED))
    found = filter(None, (_list_of_events(record, targets) for record in first))
    return next(found, None), chain(first, records)


def refusing_batches(
    records: Iterable[Record], targets: Collection[str], name: str
) -> Iterator[Record]:
    """Never reads ahead, which would hold back a pipe's records, and those before a damage."""
    records = iter(records)
    for record in islice(records, INSPECTED):
        if found := _list_of_events(record, targets):
            raise InputError(f"{name}: {batch_advice(found)}")
        yield record
    yield from records


def _list_of_events(record: Record, targets: Collection[str]) -> str | None:
    with suppress(Unusable):
        row = parse(record.value, limits := Limits())
        names = "\n".join(name for name, _ in leaves(row, limits.nesting))
        for target in targets:
            if find(row, target) is ABSENT:
                pattern = rf"^(.+)\.\d+\.{re.escape(target)}$"
            else:
                # Items without a time of their own, such as a meter's phases, are one event.
                parent = re.escape(re.split(r"\.\d+\.", target)[0])
                pattern = rf"^({parent})\.1\.(?:time|timestamp|ts)$"
            if found := re.search(pattern, names, re.MULTILINE):
                return found[1]
    return None


def batch_advice(name: str) -> str:
    return (
        f"each item of {name!r} is an event, and a record that is read as one would lose the rest; "
        f'set input.each = "{name}", and name the target as it stands in an item'
    )
