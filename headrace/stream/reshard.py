"""Making another number of shards out of those that a pipeline has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf

import numpy as np

from headrace.stream import snapshot
from headrace.stream.columns import Integers
from headrace.stream.labels.moving import Origin, gather
from headrace.stream.labels.pending import Pending
from headrace.stream.labels.waiting import WaitingRows
from headrace.stream.models.per_key import PerKey
from headrace.stream.models.projected import Projected
from headrace.stream.ownership import shard_of
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.rowlog import PART_ROWS
from headrace.stream.shard import Shard

CHANCE = 0.001


class Share:
    """The keys of an old shard that go to one new shard. One without events goes by its shard."""

    def __init__(self, shard: Shard, homes: Mapping[str, Shard], number: int, count: int) -> None:
        self.shard, self._homes, self._number, self._count = shard, homes, number, count
        self.known = [key for key in shard.keys.known if homes[key] is shard and key in self]

    def __contains__(self, key: object) -> bool:
        home = self._homes.get(str(key), self.shard)
        partition = home.keys.partitions.get(str(key), home.partition)
        return shard_of(partition, self._count) == self._number


def reshard(old: Sequence[Shard], count: int) -> Iterator[Shard]:
    """A key goes, with its state and its waiting predictions, where its partition now belongs.

    A new shard's shared and parked models are those of the busiest old one that gives it any keys.
    """
    models = {shard: snapshot.split(shard)[0] for shard in old}

    def copy(share: Share) -> Shard:
        shard = snapshot.load_models(models[share.shard], share.shard.pipeline)
        shard.keep(share.known)
        shard.assembly.retain(share)
        return shard

    scored: set[Shard] = set()
    for number, shares in enumerate(_shares(old, count)):
        new = copy(shares[0])
        new.partition, new.ownership.answered = number, {}
        for share in shares[1:]:
            if share.known or shard_of(share.shard.partition, count) == number:
                _absorb(new, copy(share))
        new.parking.extend(shares[0].shard.parking)
        _move_waiting(new, shares)
        new.recode([shard.features.codes() for shard in old])
        _take_counts(new, [shard for shard in old if shard_of(shard.partition, count) == number])
        if shares[0].shard in scored:
            new.reset_scores()
        scored.add(shares[0].shard)
        yield new


def losses(old: Sequence[Shard], count: int, partitions: int) -> list[str]:
    """What a reshard cannot keep, and why. The events have so many `partitions`."""
    found = [
        loss
        for base, *others in _shares(old, count)
        for share in others
        for name, task in (base.shard.tasks.items() if share.known else ())
        for loss in task.unabsorbed(share.shard.tasks[name])
    ]
    if count > 1:
        found += _unplaced_keys(old, partitions) + _shared_ids(old)
    if count > len(old) == 1:
        found += _split_aggregates(old[0].pipeline)
    return list(dict.fromkeys(found))


def _unplaced_keys(old: Sequence[Shard], partitions: int) -> list[str]:
    """Added partitions have the highest numbers, and many keys do not all miss those by chance."""
    places = [home.keys.partitions[key] for key, home in _homes(old).items()]
    used = max(places, default=0) + 1
    if used >= partitions or (used / partitions) ** len(places) > CHANCE:
        return []
    return [
        f"the history and own models of each key that moves: there are {partitions} partitions, "
        f"and no key has come on one above {used - 1}. If you have just added them, first let one "
        "shard run until every key has sent an event"
    ]


def _shared_ids(old: Sequence[Shard]) -> list[str]:
    count = sum(shard.pending.outcomes.labels.count("ambiguous") for shard in old)
    return [
        f"the check that a label fits one event only: {count:,} of the latest labels have no key, "
        "and an id that several keys use. Each shard would learn them as its own, so first give "
        "each label its event's key"
    ] * bool(count)


def _split_aggregates(pipeline: Pipeline) -> list[str]:
    return [
        f"features.{name}: it goes by {each.by!r}, which is not input.key, so each shard would "
        "count only its own share of the events"
        for name, each in pipeline.features.items()
        if each.aggregate and each.by not in (None, pipeline.input.key)
    ]


def _shares(old: Sequence[Shard], count: int) -> Iterator[list[Share]]:
    """Those of each new shard. First the one whose shared models it takes."""
    homes = _homes(old)
    for number in range(count):
        shares = [Share(shard, homes, number, count) for shard in old]
        yield sorted(shares, key=lambda share: (not share.known, -share.shard.events))


def _homes(old: Sequence[Shard]) -> dict[str, Shard]:
    """The shard that had each key's latest event. Others know a key that moved or was imported.

    Only a shard with waiting predictions keeps times. Else a key has likely moved to an added
    partition, or from the 0 that a file gave it.
    """

    def heard(shard: Shard, key: str) -> tuple[float, int]:
        return shard.pending.watermark.latest.get(key, (-inf,))[0], shard.keys.partitions[key]

    homes: dict[str, Shard] = {}
    for shard in old:
        for key in shard.keys.known:
            homes[key] = max(homes.get(key, shard), shard, key=partial(heard, key=key))
    return homes


def _absorb(new: Shard, other: Shard) -> None:
    ours, theirs = new.features.codes(), other.features.codes()
    if any(not theirs[name].items() <= ours[name].items() for name in ours):
        contenders = [each for task in other.tasks.values() for each in task.ensemble.values()]
        for model in (model for each in contenders for model in each.copies):
            if isinstance(own := model.model if isinstance(model, Projected) else model, PerKey):
                own.keep_codes(theirs)
    new.absorb(other)


def _move_waiting(new: Shard, shares: Sequence[Share]) -> None:
    new.pending = Pending(new.pipeline)
    origins = [Origin(share.shard.pending, share.__contains__) for share in shares]
    came_from, before = gather(new.pending, origins, new.serial)
    serials = np.arange(new.serial, new.serial + len(before))
    new.serial += len(before)
    for name, task in new.tasks.items():
        theirs = [share.shard.tasks[name] for share in shares]
        for other in theirs:
            task.expect([*other.objective.classes, *new.pending.promised(name)])
        classes = [task.objective.encode(other.objective.classes) for other in theirs]
        task.waiting = WaitingRows(task.waiting.layout)
        for start in range(0, len(serials), PART_ROWS):
            part = slice(start, start + PART_ROWS)
            places: list[Integers] = [came_from[part] == index for index in range(len(theirs))]
            task.waiting.admit(
                [
                    (other.waiting, before[part][at], serials[part][at], indexes)
                    for other, at, indexes in zip(theirs, places, classes, strict=True)
                ]
            )


def _take_counts(new: Shard, old: Sequence[Shard]) -> None:
    """Each count stays in the shard that had it, if that goes on, so none falls or doubles."""
    new.events = sum(shard.events for shard in old)
    new.keys.evicted = sum(shard.keys.evicted for shard in old)
    new.health.rejected = dict(sum((Counter(shard.health.rejected) for shard in old), Counter()))
    for shard in old:
        new.pending.outcomes.counts.update(shard.pending.outcomes.counts)
    for name, task in new.tasks.items():
        task.unlabelled = sum(shard.tasks[name].unlabelled for shard in old)
    for name, watching in new.anomalies.items():
        watching.take_counts([shard.anomalies[name] for shard in old])
