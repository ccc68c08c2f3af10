"""Messages that hold one reading each, and the rows that a pivot makes of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.events.values import as_name
from headrace.stream.pipeline.infer.sample import Row, Sample, words
from headrace.stream.pipeline.infer.survey import Choices, Survey

VALUE_WORDS = ("state", "value", "val", "v", "reading", "payload", "measurement", "result")


def find_pivot(sample: Sample, targets: Collection[str]) -> tuple[str, str] | None:
    """The fields with a reading's name and its value, if the targets are such names."""
    names = sample.names
    if any(name == t or name.endswith(f".{t}") for name in names for t in targets):
        return None
    for name in names:
        own = [row for row in sample.rows if _text(row.get(name)) in targets]
        if own:
            return name, _value_field(own, name)
    return None


def widened(sample: Sample, choices: Choices, name: str, value: str) -> tuple[Sample, Choices]:
    """A row for each report of a target, and the choices that keep its time and key."""
    sample = replace(sample, keys=[None] * len(sample.rows))
    fields = [_text(row.get(name)) for row in sample.rows]
    reports = sample.take([n for n, field in enumerate(fields) if field in choices.targets])
    ignored = [name, *(each for each in choices.ignore if each in reports.names)]
    own = Survey(reports, replace(choices, targets=[value], ignore=ignored, watched=()))
    key = own.key.name if own.key and (choices.key or own.key.distinct > 1) else None
    times = own.times_of(sample)
    kept = [*own.time, *filter(None, (key, choices.id))]

    rows: list[Row] = []
    places: list[int] = []
    latest: defaultdict[str | None, Row] = defaultdict(dict)
    # NaN equals nothing, so messages without a time are taken one by one.
    for _, moment in groupby(np.argsort(times, kind="stable").tolist(), times.__getitem__):
        made: dict[str | None, tuple[int, Row]] = {}
        for place in moment:
            row, field = sample.rows[place], fields[place]
            whose = _text(row.get(key)) if key else None
            if field in choices.targets:
                made.setdefault(whose, (place, {each: row.get(each) for each in kept}))
                made[whose][1][field] = row.get(value)
            elif field and field not in kept:
                latest[whose][field] = row.get(value)
        places += [place for place, _ in made.values()]
        rows += [row | latest[whose] for whose, (_, row) in made.items()]

    wide = replace(sample.take(places), rows=rows, pivot={"name": name, "value": value})
    wide.assembled = {*wide.names} - {*kept}
    unknown = any(row.get(value) == "unknown" for row in sample.rows)
    missing = list(dict.fromkeys([*choices.missing, *["unknown"] * unknown]))
    ignored = [each for each in choices.ignore if each not in reports.names]
    return wide, replace(choices, key=key, time=own.time, missing=missing, ignore=ignored)


def _value_field(rows: Sequence[Row], name: str) -> str:
    """The field that is named for a value, or else the only one with fractions."""
    counts = Counter(field for row in rows for field in row if field != name)
    fields = [field for field, count in counts.items() if 2 * count > len(rows)]
    named = [field for field in fields if words(field)[-1] in VALUE_WORDS]
    measured = [field for field in fields if any(_has_fraction(row.get(field)) for row in rows)]
    if not named and len(measured) != 1:
        raise UsageError(
            f"the target is a value of {name!r}, and no one field holds its readings; pass "
            f"--where {name}={rows[0][name]}, and that field as --target"
        )
    return min(named or measured, key=lambda field: (field.count("."), len(words(field))))


def _has_fraction(cell: object) -> bool:
    whole, _, fraction = str(cell).partition(".")
    return whole.lstrip("-").isdecimal() and fraction.isdecimal()


def _text(cell: object) -> str | None:
    try:
        return as_name(cell)
    except ValueError:
        return None
