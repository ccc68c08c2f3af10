"""The events that a join knows, as columns, found by id or by key and id."""

from hashlib import blake2b
from typing import Any

import numpy as np
from numba import njit

from headrace.stream.columns import Array, Integers
from headrace.stream.rowlog import UNPACKED, RowLog
from headrace.stream.stateful import Stateful

# What has become of an event. One that is gone is as if it had never come.
GONE, WAITING, LABELLED, EXPIRED = range(4)
NONE, SEVERAL = -1, -2
STORED = {"serials": np.int64, "ids": np.int64, "pairs": np.uint32, "times": float, "keys": object}


def digests(key: str, id_: str) -> tuple[int, int]:
    """63 bits for the id, and 32 for the key with the id. They are the same on every machine."""
    hashed = blake2b(id_.encode(), digest_size=8)
    of_id = int.from_bytes(hashed.digest()) >> 1
    hashed.update(b"\xff" + key.encode())
    return of_id, int.from_bytes(hashed.digest()[:4])


class Entries(Stateful):
    """An entry's place is its row among the first `size`, which are in order of serial.

    `open` has a bit for each of `tasks` that lacks its label. A Python object for each entry would
    take five times the memory. So two hash tables chain the rows, and what never changes of them
    is also in a `RowLog`, from which a snapshot takes it.
    """

    serials: Integers
    ids: Integers
    pairs: Array
    times: Array
    keys: Array
    open: Array

    def __init__(self, tasks: list[str]) -> None:
        self.tasks = tasks
        self.size = self._logged = 0
        self._log = RowLog()
        self._forgotten: list[int] = []
        for name, dtype in STORED.items():
            setattr(self, name, np.empty(0, dtype))
        self.fates = np.empty(0, np.uint8)
        self.open = np.empty(0, np.min_scalar_type(2 ** len(tasks) - 1))
        self._rebuild()

    def add(self, serial: int, hashes: tuple[int, int], key: str, time: float | None) -> int:
        """Gives the entry's place, which holds until the next `add`."""
        if self.size == len(self.fates):
            self._rebuild()
        elif self.size - self._logged >= UNPACKED:
            self._flush()
        place, self.size = self.size, self.size + 1
        self.ids[place], self.pairs[place] = hashes
        self.serials[place], self.times[place] = serial, np.nan if time is None else time
        self.keys[place], self.fates[place] = self._shared.setdefault(key, key), WAITING
        _link(self._heads, self._links, self.ids, self.pairs, place, self.size)
        return place

    def find(self, of_id: int, of_pair: int = NONE) -> int:
        """The place of the one entry with this id, and perhaps key; or `NONE`, or `SEVERAL`."""
        return _find(self._heads, self._links, self.fates, self.ids, self.pairs, of_id, of_pair)

    def place_of(self, serial: int) -> int:
        """Or that of the next entry after it."""
        return int(self.serials[: self.size].searchsorted(serial))

    def places_of(self, serials: list[int]) -> Integers:
        """Of those that are still here."""
        places = self.serials[: self.size].searchsorted(serials).clip(max=self.size - 1)
        return places[self.serials[places] == serials] if self.size else places[:0]

    def waiting(self) -> Integers:
        return (self.fates[: self.size] == WAITING).nonzero()[0]  # type: ignore[no-any-return]

    def forget(self, serials: list[int]) -> None:
        self._forgotten += serials
        self.fates[self.places_of(serials)] = GONE

    def state(self) -> dict[str, Any]:
        self._flush()
        known = self.fates[: self.size] != GONE
        changing = {"fates": self.fates[: self.size][known], "open": self.open[: self.size][known]}
        return changing | {"tasks": self.tasks, "log": self._log.state()}

    def resume(self, state: dict[str, Any], kept: list[str]) -> None:
        """Entries wait for the `kept` tasks alone."""
        log, count = RowLog(), len(state["fates"])
        log.restore(state["log"])
        if len(log) < count:
            return
        self._log, self.fates, self.size, start = log, state["fates"].copy(), count, 0
        for name, dtype in STORED.items():
            setattr(self, name, np.empty(count, dtype))
        for rows in log.scan():
            rows["keys"] = np.array([self._shared.setdefault(k, k) for k in rows["keys"]], object)
            for name, column in rows.items():
                getattr(self, name)[start : start + len(column)] = column
            start += len(column)
        self.open = np.zeros(count, self.open.dtype)
        for bit, task in enumerate(state["tasks"]):
            if task in kept:
                lacks = (state["open"] >> bit & 1).astype(self.open.dtype)
                self.open |= lacks << self.tasks.index(task)
        self._logged = count
        self._rebuild()

    def _flush(self) -> None:
        if self._logged < self.size:
            new = slice(self._logged, self.size)
            rows = {name: getattr(self, name)[new] for name in STORED}
            self._log.append(self.serials[new].tolist(), rows)
        self._log.drop(self._forgotten)
        self._logged, self._forgotten = self.size, []

    def _rebuild(self) -> None:
        """Let go of the entries that are gone, and make room for more."""
        self._flush()
        known = self.fates[: self.size] != GONE
        self._logged = count = int(np.count_nonzero(known))
        room = count + count // 16 + 1024
        self._heads = self._links = np.empty(0, np.int32)
        for name in (*STORED, "fates", "open"):
            setattr(self, name, getattr(self, name)[: self.size][known])
            getattr(self, name).resize(room, refcheck=False)
        self.size = count
        # So that a key's text is held once, however many entries have it.
        self._shared: dict[str, str] = {}
        self._heads, self._links = (
            np.full((2, room // 2), NONE, np.int32),
            np.empty((2, room), np.int32),
        )
        if count:  # A pipeline without labels then never compiles this.
            _link(self._heads, self._links, self.ids, self.pairs, 0, count)


@njit(cache=True)
def _link(heads: Array, links: Array, ids: Integers, pairs: Array, start: int, end: int) -> None:
    for place in range(start, end):
        for table, digest in enumerate((ids[place], np.int64(pairs[place]))):
            bucket = digest % heads.shape[1]
            links[table, place], heads[table, bucket] = heads[table, bucket], place


@njit(cache=True)
def _find(
    heads: Array, links: Array, fates: Array, ids: Integers, pairs: Array, of_id: int, of_pair: int
) -> int:
    table = 0 if of_pair == NONE else 1
    bucket = (of_pair if table else of_id) % heads.shape[1]
    found, before, place = NONE, NONE, int(heads[table, bucket])
    while place != NONE:
        if fates[place] == GONE and before == NONE:
            heads[table, bucket] = links[table, place]
        elif fates[place] == GONE:
            links[table, before] = links[table, place]
        else:
            before = place
            if ids[place] == of_id and (not table or pairs[place] == of_pair):
                if found != NONE:
                    return SEVERAL
                found = place
        place = links[table, place]
    return found
