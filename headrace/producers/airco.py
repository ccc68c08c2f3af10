"""One person's preferred temperature, day by day, through the seasons."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from headrace.stream.errors import UsageError

COLDEST_DAY = 15


@dataclass(frozen=True)
class AircoSimulator:
    """Normal draws whose mean and deviation swing between a winter and a summer value.

    >>> AircoSimulator(seed=123).get_data()["beta"].head(3).round(2).tolist()
    [21.77, 22.53, 24.54]
    """

    start_date: date | str = date(2022, 1, 1)
    end_date: date | str = date(2023, 12, 31)
    winter_mean: float = 23.0
    summer_mean: float = 21.0
    winter_std: float = 1.2
    summer_std: float = 2.0
    seed: int | None = 42

    def __post_init__(self) -> None:
        for name in ("winter_std", "summer_std"):
            if not getattr(self, name) >= 0:
                raise UsageError(f"{name} is {getattr(self, name)}; it must be 0 or more")

    def season(self, day_of_year: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The mean and the deviation on each of these days."""
        winter = (1 + np.cos(2 * np.pi * (day_of_year - COLDEST_DAY) / 365)) / 2
        return (
            winter * self.winter_mean + (1 - winter) * self.summer_mean,
            winter * self.winter_std + (1 - winter) * self.summer_std,
        )

    def get_data(self) -> pd.DataFrame:
        """A row for each day, both ends included. `beta` is the preferred temperature in °C."""
        days = pd.date_range(self.start_date, self.end_date, freq="D")
        if days.empty:
            raise UsageError(f"end_date {self.end_date} is before start_date {self.start_date}")
        mean, deviation = self.season(days.day_of_year.to_numpy())
        return pd.DataFrame(
            {
                "date": days,
                "beta": np.random.default_rng(self.seed).normal(mean, deviation),
                "seasonal_mean": mean,
                "seasonal_std": deviation,
                "month": days.month,
            }
        )
