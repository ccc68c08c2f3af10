"""A field's value as epoch seconds. A time without a zone is in UTC, on every machine."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from headrace.stream.errors import PipelineError
from headrace.stream.events.values import MAX_TEXT, Values, plain

DAY_FIRST, MONTH_FIRST, SPREADSHEET = "day_first", "month_first", "spreadsheet"
PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
FORMATS = (DAY_FIRST, MONTH_FIRST, SPREADSHEET, *PER_SECOND)
EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = datetime(9999, 12, 31, tzinfo=UTC).timestamp()

_from_iso = datetime.fromisoformat
_EPOCH = datetime(1970, 1, 1)
_SPREADSHEET_EPOCH_DAY = 25_569
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTHS.split(), start=1)
    for length in (3, 4, 9)
}
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?(e[+-]?[0-9]+)?", re.IGNORECASE)
_SPELLED = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ +)?
    (?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.\ ]+
    (?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\ ]+
    (?P<c>\d{1,4})
    (?:[t,:_\ ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?
       \s*(?:(?P<half>[ap])\.?m\.?)?)?
    \s*(?:z|utc|gmt)?\s*(?P<zone>[+-]\d\d(?::?\d\d)?)?(?:\ utc|\[[\w/+-]+\])?""",
    re.VERBOSE,
)


class AmbiguousDate(ValueError):
    """The date can be read in two ways."""


class Times:
    """Reads times. `format_` is one of `FORMATS` or a strptime pattern; ISO 8601 needs none."""

    def __init__(self, format_: str | None, values: Values) -> None:
        self._format, self._values = format_, values
        # Where events come fast enough for it to matter, many have the same (milli)second.
        self._remembered = lru_cache(maxsize=256)(self._read)
        self._pattern = None if format_ in FORMATS else format_
        if self._pattern and not re.search("%[Yyc]", self._pattern):
            raise PipelineError(
                f"input.time_format is {format_!r}; it must be one of {', '.join(FORMATS)}, "
                'or a strptime pattern with a year, such as "%Y%m%d %H%M"'
            )

    def read(self, value: Any) -> float | None:
        """
        >>> Times(None, Values()).read("1970-01-01 08:01 +08:00")
        60.0
        """
        # Text alone: in the hour that a zone repeats, two different times compare equal.
        return self._remembered(value) if type(value) is str else self._read(value)

    def _read(self, value: Any) -> float | None:
        seconds = None
        # The dash keeps a string of epoch digits from passing for ISO 8601's compact form.
        dashed = type(value) is str and 4 < len(value) <= MAX_TEXT and value[4] == "-"
        if dashed and not self._pattern:
            try:
                seconds = _seconds(_from_iso(value))
            except ValueError:
                seconds = None
        if seconds is None:
            value = plain(value)
            if self._values.is_missing(value):
                return None
            seconds = self._other(value)
        if not EARLIEST <= seconds <= LATEST:
            raise ValueError("a time must lie in the years 1 to 9999")
        return seconds

    def _other(self, value: str | float) -> float:
        if self._pattern:
            return _patterned(str(value).removesuffix(".0"), self._pattern)
        if isinstance(value, bool):
            raise ValueError("it must be a time")
        if not isinstance(value, str):
            return _counted(value, self._format)
        if number := _NUMBER.fullmatch(value):
            return _counted(float(value) if number.lastindex else int(value), self._format)
        try:
            return _seconds(_from_iso(value))
        except ValueError:
            return _spelled(value.lower(), self._format)


def _seconds(moment: datetime) -> float:
    return moment.timestamp() if moment.tzinfo else (moment - _EPOCH).total_seconds()


def _patterned(text: str, pattern: str) -> float:
    try:
        return _seconds(datetime.strptime(text, pattern))
    except (ValueError, re.error):
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return _seconds(_from_iso(text))
        raise ValueError(f"it must fit input.time_format, {pattern}") from None


def _counted(count: float, unit: str | None) -> float:
    if unit == SPREADSHEET:
        return round((count - _SPREADSHEET_EPOCH_DAY) * 86_400.0, 3)
    if unit in PER_SECOND:
        return count / PER_SECOND[unit]
    # 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so the size tells the unit.
    size = abs(count)
    return count / (1 if size < 1e11 else 10**3 if size < 1e14 else 10**6 if size < 1e17 else 10**9)


def _spelled(text: str, order: str | None) -> float:
    parts = _SPELLED.fullmatch(text)
    if not parts:
        raise ValueError("it must be ISO 8601 or an epoch time, or fit input.time_format")
    year, month, day = _date(parts["a"], parts["b"], parts["c"], order)
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    clock = f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{parts['zone'] or ''}"
    return _seconds(_from_iso(f"{year}-{month:0>2}-{day:0>2}T{clock}"))


def _date(a: str, b: str, c: str, order: str | None) -> tuple[str, str, str]:
    if a in _MONTH_NUMBERS:
        a, order = _MONTH_NUMBERS[a], MONTH_FIRST
    elif b in _MONTH_NUMBERS:
        b, order = _MONTH_NUMBERS[b], DAY_FIRST
    if not (a + b).isdecimal() or len(c) == 3:
        raise ValueError("it must be a date")
    if len(a) == 4:
        return a, b, c
    if order not in (DAY_FIRST, MONTH_FIRST):
        if len(c) < 4 or (int(a) != int(b) and max(int(a), int(b)) <= 12):
            raise AmbiguousDate(
                "its day and month cannot be told apart; "
                f'set input.time_format to "{DAY_FIRST}" or "{MONTH_FIRST}"'
            )
        order = DAY_FIRST if int(a) > 12 else MONTH_FIRST
    year = c if len(c) == 4 else ("19" if int(c) >= 69 else "20") + c.zfill(2)
    return (year, b, a) if order == DAY_FIRST else (year, a, b)
