"""State that compiled code works on: a row for each key, in each of several arrays."""

from collections.abc import Container, Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from headrace.stream.columns import Array
from headrace.stream.stateful import Stateful


class KeyTables(Stateful):
    """`keys` has the key of each row of the tables, which may have spare rows after those."""

    keys: list[str]
    rows: dict[str, int]
    tables: tuple[Array, ...]

    def __init__(self, *tables: Array) -> None:
        self._hold([], tables)

    def _rows(self, keys: Sequence[str]) -> Array:
        """A new key gets a row of zeros."""
        for key in dict.fromkeys(keys):
            if key not in self.rows:
                self.rows[key] = len(self.keys)
                self.keys.append(key)
        if len(self.keys) > (size := len(self.tables[0])):
            old, room = self.tables, len(self.keys) * 5 // 4
            self.tables = tuple(np.zeros((room, *each.shape[1:]), each.dtype) for each in old)
            for table, rows in zip(self.tables, old, strict=True):
                table[:size] = rows
        return np.fromiter(map(self.rows.__getitem__, keys), np.int64, len(keys))

    def fork(self, keys: Sequence[str]) -> Self:
        """A copy that knows only these keys."""
        fork = copy(self)
        fork._keep([key for key in dict.fromkeys(keys) if key in self.rows])  # noqa: SLF001
        return fork

    def retain(self, keys: Container[str]) -> None:
        self._keep([key for key in self.keys if key in keys])

    def _keep(self, keys: list[str]) -> None:
        rows = np.array([self.rows[key] for key in keys], int)
        self._hold(keys, tuple(table[rows] for table in self.tables))

    def absorb(self, other: Self) -> None:
        pairs = zip(self.state()["tables"], other.state()["tables"], strict=True)
        self._hold(
            self.keys + other.keys, tuple(np.concatenate(p, dtype=p[0].dtype) for p in pairs)
        )

    def _hold(self, keys: list[str], tables: tuple[Array, ...]) -> None:
        self.keys, self.tables = keys, tables
        self.rows = {key: row for row, key in enumerate(keys)}

    def state(self) -> dict[str, Any]:
        tables = [table[: len(self.keys)] for table in self.tables]
        return super().state() | {"keys": self.keys, "tables": tables}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._hold(
            list(state["keys"]),
            tuple(np.require(t, None, ["C", "W", "A"]) for t in state["tables"]),
        )
