"""What an anomaly task shows of itself."""

from msgspec import Struct

from headrace.stream.records import Reason


class Episode(Struct):
    """`values` are those of the first reason's field, and the one at `onset` opened the episode.

    Times are in epoch seconds. `ended` is None while it is open, and then says why it closed.
    """

    id: str
    key: str
    since: float | None
    reasons: list[Reason]
    values: list[float]
    onset: int
    events: int = 0
    until: float | None = None
    ended: str | None = None


class AnomalyView(Struct):
    """`episodes` are the latest that are open, then the latest that have closed.

    `opened` counts episodes by their first reason's kind. `counts` are those of `Detection`, if
    the task has a label.
    """

    keys: int
    learning: int
    open: int
    opened: dict[str, int]
    anomalous: int
    frozen: bool
    episodes: list[Episode]
    counts: dict[str, float] | None = None
