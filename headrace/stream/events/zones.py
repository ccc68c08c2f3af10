"""Time zones as people name them."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

OFFSET = r"(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?"
# The zones whose abbreviations are known without input.timezone.
_COMMON = (
    *("UTC", "Europe/London", "Europe/Lisbon", "Europe/Brussels", "Europe/Athens", "Asia/Tokyo"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("Australia/Sydney", "Pacific/Auckland"),
)
_AMBIGUOUS = "CST"  # Chicago's, and China's


@lru_cache(maxsize=256)
def zone(name: str, local: tzinfo | None = None) -> tzinfo:
    """An abbreviation is a fixed offset, and means first what it does in the `local` zone.

    >>> [str(zone(name)) for name in ("Asia/Kolkata", "GMT-7", "CEST", "CET/CEST")]
    ['Asia/Kolkata', 'UTC-07:00', 'UTC+02:00', 'Europe/Brussels']
    """
    upper = "UTC" if name in ("Z", "z") else name.upper()
    if offset := re.fullmatch(OFFSET, upper):
        sign, hours, minutes = offset.groups("0")
        if int(hours) < 24:
            return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    for each in (*filter(None, [local]), *map(ZoneInfo, _COMMON)):
        offsets = _abbreviations(each)
        if upper in offsets and (each is local or upper != _AMBIGUOUS):
            return offsets[upper]
        if "/" in upper and set(upper.split("/")) == offsets.keys():
            return each
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'the zone {name!r} is unknown or ambiguous; input.timezone must name it, as "+05:30" '
            'or "Asia/Kolkata" do'
        ) from None


@cache
def _abbreviations(zone_: tzinfo) -> dict[str | None, tzinfo]:
    seasons = (datetime(2025, month, 1, tzinfo=zone_) for month in (1, 7))
    return {each.tzname(): timezone(each.utcoffset() or timedelta()) for each in seasons}
