"""The features of events that wait, whatever columns the pipeline had when they came."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Integers, Mask, concatenate, take
from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection
from headrace.stream.rowlog import PART_ROWS, RowLog


class WaitingFeatures:
    """A `RowLog` for each layout. Millions of rows may wait, so an edit rewrites none of them."""

    def __init__(self, layout: Layout) -> None:
        self._log, self._today = RowLog(), Projection(layout, {})
        self._earlier: list[tuple[Layout, RowLog]] = []

    def __len__(self) -> int:
        return len(self._log) + sum(len(log) for _, log in self._earlier)

    def append(self, serials: list[int], rows: Columns) -> None:
        self._log.append(serials, rows)

    def get(self, serials: list[int]) -> tuple[Columns, Mask]:
        """The rows of those serials that are here, in today's columns, and which those are."""
        rows, found = self._log.get(serials)
        for layout, log in self._earlier:
            if (earlier := log.get(serials))[1].any():
                places = np.concatenate([found.nonzero()[0], earlier[1].nonzero()[0]])
                pieces = [*[rows] * bool(found.any()), self._today.columns(earlier[0], layout)]
                rows, found = take(concatenate(pieces), places.argsort()), found | earlier[1]
        return rows, found

    def drop(self, serials: list[int]) -> None:
        self._log.drop(serials)
        for _, log in self._earlier:
            log.drop(serials)
        self._earlier = [each for each in self._earlier if len(each[1])]

    def serials(self) -> Integers:
        return np.concatenate([*(log.serials() for _, log in self._earlier), self._log.serials()])

    def recode(self, codes: Mapping[str, Mapping[str, int]]) -> None:
        """Rewrite every row with these codes for its categories. A value without one is OTHER."""
        if not (names := self._today.layout.categories):
            return
        log, serials = RowLog(), np.sort(self.serials()).tolist()
        for start in range(0, len(serials), PART_ROWS):
            rows, _ = self.get(some := serials[start : start + PART_ROWS])
            for j, name in enumerate(names):
                rows["codes"][:, j] = [codes[name].get(v, 0) for v in rows["categories"][:, j]]
            log.append(some, rows)
        self._log, self._earlier = log, []

    def state(self) -> dict[str, Any]:
        earlier = [(layout.state(), log.state()) for layout, log in self._earlier]
        return {"log": self._log.state(), "today": self._today.state(), "earlier": earlier}

    def resume(self, state: dict[str, Any], today: Projection) -> int | None:
        """After an edit, gives the last serial that lacks a column which cannot be imputed."""
        then = Projection.of(state["today"])
        self._earlier = [(Layout(**layout), _log(rows)) for layout, rows in state["earlier"]]
        if then.layout.signature == today.layout.signature:
            self._log, self._today = _log(state["log"]), then
            return None
        self._today = today
        self._earlier.append((then.layout, _log(state["log"])))
        self._earlier = [each for each in self._earlier if len(each[1])]
        lacking = [log.serials() for layout, log in self._earlier if not today.fills(layout)]
        return int(max(map(max, lacking), default=-1))


def _log(state: dict[str, Any]) -> RowLog:
    log = RowLog()
    log.restore(state)
    return log
