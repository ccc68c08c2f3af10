"""The labelled rows that refits learn from, and the counts of labels at which they come."""

from typing import Any

import numpy as np

from headrace.stream.columns import Array, Floats
from headrace.stream.stateful import Stateful

FIRST = 4
SHORTEST, REHEARSED = 250, 1000
GROWTH = 4
# A refit has half of the labels up to the next one in which to finish, or all but so many.
SPARE = 1000


class Window(Stateful):
    """The rows of the latest refit, which began at `began` labels, and then all that came since.

    The refit is adopted at `adoption` labels, and the next begins at `end`.
    """

    def __init__(self, size: int, every: int, columns: int) -> None:
        self.size, self.every = size, every
        blank = {"x": np.empty((0, columns), np.float32), "y": np.empty(0)}
        self.restore(blank | {"labels": 0, "began": 0, "end": FIRST})

    @property
    def adoption(self) -> int:
        return self.end - min((self.end - self.began) // 2, SPARE)

    def add(self, x: Array, y: Floats) -> None:
        """There is room up to `end`."""
        place = slice(self._held, self._held + len(y))
        self._x[place], self._y[place] = x, y
        self._held += len(y)
        self.labels += len(y)

    def fitted(self) -> tuple[Array, Floats]:
        """The refit's rows. They never change, so its thread may read them."""
        count = self._held - (self.labels - self.began)
        return self._x[:count], self._y[:count]

    def latest(self) -> tuple[Array, Floats]:
        """What a new forest must catch up on, after the newest part of what it was fitted to."""
        start = self._held - (self.labels - self.began)
        place = slice(start - min(start // GROWTH, REHEARSED), self._held)
        return self._x[place], self._y[place]

    def advance(self) -> None:
        """Begin a refit. They come often while each label still adds much to what is known."""
        gap = min(max(self.labels // GROWTH, min(self.labels, SHORTEST)), self.every)
        latest = slice(max(self._held - self.size, 0), self._held)
        rows = {"x": self._x[latest], "y": self._y[latest]}
        self.restore(rows | {"labels": self.labels, "began": self.labels, "end": self.labels + gap})

    def state(self) -> dict[str, Any]:
        rows = {"x": self._x[: self._held], "y": self._y[: self._held]}
        return rows | {"labels": self.labels, "began": self.began, "end": self.end}

    def restore(self, state: dict[str, Any]) -> None:
        self.labels: int = state["labels"]
        self.began: int = state["began"]
        self.end: int = state["end"]
        self._held, room = len(state["y"]), (0, self.end - self.labels)
        self._x: Array = np.pad(state["x"], [room, (0, 0)])
        self._y: Floats = np.pad(state["y"], room)
