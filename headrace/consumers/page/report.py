"""The report of a replay or a search: the page's charts, the data, and what the models learned."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

from headrace.consumers.host import Status
from headrace.consumers.page.document import write_document
from headrace.consumers.page.learned import learned
from headrace.consumers.page.overview import overview
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.shard import Shard
from headrace.stream.view import ShardView

TRACED_KEYS = 19
CATEGORIES = 5


def write_report(
    out: BinaryIO,
    pipeline: Pipeline,
    shards: Sequence[Shard],
    source: str = "",
    search: Mapping[str, Any] | None = None,
    error: Exception | None = None,
) -> None:
    """Write one HTML file of bounded size.

    `source` names the data, `search` has what `tune` found, and `error` is why a replay failed.
    """
    views = [shard.view(detail=True) for shard in shards]
    data = overview(pipeline, [(Status(not_ready=None), views)], traced=TRACED_KEYS)
    data["finished"] = True
    # The banner has the cause of a failure, which the problems would repeat.
    if error:
        data["problems"] = []
    for task in data["tasks"]:
        task |= learned(shards, task["name"])
    features = [
        {"name": name, "type": feature.type, **_feature(name, views)}
        for name, feature in pipeline.features.items()
    ]
    # A shard's clock is a median, which stays a few events behind the last.
    times = [shard.pending.clock.times for shard in shards]
    report = {
        "overview": data,
        "features": features,
        "last_time": max((each[-1] for each in times if each), default=None),
        "search": search,
        "error": error and str(error),
    }
    write_document(out, pipeline.name, source, report)


def _feature(name: str, views: Sequence[ShardView]) -> dict[str, Any]:
    """A feature's summary over all shards."""
    fields = [(view.events - view.features[name].missing, view.features[name]) for view in views]
    counts: Counter[str] = Counter()
    for _, field in fields:
        counts.update(field.counts)
    summary: dict[str, Any] = {
        "missing": sum(field.missing for _, field in fields),
        "drifts": sum(field.drifts for _, field in fields),
        "distinct": len(counts),
        "commonest": counts.most_common(CATEGORIES),
        "low": min((field.low for _, field in fields if field.low is not None), default=None),
        "high": max((field.high for _, field in fields if field.high is not None), default=None),
    }
    moments = [(n, f.mean, f.deviation or 0.0) for n, f in fields if n and f.mean is not None]
    if total := sum(n for n, _, _ in moments):
        mean = sum(n * each for n, each, _ in moments) / total
        squares = sum(n * (deviation**2 + (each - mean) ** 2) for n, each, deviation in moments)
        summary |= {"mean": mean, "deviation": math.sqrt(squares / total)}
    return summary
