"""The estimators of exponential smoothing: a level alone, or with a trend and seasons."""

import math
from collections.abc import Container, Mapping
from typing import Any, ClassVar, Self, TypeAlias

from headrace.stream.features.local_time import QUARTER
from headrace.stream.stateful import Stateful

# The share of the trend that lasts from one label to the next.
DAMPING = 0.98
# A key, and the local time that the label is for, or NaN.
Moment: TypeAlias = tuple[str, float]


class Levels(Stateful):
    """Predicts a key's level b, then sets b ← (1 − rate)·b + rate·y. All that is kept is by key."""

    kept: ClassVar[tuple[str, ...]] = ("levels",)

    def __init__(self, initial: float | None, rate: float) -> None:
        self.initial, self.rate = initial, rate
        self.levels: dict[str, float] = {}

    def predict_one(self, key: Any) -> float | None:
        return self.levels.get(key, self.initial)

    def learn_one(self, key: Any, y: float) -> None:
        level = self.levels.get(key, self.initial)
        self.levels[key] = y if level is None else (1 - self.rate) * level + self.rate * y

    def retain(self, keys: Container[str]) -> None:
        for name in self.kept:
            setattr(self, name, {k: v for k, v in getattr(self, name).items() if k in keys})

    def absorb(self, other: Self) -> None:
        for name in self.kept:
            getattr(self, name).update(getattr(other, name))

    def restore(self, state: dict[str, Any]) -> None:
        """An edit may have added a trend or a season."""
        super().restore({name: {} for name in self.kept} | state)


class HoltWinters(Levels):
    """Additive, with a damped trend. `rates` has the rate of each season, by its period.

    A key's trend is its slope for each label, its last label's time, and the usual time between
    two. Its seasons have an offset for each quarter of an hour in which it has had a label.
    """

    kept = ("levels", "trends", "seasons")

    def __init__(
        self, initial: float | None, rate: float, trend: float, rates: Mapping[float, float]
    ) -> None:
        super().__init__(initial, rate)
        self.trend, self.rates = trend, rates
        self.trends: dict[str, tuple[float, float, float]] = {}
        self.seasons: dict[str, dict[int, float]] = {}

    def predict_one(self, x: Moment) -> float | None:
        key, time = x
        if (level := self.levels.get(key, self.initial)) is None:
            return None
        slope, last, gap = self.trends.get(key, (0.0, math.nan, math.nan))
        steps = (time - last) / gap if time - last > gap else 1.0
        ahead = DAMPING * (1 - math.pow(DAMPING, steps)) / (1 - DAMPING)
        return level + ahead * slope + self._offset(key, self._slots(time))

    def learn_one(self, x: Moment, y: float) -> None:
        key, time = x
        slots, level = self._slots(time), self.levels.get(key, self.initial)
        slope, last, gap = self.trends.get(key, (0.0, math.nan, math.nan))
        level = y if level is None else level + DAMPING * slope
        error = y - level - self._offset(key, slots)
        self.levels[key] = level + self.rate * error
        if time > last:
            # An outage says little of how often the key reports.
            gap = gap + 0.1 * (min(time - last, 3 * gap) - gap) if gap > 0 else time - last
        self.trends[key] = DAMPING * slope + self.trend * self.rate * error, time, gap
        offsets = self.seasons.setdefault(key, {})
        for slot, rate in slots.items():
            offsets[slot] = offsets.get(slot, 0.0) + rate * (1 - self.rate) * error

    def _slots(self, time: float) -> dict[int, float]:
        """The time's slot in each season, with its rate. They count on from the period itself."""
        rates = self.rates.items() if time == time else ()
        return {int((period + time % period) // QUARTER): rate for period, rate in rates}

    def _offset(self, key: str, slots: Mapping[int, float]) -> float:
        offsets = self.seasons.get(key, {})
        return sum(offsets.get(slot, 0.0) for slot in slots)
