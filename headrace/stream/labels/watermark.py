"""How far a stream's time has come, though some of its keys tell the wrong time."""

import math
from collections import OrderedDict
from collections.abc import Container
from itertools import islice, takewhile
from statistics import median_low

from headrace.stream.stateful import Stateful

VOTERS = 64
# Events after which a silent key has no vote, and time that has gone back is believed.
PATIENCE = 10_000
# Events for which a jump must last, at least. A leap is a jump far beyond the stream's stride.
SHORTEST_JUMP, SHORTEST_LEAP = 5, 100
NEWCOMERS, FIRST_EVENTS = 1000, 200
# Shares of the wait: a step beyond which time has jumped, and a gap beyond which a key is skewed.
STEP, SKEW = 1 / 8, 1 / 4
# A time this far ahead of the stream's is no time at all.
WILD = 365 * 86_400.0


class Watermark(Stateful):
    """Each of the latest keys has one vote, its latest time, and `now` follows their median.

    A jump must have `lasted` as many events as there are keys, and then all the keys vote on it.
    So a minority cannot move `now`, however much it says. `elapsed` adds up the advances.

    `latest` has each key's time, and the count of events at which it was cast. `skewed` has by how
    much a key was ahead, and that count. Votes from before the count `silenced` are void. `alone`
    is the time at which the keys that still report were found to have left the others behind.
    `electorate` and `stride` are the number of keys, and the step, when `now` last moved.
    """

    kept = (
        *("now", "highest", "elapsed", "stride", "electorate", "events", "due"),
        *("lasted", "behind", "silenced", "alone", "latest", "skewed"),
    )

    def __init__(self, wait: float) -> None:
        self.wait = wait
        self.now = self.highest = self.alone = math.nan
        self.elapsed, self.stride = 0.0, math.inf
        self.electorate = self.events = self.due = self.lasted = self.behind = self.silenced = 0
        self.latest: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self.skewed: dict[str, tuple[float, int]] = {}

    def observe(self, key: str, time: float) -> None:
        self.events += 1
        # An old event among a key's live ones does not take back its vote.
        vote, cast = self.latest.get(key, (-math.inf, 0))
        if not time < self.now - self.wait <= vote or self.events - cast > NEWCOMERS:
            self.latest[key] = time, self.events
            self.latest.move_to_end(key)
        if self.events >= self.due:
            votes = self._votes(VOTERS)
            period = 1 + len(votes) // 8
            self.due = self.events + period
            self._silence(votes)
            self._follow(median_low([time for _, (time, _) in votes]), period)
            self._name_skewed(votes, period)

    def until(self, key: str, time: float) -> float:
        """The seconds until the stream, or else the key's own clock, passes one of its times."""
        behind = min(self.skewed.get(key, (0.0,))[0], 0.0)
        return time - max(self.now + behind, self.latest.get(key, (-math.inf,))[0])

    def hears(self, key: str) -> bool:
        """Whether the key reports here. One that was imported, or has moved, may not."""
        time, cast = self.latest.get(key, (-math.inf, -PATIENCE))
        return time >= self.now - self.wait or self.events - cast < PATIENCE

    def retain(self, keys: Container[str]) -> None:
        self.latest = OrderedDict((key, vote) for key, vote in self.latest.items() if key in keys)
        self.skewed = {key: skew for key, skew in self.skewed.items() if key in keys}

    def problems(self) -> list[str]:
        since = self.events - max(NEWCOMERS, 3 * len(self.latest))
        skewed = sorted((key, gap) for key, (gap, cast) in self.skewed.items() if cast > since)
        if not skewed:
            return []
        named = [
            f"{key!r} is {abs(gap) / 3600:,.1f} h {'ahead' if gap > 0 else 'behind'}"
            for key, gap in skewed[:20]
        ]
        more = f", and {len(skewed) - 20:,} more" if skewed[20:] else ""
        return [
            f"some keys' times differ from the stream's: {', '.join(named)}{more}; "
            "set their clocks, unless they are sending old events"
        ]

    def _votes(self, most: int | None = None) -> list[tuple[str, tuple[float, int]]]:
        """Newest first. The newest always counts."""
        newest = islice(reversed(self.latest.items()), most)
        void = max(self.silenced, self.events - PATIENCE)
        return [next(newest), *takewhile(lambda vote: vote[1][1] > void, newest)]

    def _silence(self, votes: list[tuple[str, tuple[float, int]]]) -> None:
        """Keys that have missed ten rounds lose their votes, once the rest have gone on a wait."""
        since = self.events - 10 * len(self.latest)
        live = [time for _, (time, cast) in votes if cast > since]
        if not live or len(live) == len(votes):
            self.alone = math.nan
        elif math.isnan(self.alone):
            self.alone = median_low(live)
        elif median_low(live) - self.alone > self.wait:
            self.silenced, self.alone = since, math.nan

    def _follow(self, median: float, events: int) -> None:
        step, keys = median - self.now, len(self.latest)
        self.behind = self.behind + events if step < -self.wait else 0
        if math.isnan(step) or self.behind > min(PATIENCE, self.events - self.behind):
            self._move(median, 0.0)
        elif step > STEP * self.wait:
            self.lasted += events
            leap = step > max(2 * self.wait, 10 * self.stride)
            if self.lasted >= max(
                SHORTEST_LEAP if leap else SHORTEST_JUMP, min(keys, self.electorate + NEWCOMERS)
            ):
                self._jump(median)
        elif step >= -STEP * self.wait:
            # Among many keys, the latest may be a wrong minority that agrees with `now`.
            self.lasted *= keys > VOTERS
            self._move(max(median, self.now), step)

    def _jump(self, median: float) -> None:
        self.lasted, votes = 0, self._votes()
        # Where keys seldom come again, their old times say nothing against the latest.
        if 2 * len(votes) <= min(self.events, PATIENCE):
            median = median_low([time for _, (time, _) in votes])
        if median - self.now > STEP * self.wait:
            first_were_wrong = self.events < FIRST_EVENTS and len(self.latest) > self.electorate
            # The way back from old events takes no time, and a gap of years is but a gap.
            start = self.highest if median > self.highest - self.wait else self.now
            self._move(median, 0.0 if first_were_wrong else min(median - start, 2 * self.wait))
            self.skewed = {key: skew for key, skew in self.skewed.items() if skew[0] < 0}

    def _move(self, now: float, seconds: float) -> None:
        self.stride = now - self.now if now > self.now else self.stride
        self.now, self.highest, self.electorate = now, max(now, self.highest), len(self.latest)
        self.elapsed += max(seconds, 0.0)

    def _name_skewed(self, votes: list[tuple[str, tuple[float, int]]], period: int) -> None:
        """A key is behind as it reports, and ahead once a key that is on time has come after it."""
        now, tolerance, followed = self.now, SKEW * self.wait, False
        for key, (time, cast) in votes:
            if abs(time - now) <= tolerance:
                followed = True
                self.skewed.pop(key, None)
            elif followed if time > now else cast > self.events - period:
                self.skewed[key] = time - now, cast
