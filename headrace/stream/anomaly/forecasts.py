"""What a forecasting task said earlier of each event's time."""

from collections import deque
from collections.abc import Container, Sequence
from typing import Self

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful

KEPT = 300


class Forecasts(Stateful):
    """Each key's forecasts that are not yet past, with their times. Dense ones are thinned."""

    kept = ("ahead",)

    def __init__(self, horizon: float) -> None:
        self._horizon = horizon
        self.ahead: dict[str, deque[tuple[float, float]]] = {}

    def run(self, events: Batch, made: Floats) -> Floats:
        """The forecast that has come due at each event. Keeps the ones `made` at them."""
        due = np.full(len(events), np.nan)
        for row, (key, time) in enumerate(zip(events.keys, events.times, strict=True)):
            if time is None:
                continue
            ahead, target = self.ahead.setdefault(key, deque()), time + self._horizon
            while ahead and ahead[-1][0] > target + self._horizon:
                ahead.pop()
            while len(ahead) > 1 and ahead[1][0] <= time:
                ahead.popleft()
            if ahead and 0 <= time - ahead[0][0] < self._horizon:
                due[row] = ahead[0][1]
            if not ahead or target - ahead[-1][0] >= self._horizon / KEPT:
                ahead.append((target, float(made[row])))
        return due

    def fork(self, keys: Sequence[str]) -> "Forecasts":
        fork = Forecasts(self._horizon)
        fork.ahead = {key: self.ahead[key].copy() for key in keys if key in self.ahead}
        return fork

    def retain(self, keys: Container[str]) -> None:
        self.ahead = {key: each for key, each in self.ahead.items() if key in keys}

    def absorb(self, other: Self) -> None:
        self.ahead |= other.ahead
