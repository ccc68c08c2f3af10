"""Times as the clocks of the pipeline's time zone show them."""

import math
from datetime import datetime, tzinfo
from functools import lru_cache

import numpy as np

from headrace.stream.columns import Floats, floats
from headrace.stream.events.zones import zone
from headrace.stream.pipeline.pipeline import Pipeline

HOUR, DAY, WEEK = 3600.0, 86_400.0, 604_800.0
# Clocks change at whole quarters of an hour.
QUARTER = 900.0


class LocalTime:
    """A local time is in seconds from the zone's first midnight of 1970, by its clocks."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._zone = zone(pipeline.input.timezone) if pipeline.input.timezone else None

    def of(self, times: Floats) -> Floats:
        if self._zone is None:
            return times
        quarters = np.floor(times / QUARTER).tolist()
        return times + floats([_offset(each, self._zone) for each in quarters])

    def before(self, times: Floats, duration: float) -> Floats:
        """So long before each time. Whole days go by the clocks, so one may have 23 hours."""
        earlier = times - duration
        if self._zone is None or duration % DAY:
            return earlier
        return earlier + (self.of(times) - duration - self.of(earlier))


@lru_cache(maxsize=8192)
def _offset(quarter: float, zone_: tzinfo) -> float:
    try:
        offset = datetime.fromtimestamp(quarter * QUARTER, zone_).utcoffset()
    except (ValueError, OverflowError, OSError):
        return math.nan
    return offset.total_seconds() if offset else 0.0
