"""A label on its way to its event, and a place to keep those that have found none."""

from collections import OrderedDict
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

from headrace.stream.labels.outcomes import Outcomes
from headrace.stream.labels.watermark import Watermark
from headrace.stream.records import Target
from headrace.stream.stateful import Stateful

# Whether an event of this shard has had a key.
Known: TypeAlias = Callable[[str | None], bool]


class Label(Struct, gc=False):
    """Targets by task. Its key is `sure` unless it may be just something to partition by.

    One that has been kept has a `number`, and has been kept `since` a watermark's `elapsed`. It is
    `stray` once its key is taken to be none of this shard's.
    """

    id: str
    key: str | None
    sure: bool
    time: float | None
    targets: dict[str, Target]
    number: int = 0
    since: float = 0.0
    stray: bool = False

    @property
    def name(self) -> tuple[str | None, str]:
        return self.key if self.sure else None, self.id


class LabelStore(Stateful):
    """Labels by name, oldest first."""

    def __init__(self, limit: int, watermark: Watermark, outcomes: Outcomes) -> None:
        self.limit, self._watermark, self._outcomes = limit, watermark, outcomes
        self.labels: OrderedDict[tuple[str | None, str], Label] = OrderedDict()

    def take(self, key: str, id_: str) -> list[Label]:
        """Those that may be for this event."""
        names = [(key, id_), (None, id_)] if self.labels else []
        return [self.labels.pop(name) for name in names if name in self.labels]

    def retain(self, tasks: Collection[str]) -> None:
        for label in self.labels.values():
            label.targets = {task: y for task, y in label.targets.items() if task in tasks}

    def state(self) -> dict[str, Any]:
        return super().state() | {"labels": {n: astuple(each) for n, each in self.labels.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.labels = OrderedDict((name, Label(*each)) for name, each in state["labels"].items())
