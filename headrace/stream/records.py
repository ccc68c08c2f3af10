"""What goes into a shard and what comes out."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal, TypeAlias

from msgspec import Struct, field

Source: TypeAlias = str
"""The name of an input."""
Class: TypeAlias = bool | int | str
Target: TypeAlias = float | Class

REJECTIONS = (
    *("tombstone", "size", "nesting", "json", "schema", "shape", "value", "fields"),
    *("classes", "repeat", "command"),
)


class Record(Struct, gc=False):
    """A Kafka record, or a file's row. `timestamp` is in epoch milliseconds.

    Where one holds a list of events, each is a record with the same offset and its own `item`.
    It is meant for `shard`, one of `shards`. Where there are several, each is given every label.
    A decoder that has read its time keeps the value as `parsed` until it decodes the rest.
    """

    value: bytes | Mapping[str, Any] | None
    source: Source = "events"
    partition: int = 0
    offset: int = 0
    key: bytes | None = None
    timestamp: int | None = None
    item: int = 0
    shard: int = 0
    shards: int = 1
    parsed: Any = None


class Command(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """An operator's order. No task means every task; no model, every model or no pin.

    A model is suspended for a `reason`; if `restoring`, it failed while a shard was relearned.
    `relearn` is for the worker, and has an `offer` of other models. With `flush`, a worker lets a
    pivot's events go that are numbered `before` this.
    """

    action: Literal["promote", "freeze", "thaw", "suspend", "resume", "relearn", "flush"]
    task: str | None = None
    model: str | None = None
    reason: str | None = None
    restoring: bool = False
    offer: dict[str, Any] | None = None
    before: int = 0


class Forecast(Struct, omit_defaults=True, gc=False):
    """What a task says of one of its horizons."""

    for_: datetime | None = field(name="for")
    prediction: Target | None
    probabilities: dict[str, float] | None = None
    interval: tuple[float, float] | None = None


class Reason(Struct, gc=False):
    """Why an event is anomalous. A key that is `silent` has no field and no values."""

    field: str | None
    value: float | None
    expected: float | None
    kind: str


class Answer(Struct, omit_defaults=True, gc=False):
    """What one task says of one event. A forecast is `for_` a later time."""

    prediction: Target | None
    model: str | None
    probabilities: dict[str, float] | None = None
    interval: tuple[float, float] | None = None
    for_: datetime | None = field(default=None, name="for")
    forecasts: list[Forecast] | None = None
    alert: bool | None = None
    score: float | None = None
    reasons: list[Reason] | None = None


class Prediction(Struct, gc=False):
    """A record of the predictions topic. `pipeline` is the version that made it."""

    id: str
    key: str
    time: datetime | None
    partition: int
    offset: int
    tasks: dict[str, Answer]
    pipeline: str = ""


class Alert(Struct, gc=False):
    """A record of the alerts topic: an episode has opened or closed, at the event at `offset`."""

    episode: str
    task: str
    key: str
    state: Literal["open", "closed"]
    time: datetime | None
    since: datetime | None
    events: int
    reasons: list[Reason]
    ended: str | None
    partition: int
    offset: int


class Rejection(Struct, gc=False):
    """A record that cannot be used. `kind` is one of `REJECTIONS`, fit for a metric label."""

    record: Record
    kind: str
    reason: str


class Unusable(Exception):
    """The record must be rejected, and nothing else is wrong."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.kind = kind

    def bare(self) -> "Unusable":
        """A copy to keep. A traceback would hold on to a whole run of records."""
        return Unusable(self.kind, str(self))


def class_name(value: Class) -> str:
    """A class as JSON keys and metric labels spell it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
