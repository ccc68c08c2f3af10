"""A small table for each key, or for each value of a field."""

from collections.abc import Container
from itertools import islice
from typing import Any

import numpy as np

from headrace.stream.columns import Floats, Integers
from headrace.stream.stateful import Stateful

SIZES = 2**20


class Groups(Stateful):
    """Tables by name, each with as many rows as its group needs. A new one is a copy of `blank`.

    They lie in one array, since a snapshot of 100,000 arrays would hold up the stream. So a table
    that a method gives is valid only until a group is next opened or put. `places` has each one's
    start × SIZES + its size, the idlest first.
    """

    places: dict[Any, int]
    _rows: Floats
    _end: int

    def __init__(self, blank: Floats, forked: "Groups | None" = None) -> None:
        self.blank, self._forked = blank, forked
        self.restore({"names": [], "sizes": np.empty(0, int), "rows": blank[:0]})

    def peek(self, name: Any) -> Floats:
        """The group's table, only to read."""
        if (place := self.places.get(name)) is None:
            return self._forked.peek(name) if self._forked else self.blank
        start, size = divmod(place, SIZES)
        return self._rows[start : start + size]

    def open(self, name: Any) -> Floats:
        """The group's table, to change in place."""
        if (place := self.places.pop(name, None)) is None:
            return self.put(name, self.peek(name))
        self.places[name] = place
        return self.peek(name)

    def put(self, name: Any, table: Floats) -> Floats:
        """Give a group a copy of this table. Gives that copy."""
        start, size = divmod(self.places.pop(name, 0), SIZES)
        if size != len(table):
            if self._end + len(table) > len(self._rows):
                self._load(self.state(), room=len(table))
            start, self._end = self._end, self._end + len(table)
        self.places[name] = start * SIZES + len(table)
        self._rows[start : start + len(table)] = table
        return self.peek(name)

    def evict(self, limit: int) -> list[Floats]:
        """Past the limit, the idlest hundredth leaves at once. Gives their tables."""
        if len(self.places) <= limit:
            return []
        names = list(islice(self.places, len(self.places) - limit + limit // 100))
        tables = list(map(self.peek, names))
        for name in names:
            del self.places[name]
        return tables

    def fork(self) -> "Groups":
        """A copy to throw away, which copies a table only when it is opened."""
        return Groups(self.blank, self)

    def retain(self, names: Container[Any]) -> None:
        self.places = {name: place for name, place in self.places.items() if name in names}

    def absorb(self, other: "Groups") -> None:
        """Take in the groups that we lack."""
        for name in [name for name in other.places if name not in self.places]:
            self.put(name, other.peek(name))

    def state(self) -> dict[str, Any]:
        starts, sizes = np.divmod(np.fromiter(self.places.values(), np.int64), SIZES)
        rows = np.repeat(starts - _starts(sizes), sizes) + np.arange(sizes.sum())
        return {"names": list(self.places), "sizes": sizes, "rows": self._rows.take(rows, axis=0)}

    def restore(self, state: dict[str, Any]) -> None:
        self._load(state, room=0)

    def _load(self, state: dict[str, Any], room: int) -> None:
        sizes, self._end = state["sizes"], len(state["rows"])
        places = (_starts(sizes) * SIZES + sizes).tolist()
        self.places = dict(zip(state["names"], places, strict=True))
        self._rows = np.empty((self._end * 3 // 2 + room, self.blank.shape[1]))
        self._rows[: self._end] = state["rows"]


def _starts(sizes: Integers) -> Integers:
    return np.cumsum(sizes) - sizes
