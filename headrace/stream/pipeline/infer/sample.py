"""A bounded sample of a stream: runs of neighbouring records, from its start to its end."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any

from headrace.stream.errors import InputError
from headrace.stream.events.batches import batch_advice, batch_list, split
from headrace.stream.events.envelopes import columns
from headrace.stream.events.paths import find, leaves
from headrace.stream.events.payload import FAULT, key_text, parse
from headrace.stream.events.values import Values, as_name
from headrace.stream.events.where import Where
from headrace.stream.pipeline.schema import Limits
from headrace.stream.records import Record, Unusable
from headrace.stream.schemas.read import unset

MAX_SCANNED = 1_000_000
MAX_CELLS = 400_000
MAX_ROWS = 20_000
RUNS = 16
LIMITS = Limits()
# How a long table calls the field that says what a reading is of.
NAME_WORDS = {
    *("entity", "name", "n", "metric", "measurement", "variable", "parameter", "quantity", "field"),
    *("topic", "tag", "sensor", "point", "signal", "channel", "series", "type", "kind", "key"),
}
FIRST_OF_EACH = 300

Row = dict[str, Any]


@dataclass
class Sample:
    """`joined_by` is the field that tied labels to their events, if labels came apart.

    `each` names the list whose items the records are, if they came in batches.

    `records` includes labels and what cannot be read, but not the `labels` that were kept apart.
    `remarks` stood around a table's header.

    `where`, `pivot` and `sources` are the pipeline's keys by which `rows` were put together, and
    `assembled` has the fields that no one record holds.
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
    where: dict[str, Any] = field(default_factory=dict)
    pivot: dict[str, str] = field(default_factory=dict)
    sources: dict[str, dict[str, Any]] = field(default_factory=dict)
    assembled: set[str] = field(default_factory=set)
    labels: list[Record] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.rows)))

    def take(self, places: Sequence[int]) -> "Sample":
        """With these of its rows."""
        columns: Any = {n: [getattr(self, n)[p] for p in places] for n in ("rows", "keys", "times")}
        return replace(self, **columns)

    def chosen(self, where: Mapping[str, Sequence[str]]) -> "Sample":
        """With the rows that `input.where` would choose."""
        unmet = Where(where).unmet(self.rows)
        if len(unmet) == len(self.rows):
            raise InputError(f"no record matches --where, which names {', '.join(where)}")
        short = {name: each[0] if len(each) == 1 else list(each) for name, each in where.items()}
        places = [place for place in range(len(self.rows)) if place not in unmet]
        return replace(self.take(places), where=self.where | short)


def take_sample(
    records: Iterable[Record],
    targets: Collection[str],
    ends: bool = True,
    labels: Iterable[Record] | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
) -> Sample:
    """`ends` is false for a window on a stream that goes on. `labels` are those kept apart."""
    each, records = batch_list(records, targets)
    if each and any(target.startswith(f"{each}.") for target in targets):
        raise InputError(batch_advice(each))
    firsts: list[Record] = []
    records = islice(split(records, each, LIMITS), MAX_SCANNED)
    runs, scanned = _runs(_noting_names(records, targets, where or {}, firsts))
    in_runs = set(map(id, chain(*runs)))
    firsts = [record for record in firsts if id(record) not in in_runs]
    kept = [record for record in chain(firsts, *runs) if record.source != "commands"]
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
    apart = [] if labels is None else list(_labels_of(labels, [row for _, row in read], targets))
    joined_by, read = _join_labels(read + apart, targets)
    if labels is not None and not joined_by:
        raise InputError(
            "no label fits an event: labels need the target, and an id that one event has, under "
            "the same name"
        )
    sample = Sample(
        rows=[row for _, row in read],
        keys=[key_text(record.key) if record.key else None for record, _ in read],
        times=[record.timestamp / 1000 if record.timestamp else None for record, _ in read],
        scanned=scanned,
        complete=complete,
        records=kept,
        joined_by=joined_by,
        each=each,
        labels=[record for record, _ in apart],
    )
    return sample.chosen(where) if where else sample


def _noting_names(
    records: Iterator[Record],
    targets: Collection[str],
    where: Collection[str],
    firsts: list[Record],
) -> Iterator[Record]:
    """In a long table, runs would miss a rare name. So each name's first records go in `firsts`."""
    start, fields = list(islice(records, 1)), [*where]
    with suppress(Unusable, IndexError):
        row = _flat(start[0])
        if not any(name == t or name.endswith(f".{t}") for name in row for t in targets):
            fields += [n for n in row if targets and not NAME_WORDS.isdisjoint(words(n))]
    counts: dict[str, Counter[str]] = {name: Counter() for name in fields}
    found: dict[str, list[Record]] = {name: [] for name in fields}
    for record in chain(start, records):
        with suppress(Unusable):
            row = parse(record.value, LIMITS) if fields else {}
            for name in fields:
                if len(found[name]) < 2 * MAX_ROWS:
                    counts[name][value := str(find(row, name))] += 1
                    found[name] += [record] * (counts[name][value] <= FIRST_OF_EACH)
        yield record
    naming = (n for n in fields if n in where or not counts[n].keys().isdisjoint(targets))
    firsts += next((found[name] for name in naming), [])


def _labels_of(
    labels: Iterable[Record], events: list[Row], targets: Collection[str]
) -> Iterator[tuple[Record, Row]]:
    """Those that share with one of the events a value that few others have."""
    ids: dict[str, set[str]] = {}
    for record in islice(labels, MAX_SCANNED):
        with suppress(Unusable, ValueError):
            row = _flat(record)
            for name in row.keys() - ids.keys() - {*targets}:
                ids[name] = set()
                found = {as_name(event.get(name)) or "" for event in events}
                ids[name] = found if len(found) > 0.99 * len(events) else set()
            if any(ids.get(name) and as_name(cell) in ids[name] for name, cell in row.items()):
                yield Record(row, "labels"), row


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
    apart = any(record.source == "labels" for record, _ in read)
    for record, row in read:
        if apart and record.source != "labels":
            row.update(dict.fromkeys(unset(record.value, row, tuple(targets))))
        if any(values.present(row.get(target)) for target in targets):
            labels.append(row)
        else:
            events.append((record, row))
    shared = [name for name in (labels[0] if labels and events else ()) if name not in targets]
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
