"""Which of a model's stored copies go on, under today's columns."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from headrace.stream.features.layout import Layout
from headrace.stream.features.projection import Projection


class Copy(NamedTuple):
    """A pickled model, and the columns that it reads, if any."""

    data: bytes
    columns: Projection | None
    served: bool

    def fits(self, layout: Layout) -> bool:
        return not self.columns or self.columns.layout.fingerprint == layout.fingerprint


def _copies(entry: dict[str, Any]) -> Iterator[Copy]:
    """The model, and any challenger."""
    for part in ("model", "challenger"):
        if part in entry:
            columns = entry["columns"].get(part)
            served = part == "model" or entry["trial"]["displaced"]
            yield Copy(entry[part], columns and Projection.of(columns), served)


def unedited(entry: dict[str, Any]) -> tuple[Copy, Copy | None]:
    model, *challengers = _copies(entry)
    return model, next(iter(challengers), None)


def after_edit(entries: Sequence[dict[str, Any]], layout: Layout) -> tuple[Copy, Copy | None]:
    """Of the running entry and the parked ones, the copy to serve and a trained successor to it.

    The running model goes on, unless it has lost a column and the edit undoes an earlier one.
    """
    running, *others = [copy for entry in entries for copy in _copies(entry)]
    if running.fits(layout):
        return running, None
    fitting = [copy for copy in others if copy.fits(layout)]
    proven = [copy for copy in fitting if copy.served]
    if proven and running.columns and not layout.has(running.columns.layout):
        return proven[0], None
    return running, next(iter(fitting), None)
