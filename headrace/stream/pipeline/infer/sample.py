"""A bounded sample of a stream: runs of neighbouring records, from its start to its end."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from headrace.stream.errors import InputError
from headrace.stream.events.batches import batch_advice, batch_list, split
from headrace.stream.events.envelopes import columns
from headrace.stream.events.paths import leaves
from headrace.stream.events.payload import FAULT, key_text, parse
from headrace.stream.events.values import Values, as_name
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable

MAX_SCANNED = 1_000_000
MAX_CELLS = 400_000
MAX_ROWS = 20_000
RUNS = 16
LIMITS = Limits()

Row = dict[str, Any]


@dataclass
class Sample:
    """`joined_by` is the field that tied labels to their events, if labels came apart.

    `each` names the list whose items the records are, if they came in batches.

    `records` includes labels and what cannot be read. `remarks` stood around a table's header.
    """

    rows: list[Row]
    keys: list[str | None]
    times: list[float | None]
    scanned: int
    complete: bool
    records: list[Record]
    joined_by: str | None
    each: str | None
    remarks: str = ""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))


def take_sample(records: Iterable[Record], targets: Collection[str], ends: bool = True) -> Sample:
    """`ends` is false for a window on a stream that goes on."""
    each, records = batch_list(records, targets)
    if each and any(target.startswith(f"{each}.") for target in targets):
        raise InputError(batch_advice(each))
    runs, scanned = _runs(islice(split(records, each, LIMITS), MAX_SCANNED))
    kept = [record for record in chain.from_iterable(runs) if record.source != "commands"]
    cause = None
    read: list[tuple[Record, Row]] = []
    for record in kept:
        try:
            read.append((record, _flat(record)))
        except Unusable as error:
            cause = cause or str(error)
    if not read:
        raise InputError(f"no record can be used: {cause or 'there are none'}")
    complete = ends and sum(map(len, runs)) == scanned < MAX_SCANNED
    joined_by, read = _join_labels(read, targets)
    return Sample(
        rows=[row for _, row in read],
        keys=[key_text(record.key) if record.key else None for record, _ in read],
        times=[record.timestamp / 1000 if record.timestamp else None for record, _ in read],
        scanned=scanned,
        complete=complete,
        records=kept,
        joined_by=joined_by,
        each=each,
    )


def _runs(records: Iterable[Record]) -> tuple[list[list[Record]], int]:
    """Whenever there are too many runs, keep every other one, and from then on half as many."""
    records = iter(records)
    first = list(islice(records, 10))
    width = max((_width(record) for record in first), default=1)
    length = max(10, min(MAX_ROWS, MAX_CELLS // width) // RUNS)
    records = chain(first, records)
    runs: list[list[Record]] = []
    scanned, stride = 0, 1
    while run := list(islice(records, length)):
        if scanned // length % stride == 0:
            runs.append(run)
        if len(runs) > RUNS:
            runs, stride = runs[::2], stride * 2
        scanned += len(run)
    return runs, scanned


def _width(record: Record) -> int:
    try:
        return max(1, len(_flat(record)))
    except Unusable:
        return 1


def _flat(record: Record) -> Row:
    row = columns(parse(record.value, LIMITS))
    if FAULT in row:
        raise Unusable("shape", str(row[FAULT]))
    return dict(islice(leaves(row, LIMITS.nesting, places=False), 2 * LIMITS.features))


def _join_labels(
    read: list[tuple[Record, Row]], targets: Collection[str]
) -> tuple[str | None, list[tuple[Record, Row]]]:
    """Move labels into their events, if an id pairs records with a target to ones without."""
    values = Values()
    events: list[tuple[Record, Row]] = []
    labels: list[Row] = []
    for record, row in read:
        if any(values.present(row.get(target)) for target in targets):
            labels.append(row)
        else:
            events.append((record, row))
    shared = [name for name in (labels[0] if labels and events else ()) if name not in targets]
    apart = any(record.source == "labels" for record, _ in read)
    for name in sorted(shared, key=lambda name: not is_id_name(name)):
        try:
            by_id = {as_name(row.get(name)): row for _, row in events}
            pairs = [(by_id.get(as_name(label.get(name))), label) for label in labels]
        except ValueError:
            continue
        matched = [(event, label) for event, label in pairs if event is not None]
        unique = len(by_id) > 0.99 * len(events) and None not in by_id
        # A sensor's id is in each of its readings; an event's is in about one label.
        paired = 2 * len({id(event) for event, _ in matched}) > len(labels)
        if unique and (apart or (is_id_name(name) and paired)):
            for event, label in matched:
                event.update({target: label[target] for target in targets if target in label})
            if matched:
                return name, events
    return None, read


def words(name: str) -> list[str]:
    """The words of a field's own name, without the path to it.

    >>> words("tags.deviceID")
    ['device', 'id']
    """
    own = name.rpartition(".")[2]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", own)] or [""]


def is_id_name(name: str) -> bool:
    return words(name)[-1] in ("id", "uuid", "guid", "uid")
