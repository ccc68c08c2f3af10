"""Moving what waits for labels into another shard, under new serials."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from headrace.stream.columns import Floats, Integers
from headrace.stream.labels.entries import GONE
from headrace.stream.labels.join import Join
from headrace.stream.labels.pending import Pending


class Origin(NamedTuple):
    """A shard's pending, and which of its keys move."""

    pending: Pending
    moves: Callable[[str], bool]


def gather(pending: Pending, origins: Sequence[Origin], first: int) -> tuple[Integers, Integers]:
    """Fill an empty `pending`, whose time is then the first origin's. No wait grows or shrinks.

    Serials count up from `first`. Gives for each the origin that it had, and its serial there.
    """
    _set_clocks(pending, origins)
    serials = [_serials(origin) for origin in origins]
    ages = np.concatenate([_ages(o.pending, own) for o, own in zip(origins, serials, strict=True)])
    order = np.argsort(-ages, kind="stable")
    came_from = np.repeat(np.arange(len(origins)), list(map(len, serials)))[order]
    before = np.concatenate(serials)[order]

    renamed: list[dict[int, int]] = [{} for _ in origins]
    moved = zip(came_from.tolist(), before.tolist(), ages[order].tolist(), strict=True)
    for serial, (index, old, age) in enumerate(moved, first):
        renamed[index][old] = serial
        if pending.joins:
            pending.join.move_in(origins[index].pending.join, old, serial, age)
    for origin, names in zip(origins, renamed, strict=True):
        _move_forecasts(pending, origin, names)
        _copy_held(pending.join, origin.pending.join)
    return came_from, before


def _set_clocks(pending: Pending, origins: Sequence[Origin]) -> None:
    model, watermark, deadlines = origins[0].pending, pending.watermark, pending.join.deadlines
    pending.clock.restore(copy.deepcopy(model.clock.state()))
    watermark.restore(copy.deepcopy(model.watermark.state()))
    watermark.retain(set(filter(origins[0].moves, watermark.latest)))
    for other, moves in origins[1:]:
        watermark.skewed |= {key: s for key, s in other.watermark.skewed.items() if moves(key)}
    deadlines.restore(copy.deepcopy(model.join.deadlines.state()))
    deadlines.groups.clear()
    pending.join.sampler.restore(model.join.sampler.state())
    pending.join.unclaimed.keyed = any(each.join.unclaimed.keyed for each, _ in origins)


def _serials(origin: Origin) -> Integers:
    entries = origin.pending.join.entries
    known = (entries.fates[: entries.size] != GONE).nonzero()[0]
    joined = entries.serials[known[np.fromiter(map(origin.moves, entries.keys[known]), bool)]]
    serials = set(joined.tolist())
    for forecasts in origin.pending.forecasts.values():
        serials.update(*(forecasts.bound.get(serial, ()) for serial in joined.tolist()))
        for key in filter(origin.moves, forecasts.series):
            serials.update(serial for _, serial in forecasts.series[key].due)
    return np.array(sorted(serials), np.int64)


def _ages(pending: Pending, serials: Integers) -> Floats:
    """How long each has waited. One that has met its deadline is older than all the others."""
    groups, now = pending.join.deadlines.groups, pending.watermark.elapsed
    times = np.array([*(last for _, last, _ in groups), now])
    ages = now - times[np.searchsorted([end for *_, end in groups], serials, "right")]
    overdue = max(now - times[0], 2 * pending.watermark.wait)
    return np.where(serials < pending.join.expiry.passed, overdue, ages)


def _move_forecasts(pending: Pending, origin: Origin, names: dict[int, int]) -> None:
    for task, forecasts in pending.forecasts.items():
        theirs = origin.pending.forecasts[task]
        for key in filter(origin.moves, theirs.series):
            series = replace(theirs.series[key], due=[], heard=pending.watermark.elapsed)
            due = [(time, names[serial]) for time, serial in theirs.series[key].due]
            series = forecasts.series.setdefault(key, series)
            series.due = sorted(series.due + due)
            forecasts.size += len(due)
        for event in theirs.bound.keys() & names.keys():
            forecasts.bound[names[event]] = [names[serial] for serial in theirs.bound[event]]


def _copy_held(join: Join, other: Join) -> None:
    """A label that has not met its event goes to every shard, as it did when it came."""
    now = join.deadlines.now
    for ours, theirs in ((join.held, other.held), (join.unclaimed, other.unclaimed)):
        for name, label in theirs.labels.items():
            ours.labels.setdefault(name, replace(label, targets=dict(label.targets), since=now))
