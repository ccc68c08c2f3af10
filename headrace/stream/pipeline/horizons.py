"""The ways to write several horizons, and their names."""

from typing import Any

from headrace.stream.pipeline.base import seconds

MAX_HORIZONS = 200
UNITS = {"h": 3600, "m": 60, "s": 1}
FORMS = 'a duration, a list such as ["1h", "24h"], or { every = "1h", up_to = "24h" }'


def horizons(written: list[Any] | dict[str, Any]) -> list[float]:
    """In seconds, the nearest first.

    >>> horizons(["1d", "90m"]), horizons({"every": "1h", "up_to": "150m"})
    ([5400.0, 86400.0], [3600.0, 7200.0])
    """
    try:
        if isinstance(written, list):
            found = [seconds(each) for each in written]
        elif written.keys() == {"every", "up_to"}:
            every, up_to = seconds(written["every"]), seconds(written["up_to"])
            count = int(min(up_to / every + 1e-9, MAX_HORIZONS + 1))
            found = [every * step for step in range(1, count + 1)]
        else:
            raise ValueError
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"horizon must be {FORMS}") from None
    if not 0 < len(found) <= MAX_HORIZONS or min(found) <= 0:
        raise ValueError(f"horizon must give 1 to {MAX_HORIZONS} durations, all above zero")
    return sorted({round(each, 6) for each in found})


def spelled(horizon: float) -> str:
    """One name for a duration, however it was written.

    >>> [spelled(each) for each in (86_400, 5400, 0.25)]
    ['24h', '90m', '0.25s']
    """
    unit = next((unit for unit, size in UNITS.items() if not horizon % size), "s")
    return f"{horizon / UNITS[unit]:.15g}{unit}"
