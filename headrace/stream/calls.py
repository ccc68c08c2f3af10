"""Telling an observer which call into a user's code is under way, in case it never returns.

Like a shard's timer, this only reports: nothing that is learned depends on it.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime
from typing import Literal, TypeAlias, TypeVar

from msgspec import Struct

from headrace.stream.models.model import Rows
from headrace.stream.records import Record

T = TypeVar("T")
Phase: TypeAlias = Literal["trial", "restore", "stream", "request"]
LONGEST_KEY = 100
_UNSEEN = nullcontext()


class Call(Struct, frozen=True, array_like=True, gc=False):
    """A model's work on one event. `record` is its input, partition and offset, if it is at hand.

    With no `key`, the model is being saved. With no `task`, `model` is a step's or detector's type.
    """

    task: str | None
    model: str
    phase: Phase
    key: str | None = None
    time: float | None = None
    record: tuple[str, int, int] | None = None
    late: bool = False

    @property
    def callee(self) -> str:
        return f"tasks.{self.task}.models.{self.model}" if self.task else self.model

    @property
    def subject(self) -> str:
        """What the model was given.

        >>> Call("y", "mine", "stream", "m1", 0.0, ("events", 2, 41)).subject
        "the event at offset 41 of partition 2 of events (key 'm1', 1970-01-01T00:00:00Z)"
        """
        if self.key is None:
            return "being saved"
        if self.phase == "trial":
            return "a made-up event at start-up"
        when = "" if self.time is None else f", {datetime.fromtimestamp(self.time, UTC):%FT%TZ}"
        event = "an event posted to /predict" if self.phase == "request" else "an earlier event"
        if self.record:
            event = "the event at offset {2} of partition {1} of {0}".format(*self.record)
        return f"{'the label of ' * self.late}{event} (key {self.key!r}{when})"


class _Thread(threading.local):
    observer: Callable[[Call | None], None] | None = None
    phase: Phase = "stream"
    records: Sequence[Record] = ()
    first = 0


_thread = _Thread()


@contextmanager
def observed_by(observer: Callable[[Call | None], None]) -> Iterator[None]:
    """It is told of each call that this thread begins, and given None when none is under way."""
    _thread.observer = observer
    try:
        yield
    finally:
        _thread.observer = None


@contextmanager
def during(phase: Phase) -> Iterator[None]:
    before, _thread.phase = _thread.phase, phase
    try:
        yield
    finally:
        _thread.phase = before


def begin_run(records: Sequence[Record], first: int) -> None:
    """The records of the events that come next, whose serials count up from `first`."""
    _thread.records, _thread.first = records, first


def announced(inputs: Iterable[T], rows: Rows, task: str, model: str) -> Iterator[T]:
    """Each row's input, once the observer knows that the model is about to get it."""
    if not (observer := _thread.observer):
        yield from inputs
        return
    frame, records = rows.frame, _thread.records
    columns = frame.serials[rows.at] - _thread.first, frame.times[rows.at], rows.predict
    places, times, asks = (column.tolist() for column in columns)
    for x, key, place, time, asked in zip(inputs, rows.keys(), places, times, asks, strict=True):
        record = records[place] if 0 <= place < len(records) else None
        observer(_call(task, model, key, time, record, not asked))
        yield x
    observer(None)


def on_event(
    type_: str, key: str, time: float | None, record: Record | None = None, late: bool = False
) -> AbstractContextManager[None]:
    """Around a step's or a detector's work on one event."""
    return _making(_call(None, type_, key, time, record, late)) if _thread.observer else _UNSEEN


def saving(task: str | None, model: str) -> AbstractContextManager[None]:
    return _making(Call(task, model, _thread.phase))


def _call(
    task: str | None, model: str, key: str, time: float | None, record: Record | None, late: bool
) -> Call:
    where = (record.source, record.partition, record.offset) if record else None
    moment = time if time == time else None
    return Call(task, model, _thread.phase, key[:LONGEST_KEY], moment, where, late)


@contextmanager
def _making(call: Call) -> Iterator[None]:
    observer = _thread.observer or (lambda _: None)
    observer(call)
    try:
        yield
    finally:
        observer(None)
