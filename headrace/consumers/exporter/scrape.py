"""What one scrape sees, and the scopes that make metrics of it."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from headrace.consumers.host import Status
from headrace.stream.metrics.scores import Scores
from headrace.stream.view import ShardView, TaskView

T = TypeVar("T")
WorkerViews: TypeAlias = Collection[tuple[Status, Sequence[ShardView]]]
Row: TypeAlias = tuple[Any, ...]
"""The values of a series' labels, and then its own."""


@dataclass(frozen=True, eq=False)
class Family:
    """A metric. `name` lacks the `headrace_` prefix; `labels` lacks `pipeline`."""

    name: str
    labels: str
    meaning: str
    rows: Callable[["Scrape"], Iterable[Row]]

    @property
    def type(self) -> Literal["counter", "histogram", "gauge"]:
        if self.name.endswith("_total"):
            return "counter"
        return "histogram" if self.labels.endswith(" le") else "gauge"

    def part(self, row: Row) -> Row:
        """The task and model that a row is of, if any. Less than a part adds up wrongly."""
        return row[: self.labels.startswith("task") + self.labels.startswith("task model")]

    def size(self, row: Row) -> int:
        """A row's series. A histogram has a count and a sum beside its buckets."""
        return len(row[-2]) + 2 if self.type == "histogram" else 1


class Scrape:
    """The workers behind one port, at one moment."""

    def __init__(self, workers: WorkerViews) -> None:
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


@dataclass(frozen=True)
class Scope(Generic[T]):
    """What a metric has a series for. `walk` gives each such thing after its values of `labels`."""

    labels: str
    walk: Callable[[Scrape], Iterable[tuple[Row, T]]]

    def __call__(self, name: str, meaning: str, read: Callable[[T], Any], by: str = "") -> Family:
        """`read` gives a thing's value, inside one mapping for each further label in `by`."""

        def rows(scrape: Scrape) -> Iterator[Row]:
            for labels, thing in self.walk(scrape):
                yield from _rows(labels, read(thing))

        return Family(name, f"{self.labels} {by}".strip(), meaning, rows)


def _rows(labels: Row, value: Any) -> list[Row]:
    if isinstance(value, Mapping):
        return [row for key, each in value.items() for row in _rows((*labels, key), each)]
    return [(*labels, value)]


each_worker = Scope("worker", lambda s: (((n,), each) for n, each in enumerate(s.statuses)))
each_partition = Scope("partition", lambda s: (((n,), each) for n, each in s.partitions.items()))
each_shard = Scope("partition", lambda s: (((n,), each) for n, each in s.shards.items()))
each_shard_task = Scope(
    "task partition",
    lambda s: (((name, n), task) for name in s.tasks for n, task in s.tasks[name].items()),
)


def all_shards(name: str, meaning: str, read: Callable[[ShardView], float]) -> Family:
    """Added up over the shards."""
    return Family(name, "", meaning, lambda s: [(sum(map(read, s.shards.values())),)])


def each_model(name: str, meaning: str, read: Callable[[TaskView, str], float | None]) -> Family:
    """Added up over the shards."""

    def rows(scrape: Scrape) -> Iterator[Row]:
        for task, shards in scrape.tasks.items():
            for model in dict.fromkeys(m for view in shards.values() for m in view.models):
                values = [read(view, model) for view in shards.values() if model in view.models]
                known = [value for value in values if value is not None]
                yield task, model, sum(known) if known else None

    return Family(name, "task model", meaning, rows)


def each_score(span: str, kind: str | None = None) -> Scope[Any]:
    """Each model's parts over all the shards; `span` is rolling or overall."""

    def walk(scrape: Scrape) -> Iterator[tuple[Row, Any]]:
        for task, scores in scrape.scores.items():
            if kind in (None, scores.kind):
                yield from (((task, model), each) for model, each in getattr(scores, span).items())

    return Scope("task model", walk)
