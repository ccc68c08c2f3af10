"""Keeping an even share of what waits, when there is no room for all of it."""

import numpy as np

from headrace.stream.columns import Floats, Integers
from headrace.stream.stateful import Stateful

LEAST = 1e-4


class Sampler(Stateful):
    """Each event has a draw between 0 and 1, and may wait if that is below `share`.

    Were the oldest to leave, it would be the very one whose label is next, and none would be
    learned. `lowest` is the least share that an event which could still be waiting has met.
    """

    kept = ("share", "lowest", "calm")

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.share = self.lowest = 1.0
        self.calm = 0

    def admits(self, draw: float, size: int) -> bool:
        """`size` counts those that wait. While there is room to spare, the share grows back."""
        if self.lowest < 1 and size < 0.95 * self.limit:
            self.calm += 1
            self.share = min(self.share * (1 + self.share / (4 * self.limit)), 1.0)
            self.lowest = self.share if self.calm * self.lowest > 2 * self.limit else self.lowest
        return draw < self.share

    def thin(self, draws: Floats) -> Integers:
        """Lower the share so that these fit with a little room. Gives the places of the rest."""
        room = self.limit - self.limit // 50
        order = np.argpartition(draws, room)
        self.share = max(float(draws[order[room]]), LEAST)
        self.lowest, self.calm = min(self.share, self.lowest), 0
        return np.sort(order[room:])
