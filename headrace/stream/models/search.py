"""An exact, compiled neighbour search behind river's engine interface."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from river.neighbors.base import BaseNN

from headrace.stream.features.layout import Inputs, stacked
from headrace.stream.features.scaler import Floats
from headrace.stream.models import nearest
from headrace.stream.models.model import Turn
from headrace.stream.stateful import Stateful


class CompiledSearch(BaseNN, Stateful):
    """The latest `window` points: the columns of `points` before `end`, with `items` for labels.

    river's kNN hands its engine whatever it was given as features: here `{"x": inputs}`.
    A point is the end of `inputs.row`: `numbers` scaled numbers, then `codes` category codes.

    What a search finds is kept with the inputs, under a hash of the events that it looked at. So
    engines that hold the same events share a search, and `foresee` can do a whole run of searches
    ahead, at half the cost, without the risk of a stale result.
    """

    points: Floats
    items: list[tuple[Any, Any]]
    end: int
    _sums: nearest.Integers
    _staged: list[tuple[int, int]]

    def __init__(self, window: int, p: float, numbers: int, codes: int) -> None:
        self.window, self.p, self.numbers = window, p, numbers
        self.restore({"points": np.empty((numbers + codes, 0)), "items": [], "newest": -1})

    def foresee(self, turns: Sequence[Turn], k: int) -> None:
        self._stage([x for x, _, y in turns if y is not None])
        trails, ahead, p = [self._trail] + [trail for _, trail in self._staged[::-1]], 0, self.p
        wanted = []
        for x, asks, y in turns:
            if asks and (question := (trails[ahead], p, k)) not in x.searched:
                wanted.append((x, question, self.end + ahead))
            ahead += y is not None
        self._search(wanted, k)

    def append(self, item: Any, **kwargs: Any) -> None:
        x = item[0]["x"]
        if not self._staged or self._staged[-1][0] != x.serial:
            self._stage([x])
        self.newest, self._trail = self._staged.pop()
        self.end += 1
        self.items.append((None, item[1]))  # river takes a label from a pair
        if len(self.items) > self.window:
            del self.items[0]

    def search(self, item: Any, n_neighbors: int, **kwargs: Any) -> tuple[list[Any], list[float]]:
        x, items, question = item[0]["x"], self.items, (self._trail, self.p, n_neighbors)
        if question not in x.searched:
            self._search([(x, question, self.end)], n_neighbors)
        places, distances = x.searched[question]
        return [items[place] for place in places], distances

    def refresh_targets(self) -> set[Any]:
        return {label for _, label in self.items}

    def _clone_for_tuple_items(self) -> Self:
        return self

    def _search(self, wanted: Sequence[tuple[Inputs, Any, int]], k: int) -> None:
        """Each of these inputs wants an answer to its question, from the points before its end."""
        if not wanted:
            return
        inputs, questions, ends = zip(*wanted, strict=True)
        places, distances = np.empty((len(ends), k), np.int64), np.empty((len(ends), k))
        nearest.search(
            self.points, np.array(ends), self.window, stacked(inputs), self.numbers, self.p,
            places, distances,
        )  # fmt: skip
        answers = zip(places.tolist(), distances.tolist(), strict=True)
        for x, question, end, found in zip(inputs, questions, ends, answers, strict=True):
            count = end if end < self.window else self.window
            x.searched[question] = found if count >= k else (found[0][:count], found[1][:count])

    def _stage(self, inputs: Sequence[Inputs]) -> None:
        """Put the points that are expected next after `end`. `_staged` lists them, last first."""
        if not inputs:
            self._staged = []
            return
        if self.end + len(inputs) > self.points.shape[1]:
            self._make_room(len(inputs))
        serials = [self.newest] + [x.serial for x in inputs]
        trails = np.empty(len(inputs), np.int64)
        nearest.store(
            self.points, self._sums, self.end, self.window, stacked(inputs),
            np.array(serials), trails,
        )  # fmt: skip
        self._staged = [*zip(serials[1:], trails.tolist(), strict=True)][::-1]

    def _make_room(self, wanted: int) -> None:
        count = len(self.items)
        start, room = self.end - count, wanted + count // 4 + 8
        self.points = np.concatenate(
            [self.points[:, start : self.end], np.empty((len(self.points), room))], axis=1
        )
        self._sums = np.concatenate([self._sums[start : self.end + 1], np.empty(room, np.int64)])
        self.end = count

    def state(self) -> dict[str, Any]:
        start = self.end - len(self.items)
        links = np.diff(self._sums[start : self.end + 1]).tolist()
        items = [(link, label) for link, (_, label) in zip(links, self.items, strict=True)]
        points = self.points[:, start : self.end].copy()
        return {"points": points, "items": items, "newest": self.newest}

    def restore(self, state: dict[str, Any]) -> None:
        self.points = np.array(state["points"][:, -self.window :], order="C")
        self.items = state["items"][-self.window :]
        self.end, self.newest = len(self.items), state["newest"]
        self._sums = np.cumsum([0] + [link for link, _ in self.items], dtype=np.int64)
        self._trail, self._staged = int(self._sums[-1]), []
