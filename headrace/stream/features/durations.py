"""Lags, changes and rolling means by duration, for each key, of features or of labels."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from numba import njit

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats
from headrace.stream.features.frame import Frame
from headrace.stream.features.groups import Groups
from headrace.stream.features.local_time import LocalTime
from headrace.stream.features.operator import Operator
from headrace.stream.features.readings import Memory, Readings
from headrace.stream.features.series import (
    COUNT,
    EMPTY,
    SUM,
    TIME,
    TOTAL,
    insert,
    nearest,
    summary,
    until,
    with_room,
)
from headrace.stream.pipeline.features import Past, durations
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Parts

LAG, MEAN, CHANGE, STEP = range(4)


@njit(cache=True)
def _recall(series: Floats, time: float, plan: Floats, thens: Floats, out: Floats) -> None:
    """`plan` has each column's kind, duration and lead, and `thens` the time that it looks at.

    A time that fell in a gap between the readings gives NaN.
    """
    newest = until(series, time) - 1
    for i in range(len(plan) if newest >= 0 else 0):
        kind, duration, lead = plan[i, 0], plan[i, 1], plan[i, 2]
        if kind == LAG:
            out[i] = nearest(series, thens[i], duration)
        elif kind == MEAN:
            count, total = summary(series, time, duration, SUM)
            out[i] = total / count if count else np.nan
        else:
            start = nearest(series, thens[i] - lead - (time - series[newest, TIME]), duration)
            now = series[newest, TOTAL] / series[newest, COUNT]
            out[i] = (now if kind == CHANGE else nearest(series, thens[i], duration)) - start


class Durations(Memory):
    """Each key's readings of some sources, for as long as any column looks back.

    An event sees its `own` value or not. A lag counts back from `horizon` ahead, and is left out
    if that is still to come. With `steps`, each lag also gives how the series moved then, over
    the stretch that now lies between its newest reading and the time ahead.
    """

    def __init__(
        self,
        sources: Mapping[str, Past],
        local: LocalTime,
        own: bool,
        horizon: float = 0.0,
        steps: bool = False,
    ) -> None:
        self._local, self._own = local, own
        self.names, self._plans = [], []
        for name, spec in sources.items():
            lags = {text: d for text, d in durations(spec.lags).items() if d >= horizon}
            plan = {f"lag({name}, {t})": (LAG, d, horizon) for t, d in lags.items()}
            plan |= {f"step({name}, {t})": (STEP, d, horizon) for t, d in lags.items() if steps}
            for word, kind, listed in ("change", CHANGE, spec.changes), ("mean", MEAN, spec.means):
                plan |= {f"{word}({name}, {t})": (kind, d, 0) for t, d in durations(listed).items()}
            self.names += plan
            self._plans.append(np.array(list(plan.values()), float).reshape(-1, 3))
        self.groups = Parts({name: Groups(EMPTY) for name in sources})

    def extend(self, readings: Readings, last: Floats) -> Floats:
        each = zip(self.groups.values(), self._plans, readings.values.T, strict=True)
        return np.hstack([self._extend(*source, readings, last) for source in each])

    def _extend(
        self, groups: Groups, plan: Floats, values: Floats, readings: Readings, last: Floats
    ) -> Floats:
        times, own, spans = readings.times, self._own, np.unique(plan[:, 1])
        out, thens = np.full((2, len(times), len(plan)), np.nan)
        for i, (_, duration, lead) in enumerate(plan.tolist()):
            thens[:, i] = self._local.before(times + lead, duration)
        rows = zip(readings.keys, times.tolist(), values.tolist(), readings.asks, strict=True)
        for row, (key, time, value, asks) in enumerate(rows):
            if time != time:
                continue
            series = groups.peek(key)
            if asks and not own:
                _recall(series, time, plan, thens[row], out[row])
            if value == value and not insert(series := groups.open(key), time, value):
                series = groups.put(key, with_room(series, time, spans, SUM)[0])
                insert(series, time, value)
            if asks and own:
                _recall(series, time, plan, thens[row], out[row])
        out = out[readings.asks]
        out[:, plan[:, 0] <= MEAN] -= last[:, None]
        return out  # type: ignore[no-any-return]


class FeatureDurations(Durations, Operator):
    timed = True

    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        sources = {name: spec for name, spec in pipeline.features.items() if spec.reach}
        return {"durations": cls(sources, LocalTime(pipeline), own=True)} if sources else {}

    def run(self, events: Batch, declared: Frame) -> Floats:
        values = np.column_stack([events.number(name) for name in self.groups])
        readings = Readings(events.keys, declared.times, values, np.ones(len(events), bool))
        return self.extend(readings, np.zeros(len(events)))
