"""A region's public holidays, by the `holidays` library."""

from datetime import date
from functools import lru_cache


@lru_cache(maxsize=64)
def holidays_of(region: str, year: int) -> frozenset[date]:
    """A region is a country's ISO 3166 code, and may have a subdivision's after a dash.

    >>> date(2024, 8, 15) in holidays_of("DE-SL", 2024) - holidays_of("DE", 2024)
    True
    """
    import holidays  # It is slow to load, and few pipelines need it.

    country, _, subdivision = region.partition("-")
    try:
        return frozenset(holidays.country_holidays(country, subdivision or None, years=year))
    except (NotImplementedError, TypeError):
        known = holidays.list_supported_countries().get(country)
        advice = f"; {country} has {', '.join(known) or 'none'}" if known is not None else ""
        raise ValueError(
            'it must be a country\'s ISO code, such as "NL", or one with a subdivision, such as '
            f'"US-NY"{advice}'
        ) from None


def region(name: str) -> str:
    holidays_of(name, 2025)
    return name
