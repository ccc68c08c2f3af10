"""A time as people write it. The result has a zone only if the text does."""

import re
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache

from dateutil.parser import parserinfo

from headrace.stream.events.zones import zone_after_time

DAY_FIRST, MONTH_FIRST = "day_first", "month_first"
DAY = timedelta(days=1)

# dateutil's parse() would swap a day and a month that defy their order, turn GMT+2 into -02:00,
# and take a year's century from today's date. So it is asked for names only.
_NAMES = parserinfo()
_DATE = r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ +)?
    (?P<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.\ ]+
    (?P<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\ ]+
    (?P<c>\d{4}|\d\d?)"""
_CLOCK = r"""(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?
    |(?=\ ?[ap]m))\s*(?:(?P<half>[ap])\.?m\b\.?)?"""
_ZONE = r"""\s*\(?(?P<zone>(?:utc|gmt)?\ ?[+-]\d\d?(?::?\d\d)?|[a-z][a-z_/-]*)?\)?
    (?:\ [a-z]{3,5}|\ ?\[[\w/+:-]+\]|\ \([\w\ ]+\ time\))?"""
_SPELLED = re.compile(rf"{_DATE}(?:(?:[t,:_\s]+|-|\ -\ |\ at\ ){_CLOCK})?{_ZONE}", re.X | re.I)
_END = re.compile(rf"(?:{_DATE}[t,\s]*)?(?:{_CLOCK})?{_ZONE}|P[\dTYMWDHS.]+", re.X | re.I)
_YEAR_LAST = re.compile(r"^([A-Za-z]{3} [A-Za-z]{3} +\d\d?) (\d\d:.+) (\d{4})$")
_UNTIL = re.compile(r" (?:-|to) | ?– ?|/(?=\d{4}-\d\d-\d\d|P[T\d])")


class AmbiguousDate(ValueError):
    """The date can be read in two ways."""


def spelled(text: str, order: str | None, local: tzinfo | None) -> datetime:
    """An interval is its start, and 24:00 the next midnight.

    >>> str(spelled("31 Dec 2023 24:00 - 1 Jan 2024 01:00 (CET)", None, None))
    '2024-01-01 00:00:00+01:00'
    """
    text = _YEAR_LAST.sub(r"\1 \3 \2", text)
    parts = end = _SPELLED.fullmatch(text)
    if not parts and len(ends := _UNTIL.split(text)) == 2:
        parts, end = _SPELLED.fullmatch(ends[0]), _END.fullmatch(ends[1])
    if not parts or not end:
        raise ValueError("it must be ISO 8601 or an epoch time, or fit input.time_format")
    day, hour = _date(parts["a"], parts["b"], parts["c"], order), int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] in "pP")
    rest = f"{parts['minute'] or '00'}:{parts['second'] or '00'}"
    if hour == 24 and not rest.strip("0:.,"):
        day, hour = day + DAY, 0
    name = parts["zone"] or (end["zone"] if end["hour"] or end["a"] else None)
    clock = time.fromisoformat(f"{hour:02}:{rest}")
    return datetime.combine(day, clock, zone_after_time(name, local) if name else None)


def patterned(text: str, pattern: str) -> datetime:
    """As strptime, with the hour 24."""
    try:
        return datetime.strptime(text, pattern)
    except ValueError:
        midnight = datetime.strptime(text, pattern.replace("%H", "24"))
        if midnight.time() != time():
            raise
        return midnight + DAY


@lru_cache(maxsize=256)
def _date(a: str, b: str, c: str, order: str | None) -> datetime:
    if month := _NAMES.month(a):
        a, order = str(month), MONTH_FIRST
    elif month := _NAMES.month(b):
        b, order = str(month), DAY_FIRST
    if not (a + b).isdecimal():
        raise ValueError(f"{b if a.isdecimal() else a!r} must be a month, in English")
    if len(a) == 4:
        return datetime(int(a), int(b), int(c))
    if order not in (DAY_FIRST, MONTH_FIRST):
        if len(c) < 4 or (int(a) != int(b) and max(int(a), int(b)) <= 12):
            raise AmbiguousDate(
                "its day and month cannot be told apart; "
                f'set input.time_format to "{DAY_FIRST}" or "{MONTH_FIRST}"'
            )
        order = DAY_FIRST if int(a) > 12 else MONTH_FIRST
    year = int(c) + (0 if len(c) == 4 else 1900 if int(c) >= 69 else 2000)
    return datetime(year, int(b), int(a)) if order == DAY_FIRST else datetime(year, int(a), int(b))
