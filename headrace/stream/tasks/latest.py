"""Each key's latest forecast, from which the page draws a curve over the horizons."""

from collections.abc import Container, Iterable
from itertools import islice

from headrace.stream.metrics.scoreboard import TRACE
from headrace.stream.records import Answer
from headrace.stream.stateful import Stateful
from headrace.stream.view import LatestForecast


class Latest(Stateful):
    """Keeps the keys that reported last, as many as a trace can hold."""

    kept = ("forecasts",)

    def __init__(self) -> None:
        self.forecasts: dict[str, LatestForecast] = {}

    def add(self, keys: Iterable[str], times: Iterable[float], answers: list[Answer]) -> None:
        for key, time, answer in zip(keys, times, answers, strict=True):
            if isinstance(answer.prediction, float):
                self.forecasts.pop(key, None)
                self.forecasts[key] = time, answer.prediction, answer.interval
        for key in list(islice(self.forecasts, max(len(self.forecasts) - TRACE, 0))):
            del self.forecasts[key]

    def retain(self, keys: Container[str]) -> None:
        self.forecasts = {key: each for key, each in self.forecasts.items() if key in keys}

    def absorb(self, other: "Latest") -> None:
        self.forecasts = other.forecasts | self.forecasts
