"""What has become of labels and predictions, and what is wrong if the latest were not learned."""

from collections import Counter, deque

from headrace.stream.stateful import Stateful

# Users' queries know it by this name, although a label may come on any partition.
UNKNOWN_KEY = "wrong_partition"
OUTCOMES = (
    *("matched", "early", "duplicate", "late", "ambiguous", "dropped", "unmatched"),
    *(UNKNOWN_KEY, "defaulted", "expired", "overflow", "repeated_id", "no_reading"),
)
# Only where there are several shards.
ELSEWHERE = "elsewhere"
RECENT = 1000
FEWEST = 10

# For each outcome, the share of the latest labels at which it is a problem, and its sentence.
OF_LABELS = {
    "duplicate": (0.75, "were for events that had theirs already; see that ids are not used again"),
    "ambiguous": (0.01, "have an id that several keys use; give each label its event's key"),
    UNKNOWN_KEY: (
        0.1,
        "have found no event, and have a key that no event has had; see that they have their "
        "event's id and key",
    ),
    "unmatched": (
        0.1,
        "have found no event; see that they have their event's id and key, unless their events "
        "came before the pipeline began to read",
    ),
    "dropped": (0.01, "had no room to be held, or their predictions to wait; raise limits.waiting"),
}
OF_PREDICTIONS = {
    "overflow": (0.01, "had no room to wait, so only a sample is learned; raise limits.waiting"),
    "repeated_id": (0.1, "lost their id to a newer event of their key; give each event its own"),
}
OF_ENDINGS = {
    "no_reading": (
        0.5,
        "were forecasts with no reading near their time; unless the stream had a gap, choose a "
        "horizon at which the keys report",
    ),
}


class Outcomes(Stateful):
    """Counts, and the latest outcomes, by which a problem clears once it is mended.

    Those are of `labels` as they come, of `predictions` as they begin to wait, and of `endings`.
    """

    kept = ("counts", "labels", "predictions", "endings", "arrived")

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.labels: deque[str] = deque(maxlen=RECENT)
        self.predictions: deque[str] = deque(maxlen=RECENT)
        self.endings: deque[str] = deque(maxlen=RECENT)
        self.arrived = 0

    def label(self, outcome: str) -> int:
        """Gives the label's number, by which to `revise` the outcome of one that is held."""
        self.counts[outcome] += 1
        self.labels.append(outcome)
        self.arrived += 1
        return self.arrived

    def revise(self, number: int, outcome: str) -> None:
        if self.arrived - number < len(self.labels):
            self.labels[number - self.arrived - 1] = outcome

    def prediction(self, outcome: str, count: int = 1) -> None:
        self.counts[outcome] += count
        self.predictions += [outcome] * min(count, RECENT)

    def ending(self, outcome: str, count: int = 1) -> None:
        self.counts[outcome] += count
        self.endings += [outcome] * min(count, RECENT)

    def come_early(self) -> bool:
        return self.labels.count("early") >= FEWEST

    def problems(self) -> list[str]:
        sentences = []
        for what, latest, table in (
            ("labels", self.labels, OF_LABELS),
            ("predictions", self.predictions, OF_PREDICTIONS),
            ("waits that ended", self.endings, OF_ENDINGS),
        ):
            for outcome, (share, sentence) in table.items():
                # Where labels are known to come early, many are bound to be held.
                share = 0.9 if outcome == "unmatched" and self.come_early() else share
                if (count := latest.count(outcome)) >= max(FEWEST, share * len(latest)):
                    sentences.append(f"{count:,} of the last {len(latest):,} {what} {sentence}")
        return sentences
