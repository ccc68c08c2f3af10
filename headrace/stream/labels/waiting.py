"""What a task keeps of an event until its label comes."""

from collections.abc import Container
from typing import Any

import numpy as np
from msgspec.structs import replace

from headrace.stream.columns import Columns, Floats, concatenate, take
from headrace.stream.features.frame import Frame, Layout
from headrace.stream.labels.pending import Labels
from headrace.stream.models.model import Rows
from headrace.stream.stateful import Stateful
from headrace.stream.store import Store


class WaitingRows(Stateful):
    """By serial, the `features` that models saw, and the `predictions` that they made.

    Events up to the serial `stale` came before an edit of the features. Their labels are scored,
    but cannot be learned.
    """

    kept = ("features", "predictions", "fingerprint", "stale")

    def __init__(self, layout: Layout) -> None:
        self.layout, self.fingerprint = layout, layout.fingerprint
        self.features, self.predictions = Store(), Store()
        self.stale = -1

    def put(self, events: Rows, serials: list[int]) -> None:
        """Keep the features of those of a run's events that have these serials."""
        columns = events.frame.columns() | {"last": events.last}
        self.features.put(serials, take(columns, np.searchsorted(events.frame.serials, serials)))

    def among(self, events: Rows, labels: Labels, y: Floats) -> Rows:
        """A run's events, and between them a row for each label, with its event's features."""
        own = events.frame.columns() | {"last": events.last}
        both = concatenate([own, self.features.get(labels.serials)])
        last, (order, is_event) = both.pop("last"), labels.among(len(events))
        y = np.concatenate([events.y, y])
        return Rows(Frame(self.layout, **both), order, last[order], is_event, y[order])

    def learnable(self, rows: Rows) -> Rows:
        if self.stale < 0:
            return rows
        return replace(rows, y=np.where(rows.frame.serials[rows.at] > self.stale, rows.y, np.nan))

    def exchange(self, rows: Rows, predictions: Columns) -> Columns:
        """Keep the new predictions of events that wait. Gives what was predicted for every row."""
        serials = rows.frame.serials[rows.at]
        new, old = serials[rows.predict].tolist(), serials[~rows.predict].tolist()
        if waits := [at for at, serial in enumerate(new) if serial in self.features.places]:
            self.predictions.put([new[at] for at in waits], take(predictions, np.array(waits)))
        if not old:
            return predictions
        places = np.argsort(np.argsort(~rows.predict, kind="stable"))
        return take(concatenate([predictions, self.predictions.get(old)]), places)

    def drop(self, serials: list[int]) -> None:
        if serials:
            self.features.drop(serials)
            self.predictions.drop(serials)

    def retain(self, serials: Container[int]) -> None:
        self.drop([serial for serial in self.features.places if serial not in serials])

    def forget_predictions(self) -> None:
        """As if nothing had been predicted. A column of one number a row stays, for its length."""
        flat = {name: each for name, each in self.predictions.columns.items() if each.ndim == 1}
        self.predictions.columns = {name: each * np.nan for name, each in flat.items()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        layout, count = self.layout, len(self.features.places)
        if self.fingerprint != layout.fingerprint and count:
            self.stale = max(self.features.places)
            self.features.columns |= {
                "numbers": np.zeros((count, 3, len(layout.names))),
                "categories": np.full((count, len(layout.categories)), "", object),
                "codes": np.zeros((count, len(layout.categories))),
            }
        elif not count:
            self.features = Store()
        self.fingerprint = layout.fingerprint
