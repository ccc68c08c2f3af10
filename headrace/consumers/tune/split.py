"""Cutting the records into the parts that train, validate and test."""

import itertools
from dataclasses import dataclass

from headrace.consumers.tune.sorted_records import SortedRecords
from headrace.stream.errors import InputError
from headrace.stream.pipeline.delay import Delay

TRAIN, VALIDATION = 0.64, 0.16
FEWEST_EVENTS = 10  # in each part and fold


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
