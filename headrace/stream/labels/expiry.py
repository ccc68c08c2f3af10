"""Which of the events whose deadlines have passed stop waiting now."""

import heapq

from headrace.stream.labels.entries import WAITING, Entries
from headrace.stream.labels.watermark import WILD, Watermark
from headrace.stream.stateful import Stateful

# Each event lets so many others expire, and saves up to a number, so that no run takes long.
EXPIRIES, SAVED_EXPIRIES = 4, 2048


class Expiry(Stateful):
    """An event expires once both its deadline and a wait from its own time have passed.

    The deadlines of the entries before the serial `passed` have passed, and those before `checked`
    have been looked at. Those whose own time had not passed are `lingering`, each with the time of
    its next check.
    """

    kept = ("passed", "checked", "lingering", "expiries")

    def __init__(self, entries: Entries, watermark: Watermark) -> None:
        self._entries, self._watermark = entries, watermark
        self.lingering: list[tuple[float, int]] = []
        self.checked = self.passed = 0
        self.expiries = SAVED_EXPIRIES

    def due(self, passed: int | None) -> list[int]:
        """After each event: the places of the entries that expire."""
        entries, now = self._entries, self._watermark.elapsed
        self.passed = passed or self.passed
        self.expiries = most = min(self.expiries + EXPIRIES, SAVED_EXPIRIES)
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
