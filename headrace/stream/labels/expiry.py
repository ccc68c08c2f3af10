"""Which of the events whose deadlines have passed stop waiting now."""

import heapq

from headrace.stream.labels.entries import WAITING, Entries
from headrace.stream.labels.watermark import WILD, Watermark
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.stateful import Stateful

# Each event lets so many others expire, and saves up to a number, so that no run takes long.
EXPIRIES, SAVED_EXPIRIES = 4, 2048
# Without `labels.wait`, no event expires until this many wait.
SPARE = 1_000_000
# Once ids have come round so often, an early label might be taken for a stale event's.
REUSES = 100


class Expiry(Stateful):
    """An event expires once both its deadline and a wait from its own time have passed.

    The deadlines of the entries before the serial `passed` have passed, and those before `checked`
    have been looked at. Those whose own time had not passed are `lingering`, each with the time of
    its next check.

    Where the wait is `open_ended`, an event also stays until its room is needed. `reused` counts
    the events that took the id of one whose deadline had passed.
    """

    kept = ("passed", "checked", "lingering", "expiries", "reused")

    def __init__(self, pipeline: Pipeline, entries: Entries, watermark: Watermark) -> None:
        self.open_ended = pipeline.labels is not None and pipeline.labels.open_ended
        # A forecast of each horizon may wait for an event's label too.
        limits, horizons = pipeline.limits, sum(bool(t.horizon) for t in pipeline.tasks.values())
        spare = min(SPARE, limits.waiting // 2, limits.unpacked // horizons if horizons else SPARE)
        self._spare = spare * self.open_ended
        self._entries, self._watermark = entries, watermark
        self.lingering: list[tuple[float, int]] = []
        self.checked = self.passed = self.reused = 0
        self.expiries = SAVED_EXPIRIES

    def due(self, passed: int | None, size: int) -> list[int]:
        """After each event: the places of the entries that expire, of the `size` that wait."""
        entries, now = self._entries, self._watermark.elapsed
        self.passed = passed or self.passed
        self.expiries = min(self.expiries + EXPIRIES, SAVED_EXPIRIES)
        if size < (spare := self._spare * (self.reused < REUSES)):
            return []
        most = min(self.expiries, spare // 50 + 1) if spare else self.expiries
        places: list[int] = []
        if self.checked < self.passed:
            until = min(self.passed, self.checked + 16 * SAVED_EXPIRIES)
            start, end = entries.place_of(self.checked), entries.place_of(until)
            places = ((entries.fates[start:end] == WAITING).nonzero()[0] + start).tolist()
            if len(places) > most:
                places, until = places[:most], int(entries.serials[places[most]])
            self.checked = until
        while self.lingering and self.lingering[0][0] < now and len(places) < most:
            found = entries.places_of([heapq.heappop(self.lingering)[1]])
            places += found[entries.fates[found] == WAITING].tolist()
        self.expiries -= len(places)
        return places and [place for place in places if not self._lingers(place)]

    def _lingers(self, place: int) -> bool:
        """Its deadline was by the stream's time, which may have been behind when it came."""
        entries, watermark = self._entries, self._watermark
        time = float(entries.times[place])
        left = watermark.until(entries.keys[place], time + watermark.wait)
        if lingers := left >= 0 and time - watermark.now < WILD:
            check = watermark.elapsed + min(left, watermark.wait / 8)
            heapq.heappush(self.lingering, (check, int(entries.serials[place])))
        return lingers
