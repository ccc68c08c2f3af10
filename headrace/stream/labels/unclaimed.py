"""Labels that may be another shard's. Where there are several shards, each reads every label."""

from collections import OrderedDict
from collections.abc import Collection
from typing import Any

from msgspec.structs import astuple, replace

from headrace.stream.labels.held import Label
from headrace.stream.labels.outcomes import RECENT, Outcomes
from headrace.stream.labels.watermark import Watermark
from headrace.stream.stateful import Stateful

LIMIT = 20_000
# Labels that fit an event but for their Kafka key, after which that key is known to be no guide.
EVIDENCE = 50
UNNUMBERED = -1


class Unclaimed(Stateful):
    """The latest labels that found no event here, and whose key this shard has not seen.

    Ids may repeat from key to key, so an unknown Kafka key is taken for another shard's: the label
    is `stray`. `misfits` counts those whose id has an event here, until a label shows that labels
    are `keyed` as their events are. `streak` counts the labels since one was this shard's.
    """

    kept = ("keyed", "misfits", "streak")

    def __init__(self, watermark: Watermark, outcomes: Outcomes) -> None:
        self._watermark, self._outcomes = watermark, outcomes
        self.labels: OrderedDict[tuple[str | None, str], Label] = OrderedDict()
        self.keyed, self.misfits, self.streak = False, 0, 0

    @property
    def trusts_keys(self) -> bool:
        return self.keyed or self.misfits < EVIDENCE

    def hold(self, label: Label) -> None:
        labels, now = self.labels, self._watermark.elapsed
        if not label.number:
            self._outcomes.counts["elsewhere"] += 1
            self.streak += 1
            label.number, label.since = UNNUMBERED, now
        first = labels.setdefault((label.key if label.sure else None, label.id), label)
        first.targets = label.targets | first.targets
        oldest = now - self._watermark.wait
        while labels and (len(labels) > LIMIT or next(iter(labels.values())).since < oldest):
            labels.popitem(last=False)

    def take(self, key: str, id_: str) -> list[Label]:
        """Those that may be for this event."""
        names = [(key, id_), (None, id_)] if self.labels else []
        return [self.labels.pop(name) for name in names if name in self.labels]

    def misfit(self) -> list[Label]:
        """Count one. Once there are enough, gives the strays, to be matched by id alone."""
        self.misfits += not self.keyed
        if self.trusts_keys:
            return []
        strays = [name for name, label in self.labels.items() if label.stray]
        return [replace(self.labels.pop(name), sure=False, stray=False) for name in strays]

    def problems(self) -> list[str]:
        return [
            f"none of the last {RECENT:,} labels was for an event of this shard; see that labels "
            "have their event's id and key"
        ] * (self.streak >= RECENT)

    def retain(self, tasks: Collection[str]) -> None:
        for label in self.labels.values():
            label.targets = {task: y for task, y in label.targets.items() if task in tasks}

    def state(self) -> dict[str, Any]:
        return super().state() | {"labels": {n: astuple(each) for n, each in self.labels.items()}}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.labels = OrderedDict((name, Label(*each)) for name, each in state["labels"].items())
