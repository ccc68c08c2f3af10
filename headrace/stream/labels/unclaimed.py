"""Labels that may be another shard's. Where there are several shards, each reads every label."""

from msgspec.structs import replace

from headrace.stream.labels.held import Label, LabelStore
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

    def __init__(self, watermark: Watermark, outcomes: Outcomes) -> None:
        super().__init__(watermark, outcomes)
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
        oldest = now - self._watermark.wait
        while labels and (len(labels) > LIMIT or next(iter(labels.values())).since < oldest):
            labels.popitem(last=False)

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
