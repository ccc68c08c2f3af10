"""Features for a stream of happenings, such as payments: recent labels and aggregates."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from headrace.stream.columns import Integers
from headrace.stream.pipeline.base import seconds
from headrace.stream.pipeline.infer.column import Column, Floats
from headrace.stream.pipeline.infer.survey import Survey
from headrace.stream.pipeline.infer.target import Target

WINDOWS = ("1m", "10m", "1h", "1d", "7d")
# An aggregate is drafted if it follows a label by so many standard errors, and this closely.
SURE, CLOSE = 5.0, 0.05
MOST_FIELDS = 6


def event_features(survey: Survey) -> dict[str, Any]:
    """What to add to the survey's features, or to put in their place.

    Things that report on a schedule get nothing: their own history says more.
    """
    types, columns, times = survey.features, survey.columns, survey.times
    if np.isnan(times).all() or _is_scheduled(survey.key, times):
        return {}
    key = survey.key if survey.key and survey.key.name not in survey.choices.ignore else None
    groups = [columns[name] for name, type_ in types.items() if type_ in ("id", "category")]
    groups = sorted(dict.fromkeys([*groups, key] if key else groups), key=lambda c: -c.distinct)
    amounts = [columns[name] for name, type_ in types.items() if type_ == "number"]
    features: dict[str, Any] = {
        each.name: {"type": "category", "recent_labels": True}
        for each in groups[:MOST_FIELDS]
        if types.get(each.name) == "category"
    }
    if key and key.name not in types and key.distinct > 1:
        features[key.name] = "id"
    for by in groups[:MOST_FIELDS]:
        for spec in _aggregates(by, amounts[:MOST_FIELDS], times, survey.targets):
            name = "_".join(spec.values())
            features |= {} if name in columns else {name: spec}
    return features


def _is_scheduled(key: Column | None, times: Floats) -> bool:
    """Whether most of a key's readings come about one usual step after the last."""
    table = pd.DataFrame({"key": key.names if key else "", "time": times}).sort_values("time")
    steps = table.groupby("key")["time"].diff().dropna()
    return bool(steps.median() > 0 and ((steps / steps.median() - 1).abs() < 0.1).mean() > 0.5)


def _aggregates(
    by: Column, amounts: Sequence[Column], times: Floats, targets: Sequence[Target]
) -> Iterator[dict[str, str]]:
    """The count and the sum that best follow a label, if they do. A sum must beat the count."""
    table = pd.DataFrame({"by": by.names, "time": times}).dropna().sort_values(["by", "time"])
    if table.empty:
        return
    rows, (first, last) = table.index.to_numpy(), table["time"].quantile([0.01, 0.99])
    # On one line, with the groups so far apart that no window reaches from one to the next.
    groups = table["by"].factorize()[0]
    line = (times[rows].clip(first, last) - first) + 2 * (last - first) * groups
    scores: dict[str | None, tuple[float, str]] = {}
    for window in (each for each in WINDOWS if 4 * seconds(each) <= last - first):
        starts = np.searchsorted(line, line - seconds(window), side="right")
        full = (times[rows] >= first + seconds(window)) & (times[rows] <= last)
        for of in (None, *amounts):
            values = np.nan_to_num(of.numbers[rows]) if of else np.ones(len(rows))
            before = np.cumsum(values) - values
            earlier = (before - before[starts])[full]
            score = max(_likeness(earlier, each, rows[full], groups[full]) for each in targets)
            name = of.name if of else None
            scores[name] = max(scores.get(name, (0.0, "")), (score, window))
    count, window = scores.pop(None, (0.0, ""))
    if count:
        yield {"aggregate": "count", "by": by.name, "over": window}
        yield {"aggregate": "since_last", "by": by.name, "over": window}
    of_best = max(scores, key=scores.__getitem__, default=None)
    if of_best and scores[of_best][0] > count:
        yield {"aggregate": "sum", "of": of_best, "by": by.name, "over": scores[of_best][1]}


def _likeness(values: Floats, target: Target, rows: Integers, groups: Integers) -> float:
    """The size of the rank correlation with the label, or 0 if chance could explain it.

    It is within groups, or any aggregate would do for telling a busy group from a quiet one.
    """
    labels = target.labels[rows]
    if target.kind == "classification":
        labels = np.where(labels == labels, labels > 0, np.nan)
    ranks = pd.DataFrame({"x": values, "y": labels}).dropna().rank()
    ranks -= ranks.groupby(groups[ranks.index]).transform("mean")
    if len(ranks) < 3 or ranks.nunique().min() < 2:
        return 0.0
    size = abs(float(ranks["x"].corr(ranks["y"])))
    return size if size > max(CLOSE, SURE / len(ranks) ** 0.5) else 0.0
