"""What a task keeps of an event until its label comes."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from headrace.stream.columns import Columns, Floats, Integers, concatenate, take
from headrace.stream.features.frame import Frame
from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection
from headrace.stream.labels.matches import Labels
from headrace.stream.labels.waiting_features import WaitingFeatures
from headrace.stream.models.model import Rows
from headrace.stream.rowlog import RowLog
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.objective import DECISION

BLANKS = {"categories": "", "tokens": b"", "times": np.nan}


class WaitingRows(Stateful):
    """By serial, the `features` that models saw, and the `predictions` that they made.

    The events up to the serial `stale` came before an edit of the features. They lack a new
    column, so only the models from before it learn their labels.
    """

    kept = ("predictions", "stale")

    def __init__(self, layout: Layout) -> None:
        self.layout, self.features, self.predictions = layout, WaitingFeatures(layout), RowLog()
        self.stale = -1

    def put(self, events: Rows, serials: list[int]) -> None:
        """Keep the features of those of a run's events that have these serials."""
        columns = events.frame.columns() | {"last": events.last}
        del columns["serials"], columns["keys"]
        self.features.append(serials, take(columns, np.searchsorted(events.frame.serials, serials)))

    def among(self, events: Rows, labels: Labels, y: Floats) -> Rows:
        """A run's events, and between them a row for each label, with its event's features."""
        both: Columns = events.frame.columns() | {"last": events.last}
        stored, found = self.features.get(labels.serials)
        for name, column in both.items():
            earlier = np.full((len(labels), *column.shape[1:]), BLANKS.get(name, 0), column.dtype)
            earlier[found] = stored.get(name, earlier[found])
            both[name] = np.concatenate([column, earlier])
        both["serials"][len(events) :], both["keys"][len(events) :] = labels.serials, labels.keys
        last, (order, is_event) = both.pop("last"), labels.among(len(events))
        y = np.concatenate([events.y, y])
        return Rows(Frame(self.layout, **both), order, last[order], is_event, y[order])

    def learnable(self, rows: Rows) -> Rows:
        return rows if self.stale < 0 else replace(rows, stale=self.stale)

    def exchange(self, rows: Rows, predictions: Columns, waiting: Container[int]) -> Columns:
        """Keep the new predictions of events that wait. Gives what was predicted for every row."""
        serials = rows.frame.serials[rows.at]
        new, old = serials[rows.predict].tolist(), serials[~rows.predict].tolist()
        if waits := [at for at, serial in enumerate(new) if serial in waiting]:
            self.predictions.append([new[at] for at in waits], take(predictions, np.array(waits)))
        if not old:
            return predictions
        stored, found = self.predictions.get(old)
        lost = {DECISION: np.full(len(old) - np.count_nonzero(found), np.nan)}
        # The rows come in three kinds, in this order: new, stored and lost.
        kinds = np.zeros(len(rows), int)
        kinds[~rows.predict] = 2 - found
        places = np.argsort(np.argsort(kinds, kind="stable"))
        return take(concatenate([predictions, stored, *[lost] * (not found.all())]), places)

    def drop(self, serials: list[int]) -> None:
        if serials:
            self.features.drop(serials)
            self.predictions.drop(serials)

    def retain(self, serials: Integers) -> None:
        for log in (self.features, self.predictions):
            if len(log) > len(serials):
                log.drop(np.setdiff1d(log.serials(), serials, assume_unique=True).tolist())

    def admit(self, parts: Sequence[tuple["WaitingRows", Integers, Integers, Floats]]) -> None:
        """Copy other shards' rows. Each part has their serials there and here, and for each of
        that shard's classes its index here.
        """
        for log in ("features", "predictions"):
            serials, pieces = [], []
            for other, before, now, classes in parts:
                rows, found = getattr(other, log).get(before.tolist())
                if found.any():
                    serials.append(now[found])
                    pieces.append(_renumbered(rows, classes, log == "predictions"))
                self.stale = max([self.stale, *now[before <= other.stale].tolist()])
            if pieces:
                order = np.argsort(joined := np.concatenate(serials))
                getattr(self, log).append(joined[order].tolist(), take(concatenate(pieces), order))

    def forget_predictions(self) -> None:
        self.predictions = RowLog()

    def state(self) -> dict[str, Any]:
        return super().state() | {"features": self.features.state()}

    def resume(self, state: dict[str, Any], today: Projection) -> None:
        self.restore(state)
        if (stale := self.features.resume(state["features"], today)) is not None:
            self.stale = stale


def _renumbered(rows: Columns, classes: Floats, predictions: bool) -> Columns:
    """The rows with another index for each class."""
    if not len(classes):
        return rows
    for name, column in rows.items():
        if name in ("last", DECISION):
            known = column == column
            column[known] = classes[column[known].astype(int)]
        elif predictions and column.ndim == 2:
            rows[name] = np.zeros((len(column), int(classes.max()) + 1))
            rows[name][:, classes[: column.shape[1]].astype(int)] = column
            rows[name][np.isnan(column[:, 0])] = np.nan
    return rows
