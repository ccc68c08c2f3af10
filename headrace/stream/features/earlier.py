"""The labels at the same time yesterday and last week, which a forecast must beat."""

import math

import numpy as np
from msgspec.structs import replace

from headrace.stream.columns import Floats
from headrace.stream.features.durations import Durations
from headrace.stream.features.local_time import DAY, WEEK, LocalTime
from headrace.stream.features.readings import Readings
from headrace.stream.pipeline.features import Past


class Earlier(Durations):
    """Goes back from the target time by the fewest whole days, and weeks, that reach the past."""

    def __init__(self, local: LocalTime, horizon: float, classes: bool) -> None:
        days, weeks = (max(math.ceil(horizon / period), 1) for period in (DAY, WEEK))
        super().__init__({"label": Past(lags=[f"{days}d", f"{weeks}w"])}, local, True, horizon)
        self._classes = classes

    def run(self, readings: Readings, y: Floats) -> Floats:
        """Two encoded labels for each event, or NaN. `y` has the label that each row brings."""
        found = self.extend(replace(readings, values=y[:, None]), np.zeros(readings.asks.sum()))
        # Thinning takes means of labels, and one of different classes is no class.
        return np.where(found % 1 > 0, np.nan, found) if self._classes else found
