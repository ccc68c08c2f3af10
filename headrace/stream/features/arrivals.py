"""A run's events and its late labels, in the order that they came."""

import numpy as np

from headrace.stream.columns import Columns, Floats, take
from headrace.stream.features.frame import RAW, Frame
from headrace.stream.features.readings import Readings
from headrace.stream.labels.matches import Labels
from headrace.stream.labels.waiting_features import WaitingFeatures
from headrace.stream.tasks.objective import Objective


def arrivals(
    events: Frame, y: Floats, late: Labels, objective: Objective
) -> tuple[Floats, Readings]:
    """The label that each row brings, and the rows. `y` has the events' own labels."""
    keys, times, asks = events.keys, events.times, np.ones(len(events), bool)
    if late:
        order, asks = late.among(len(events))
        keys = np.concatenate([keys, np.array(late.keys, object)])[order]
        times = np.concatenate([times, late.times])[order]
        y = np.concatenate([y, objective.encode(late.targets)])[order]
    values = objective.history(y)
    if objective.family == "classification":
        values = np.where((y == y)[:, None], values, np.nan)
    return y, Readings(keys.tolist(), times, values, asks)


def features_of(events: Frame, late: Labels, waiting: WaitingFeatures | None) -> Columns:
    """For each of those rows, its event's raw numbers, categories and tokens, if they are `found`.

    A late label's event is in this run, or else it is `waiting`.
    """
    width = len(events.layout.names)

    def of(columns: Columns) -> Columns:
        texts = {name: columns[name] for name in ("categories", "tokens") if name in columns}
        return texts | {"numbers": columns["numbers"][:, RAW, :width]}

    own = of(events.columns()) | {"found": np.ones(len(events), bool)}
    if not late:
        return own
    theirs = {
        name: np.full((len(late), *column.shape[1:]), b"" if name == "tokens" else 0, column.dtype)
        for name, column in own.items()
    }
    here = np.isin(late.serials, events.serials)
    pieces = [(here, take(own, np.searchsorted(events.serials, late.serials)[here]))]
    if waiting is not None and (stored := waiting.get(late.serials))[1].any():
        pieces.append((stored[1], of(stored[0])))
    for rows, piece in pieces:
        theirs["found"][rows] = True
        for name, column in piece.items():
            theirs[name][rows] = column
    both = {name: np.concatenate([own[name], theirs[name]]) for name in own}
    return take(both, late.among(len(events))[0])
