"""A small table for each key, or for each value of a field."""

from collections import OrderedDict
from collections.abc import Container, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from headrace.stream.columns import Floats
from headrace.stream.stateful import Stateful


class Groups(Stateful):
    """`tables` are by name, the idlest first. Each has as many rows as its group needs.

    A new group starts with a copy of `blank`.
    """

    def __init__(self, blank: Floats) -> None:
        self.blank = blank
        self.tables: OrderedDict[Any, Floats] = OrderedDict()
        self._forked: Mapping[Any, Floats] = {}

    def open(self, name: Any) -> Floats:
        """The group's table, to change in place or to replace in `tables`."""
        if (table := self.tables.get(name)) is None:
            table = self.tables[name] = self._forked.get(name, self.blank).copy()
        self.tables.move_to_end(name)
        return table

    def peek(self, name: Any) -> Floats:
        """The group's table, only to read."""
        table = self.tables.get(name)
        return self._forked.get(name, self.blank) if table is None else table

    def evict(self, limit: int) -> Floats | None:
        """Past the limit, the idlest group leaves. Gives its table."""
        return self.tables.popitem(last=False)[1] if len(self.tables) > limit else None

    def fork(self) -> "Groups":
        """A copy to throw away, which copies a table only when it is opened."""
        fork = Groups(self.blank)
        fork._forked = self.tables
        return fork

    def retain(self, names: Container[Any]) -> None:
        self.tables = OrderedDict(each for each in self.tables.items() if each[0] in names)

    def absorb(self, other: "Groups") -> None:
        """Take in the groups that we lack."""
        self.tables |= {n: t.copy() for n, t in other.tables.items() if n not in self.tables}

    def state(self) -> dict[str, Any]:
        tables = list(self.tables.values())
        rows = np.concatenate([self.blank[:0], *tables])
        return {"names": list(self.tables), "sizes": list(map(len, tables)), "rows": rows}

    def restore(self, state: dict[str, Any]) -> None:
        edges = pairwise(accumulate(state["sizes"], initial=0))
        tables = [state["rows"][start:end].copy() for start, end in edges]
        self.tables = OrderedDict(zip(state["names"], tables, strict=True))
