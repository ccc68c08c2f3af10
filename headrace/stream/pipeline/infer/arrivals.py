"""How late labels come: as the user says, or as a sample shows whose labels came apart."""

import math

import numpy as np

from headrace.stream.errors import UsageError
from headrace.stream.events.decoder import Decoder
from headrace.stream.pipeline.base import seconds
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.infer.column import Floats
from headrace.stream.pipeline.infer.defaults import DAY
from headrace.stream.pipeline.infer.survey import Survey
from headrace.stream.pipeline.pipeline import Pipeline


def label_delay(survey: Survey) -> Delay | None:
    """How late labels are learned. With a default, that is when their wait ends."""
    if survey.defaults and not np.isnan(survey.times).all():
        return Delay(seconds=seconds(wait(survey)))
    return _usual(survey)


def _usual(survey: Survey) -> Delay | None:
    delay = Delay.parse(survey.choices.label_delay)
    if delay and delay.seconds and np.isnan(survey.times).all():
        raise UsageError(
            "--label-delay is a duration, and no time was found; give a number of events, "
            "or see --time"
        )
    if survey.choices.label_delay is None and len(shown := _shown(survey)):
        return Delay(seconds=float(np.median(shown)))
    return delay


def wait(survey: Survey) -> str | None:
    """Twice as long as all but the slowest thousandth of labels take, in whole days.

    For a day or less it is None, since a prediction then waits longer while there is room.
    """
    delay, shown = _usual(survey) or Delay(), _shown(survey)
    times = np.unique(survey.times[~np.isnan(survey.times)])
    step = np.median(np.diff(times)) if len(times) > 1 else 0.0
    slow = np.quantile(shown, 0.999, method="lower") if len(shown) else 0.0
    days = math.ceil(2 * max(delay.seconds, delay.events * step, slow) / DAY)
    return f"{days}d" if days > 1 else "24h" if survey.defaults else None


def _shown(survey: Survey) -> Floats:
    """The seconds from each event to its label, where the label has a later time of its own."""
    if not (id_ := survey.sample.joined_by):
        return np.empty(0)
    tasks = {f"t{n}": {"kind": t.kind, "target": t.name} for n, t in enumerate(survey.targets)}
    keys = {"id": id_} | {k: v for k, v in time_keys(survey).items() if v}
    document = {"name": "delays", "input": keys, "labels": {}, "tasks": tasks}
    times: dict[str | None, list[float]] = {}
    records = survey.sample.records + survey.sample.labels
    for row in Decoder(Pipeline.from_dict(document)).rows(records):
        if not row.fault and row.time is not None:
            times.setdefault(row.id, []).append(row.time)
    delays = np.array([max(each) - min(each) for each in times.values()])
    return delays[delays > 0]


def time_keys(survey: Survey) -> dict[str, object]:
    """The keys of `[input]` that say how to read a time."""
    return {
        "time": survey.time[0] if len(survey.time) == 1 else survey.time,
        "time_format": survey.clock and survey.clock.format,
        "timezone": survey.clock.zone if survey.clock else survey.choices.timezone,
    }
