"""One pass of one pipeline over the sorted records."""

import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

from headrace.consumers.replay.batches import batches, ended
from headrace.consumers.replay.delay import Postponer
from headrace.consumers.replay.shards import Shards
from headrace.consumers.summary import summarise
from headrace.consumers.tune.recall import Recall
from headrace.consumers.tune.split import Split
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Record

Summary: TypeAlias = dict[str, Any]


class Validation(NamedTuple):
    """Each fold's scores when its events were new, and when they had been learned.

    `learned` is empty if labels come too late for that.
    """

    folds: list[Summary]
    learned: list[Summary]


class Evaluation:
    """As in the service, every event is predicted first and learned afterwards, in every part."""

    def __init__(self, pipeline: Pipeline, split: Split) -> None:
        self.shards, self._split = Shards(pipeline, split.delay), split
        self._postponer = Postponer(pipeline, split.delay) if split.delay else None

    def validate(self) -> Validation:
        """Reads nothing of the test part."""
        cuts = self._split.cuts
        self._apply(self._records(0, cuts[0]))
        recall, validation = Recall(self.shards, cuts[-1] - cuts[0]), Validation([], [])
        for start, stop in itertools.pairwise(cuts):
            _reset_scores(self.shards)
            _reset_scores(recall.shards)
            for at in range(start, stop, recall.block):
                block = list(self._records(at, min(at + recall.block, stop)))
                self._apply(block)
                recall.repeat(block)
            validation.folds.append(summarise(self.shards.views()))
            if recall.possible:
                validation.learned.append(summarise(recall.shards.views()))
        return validation

    def test(self) -> Summary:
        """Go on from `validate` to the end."""
        _reset_scores(self.shards)
        self._apply(self._records(self._split.cuts[-1], self._split.records.events))
        return summarise(self.shards.views())

    def _records(self, start: int, stop: int) -> Iterable[Record]:
        records = self._split.records.between(start, stop)
        if to_the_end := stop == self._split.records.events:
            records = ended(records, self.shards.pipeline)
        if self._postponer:
            records = (self._postponer.all if to_the_end else self._postponer.split)(records)
        return records

    def _apply(self, records: Iterable[Record]) -> None:
        for batch in batches(records):
            self.shards.apply(batch)


def _reset_scores(shards: Shards) -> None:
    for shard in shards.in_order():
        shard.reset_scores()


def run_trial(pipeline: Pipeline, split: Split) -> Validation:
    return Evaluation(pipeline, split).validate()
