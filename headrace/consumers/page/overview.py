"""Everything that the page shows of a pipeline, over all its workers and shards."""

from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from operator import add, itemgetter
from typing import Any

from msgspec.structs import asdict

from headrace.consumers.editions import holders
from headrace.consumers.host import Status
from headrace.consumers.page.curves import curves
from headrace.consumers.page.learned import served_effects
from headrace.consumers.page.timelines import error_lines
from headrace.consumers.page.traces import traces
from headrace.consumers.summary import summarise
from headrace.consumers.verdicts import ranked_by, verdict
from headrace.stream.labels.outcomes import ELSEWHERE
from headrace.stream.metrics.scores import Scores
from headrace.stream.pipeline.horizons import spelled
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.pipeline.tasks import TaskSpec
from headrace.stream.view import ShardView, TaskView

REJECTIONS = 20
JUDGED = ("matched", "duplicate", "late", "ambiguous", "dropped", "unmatched")


def overview(
    pipeline: Pipeline,
    workers: Sequence[tuple[Status, Sequence[ShardView]]],
    key: str | None = None,
    traced: int = 0,
) -> dict[str, Any]:
    """Plain data of bounded size, from views taken with `detail=True`.

    Each task has the trace of `key`, or else of its first key, and of up to `traced` more.
    """
    statuses = [status for status, _ in workers]
    views = sorted((v for _, views in workers for v in views), key=lambda view: view.partition)
    count = max((status.shard_count for status in statuses), default=0)
    lags = {p: sum(each.lag.values()) for s in statuses for p, each in s.partitions.items()}
    # A worker that is not ready has not been able to look at its lag.
    blind = any(status.not_ready and own for status, own in workers)
    summary = summarise(views)
    shards = holders(views)
    # A task that only other workers' pipelines describe is left to their pages.
    tasks = {
        name: _task(name, spec, summary["tasks"][name], shards[name], key, traced)
        for name, spec in pipeline.tasks.items()
        if name in shards and summary["tasks"][name]["kind"] == spec.family
    }
    for name, task in tasks.items():
        keys = [key, *(trace["key"] for trace in tasks.get(task["table"], task)["traces"])]
        task["forecasts"] = _forecasts([view.tasks[name] for view in shards[name]], keys)
    return {
        "name": pipeline.name,
        "key": key,
        "problems": summary["problems"],
        "workers": len(workers),
        "partitions": [view.partition for view in views],
        "partition_count": count,
        "clock": max((view.clock for view in views if view.clock is not None), default=None),
        "events": summary["events"],
        "labels": summary["labels"],
        "held": sum(view.held_labels for view in views),
        "unclaimed": _unclaimed(views) if len(views) >= count else 0,
        "waiting": summary["waiting"],
        "lag": None if blind else sum(lags.values()),
        "keys": sum(view.keys for view in views),
        "rejected": summary["rejections"],
        "rejections": _recent_rejections(views),
        "tasks": list(tasks.values()),
        "anomalies": [
            {"name": name, "shards": len(shards[name])} | task
            for name, task in summary["tasks"].items()
            if task["kind"] == "anomaly"
        ],
    }


def _unclaimed(views: Sequence[ShardView]) -> int:
    """About how many labels every shard has read, and left to the others."""
    own = [view.held_labels + sum(view.labels.get(each, 0) for each in JUDGED) for view in views]
    # An early label may have been left to the others before its event came here after all.
    left = [view.labels.get(ELSEWHERE, 0) - view.labels.get("early", 0) for view in views]
    return max(min(map(add, own, left), default=0) - sum(own), 0)


def _recent_rejections(views: Sequence[ShardView]) -> list[dict[str, Any]]:
    """The newest of each shard in turn, so that a noisy shard cannot hide the others."""
    by_shard = [
        [asdict(each) | {"partition": view.partition} for each in reversed(view.recent_rejections)]
        for view in views
    ]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*by_shard))), REJECTIONS))


def _task(
    name: str,
    spec: TaskSpec,
    summary: dict[str, Any],
    views: Sequence[ShardView],
    key: str | None,
    traced: int,
) -> dict[str, Any]:
    shards = [view.tasks[name] for view in views]
    scores = Scores([shard.scores for shard in shards])
    frozen = {model for shard in shards for model, each in shard.models.items() if each.frozen}
    return {
        "name": name,
        "table": spec.name,
        "horizon": spelled(spec.horizon) if spec.horizon else None,
        "seconds": spec.horizon,
        "kind": spec.family,
        "shards": len(shards),
        "ranked_by": ranked_by(spec),
        "baselines": spec.baselines,
        "verdicts": {span: asdict(verdict(summary, spec, span)) for span in summary["served"]},
        "interval": spec.interval,
        "costs": spec.costs and spec.costs.model_dump(),
        "classes": scores.classes,
        "balance": [*scores.balance().values()],
        "threshold": summary["threshold"],
        "pinned": all(shard.pinned for shard in shards),
        "served": {span: _with_matrix(metrics) for span, metrics in summary["served"].items()},
        "models": [
            {
                "name": model,
                "serves": summary["champions"].get(model, 0),
                "shards": sum(model in shard.models for shard in shards),
                "frozen": model in frozen,
                **entry,
                **{span: _figures(entry[span]) for span in ("rolling", "overall")},
            }
            for model, entry in summary["models"].items()
        ],
        "errors": error_lines(name, spec.window, scores, views),
        "curves": curves(scores),
        "effects": served_effects(views, name),
        **traces(scores, key, traced, spec.horizon or 0),
    }


def _forecasts(shards: Sequence[TaskView], keys: Sequence[str | None]) -> list[dict[str, Any]]:
    found = []
    for key in dict.fromkeys(keys):
        if own := [shard.forecasts[key] for shard in shards if key in shard.forecasts]:
            time, prediction, interval = max(own, key=itemgetter(0))
            low, high = interval or (None, None)
            found.append(
                {"key": key, "for": time, "prediction": prediction, "low": low, "high": high}
            )
    return found


def _figures(metrics: dict[str, Any]) -> dict[str, Any]:
    """The metrics that are single numbers."""
    return {name: value for name, value in metrics.items() if not isinstance(value, dict)}


def _with_matrix(metrics: dict[str, Any]) -> dict[str, Any]:
    """Confusion as lists: JavaScript reorders an object's keys when they look like numbers."""
    rows = metrics.get("confusion", {}).values()
    return _figures(metrics) | {"confusion": [[*row.values()] for row in rows]}
