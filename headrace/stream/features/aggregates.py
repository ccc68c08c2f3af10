"""A statistic of the events in a window of time that share a field's value."""

import copy
import math
from collections.abc import Collection, Container
from typing import Any, Self

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Floats, floats
from headrace.stream.errors import PipelineError
from headrace.stream.features import series
from headrace.stream.features.frame import Frame
from headrace.stream.features.groups import Groups
from headrace.stream.features.operator import Operator
from headrace.stream.features.series import TIME, TOTAL, insert, summary, until, with_room
from headrace.stream.features.tokens import hashed
from headrace.stream.health import LATELY
from headrace.stream.pipeline.features import OF_NUMBERS
from headrace.stream.pipeline.pipeline import Pipeline

HOW = {"least": series.LEAST, "greatest": series.GREATEST, "distinct": series.DISTINCT}
# A group with `FEW` rows keeps them for so much longer, so that a late event finds its window.
LATE, FEW = 86_400.0, 64


class Aggregate(Operator):
    """The window ends with the event, and holds it. `since_last` is at most the window.

    `crowded` counts events down from the last group that left while its window held anything, and
    `full` from the last that had too many distinct values.
    """

    kept = ("groups", "crowded", "full")
    timed = True

    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.spec = spec = pipeline.features[name]
        self.names, self._limit, self._shards = [name], pipeline.limits.keys, pipeline.shards or 1
        self._by = None if spec.by == pipeline.input.key else spec.by
        self._over, self._how = spec.over or 0.0, HOW.get(spec.aggregate or "", series.SUM)
        self.groups = Groups(series.EMPTY)
        self.crowded = self.full = 0
        if spec.aggregate in OF_NUMBERS and not pipeline.fields[spec.of or ""].is_numeric:
            raise PipelineError(
                f"features.{name} needs numbers for its {spec.aggregate}, and {spec.of!r} is "
                f'declared as "{pipeline.fields[spec.of or ""].type}"; '
                'aggregate it by "count" or "distinct"'
            )
        for task in pipeline.tasks.values():
            if task.target in (spec.of, spec.by) and not task.horizon:
                raise PipelineError(
                    f"features.{name} reads the target {task.target!r}, which gives the answer "
                    'away; for earlier labels by a field, make that field an "id"'
                )

    @classmethod
    def of(cls, pipeline: Pipeline) -> dict[str, Self]:
        return {
            f"{name}: {spec.aggregate} of {spec.of} by {spec.by}": cls(name, pipeline)
            for name, spec in pipeline.features.items()
            if spec.aggregate
        }

    def run(self, events: Batch, declared: Frame) -> Floats:
        names = _column(events, self._by) if self._by else events.keys
        values = _column(events, self.spec.of) if self.spec.of else [0.0] * len(events)
        values = [float(hashed(each)) if isinstance(each, str) else each for each in values]
        return floats(list(map(self._add, names, events.times, values)))[:, None]

    def fork(self, keys: Collection[str]) -> Self:
        fork = copy.copy(self)
        fork.groups = self.groups.fork()
        return fork

    def retain(self, keys: Container[str]) -> None:
        if not self._by:
            self.groups.retain(keys)

    def absorb(self, other: Self) -> None:
        self.groups.absorb(other.groups)

    def problems(self) -> list[str]:
        by, limit = repr(self._by), self._limit
        sentences = {
            f"has more than {limit:,} values of {by} in its window, so the idlest start again; "
            "raise limits.keys": self.crowded,
            "has too many distinct values in one window, and counts at most about "
            f"{series.ROWS:,}; shorten its window": self.full,
            f"sees only the events of its own shard, one of {self._shards}, so each value of {by} "
            "is split; use one shard, or make that field input.key": self._by and self._shards > 1,
        }
        return [f"the feature {self.names[0]!r} {each}" for each, so in sentences.items() if so]

    def _add(self, name: Any, time: float | None, value: float | None) -> float:
        self.crowded, self.full = max(self.crowded - 1, 0), max(self.full - 1, 0)
        if name is None or time is None:
            return math.nan
        table, start = self.groups.open(name), time - self._over
        since = self._since(table, time) if self.spec.aggregate == "since_last" else None
        if value is not None and not insert(table, time, value):
            now = time - LATE if len(table) < FEW else time
            table, lost = with_room(table, now, np.array([self._over]), self._how)
            table, self.full = self.groups.put(name, table), LATELY if lost else self.full
            insert(table, time, value)
        for left in self.groups.evict(self._limit) if self._by else ():
            self.crowded = LATELY if until(left, time) > until(left, start) else self.crowded
        return self._statistic(table, time) if since is None else since

    def _since(self, table: Floats, time: float) -> float:
        rows = until(table, time)
        return min(time - float(table[rows - 1, TIME]), self._over) if rows else self._over

    def _statistic(self, table: Floats, time: float) -> float:
        if self._how == series.DISTINCT:
            rows = table[until(table, time - self._over) : until(table, time), TOTAL]
            return len(np.unique(rows))
        count, total = summary(table, time, self._over, self._how)
        if self.spec.aggregate in ("count", "sum"):
            return count if self.spec.aggregate == "count" else total
        if not count:
            return math.nan
        return total / count if self.spec.aggregate == "mean" else total


def _column(events: Batch, field: str) -> list[Any]:
    """A field's values, with None where it has none."""
    if field in events.categories:
        return events.categories[field]
    return [value if value == value else None for value in events.number(field).tolist()]
