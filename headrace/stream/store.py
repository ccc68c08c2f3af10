"""A table whose rows come and go."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Integers, fitted, take
from headrace.stream.stateful import Stateful


class Store(Stateful):
    """Rows by id. `columns` has them at their `places`, among free rows that are used again."""

    places: dict[Any, int]
    columns: Columns
    _size: int
    _free: list[int]

    def __init__(self) -> None:
        self.restore({"ids": [], "columns": {}})

    def find(self, ids: Sequence[Hashable]) -> Integers:
        return np.fromiter(map(self.places.__getitem__, ids), np.int64, len(ids))

    def get(self, ids: Sequence[Hashable]) -> Columns:
        return take(self.columns, self.find(ids))

    def put(self, ids: Sequence[Hashable], rows: Columns) -> None:
        """Add rows under new ids. The other rows take on these rows' columns, as `fitted` does."""
        if len(ids) > len(self._free):
            self._grow(len(ids) + len(self.places) // 4)
        self.places.update((id_, self._free.pop()) for id_ in ids)
        places, before, self.columns = self.find(ids), self.columns, {}
        for name, new in rows.items():
            if name in before:
                self.columns[name] = fitted(before, name, new.shape[1:])
            else:
                blank = np.nan if new.dtype == float else 0
                self.columns[name] = np.full((self._size, *new.shape[1:]), blank, new.dtype)
            self.columns[name][places] = new

    def drop(self, ids: Iterable[Hashable]) -> None:
        self._free += map(self.places.pop, ids)

    def state(self) -> dict[str, Any]:
        return {"ids": (ids := list(self.places)), "columns": self.get(ids)}

    def restore(self, state: dict[str, Any]) -> None:
        self.places = {id_: place for place, id_ in enumerate(state["ids"])}
        self.columns = {name: each.copy() for name, each in state["columns"].items()}
        self._size = len(self.places)
        self._free = []

    def _grow(self, rows: int) -> None:
        self._free += range(self._size, self._size + rows)
        self._size += rows
        for name, column in self.columns.items():
            room = np.zeros((rows, *column.shape[1:]), column.dtype)
            self.columns[name] = np.concatenate([column, room])
