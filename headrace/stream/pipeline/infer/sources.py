"""How a source's sample fits the events': what they share, its times, and how long it lasts."""

import math
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.events.values import Values
from headrace.stream.pipeline.horizons import spelled
from headrace.stream.pipeline.infer import roles
from headrace.stream.pipeline.infer.clock import Clock, ClockReader
from headrace.stream.pipeline.infer.column import Column, Floats
from headrace.stream.pipeline.infer.sample import Sample, words
from headrace.stream.pipeline.infer.survey import Survey
from headrace.stream.pipeline.infer.time_columns import find_clocks, looks_like_time
from headrace.stream.pipeline.inputs import Input

# A regular source may miss so many records before its last one is too old.
STEPS = 3
FUTURE_WORDS = {"valid", "for", "target", "delivery"}
CHANGE_WORDS = {"time", "timestamp", "ts", "updated", "changed", "modified"}


def with_source(sample: Sample, events: Survey, name: str, source: Sample) -> Sample:
    """The events' sample, with the source's table and with its fields in each row."""
    values, rows = Values(events.choices.missing), source.rows
    columns = [Column(n, [row.get(n) for row in rows], values) for n in source.names if n]
    known, about = _clocks(name, columns, events)
    times = [field for clock in (known, about) if clock for field in clock.fields]
    on = _shared([each for each in columns if each.name not in times], events)
    keys = on.names if on else [None] * len(rows)
    moments = about or known
    starts = moments.times if moments else np.full(len(rows), -math.inf)
    if not about and 2 * len(set(zip(keys, starts.tolist(), strict=True))) <= len(rows):
        raise UsageError(
            f"the source {name!r} has several records for each {'time' if known else 'event'}, and "
            "no field that events have too tells them apart; give that field one name in both"
        )

    series: defaultdict[str | None, list[int]] = defaultdict(list)
    for place in np.argsort(starts, kind="stable").tolist():
        series[keys[place]] += [place] * (not math.isnan(starts[place]))
    fields = {f"{name}.{c.name}": c.cells for c in columns if c is not on and c.name not in times}
    asked = events.columns[on.name].names if on else [None] * len(sample.rows)
    joined, matches = [], 0
    for row, key, time in zip(sample.rows, asked, events.times.tolist(), strict=True):
        places = series.get(key, [])
        count = bisect_right(places, time, key=starts.__getitem__)
        matches += count > 0
        joined.append(row | {n: cells[places[count - 1]] for n, cells in fields.items() if count})
    if not matches:
        raise UsageError(f"the source {name!r} has no record from before an event; check its times")

    table: dict[str, Any] = {
        "on": on and on.name,
        "time": known and (known.fields if len(known.fields) > 1 else known.fields[0]),
        "for": about and about.fields[0],
        "time_format": known and known.format,
        "timezone": known and known.zone,
        "max_age": moments and _max_age([starts[places] for places in series.values()]),
        "missing": list(events.choices.missing),
    }
    tables = sample.sources | {name: {key: value for key, value in table.items() if value}}
    return replace(sample, rows=joined, sources=tables, assembled=sample.assembled | fields.keys())


def _clocks(name: str, columns: list[Column], events: Survey) -> tuple[Clock | None, Clock | None]:
    """When each record became known, and the later time that it is about, if it has one."""
    choices = events.choices
    for format_ in dict.fromkeys((None, choices.time_format)):
        reader = ClockReader(Input(time_format=format_, timezone=choices.timezone))
        clocks = find_clocks(columns, reader)
        if clocks and not clocks[0].in_doubt:
            break
    # A date in a table, such as when a machine was installed, is not when the record was written.
    if not clocks or (
        _is_table(columns, events) and CHANGE_WORDS.isdisjoint(words(clocks[0].fields[0]))
    ):
        return None, None
    if clocks[0].in_doubt:
        raise UsageError(
            f"the source {name!r} has dates such as {clocks[0].columns[0].example!r}, and none "
            "shows which part is the day; pass --time-format"
        )
    if np.isnan(events.times).all():
        raise UsageError(f"the source {name!r} has times, and the events have none; see --time")
    for known, about in (clocks[:2], clocks[1::-1]) if len(clocks) > 1 else ():
        alike = len(about.fields) == 1 and about.format == known.format
        # The end of an interval is later than its start too, but there is only one for each.
        several = len(np.unique(about.known)) > 1.5 * len(np.unique(known.known))
        named = not FUTURE_WORDS.isdisjoint(words(about.fields[0]))
        if alike and (several or named) and np.mean(about.times >= known.times) > 0.9:
            return known, about
    return clocks[0], None


def _is_table(columns: list[Column], events: Survey) -> bool:
    shared = _shared([each for each in columns if not looks_like_time(each)], events)
    return bool(shared and shared.is_unique)


def _shared(columns: list[Column], events: Survey) -> Column | None:
    """The field of both that names things, and tells most of the source's records apart."""
    found = [
        column
        for column in columns
        if (own := events.columns.get(column.name))
        and column.name not in (*events.time, *(target.name for target in events.targets))
        and (
            column.type == "text"
            or (
                column.is_whole
                and (column.is_unique or own is events.key or roles.has_key_name(column))
            )
        )
        and set(column.names) & set(own.names) - {None}
    ]
    return max(found, key=lambda column: column.distinct, default=None)


def _max_age(series: list[Floats]) -> str | None:
    """For a source that reports at regular times. Any other may be silent while nothing changes."""
    steps = np.concatenate([np.diff(np.unique(times)) for times in series])
    if len(steps) < 5 or np.quantile(steps, 0.9) > STEPS * np.median(steps):
        return None
    age = STEPS * float(np.median(steps))
    unit = next((size for size in (3600, 60) if age >= 2 * size), 1)
    return spelled(unit * math.ceil(round(age / unit, 1) or 1))
