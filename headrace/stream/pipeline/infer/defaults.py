"""The features, settings and models that a new pipeline starts with."""

import math
from dataclasses import dataclass
from typing import Any

from headrace.stream.pipeline.infer.target import Kind
from headrace.stream.records import Class

DAY = 86_400.0
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.25 * DAY}
CALENDAR = {"hour": "day", "weekday": "week"}
SEASON_LAGS = {"day": ["1d", "2d"], "week": ["7d", "14d"]}
SEASONS = {"day": "daily", "week": "weekly"}
# Below this persistence, the order of rows says too little for history to be worth its columns.
ORDERED = 0.1
# Above this, the last label is a better start than the mean.
STICKY = 0.4
WIDE = 40
RARE = 0.1
# Why a line is there, by its key.
REASONS = {
    "cycles": "where each event falls in these, by its time",
    "calendar": 'trees split on these; for public holidays, add a line such as holidays = "US"',
    "horizon": "each event forecasts its key's target this far ahead",
    "history": "the key's labels that have already arrived",
    "learn": "models predict the step from the key's last label",
    "blend": "a weighted mix of the models competes too",
    "interval": "each prediction has a range that holds this share of labels",
    "threshold": "one class is rare, so decide by the best recent F1",
}


@dataclass(frozen=True)
class Evidence:
    """What the sample shows of one task.

    `persistence` is 1 − (loss of repeating the key's last label) / (the same in shuffled rows),
    with labels as late as the user says that they are.
    `step` is the usual time between distinct times, and `span` that from the first to the last.
    Labels are `late` in a forecast too.
    """

    kind: Kind
    persistence: float
    shares: dict[Class, float]
    features: dict[str, str]
    step: float | None
    span: float
    spread_grows: bool
    sizes_differ: bool
    late: bool

    @property
    def periods(self) -> list[str]:
        """A period is of use if events are frequent enough to trace it, and the sample has one."""
        step = self.step or math.inf
        return [name for name, period in PERIODS.items() if 4 * step <= period <= self.span]

    @property
    def is_ordered(self) -> bool:
        return self.persistence > ORDERED

    @property
    def is_rare(self) -> bool:
        return len(self.shares) == 2 and min(self.shares.values()) < RARE


def feature(type_: str, tasks: list[Evidence]) -> str | dict[str, Any]:
    ordered = any(task.is_ordered and len(task.features) <= WIDE for task in tasks)
    return {"type": type_, "changes": [1]} if type_ == "number" and ordered else type_


def transform(tasks: list[Evidence]) -> dict[str, Any]:
    periods = tasks[0].periods
    calendar = [name for name, period in CALENDAR.items() if period in periods]
    return {"cycles": periods, "calendar": calendar} if periods else {}


def task(evidence: Evidence) -> dict[str, Any]:
    table: dict[str, Any] = {"kind": evidence.kind}
    if evidence.is_ordered:
        table["history"] = history(evidence)
    if evidence.kind == "regression":
        if evidence.persistence > STICKY:
            table["learn"] = "root_change" if evidence.spread_grows else "change"
        table["interval"] = 0.9
    elif evidence.is_rare:
        table["threshold"] = "f1"
    has_columns = bool(evidence.features or evidence.is_ordered or evidence.periods)
    return table | {"blend": True, "models": models(evidence, has_columns)}


def history(evidence: Evidence) -> dict[str, Any]:
    seasons = [name for name in evidence.periods if name in SEASON_LAGS]
    lags = [lag for season in seasons for lag in SEASON_LAGS[season]]
    table: dict[str, Any] = {"lags": [1, 2, 3, *lags]}
    if evidence.kind == "regression":
        table = {"lags": [1, *lags], "changes": [1, 2, 3]}
    return table | {"means": [10, 100]} | ({"seasons": seasons} if seasons else {})


def models(evidence: Evidence, has_columns: bool) -> dict[str, Any]:
    """Boosting is best once it has some hundreds of labels. The others are quick to start."""
    wide = len(evidence.features) > WIDE
    chosen: dict[str, Any] = {}
    if has_columns:
        # What a late label says of the latest conditions is older, and so worth less.
        chosen["boosting"] = {"type": "boosting"} | ({"rate": 0.1} if evidence.late else {})
        chosen["knn"] = {"type": "knn"} | ({"dimensions": 16} if wide else {})
    if evidence.kind == "classification":
        return chosen | {"logistic": {"type": "logistic", "rate": 0.02}}
    if not wide:
        chosen["exact"] = {"type": "ridge", "solver": "exact", "l2": 10.0, "huber": 3.0}
    if wide or not evidence.late:
        # SGD is the first to recover from a sudden drift.
        chosen["ridge"] = {"type": "ridge"} | ({"rate": 0.003, "huber": 1.0} if wide else {})
    chosen["smoothing"] = {"type": "smoothing", "rate": 0.1}
    seasons = {SEASONS[each]: 0.2 for each in evidence.periods if each in SEASONS}
    if seasons and evidence.is_ordered:
        chosen["seasonal"] = {"type": "smoothing", "rate": 0.1} | seasons
    for model in chosen.values() if evidence.sizes_differ else ():
        # They would learn the large keys, and the blend would serve that to the small ones.
        if model["type"] != "smoothing":
            model["scale_by_key"] = True
    return chosen
