"""The times that forecasts are about, and one answer for all the horizons of a task."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.records import Answer, Forecast

EPOCH = datetime.fromtimestamp(0, UTC)
LAST = (datetime(9999, 12, 31, tzinfo=UTC) - EPOCH).total_seconds()


def combined(
    specs: Mapping[str, TaskSpec], answers: list[list[Answer]], times: list[float | None]
) -> dict[str, list[Answer]]:
    """Each task's answers to events at these times, under its name in the pipeline file.

    With several horizons, an answer is that of the nearest, and lists the forecasts of all.
    """
    parts: dict[str, list[list[Answer]]] = {}
    for spec, own in zip(specs.values(), answers, strict=True):
        if spec.horizon:
            for answer, time in zip(own, times, strict=True):
                answer.for_ = EPOCH + timedelta(seconds=min((time or 0) + spec.horizon, LAST))
        parts.setdefault(spec.name, []).append(own)
    for name, horizons in parts.items():
        for curve in zip(*horizons, strict=True) if specs[name].horizons else ():
            curve[0].forecasts = [
                Forecast(each.for_, each.prediction, each.probabilities, each.interval)
                for each in curve
            ]
    return {name: horizons[0] for name, horizons in parts.items()}
