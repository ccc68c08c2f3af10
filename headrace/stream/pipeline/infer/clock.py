"""Finding the field that holds a sample's time, and how it is spelled."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.events.spelling import DAY_FIRST, MONTH_FIRST, AmbiguousDate
from headrace.stream.events.times import SPREADSHEET, Times
from headrace.stream.events.values import Values
from headrace.stream.pipeline.infer.column import MOST, Column, Floats
from headrace.stream.pipeline.infer.sample import words
from headrace.stream.pipeline.schema import Input

TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "epoch", "at", "dt", "t", "day"}
# Numbers that are times by their size, in a field whose name says so. Small ones count something.
NUMERIC_FORMATS: list[tuple[float, float, str | None]] = [
    (25_569, 73_050, SPREADSHEET),
    (1900_01_01, 2100_01_01, "%Y%m%d"),
    (2001_01_01_00, 2040_01_01_00, "%Y%m%d%H"),
    (1980_01_01_00_00, 2100_01_01_00_00, "%Y%m%d%H%M"),
    (1980_01_01_00_00_00, 2100_01_01_00_00_00, "%Y%m%d%H%M%S"),
    *((3e8 * unit, 4.2e9 * unit, None) for unit in (1, 1e3, 1e6, 1e9)),
]


class Clock(NamedTuple):
    """`doubt` is a date that could be read in two ways, when no other in the column says which."""

    name: str
    format: str | None
    times: Floats
    doubt: str | None = None

    @property
    def order(self) -> float:
        """The share of steps that do not go back."""
        steps = np.diff(self.times[~np.isnan(self.times)])
        return float((steps >= 0).mean()) if len(steps) else 1.0


def find_clocks(columns: Iterable[Column], format_: str | None, values: Values) -> list[Clock]:
    """Every column of times, the likeliest to be the events' own first."""
    clocks = [clock for column in columns if (clock := _clock(column, format_, values))]
    return sorted(
        clocks,
        key=lambda clock: (
            -round(clock.order, 1),
            not TIME_WORDS.intersection(words(clock.name)),
            -len(np.unique(clock.times)),
        ),
    )


def chosen_clock(column: Column, format_: str | None, values: Values) -> Clock:
    """The column that the user named, in which any number counts as a time."""
    clock = _clock(column, format_, values) or _read(column, format_, values)
    if clock is None:
        raise UsageError(
            f"{column.name!r} holds {column.describe()}, which cannot be read as times; "
            "give their pattern with --time-format"
        )
    return clock


def _clock(column: Column, format_: str | None, values: Values) -> Clock | None:
    if format_ and (column.type == "text" or _is_named(column)):
        return _read(column, format_, values) or _clock(column, None, values)
    if column.type == "text":
        return _spelled(column, values)
    if column.type != "number" or not _is_named(column):
        return None
    low, high = np.quantile(column.known, [0.01, 0.99])
    formats = [each for least, most, each in NUMERIC_FORMATS if least <= low and high <= most]
    if SPREADSHEET in formats and not {"date", "datetime", "timestamp"} & set(words(column.name)):
        return None
    return next(filter(None, (_read(column, each, values) for each in formats)), None)


def _is_named(column: Column) -> bool:
    return not TIME_WORDS.isdisjoint(words(column.name))


def _spelled(column: Column, values: Values) -> Clock | None:
    day, month = _read(column, DAY_FIRST, values), _read(column, MONTH_FIRST, values)
    if day is None or month is None:
        return day or month
    if np.array_equal(day.times, month.times, equal_nan=True):
        return day._replace(format=None)
    unread = np.isnan(day.times).sum() - np.isnan(month.times).sum()
    clock = month if unread > 0 else day
    return clock if unread else clock._replace(doubt=_ambiguous(column.cells, values))


def _ambiguous(cells: Sequence[Any], values: Values) -> str | None:
    times = Times(Input(), values)
    for cell in cells:
        try:
            times.read(cell)
        except AmbiguousDate:
            return str(cell).strip()
        except ValueError:
            continue
    return None


def _read(column: Column, format_: str | None, values: Values) -> Clock | None:
    """The column's times, unless too many cannot be read."""
    read, times = Times(Input(time_format=format_), values).read, np.full(len(column.cells), np.nan)
    faults = 0
    for at, cell in enumerate(column.cells):
        try:
            times[at] = read(cell)
        except (ValueError, ArithmeticError):
            faults += 1
            if faults > (1 - MOST) * len(times) + 1 or faults > at / 2 + 50:
                return None
    if np.count_nonzero(~np.isnan(times)) <= faults:
        return None
    # 21-09-07 may just as well start with its year.
    first = str(column.cells[int(np.nanargmax(times))]).strip()
    return Clock(
        column.name, format_, times, first if re.match(r"\d\d-\d\d-\d\d\b", first) else None
    )
