"""Labels that come before their events."""

from collections import deque

from headrace.stream.labels.label import Known, Label, LabelStore
from headrace.stream.labels.outcomes import UNKNOWN_KEY, Outcomes
from headrace.stream.labels.watermark import Watermark

# Records after which a label whose event has still not come is suspect.
SUSPICION = 100
# A label's own time counts only if it is within so many waits of the stream's.
LONGEST = 30


class HeldLabels(LabelStore):
    """Each is held for `wait`, and for another while its own time is not a wait past.

    `settled` counts the events since the last one of a new key.
    """

    kept = ("suspects", "records", "settled")

    def __init__(self, limit: int, watermark: Watermark, outcomes: Outcomes) -> None:
        super().__init__(limit, watermark, outcomes)
        self.suspects: deque[tuple[int, tuple[str | None, str]]] = deque()
        self.records = self.settled = 0

    def hold(self, label: Label) -> None:
        name = label.name
        if (first := self.labels.get(name)) is None:
            if len(self.labels) >= self.limit:
                self._outcomes.label("dropped")
                return
            label.number, label.since = self._outcomes.label("held"), self._watermark.elapsed
            self.labels[name] = label
            self.suspects.append((self.records + SUSPICION, name))
        elif not label.sure and label.targets | first.targets != first.targets | label.targets:
            # They disagree, so they may be for two keys' events.
            self._outcomes.revise(self.labels.pop(name).number, "ambiguous")
            self._outcomes.counts["ambiguous"] += 1
            self._outcomes.label("ambiguous")
        else:
            if label.targets.keys() <= first.targets.keys():
                self._outcomes.label("duplicate")
            first.targets = label.targets | first.targets

    def count(self, role: str, new_key: bool, known: Known) -> list[Label]:
        """After each record: judge the labels that have been held for `SUSPICION` records.

        Gives those whose keys are not to blame.
        """
        self.records += 1
        self.settled = 0 if new_key else self.settled + (role == "events")
        unexplained = []
        while self.suspects and self.suspects[0][0] <= self.records:
            if (label := self.labels.get(self.suspects.popleft()[1])) and not label.stray:
                # While new keys keep coming, this label's may be among the next.
                foreign = label.key not in (None, label.id) and not known(label.key)
                label.stray = foreign and self.settled >= SUSPICION / 2
                self._outcomes.counts[UNKNOWN_KEY] += label.stray
                self._outcomes.revise(label.number, UNKNOWN_KEY if label.stray else "unmatched")
                unexplained += [label] * (not label.stray)
        return unexplained

    def expire(self) -> None:
        watermark, wait = self._watermark, self._watermark.wait
        while self.labels:
            name, label = next(iter(self.labels.items()))
            if watermark.elapsed - label.since <= wait:
                return
            # A merge by time lets labels run ahead while events with a fast clock block theirs.
            if label.time is not None and -wait < label.time - watermark.now < LONGEST * wait:
                label.since = watermark.elapsed
                self.labels.move_to_end(name)
            else:
                del self.labels[name]
                self._outcomes.counts["unmatched"] += not label.stray
