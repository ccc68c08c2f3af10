"""How the time in some columns of a sample is spelled, and in which zone."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from headrace.stream.events.spelling import DAY_FIRST, MONTH_FIRST
from headrace.stream.events.times import Times
from headrace.stream.events.timing import likely_formats
from headrace.stream.events.values import Values
from headrace.stream.events.zones import zone_named_in
from headrace.stream.pipeline.infer.column import MOST, Column, Floats
from headrace.stream.pipeline.inputs import Input

_SHORT_DATE = re.compile(r"(\d\d)(\D)\d\d\2(\d\d)(?![\d:])")


class Clock(NamedTuple):
    """`in_doubt` says that the dates can be read in another way, which fits them as well."""

    columns: Sequence[Column]
    format: str | None
    zone: str | None
    times: Floats
    in_doubt: bool = False

    @property
    def fields(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def known(self) -> Floats:
        return self.times[~np.isnan(self.times)]

    @property
    def order(self) -> float:
        """The share of steps that keep to one direction."""
        steps = np.diff(self.known)
        return float(max((steps >= 0).mean(), (steps <= 0).mean())) if len(steps) else 1.0


class ClockReader:
    """`given` is what the user has said. `faults` has, by a first column, why it was not read."""

    def __init__(self, given: Input) -> None:
        self._given, self._values = given, Values(given.missing)
        self.faults: dict[str, str] = {}

    def read(self, columns: Sequence[Column], strictly: bool = False) -> Clock | None:
        """In the format that reads most. `strictly`, a format that was given is the only one."""
        if format_ := self._given.time_format:
            clock = self.read_as(columns, format_)
            if clock or strictly:
                return clock
        for formats in _formats(columns):
            if clocks := [clock for each in formats if (clock := self.read_as(columns, each))]:
                return _best(clocks)
        return None

    def read_as(self, columns: Sequence[Column], format_: str | None) -> Clock | None:
        """None if too many rows cannot be read."""
        read, faults = self._times(columns, format_, self._given.timezone).read, 0
        times = np.full(len(columns[0].cells), np.nan)
        for at, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
            try:
                times[at] = read(*cells)
            except (ValueError, ArithmeticError) as error:
                shown = " ".join(map(str, cells))
                self.faults.setdefault(columns[-1].name, f"{shown[:100]!r}: {error}")
                faults += 1
                if faults > (1 - MOST) * len(times) + 1 or faults > at / 2 + 50:
                    return None
        enough = np.count_nonzero(~np.isnan(times)) > faults
        return Clock(columns, format_, self._given.timezone, times) if enough else None

    def rivals(self, clock: Clock) -> list[str]:
        """The formats that fit a clock that is in doubt."""
        formats = dict.fromkeys([*chain(*_formats(clock.columns)), _year_first(clock)])
        return [each for each in formats if each and self.read_as(clock.columns, each)]

    def is_local(self, clock: Clock) -> bool:
        """Whether its times have no zone of their own."""
        cells = [column.cells[int(np.nanargmax(clock.times))] for column in clock.columns]
        east, west = (self._times(clock.columns, clock.format, zone) for zone in ("+1", "-1"))
        return east.read(*cells) != west.read(*cells)

    def zoned(self, clock: Clock, remarks: str) -> Clock:
        """In the zone that its columns' names give, or else the lines around the header."""
        zone = zone_named_in(" ".join(clock.fields), True) or zone_named_in(remarks, False)
        if clock.zone or not zone or not self.is_local(clock):
            return clock
        reader = ClockReader(self._given.model_copy(update={"timezone": zone}))
        return reader.read_as(clock.columns, clock.format) or clock

    def _times(self, columns: Sequence[Column], format_: str | None, zone: str | None) -> Times:
        fields = [column.name for column in columns]
        return Times(Input(time=fields, time_format=format_, timezone=zone), self._values)


def _formats(columns: Sequence[Column]) -> list[Sequence[str | None]]:
    """Sets of rival formats, the likeliest set first."""
    first, last = columns[0], columns[-1]
    if len(columns) == 1:
        spelled = [[DAY_FIRST, MONTH_FIRST]] * (first.type == "text")
        return [*spelled, *([each] for each in likely_formats(first.example))]
    if last.is_am_pm:
        patterns = [each for each in chain(*_formats(columns[:-1])) if each and "%H" in each]
        return [[DAY_FIRST, MONTH_FIRST], [f"{each.replace('%H', '%I')} %p" for each in patterns]]
    rest = ["%H", "%M", "%S"]
    if last.type == "number" and len(columns) <= 4 and last.known.max() > 24:
        rest = ["%H%M" if last.known.max() <= 2400 else "%H%M%S"]
    date = first.example
    if re.fullmatch(r"\d{4}", date):
        dates = ["%Y %m %d", "%Y %j"][:: -1 if columns[1].known.max(initial=0) > 12 else 1]
        dates = [each for each in dates if len(each.split()) <= len(columns)][:1]
    elif re.match(r"\d{4}", date):
        dates = [str(each) for each in likely_formats(date)[:1]]
    else:
        year = "%Y" if re.search(r"\d{4}$", date) else "%y"
        orders = (rf"%d\1%m\1{year}", rf"%m\1%d\1{year}")
        dates = [re.sub(r"\d+(\D)\d+\D\d+", order, date) for order in orders]
    patterns = [" ".join([*each.split(), *rest][: len(columns)]) for each in dates if "%" in each]
    return [[DAY_FIRST, MONTH_FIRST], patterns, likely_formats(date)]


def _year_first(clock: Clock) -> str:
    """The pattern of its times, were they to start with a year of two digits."""
    if clock.format and "%" in clock.format:
        return re.sub(r"%[dm](.)%[dm].%y", r"%y\1%m\1%d", clock.format)
    row = int(np.nanargmax(clock.times))
    text = " ".join(str(column.cells[row]).strip() for column in clock.columns)
    text = re.sub(r"(?i)[ap]m\b", "%p", re.sub(r"(:\d+(?:\.\d+)? ?)(Z|[+-][\d:]+)$", r"\1%z", text))
    codes = iter("ymdIMSf" if "%p" in text else "ymdHMSf")
    return re.sub(r"\d+", lambda _: "%" + next(codes), text, count=7)


def _best(clocks: list[Clock]) -> Clock:
    best, *rivals = sorted(clocks, key=lambda clock: -len(clock.known))
    first = best.columns[0]
    if rivals and np.array_equal(best.times, rivals[0].times, equal_nan=True):
        best = best._replace(format=None if best.format == DAY_FIRST else best.format)
    elif rivals and len(rivals[0].known) == len(best.known):
        named = re.search(r"(?i)(dd|tt|jj)\W?mm|(mm)\W?dd", first.name)
        best = (rivals[0] if named[2] else best) if named else best._replace(in_doubt=True)
    # 21-09-07 may just as well start with its year, and so may any date whose end changes most.
    dates = [m for text in first.strays if (m := _SHORT_DATE.match(text))]
    starts, ends = ({date[part] for date in dates} for part in (1, 3))
    year_first = dates and (dates[0][2] == "-" or len(ends) > len(starts))
    return best._replace(in_doubt=True) if year_first and dates[0][2] != ":" else best
