"""Millions of rows that wait, in little memory."""

from collections.abc import Iterator
from pickle import PickleBuffer
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Integers, Mask, concatenate, take
from headrace.stream.parts import PackedRows, groups_of
from headrace.stream.stateful import Stateful
from headrace.stream.store import Store

# The newest rows stay as they are. Older ones are packed, so many at a time.
UNPACKED, PART_ROWS = 2048, 8192


class RowLog(Stateful):
    """Rows that are added by rising serial, and leave in any order."""

    def __init__(self) -> None:
        self._recent = Store()
        self._packed: list[PackedRows] = []

    def __len__(self) -> int:
        return len(self._recent.places) + sum(map(len, self._packed))

    def append(self, serials: list[int], rows: Columns) -> None:
        self._recent.put(serials, rows)
        while len(self._recent.places) >= UNPACKED + PART_ROWS:
            oldest = list(self._recent.places)[:PART_ROWS]
            self._packed.append(PackedRows.of(np.array(oldest), self._recent.get(oldest)))
            self._recent.drop(oldest)

    def get(self, serials: list[int]) -> tuple[Columns, Mask]:
        """The rows of those serials that are here, and which those are."""
        recent = [place for place, serial in enumerate(serials) if serial in self._recent.places]
        places, found = [np.array(recent, int)], np.zeros(len(serials), bool)
        pieces = [self._recent.get([serials[place] for place in recent])]
        for packed, at, rows in self._locate(serials) if len(recent) < len(serials) else ():
            places.append(at)
            pieces.append(packed.get(rows))
        found[at := np.concatenate(places)] = True
        return take(concatenate(pieces), at.argsort()) if pieces[1:] else pieces[0], found

    def drop(self, serials: list[int]) -> None:
        self._recent.drop(recent := self._recent.places.keys() & serials)
        for packed, _, rows in list(self._locate(serials)) if len(recent) < len(serials) else ():
            packed.alive[rows] = False
            if len(packed) < len(packed.alive) / 4:
                self._repack(self._packed.index(packed))

    def serials(self) -> Integers:
        recent = np.fromiter(self._recent.places, np.int64)
        return np.concatenate([*(packed.serials() for packed in self._packed), recent])

    def scan(self) -> Iterator[Columns]:
        """All the rows in order, some at a time."""
        for packed in self._packed:
            yield packed.get(packed.alive.nonzero()[0])
        if self._recent.places:
            yield self._recent.get(list(self._recent.places))

    def state(self) -> dict[str, Any]:
        packed = [(PickleBuffer(each.part), np.packbits(each.alive)) for each in self._packed]
        return {"recent": self._recent.state(), "packed": packed}

    def restore(self, state: dict[str, Any]) -> None:
        """A part is empty if the snapshot was loaded for its models alone."""
        self._recent.restore(state["recent"])
        self._packed = [PackedRows(part, alive) for part, alive in state["packed"] if part]

    def _locate(self, serials: list[int]) -> Iterator[tuple[PackedRows, Integers, Integers]]:
        """For each part that has any of the serials: their places in the list, and their rows."""
        order = np.argsort(serials)
        wanted = np.array(serials)[order]
        owners = np.searchsorted([packed.first for packed in self._packed], wanted, "right") - 1
        for owner, at in groups_of(owners):
            rows = self._packed[owner].find(wanted[at]) if owner >= 0 else np.array([-1])
            if (here := rows >= 0).any():
                yield self._packed[owner], order[at][here], rows[here]

    def _repack(self, index: int) -> None:
        """Free what a thin part has lost, and join it to the one before if that is small too."""
        small = index and len(self._packed[index - 1].alive) < PART_ROWS / 4
        span = slice(index - bool(small and len(self._packed[index])), index + 1)
        left = [packed for packed in self._packed[span] if len(packed)]
        self._packed[span] = []
        if left:
            serials = np.concatenate([packed.serials() for packed in left])
            rows = concatenate([packed.get(packed.alive.nonzero()[0]) for packed in left])
            self._packed.insert(span.start, PackedRows.of(serials, rows))
