"""How far a stream's time has come, though some of its keys tell the wrong time."""

import math
from collections import OrderedDict
from collections.abc import Container
from itertools import islice

from headrace.stream.stateful import Stateful

VOTERS = 64
# Events after which a silent key has no vote, and time that has gone back is believed.
PATIENCE = 10_000
# A jump must last for at least this many events, and at most this many more than there were keys.
SHORTEST_JUMP, NEWCOMERS = 5, 1000
FIRST_EVENTS = 200
# Shares of the wait: a step beyond which time has jumped, and a gap beyond which a key is skewed.
STEP, SKEW = 1 / 8, 1 / 4


class Watermark(Stateful):
    """Each of the latest keys has one vote, its latest time, and `now` follows their median.

    It follows a jump only after as many events as there are keys, so a minority that reports all
    in a row cannot move it. `elapsed` adds up its advances, and never goes back.

    `latest` has each key's time and the count of events at it. `skewed` has the same count, and by
    how much the key was ahead. `electorate` is how many keys there were when `now` last moved.
    """

    kept = (
        *("now", "highest", "elapsed", "electorate", "events", "due", "jump", "behind"),
        *("latest", "skewed"),
    )

    def __init__(self, wait: float) -> None:
        self.wait = wait
        self.now = self.highest = math.nan
        self.elapsed = 0.0
        self.electorate = self.events = self.due = self.behind = 0
        self.jump: tuple[float, int, int] | None = None
        self.latest: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self.skewed: dict[str, tuple[float, int]] = {}

    def observe(self, key: str, time: float) -> None:
        self.events += 1
        old = self.now - self.wait
        # An old event among a key's live ones does not take back its vote.
        vote, cast = self.latest.get(key, (-math.inf, 0))
        if not time < old <= vote or self.events - cast > NEWCOMERS:
            self.latest[key] = time, self.events
            self.latest.move_to_end(key)
        if self.events < self.due:
            return
        newest = islice(reversed(self.latest.items()), VOTERS)
        votes = sorted((*vote, key) for key, vote in newest if self.events - vote[1] < PATIENCE)
        median, heard, _ = votes[(len(votes) - 1) // 2]
        period = 1 + len(votes) // 8
        self.due = self.events + period
        self._follow(median, period)
        now, tolerance = self.now, SKEW * self.wait
        for time, cast, key in votes:
            if abs(time - now) <= tolerance:
                self.skewed.pop(key, None)
            elif time < now and cast > self.events - period:
                self.skewed[key] = time - now, cast
            elif time - max(median, now) > tolerance and cast < heard:
                # It is ahead of a key that came after it.
                self.skewed[key] = time - max(median, now), cast

    def until(self, key: str, time: float) -> float:
        """The seconds until the stream, or else the key's own clock, passes one of its times."""
        behind = min(self.skewed.get(key, (0.0,))[0], 0.0)
        return time - max(self.now + behind, self.latest.get(key, (-math.inf,))[0])

    def retain(self, keys: Container[str]) -> None:
        self.latest = OrderedDict((key, vote) for key, vote in self.latest.items() if key in keys)
        self.skewed = {key: skew for key, skew in self.skewed.items() if key in keys}

    def problems(self) -> list[str]:
        since = self.events - max(NEWCOMERS, 3 * len(self.latest))
        skewed = sorted((key, gap) for key, (gap, count) in self.skewed.items() if count > since)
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

    def _follow(self, median: float, events: int) -> None:
        step = median - self.now
        self.behind = self.behind + events if step < -self.wait else 0
        if math.isnan(step) or self.behind > min(PATIENCE, self.events - self.behind):
            self._move(median, 0.0)
        elif step > STEP * self.wait:
            lowest, lasted, keys = self.jump or (median, 0, len(self.latest))
            self.jump = lowest, lasted, keys = min(lowest, median), lasted + events, keys
            if lasted >= max(SHORTEST_JUMP, min(len(self.latest), keys + NEWCOMERS)):
                self._move(lowest, self._passed_by(lowest))
        elif step >= -STEP * self.wait:
            self._move(max(median, self.now), step)

    def _passed_by(self, jump: float) -> float:
        """How much time has passed if the stream jumps to this."""
        if self.events < FIRST_EVENTS and len(self.latest) > self.electorate:
            return 0.0  # The first keys to report were wrong.
        # The way back from old events takes no time, and a gap of years is but a gap.
        start = self.highest if jump > self.highest - self.wait else self.now
        return min(jump - start, 2 * self.wait)

    def _move(self, now: float, seconds: float) -> None:
        self.now, self.highest, self.jump = now, max(now, self.highest), None
        self.elapsed += max(seconds, 0.0)
        self.electorate = len(self.latest)
