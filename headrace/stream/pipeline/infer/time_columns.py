"""Which columns of a sample hold a time, alone or together."""

import re
import time
from collections.abc import Sequence

import numpy as np

from headrace.stream.events.times import PER_SECOND
from headrace.stream.events.timing import DAY, YEAR
from headrace.stream.events.zones import zone_named_in
from headrace.stream.pipeline.infer.clock import Clock, ClockReader
from headrace.stream.pipeline.infer.column import Column
from headrace.stream.pipeline.infer.roles import has_key_name
from headrace.stream.pipeline.infer.sample import is_id_name, words
from headrace.stream.pipeline.inputs import Input

DATE_WORDS = {"date", "datetime", "timestamp", "datum", "day", "epoch", "yyyymmdd"}
TIME_WORDS = DATE_WORDS | {"time", "ts", "at", "dt", "t", "zeit", "seen", "changed", "updated"}
# The names of a time's parts. An "mm" is the month if it comes first, and then the minute.
YEAR_NAME = r"(\w+ )?year|yr|yy|yyyy|jahr|ano"
MONTH = r"(\w+ )?month|mo|mon|mnth|mm|monat|mes"
DAY_NAME = r"(\w+ )?day|dy|dd|da|tag|dia"
DAY_OF_YEAR = r"doy|jday|day of year|julian day"
HOUR = r"hours?( ending| of day)?|hr|hh|he|stunde|hora|heure|uur|time|hhmm|hr mn|uhrzeit|zeit"
MINUTE, SECOND = r"minutes?|min|mn|mi|mm", r"seconds?|sec|ss"
ZONE = r"tz( cd)?|(time ?)?zone|utc offset"
_COUNTER = r"column \d+|unnamed \d+|.*\b(index|record|row|seq|sequence|no|nr|number|count|total)"
_CLOCK = r"(?<![\w:])\d\d?:\d\d(:\d\d)?(?![:\d])"
_PAST_MIDNIGHT = r"[1-9]\d?:\d\d|:[0-5][1-9]|:[1-5]0"
# No zone is that far west, so these are intervals, whose earlier hours would pass for offsets.
_NO_OFFSET = re.compile(r" \d\d:\d\d-(1[3-9]|2\d):\d\d$")
_DATE = r"\d{1,4}([-/.])(\d\d?|[A-Za-z]{3,4})\1\d{2,4}(?![.\d])"


def find_clocks(columns: Sequence[Column], reader: ClockReader) -> list[Clock]:
    """Every time, the likeliest to be the events' own first."""
    alone = [each for each in columns if each.type == "text" or is_named(each)]
    found = [_alone(each, reader) for each in alone]
    clocks = [_completed(clock, columns, reader) for clock in found if clock]
    for names in ((YEAR_NAME, MONTH, DAY_NAME), (YEAR_NAME, DAY_OF_YEAR)):
        if len(date := _named(columns, names)) == len(names):
            rest = [each for each in columns if each not in date]
            clock = reader.read([*date, *_time_of_day(rest)]) or reader.read(date)
            clocks += [_with_am_pm(clock, rest, reader)] if clock else []
    if not clocks:
        others = [c for c in columns if c not in alone and not _is_counter(c)]
        clocks += filter(None, (_alone(each, reader) for each in others))
    return sorted(
        clocks,
        key=lambda clock: (
            -round(clock.order, 1),
            not is_named(clock.columns[0]),
            -len(np.unique(clock.known)),
        ),
    )


def is_named(column: Column) -> bool:
    return not TIME_WORDS.isdisjoint(words(column.name))


def looks_like_time(column: Column) -> bool:
    """Whether it is text with dates, times of day, or AM and PM, readable or not."""
    spelled = column.type == "text" and bool(re.match(rf"{_DATE}|.*{_CLOCK}", column.example))
    return spelled or column.is_am_pm


def is_part_of_time(column: Column) -> bool:
    parts = (YEAR_NAME, MONTH, DAY_NAME, HOUR, MINUTE, r".*\b(period|slot|interval)|weekday")
    counts = any(_counts_to(column, slots) for slots in (24, 48, 96))
    named = any(_named([column], [name]) for name in parts)
    return (counts and not has_key_name(column)) or named or column.is_am_pm


def _counts_to(column: Column, slots: int) -> bool:
    """Whether it has each of a day's hours, or half hours, from 0 or 1."""
    whole = column.is_whole and column.distinct == slots
    return whole and column.known.min() in (0, 1) and np.ptp(column.known) == slots - 1


def _is_counter(column: Column) -> bool:
    return is_id_name(column.name) or bool(_named([column], [_COUNTER]))


def _alone(column: Column, reader: ClockReader) -> Clock | None:
    if late := next(filter(_NO_OFFSET.search, column.strays), None):
        reader.faults[column.name] = f"{late!r}: an interval needs spaces around its dash"
        return None
    clock = reader.read([column]) if column.type in ("text", "number") else None
    return clock if clock and (column.type == "text" or _is_plausible(clock)) else None


def _is_plausible(clock: Clock) -> bool:
    """Whether numbers are times. The less their name says, the more their values must."""
    [column], times = clock.columns, clock.known
    small = clock.format is not None and "%" not in clock.format and column.known.max() < 1e8
    if is_named(column) and not small:
        # A device reports 1970 until it has the time.
        counted = (times < YEAR) | ((times > 9 * YEAR) & (times < 134 * YEAR))
        return clock.format is not None or bool(counted.mean() >= 0.99)
    if DATE_WORDS.intersection(words(column.name)) and clock.format not in PER_SECOND:
        return bool(np.quantile(times, 0.01) > 9 * YEAR)
    distinct, counts = np.unique(times, return_counts=True)
    recent = (times > 30 * YEAR) & (times < time.time() + YEAR)
    if len(distinct) < 3 or recent.mean() < (0.99 if small else 0.8) or clock.order < 0.8:
        return False
    steps = np.diff(distinct)
    regular = np.isclose(steps, np.median(steps), 0.05).mean() > 0.8 and len(set(counts[1:-1])) < 3
    return not small or (regular and (is_named(column) or clock.format not in PER_SECOND))


def _completed(clock: Clock, columns: Sequence[Column], reader: ClockReader) -> Clock:
    """With its time of day, its AM or PM and its zone, if other columns have them."""
    [date] = clock.columns
    at = columns.index(date)
    others = [*columns[at + 1 :], *columns[:at][::-1]]
    # Local midnight has two places in a day of UTC.
    if len(np.unique(clock.known % DAY)) <= 2 and not re.search(_PAST_MIDNIGHT, date.example):
        # Beside one row a day, a time of day may be the sunrise, and hours those of sunshine.
        parts = _time_of_day(others)
        if date.distinct < date.present:
            parts = parts or [each for each in others if _is_time_of_day(each)][:1]
        elif parts and parts[0].type != "text":
            parts = []
        clock = (reader.read([date, *parts]) if parts else None) or clock
    clock = _with_am_pm(clock, others, reader)
    zone = [each for each in _named(others, [ZONE]) if each.type == "text"]
    return (reader.read([*clock.columns, *zone]) if zone else None) or clock


def _with_am_pm(clock: Clock, others: Sequence[Column], reader: ClockReader) -> Clock:
    """Beside hours past 12, AM and PM add nothing, and may name a shift."""
    half = [each for each in others if each.is_am_pm][:1]
    as_written = ClockReader(Input()).read_as(clock.columns, clock.format) if half else None
    if not as_written or (as_written.known % DAY >= 13 * 3600).mean() > 0.01:
        return clock
    return reader.read([*clock.columns, *half]) or clock


def _is_time_of_day(column: Column) -> bool:
    return column.type == "text" and bool(re.match(_CLOCK, column.example))


def _time_of_day(columns: Sequence[Column]) -> list[Column]:
    usable = [each for each in columns if each.type in ("text", "number")]
    by_zone = [each for each in usable if each.name.isupper() and zone_named_in(each.name, True)]
    parts = _named(usable, (HOUR, MINUTE, SECOND)) or by_zone[:1]
    parts = parts or [c for c in usable if _counts_to(c, 24) and not has_key_name(c)][:1]
    return parts if parts and parts[0].is_whole and parts[0].known.max() <= 24 else parts[:1]


def _named(columns: Sequence[Column], names: Sequence[str]) -> list[Column]:
    """A column for each name in turn, as far as there is one. A unit or a zone may follow."""
    found: list[Column] = []
    for name in names:
        for column in columns:
            bare = " ".join(words(re.split(r"[(\[,]", column.name)[0]))
            if column not in found and re.fullmatch(rf"(local |utc |lst )?({name})( utc)?", bare):
                found.append(column)
                break
        else:
            break
    return found
