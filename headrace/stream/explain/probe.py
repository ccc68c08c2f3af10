"""Asking one of a task's models about made-up events."""

from collections.abc import Sequence

import numpy as np

from headrace.stream.columns import Columns, Floats
from headrace.stream.explain.groups import Groups
from headrace.stream.explain.sample import EARLIER, LAST
from headrace.stream.features.frame import Frame
from headrace.stream.models.model import Rows, abstentions
from headrace.stream.pipeline.models import BLEND
from headrace.stream.tasks.baselines import seasonal
from headrace.stream.tasks.objective import SERVED
from headrace.stream.tasks.task import Task

# A model with less weight in the blend counts only where all the others abstain.
NEGLIGIBLE = 1e-9


class Probe:
    """Changes nothing, and runs no model that has no say or is suspended."""

    def __init__(self, task: Task, model: str) -> None:
        self.task, self.model = task, model
        self.groups = Groups(task.ensemble.context.pipeline, task.labels.layout, task.spec.target)

    def predict(self, events: Columns) -> Floats:
        """What would be served for a `table` of events, were the model champion."""
        task, at = self.task, np.arange(len(events[LAST]))
        own = {name: events[name] for name in Frame.COLUMNS if name in events}
        frame, unlabelled = Frame(task.labels.layout, **own), np.full(len(at), np.nan)
        rows = Rows(frame, at, events[LAST], at >= 0, unlabelled)
        baselines = seasonal(task.objective, rows, events.get(EARLIER))
        if self.model == BLEND:
            said = self._blend(rows, baselines)
        else:
            said = (baselines | self._ask([self.model], rows))[self.model]
        models: list[str | None] = [self.model] * len(at)
        served = task.objective.calibrate(said, models, events["keys"], events["times"])[SERVED]
        return np.where(said == said, served, np.nan)

    def _blend(self, rows: Rows, baselines: Columns) -> Floats:
        selector = self.task.selector
        names = selector.names[:-1]
        heavy = [
            n for n, weight in zip(names, selector.weights, strict=True) if weight > NEGLIGIBLE
        ]
        said = dict.fromkeys(names, abstentions(len(rows), self.task.objective)) | baselines
        said |= self._ask(heavy, rows)
        if np.isnan([said[name] for name in heavy]).all(axis=0).any():
            said |= self._ask([name for name in names if name not in heavy], rows)
        return selector.blend(said)

    def _ask(self, names: Sequence[str], rows: Rows) -> Columns:
        ensemble = self.task.ensemble
        return {name: ensemble[name].predict(rows) for name in names if name in ensemble}
