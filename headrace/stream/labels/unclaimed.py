"""Labels that may be another shard's. Where there are several shards, each reads every label."""

from collections.abc import Callable

from msgspec.structs import replace

from headrace.stream.labels.label import Label, LabelStore
from headrace.stream.labels.outcomes import ELSEWHERE, RECENT, Outcomes
from headrace.stream.labels.watermark import Watermark

LIMIT = 20_000
# Labels that fit an event but for their Kafka key, after which that key is known to be no guide.
EVIDENCE = 50
UNNUMBERED = -1


class Unclaimed(LabelStore):
    """The latest labels that found no event here, and whose key this shard has not seen.

    Ids may repeat from key to key, so an unknown Kafka key is taken for another shard's: the label
    is `stray`. `misfits` counts those whose id has an event here, until a label shows that labels
    are `keyed` as their events are. `streak` counts the labels since one was this shard's.
    """

    kept = ("keyed", "misfits", "streak")

    def __init__(self, limit: int, watermark: Watermark, outcomes: Outcomes) -> None:
        super().__init__(limit, watermark, outcomes)
        self.keyed, self.misfits, self.streak = False, 0, 0

    @property
    def trusts_keys(self) -> bool:
        return self.keyed or self.misfits < EVIDENCE

    def hold(self, label: Label) -> None:
        labels, now = self.labels, self._watermark.elapsed
        if not label.number:
            self._outcomes.counts[ELSEWHERE] += 1
            self.streak += 1
            label.number, label.since = UNNUMBERED, now
        first = labels.setdefault(label.name, label)
        first.targets = label.targets | first.targets
        # Before the first event, any label may be ours, as when a history's labels are sent first.
        if len(labels) > (LIMIT if self._watermark.events else max(LIMIT, self.limit)):
            labels.popitem(last=False)
        while labels and next(iter(labels.values())).since < now - self._watermark.wait:
            labels.popitem(last=False)

    def screen(self, label: Label, known: bool, has_event: Callable[[str], bool]) -> list[Label]:
        """Decide whether to go by the label's Kafka key, which this shard may have `known`.

        Gives the label, after any strays that are now to be matched by their ids alone.
        """
        if label.key in (None, label.id):
            return [label]
        self.keyed |= known
        if label.sure or not self.trusts_keys:
            return [label]
        self.misfits += not self.keyed and has_event(label.id)
        if self.trusts_keys:
            label.sure = label.stray = True
            return [label]
        strays = [name for name, each in self.labels.items() if each.stray]
        return [*(replace(self.labels.pop(n), sure=False, stray=False) for n in strays), label]

    def problems(self) -> list[str]:
        return [
            f"none of the last {RECENT:,} labels was for an event of this shard; see that labels "
            f"have their event's id and key, and that at most {LIMIT:,} come before their events"
        ] * (self.streak >= RECENT)
