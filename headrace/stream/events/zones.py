"""Time zones as people name them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

_OFFSET = r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?"
# The zones whose abbreviations are known without input.timezone.
_COMMON = (
    *("UTC", "Europe/London", "Europe/Lisbon", "Europe/Brussels", "Europe/Athens", "Asia/Tokyo"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Australia/Sydney", "Pacific/Auckland"),
)
_AMBIGUOUS = "CST"  # Chicago's, and China's


def zone(name: str) -> tzinfo:
    """By its name in the tz database, its offset, or its abbreviations.

    >>> [str(zone(name)) for name in ("Asia/Kolkata", "GMT-7", "CEST", "CET/CEST")]
    ['Asia/Kolkata', 'UTC-07:00', 'UTC+02:00', 'Europe/Brussels']
    """
    if name != "localtime":  # Each machine has its own, so workers would disagree.
        with suppress(KeyError, ValueError, OSError, TypeError):
            return ZoneInfo(name)
    offset = re.fullmatch(_OFFSET, name.upper())
    if offset and int(offset[2]) < 24:
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    if abbreviated := _abbreviated(name.upper(), None):
        return abbreviated
    raise ValueError(
        f'the zone {name!r} is unknown or ambiguous; input.timezone must name it, as "+05:30" or '
        '"Asia/Kolkata" do'
    )


@lru_cache(maxsize=256)
def zone_after_time(name: str, local: tzinfo | None) -> tzinfo:
    """There, CET is one offset all year. An abbreviation means first what it does in `local`."""
    return _abbreviated("UTC" if name in ("Z", "z") else name.upper(), local) or zone(name)


def zone_named_in(text: str, abbreviated: bool) -> str | None:
    """
    >>> [zone_named_in(text, True) for text in ("Time, GMT+02:00", "time_cet", "Date/Time")]
    ['GMT+02:00', 'CET', None]
    """
    names = re.findall(r"[A-Z][a-z]+(?:/[A-Z][\w-]+)+", text)
    names += re.findall(r"(?:UTC|GMT) ?[+-]\d\d?(?::?\d\d)?", text.upper())
    if abbreviated:
        names += re.findall(r"\b[A-Z]{3,4}(?:/[A-Z]{3,4})?\b", text.upper().replace("_", " "))
    for name in names:
        with suppress(ValueError):
            zone(name)
            return str(name)
    return None


def _abbreviated(name: str, local: tzinfo | None) -> tzinfo | None:
    for each in (*filter(None, [local]), *map(ZoneInfo, _COMMON)):
        offsets = _abbreviations(each)
        if name in offsets and (each is local or name != _AMBIGUOUS):
            return offsets[name]
        if set(name.split("/")) == offsets.keys():
            return each
    return None


@cache
def _abbreviations(zone_: tzinfo) -> dict[str | None, tzinfo]:
    seasons = (datetime(2025, month, 1, tzinfo=zone_) for month in (1, 7))
    return {each.tzname(): timezone(each.utcoffset() or timedelta()) for each in seasons}
