"""Forecasts that wait for a reading at the time that they are about."""

import bisect
import math
from collections.abc import Container
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from headrace.stream.columns import scattered
from headrace.stream.labels.outcomes import Outcomes
from headrace.stream.labels.sampler import Sampler
from headrace.stream.labels.watermark import WILD, Watermark
from headrace.stream.stateful import Stateful

STEPS = 9
OVERTAKEN = 4


class Series(Struct):
    """One key's forecasts as due time and serial, in order; and when it has had readings.

    `heard` is the watermark's `elapsed` at the last reading, and `steps` the latest gaps.
    """

    due: list[tuple[float, int]] = []
    last: float = -math.inf
    heard: float = 0.0
    steps: list[float] = []

    def near(self, horizon: float) -> tuple[float, float]:
        """How early and how late a reading may be, and still be the one for a forecast's time."""
        if len(self.steps) < 2:
            return 5e-7, horizon
        steps = sorted(self.steps)
        usual = steps[(len(steps) - 1) // 4]
        # Readings are regular if they fall on a grid, though some may be missing.
        regular = 3 * sum([(step / usual + 0.05) % 1 < 0.1 for step in steps]) >= 2 * len(steps)
        late = 0.9 * usual if regular else 3 * steps[len(steps) // 2]
        return min(usual, horizon) / 10, max(late, horizon / 30)


class Forecasts(Stateful):
    """One task's. Those whose reading came without its value are `bound` to that event's serial."""

    kept = ("sampler", "bound", "size", "swept")

    def __init__(
        self, horizon: float, limit: int, watermark: Watermark, outcomes: Outcomes
    ) -> None:
        self.horizon, self._watermark, self._outcomes = horizon, watermark, outcomes
        self.sampler = Sampler(limit)
        self.series: dict[str, Series] = {}
        self.bound: dict[int, list[int]] = {}
        self.size, self.swept = 0, 0.0

    def add(self, key: str, time: float, serial: int) -> list[int]:
        """Gives the serials that wait no longer, or not at all."""
        if not self.sampler.admits(scattered(serial), self.size):
            self._outcomes.prediction("overflow")
            return [serial]
        series = self._series(key)
        bisect.insort(series.due, (time + self.horizon, serial))
        self.size += 1
        self._outcomes.prediction("admitted")
        return self.thin() + self._sweep()

    def read(self, key: str, time: float) -> tuple[list[int], list[int]]:
        """Take a reading. Gives the forecasts that it is for, and those that it shows had none."""
        if time - self._watermark.now > WILD + self.horizon:
            return [], []
        series = self._series(key)
        if time > series.last:
            steps = [*series.steps, time - series.last][-STEPS:] if series.last > -math.inf else []
            series.steps, series.last = steps, time
        early, late = series.near(self.horizon)
        # A reading that is only just missing may have been overtaken by this one.
        missed = bisect.bisect(series.due, (time - OVERTAKEN * late,))
        first = bisect.bisect(series.due, (time - late,))
        end = bisect.bisect(series.due, (time + early, math.inf))
        read, lost = ([n for _, n in each] for each in (series.due[first:end], series.due[:missed]))
        del series.due[first:end], series.due[:missed]
        self.size -= len(read) + missed
        self._outcomes.ending("no_reading", missed)
        self._outcomes.ending("read", len(read))
        return read, lost

    def thin(self) -> list[int]:
        """Keep within the limit. Gives the serials that leave."""
        if self.size <= self.sampler.limit:
            return []
        serials = np.array([n for series in self.series.values() for _, n in series.due])
        left: list[int] = serials[self.sampler.thin(scattered(serials))].tolist()
        gone = set(left)
        for series in self.series.values():
            series.due = [each for each in series.due if each[1] not in gone]
        self.size -= len(left)
        self._outcomes.prediction("overflow", len(left))
        return left

    def serials(self) -> list[int]:
        due = [serial for series in self.series.values() for _, serial in series.due]
        return due + [serial for bound in self.bound.values() for serial in bound]

    def retain(self, keys: Container[str]) -> None:
        self.series = {key: each for key, each in self.series.items() if each.due or key in keys}

    def state(self) -> dict[str, Any]:
        return super().state() | {"series": {key: astuple(s) for key, s in self.series.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.series = {key: Series(*each) for key, each in state["series"].items()}

    def _series(self, key: str) -> Series:
        series = self.series.get(key) or self.series.setdefault(key, Series())
        series.heard = self._watermark.elapsed
        return series

    def _sweep(self) -> list[int]:
        """Now and then, give up on keys that have long been silent. Some only upload late."""
        watermark, left = self._watermark, []
        patience = self.horizon + max(self.horizon, watermark.wait)
        if watermark.elapsed - self.swept > patience / 8:
            self.swept = watermark.elapsed
            for key, series in list(self.series.items()):
                if min(watermark.elapsed - series.heard, watermark.now - series.last) > patience:
                    left += [serial for _, serial in self.series.pop(key).due]
            self.size -= len(left)
            self._outcomes.ending("no_reading", len(left))
        return left
