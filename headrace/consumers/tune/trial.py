"""One pass of one pipeline over the sorted records."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import msgspec

from headrace.consumers.replay.batches import batches, ended
from headrace.consumers.replay.delay import Postponer
from headrace.consumers.replay.shards import Shards
from headrace.consumers.summary import summarise
from headrace.consumers.tune.sorted_records import SortedRecords
from headrace.stream import snapshot
from headrace.stream.errors import InputError
from headrace.stream.pipeline.delay import Delay
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Record

Summary: TypeAlias = dict[str, Any]

TRAIN, VALIDATION = 0.64, 0.16
FEWEST_EVENTS = 10  # in each part and fold
RECALLED_EVENTS = 1000
FREEZE = msgspec.json.encode(Command("freeze"))


@dataclass(frozen=True)
class Split:
    """Training ends at the first cut, and the test starts at the last. Between them are folds."""

    records: SortedRecords
    cuts: tuple[int, ...]
    delay: Delay | None

    @classmethod
    def of(cls, records: SortedRecords, folds: int | None, delay: Delay | None) -> "Split":
        test = round(records.events * (TRAIN + VALIDATION))
        if folds:
            cuts = tuple(test * fold // (folds + 1) for fold in range(1, folds + 2))
        else:
            cuts = (round(records.events * TRAIN), test)
        if min(b - a for a, b in itertools.pairwise((0, *cuts, records.events))) < FEWEST_EVENTS:
            raise InputError(
                f"{records.events:,} events are too few to tune on: "
                f"each part, and each fold, needs {FEWEST_EVENTS}"
            )
        return cls(records, cuts, delay)

    def sizes(self) -> dict[str, int]:
        first, last = self.cuts[0], self.cuts[-1]
        return {"train": first, "validation": last - first, "test": self.records.events - last}


class Validation(NamedTuple):
    """The scores of each fold, and on events that were learned before."""

    folds: list[Summary]
    learned: Summary


class Evaluation:
    """As in the service, every event is predicted first and learned afterwards, in every part."""

    def __init__(self, pipeline: Pipeline, split: Split) -> None:
        self.shards, self._split = Shards(pipeline, split.delay), split
        self._postponer = Postponer(pipeline, split.delay) if split.delay else None

    def validate(self) -> Validation:
        """Reads nothing of the test part."""
        cuts = self._split.cuts
        self._apply(0, cuts[0])
        return Validation([self._score(*fold) for fold in itertools.pairwise(cuts)], self._recall())

    def test(self) -> Summary:
        """Go on from `validate` to the end."""
        return self._score(self._split.cuts[-1], self._split.records.events)

    def _apply(self, start: int, stop: int) -> None:
        records = self._split.records.between(start, stop)
        if to_the_end := stop == self._split.records.events:
            records = ended(records, self.shards.pipeline)
        if self._postponer:
            records = (self._postponer.all if to_the_end else self._postponer.split)(records)
        for batch in batches(records):
            self.shards.apply(batch)

    def _score(self, start: int, stop: int) -> Summary:
        for shard in self.shards.by_partition.values():
            shard.reset_scores()
        self._apply(start, stop)
        return summarise(self.shards.views())

    def _recall(self) -> Summary:
        # Frozen copies go through the last events in order, so that lags and late labels fit them.
        again = Evaluation(self.shards.pipeline, self._split)
        for number, blob in self.shards.dump().items():
            shard = again.shards[number]
            shard.adopt(snapshot.load(blob, shard.pipeline))
            again.shards.apply([Record(FREEZE, "commands", shard=number)])
        end = self._split.cuts[-1]
        return again._score(max(0, end - RECALLED_EVENTS), end)


def run_trial(pipeline: Pipeline, split: Split) -> Validation:
    return Evaluation(pipeline, split).validate()
