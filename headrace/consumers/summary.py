"""A pipeline's results over all its shards, as `replay --json` and `/scores` give them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from headrace.consumers.anomalies import anomaly_summary
from headrace.stream.counts import added
from headrace.stream.metrics.scoreboard import SERVED
from headrace.stream.metrics.scores import Scores
from headrace.stream.view import ShardView, TaskView


def summarise(views: Sequence[ShardView]) -> dict[str, Any]:
    """Plain data, fit for JSON. An undefined metric is None."""
    views = sorted(views, key=lambda view: view.partition)
    rejections = added(view.rejected for view in views)
    names = views[0].tasks if views else ()
    watching = views[0].anomalies if views else ()
    events = [view.events for view in views]
    return {
        "events": sum(events),
        "rejected": sum(rejections.values()),
        "skipped": sum(view.skipped for view in views),
        "tasks": {name: _task([view.tasks[name] for view in views], events) for name in names}
        | {name: anomaly_summary([view.anomalies[name] for view in views]) for name in watching},
        "rejections": rejections,
        "labels": added(view.labels for view in views),
        "waiting": sum(view.waiting for view in views),
        "missing": added({n: f.missing for n, f in view.features.items()} for view in views),
        "problems": list(dict.fromkeys(problem for view in views for problem in view.problems)),
    }


def _task(shards: Sequence[TaskView], events: Sequence[int]) -> dict[str, Any]:
    scores = Scores([shard.scores for shard in shards])
    metrics: dict[str, dict[str, Any]] = {
        name: {"overall": scores.overall[name].metrics(), "rolling": scores.rolling[name].metrics()}
        for name in scores.models
    }
    served = metrics.pop(SERVED)
    for name, entry in metrics.items():
        models = [shard.models[name] for shard in shards if name in shard.models]
        entry["errors"] = sum(model.errors for model in models)
        entry["last_error"] = next((model.last_error for model in models if model.last_error), None)
    champions = Counter(shard.champion for shard in shards if shard.champion)
    # A shard with few events, or none, has little to say on which model is best.
    votes = added({s.champion: n} for s, n in zip(shards, events, strict=True) if s.champion)
    return {
        "kind": scores.kind,
        "champion": max(votes, key=votes.__getitem__, default=None),
        "champions": dict(champions),
        "positive": scores.positive,
        "drifts": sum(shard.drifts for shard in shards),
        "unlabelled": sum(shard.unlabelled for shard in shards),
        "served": served,
        "models": metrics,
    }
