"""What one scrape sees, and the ways to walk it. Each gives rows of label values, then a value."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, TypeAlias

from prometheus_client.utils import floatToGoString

from headrace.consumers.host import PartitionStatus, Status
from headrace.stream.metrics.scores import Scores
from headrace.stream.view import ModelView, ShardView, TaskView

Workers: TypeAlias = Collection[tuple[Status, Sequence[ShardView]]]
Row: TypeAlias = tuple[Any, ...]
Rows: TypeAlias = Callable[["Scrape"], Iterable[Row]]


@dataclass(frozen=True, eq=False)
class Family:
    """A metric. `name` lacks the `headrace_` prefix; `labels` lacks `pipeline`."""

    name: str
    labels: str
    meaning: str
    rows: Rows

    @property
    def type(self) -> Literal["counter", "histogram", "gauge"]:
        if self.name.endswith("_total"):
            return "counter"
        return "histogram" if self.labels.endswith(" le") else "gauge"


class Scrape:
    """The workers behind one port, at one moment."""

    def __init__(self, workers: Workers) -> None:
        self.now = time.time()
        self.statuses = [status for status, _ in workers]
        self.partitions = {n: p for status in self.statuses for n, p in status.partitions.items()}
        # For a moment, two workers may both show a shard that is moving. The one ahead counts.
        views = sorted((view for _, views in workers for view in views), key=lambda v: v.events)
        self.shards = dict(sorted({view.partition: view for view in views}.items()))
        names = views[0].tasks if views else ()
        self.tasks = {n: {p: view.tasks[n] for p, view in self.shards.items()} for n in names}
        self.scores = {
            name: Scores([task.scores for task in shards.values()])
            for name, shards in self.tasks.items()
        }


def _rows(labels: Row, value: Any) -> Iterable[Row]:
    """A mapping gives a row for each of its keys, with the key as one more label."""
    if isinstance(value, Mapping):
        return [(*labels, key, each) for key, each in value.items()]
    return [(*labels, value)]


def each_worker(read: Callable[[Status], Any]) -> Rows:
    return lambda s: (row for n, w in enumerate(s.statuses) for row in _rows((n,), read(w)))


def each_partition(read: Callable[[PartitionStatus, float], Any]) -> Rows:
    return lambda s: (row for n, p in s.partitions.items() for row in _rows((n,), read(p, s.now)))


def each_shard(read: Callable[[ShardView], Any]) -> Rows:
    return lambda s: (row for n, view in s.shards.items() for row in _rows((n,), read(view)))


def all_shards(read: Callable[[ShardView], float]) -> Rows:
    return lambda s: [(sum(map(read, s.shards.values())),)]


def each_shard_task(read: Callable[[TaskView], Any]) -> Rows:
    return lambda s: (
        row
        for name, shards in s.tasks.items()
        for partition, task in shards.items()
        for row in _rows((name, partition), read(task))
    )


def each_shard_model(read: Callable[[ModelView], float]) -> Rows:
    return each_shard_task(lambda task: {name: read(m) for name, m in task.models.items()})


def each_model(read: Callable[[TaskView, str], float | None]) -> Rows:
    """Added up over the shards."""

    def rows(scrape: Scrape) -> Iterator[Row]:
        for name, shards in scrape.tasks.items():
            for model in dict.fromkeys(m for task in shards.values() for m in task.models):
                values = [read(task, model) for task in shards.values() if model in task.models]
                known = [value for value in values if value is not None]
                yield name, model, sum(known) if known else None

    return rows


def each_score(kind: str | None, span: str, read: Callable[[Any], Iterable[Row]]) -> Rows:
    """`read` takes a model's parts over all the shards; `span` is rolling or overall."""
    return lambda s: (
        (name, model, *row)
        for name, scores in s.scores.items()
        if kind in (None, scores.kind)
        for model, parts in getattr(scores, span).items()
        for row in read(parts)
    )


def latencies(scrape: Scrape) -> Iterator[Row]:
    """Each worker's cumulative buckets, and their sum."""
    for worker, status in enumerate(scrape.statuses):
        counts = dict(sorted(({math.inf: 0} | status.latencies).items()))
        buckets = zip(map(floatToGoString, counts), accumulate(counts.values()), strict=True)
        yield worker, list(buckets), status.latency_sum
