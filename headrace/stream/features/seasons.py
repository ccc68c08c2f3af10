"""Each key's usual label at each time of the day or the week."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from headrace.stream.columns import Floats
from headrace.stream.features.groups import Groups
from headrace.stream.features.local_time import DAY, QUARTER, WEEK, LocalTime
from headrace.stream.features.readings import Memory, Readings
from headrace.stream.stateful import Parts

# Each season's period, and the share of a slot's level that the latest period has.
SEASONS = {"day": (DAY, 0.1), "week": (WEEK, 0.3)}
GAP_RATE = 0.3
# Levels are drawn between slots that are at most this share of the period apart.
BRIDGE = 1 / 6

# A key's table has a row for each quarter of an hour in which it has had a label. PLACE is their
# mean time within the period. The latest VISIT's labels are kept apart from the level of those
# before, so that how often a key reports does not change how fast its levels move.
PLACE, SEEN, LEVEL, VISITS, VISIT, MEAN, COUNT = range(7)
# A first row comes before those, with the time of the newest label and the smoothed gap.
NEWEST, GAP = 1, 2
BLANK = np.array([[-np.inf, np.nan, np.nan, 0, 0, 0, 0]])


@njit(cache=True)
def _settled(slot: Floats, visit: float, rate: float) -> float:
    """A slot's level from every visit but this one."""
    if slot[VISIT] == visit:
        return slot[LEVEL] if slot[VISITS] else np.nan
    return slot[LEVEL] + max(rate, 1 / (slot[VISITS] + 1)) * (slot[MEAN] - slot[LEVEL])  # type: ignore[no-any-return]


@njit(cache=True)
def _level(table: Floats, time: float, period: float, rate: float) -> float:
    """On a line between the slots around the time, or else that of a slot that is close."""
    slots, (visit, place) = table[1:], divmod(time, period)
    if not len(slots) or time != time:
        return np.nan
    after = np.searchsorted(slots[:, PLACE], place, side="right")
    (back, i), (on, j) = divmod(after - 1, len(slots)), divmod(after, len(slots))
    since, until = place - slots[i, PLACE] - back * period, slots[j, PLACE] + on * period - place
    low, high = _settled(slots[i], visit + back, rate), _settled(slots[j], visit + on, rate)
    if since + until <= BRIDGE * period and not np.isnan(low + high):
        return low + (high - low) * since / (since + until)  # type: ignore[no-any-return]
    if min(since, until) > BRIDGE * period / 4:
        return np.nan
    return low if since <= until else high


@njit(cache=True)
def _recall(table: Floats, time: float, period: float, rate: float, out: Floats) -> None:
    out[0], out[1] = _level(table, time, period, rate), table[0, GAP]
    out[2] = out[0] - _level(table, table[0, NEWEST], period, rate)


@njit(cache=True)
def _learn(table: Floats, time: float, value: float, period: float, rate: float) -> int:
    """Gives 0, or else where the table needs a new slot first."""
    visit, place = divmod(time, period)
    start = place // QUARTER * QUARTER
    row = int(np.searchsorted(table[:, PLACE], start))
    if row == len(table) or table[row, PLACE] >= start + QUARTER:
        return row
    slot, gap, before = table[row], value - _level(table, time, period, rate), table[0, GAP]
    if gap == gap:
        table[0, GAP] = before + GAP_RATE * (gap - before) if before == before else gap
    table[0, NEWEST] = time
    if slot[VISIT] != visit:
        slot[LEVEL] = _settled(slot, visit, rate)
        slot[VISITS], slot[VISIT], slot[MEAN], slot[COUNT] = slot[VISITS] + 1, visit, 0.0, 0.0
    slot[SEEN], slot[COUNT] = slot[SEEN] + 1, slot[COUNT] + 1
    slot[PLACE] += (place - slot[PLACE]) / slot[SEEN]
    slot[MEAN] += (value - slot[MEAN]) / slot[COUNT]
    return 0


class Seasons(Memory):
    """For each season: the level at `horizon` ahead, the latest labels' gap from their levels,
    and the level's step from the newest label to that time. An event sees its `own` label or not.
    """

    def __init__(
        self,
        sources: Sequence[str],
        seasons: Sequence[str],
        local: LocalTime,
        own: bool,
        horizon: float,
    ) -> None:
        self._local, self._own, self._horizon = local, own, horizon
        self._plan = {
            f"{name}, {season}": (j, *SEASONS[season])
            for j, name in enumerate(sources)
            for season in seasons
        }
        words = "level", "level gap", "level step"
        self.names = [f"{word}({name})" for name in self._plan for word in words]
        self.groups = Parts({name: Groups(BLANK) for name in self._plan})

    def extend(self, readings: Readings, last: Floats) -> Floats:
        times = self._local.of(readings.times).tolist()
        targets, own = self._local.of(readings.times + self._horizon).tolist(), self._own
        out = np.full((len(times), len(self._plan), 3), np.nan)
        for i, (name, (source, period, rate)) in enumerate(self._plan.items()):
            groups, values = self.groups[name], readings.values[:, source].tolist()
            rows = zip(readings.keys, times, targets, values, readings.asks, out[:, i], strict=True)
            for key, time, target, value, asks, columns in rows:
                if asks and not own:
                    _recall(groups.peek(key), target, period, rate, columns)
                known = value == value and time == time
                while known and (row := _learn(groups.open(key), time, value, period, rate)):
                    slot = [time % period, 0, 0, 0, time // period, 0, 0]
                    table = groups.peek(key)
                    groups.put(key, np.concatenate([table[:row], [slot], table[row:]]))
                if asks and own:
                    _recall(groups.peek(key), target, period, rate, columns)
        out = out[readings.asks]
        out[:, :, 0] -= last[:, None]
        return out.reshape(len(out), len(self.names))
