"""A pipeline's results over all its shards, as `replay --json` and `/scores` give them."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from headrace.consumers.anomalies import anomaly_summary
from headrace.consumers.editions import differences, holders
from headrace.stream.counts import added
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.metrics.scores import Scores
from headrace.stream.view import ShardView


def summarise(views: Sequence[ShardView]) -> dict[str, Any]:
    """Plain data, fit for JSON. An undefined metric is None."""
    views = sorted(views, key=lambda view: view.partition)
    rejections = added(view.rejected for view in views)
    problems = [problem for view in views for problem in view.problems]
    return {
        "events": sum(view.events for view in views),
        "rejected": sum(rejections.values()),
        "skipped": sum(view.skipped for view in views),
        "tasks": {name: _task(name, shards) for name, shards in holders(views).items()},
        "rejections": rejections,
        "labels": added(view.labels for view in views),
        "waiting": sum(view.waiting for view in views),
        "missing": added({n: f.missing for n, f in view.features.items()} for view in views),
        "problems": list(dict.fromkeys(problems + differences(views))),
    }


def _task(task: str, views: Sequence[ShardView]) -> dict[str, Any]:
    if task in views[0].anomalies:
        return anomaly_summary([view.anomalies[task] for view in views])
    shards = [view.tasks[task] for view in views]
    scores = Scores([shard.scores for shard in shards])
    metrics: dict[str, dict[str, Any]] = {
        name: {"overall": scores.overall[name].metrics(), "rolling": scores.rolling[name].metrics()}
        for name in scores.models
    }
    served = metrics.pop(SERVED)
    for name, entry in metrics.items():
        models = [shard.models[name] for shard in shards if name in shard.models]
        if {model.shadow for model in models} == {True}:
            entry["shadow"] = True
        if any(model.outdated for model in models):
            entry["outdated"] = True
        entry["errors"] = sum(model.errors for model in models)
        entry["last_error"] = next((model.last_error for model in models if model.last_error), None)
    # A shard with few events has little to say on which model is best, and one with none nothing.
    served_by = [(best, view.events) for view in views if (best := view.tasks[task].champion)]
    champions = Counter(name for name, events in served_by if events)
    votes = added({name: events} for name, events in served_by)
    thresholds = [shard.threshold for shard in shards if shard.threshold is not None]
    return {
        "kind": scores.kind,
        "champion": max(votes, key=votes.__getitem__, default=None),
        "champions": dict(champions),
        "positive": scores.positive,
        "threshold": fmean(thresholds) if thresholds else None,
        "drifts": sum(shard.drifts for shard in shards),
        "unlabelled": sum(shard.unlabelled for shard in shards),
        "served": served,
        "models": metrics,
    }
