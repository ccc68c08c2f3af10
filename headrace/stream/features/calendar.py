"""The hour, the weekday and holidays at the time that a prediction is about."""

from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.features.local_time import DAY, HOUR, LocalTime
from headrace.stream.pipeline.holidays import holidays_of
from headrace.stream.pipeline.pipeline import Pipeline

EPOCH = date(1970, 1, 1)
PARTS: dict[str, Callable[[Floats], Floats]] = {
    "hour": lambda local: local % DAY / HOUR,
    "weekday": lambda local: (local // DAY + EPOCH.weekday()) % 7,
}


class Calendar:
    """Keeps no state. The hour has its fraction, and Monday is 0."""

    def __init__(self, pipeline: Pipeline, horizon: float) -> None:
        self._local, self._horizon = LocalTime(pipeline), horizon
        self._parts = {f"calendar({part})": PARTS[part] for part in pipeline.transform.calendar}
        self._region = pipeline.transform.holidays
        self.names = list(self._parts)
        self.flags = [f"holiday({self._region})"] if self._region else []

    def run(self, times: Floats) -> Floats:
        """The columns in `names`, and then those in `flags`."""
        local = self._local.of(times + self._horizon)
        columns = [part(local) for part in self._parts.values()]
        if self._region:
            columns.append(np.array([_holiday(self._region, n) for n in (local // DAY).tolist()]))
        return np.column_stack(columns)


@lru_cache(maxsize=1024)
def _holiday(region: str, day: float) -> float:
    try:
        when = EPOCH + timedelta(days=day)
        # A holiday that is observed on another day may cross into the next year or the last.
        years = when.year - 1, when.year, when.year + 1
        return float(any(when in holidays_of(region, year) for year in years))
    except (ValueError, OverflowError):
        return np.nan
