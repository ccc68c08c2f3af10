"""Each key's open episode, and the alerts that open and close them."""

from collections import deque
from collections.abc import Container
from datetime import datetime, timedelta
from itertools import islice
from typing import Any, NamedTuple, Self, TypeAlias

import msgspec

from headrace.stream.anomaly.views import Episode
from headrace.stream.batch import Batch
from headrace.stream.records import Alert, Reason
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.horizons import EPOCH

SHOWN, VALUES = 12, 144
# A key, and the field that is silent. Each silent field has an episode beside that of its key.
Subject: TypeAlias = tuple[str, str | None]


class Cause(NamedTuple):
    """The event at which something happens."""

    time: float | None
    partition: int
    offset: int

    @classmethod
    def of(cls, events: Batch, row: int) -> Self:
        return cls(events.times[row], events.records[row].partition, events.records[row].offset)


class Episodes(Stateful):
    """`orphans` were open when an edit ended their tasks, whose names they come with."""

    kept = ("opened",)

    def __init__(self, task: str) -> None:
        self._task = task
        self.open: dict[Subject, Episode] = {}
        self.closed: deque[Episode] = deque(maxlen=SHOWN)
        self.opened: dict[str, int] = {}
        self.orphans: list[tuple[str, Episode]] = []

    def begin(
        self,
        key: str,
        reasons: list[Reason],
        before: list[float],
        cause: Cause,
        since: float | None = None,
    ) -> Alert:
        """`before` has the first reason's latest values. A silence began earlier, at `since`."""
        self.opened[reasons[0].kind] = self.opened.get(reasons[0].kind, 0) + 1
        id_ = f"{self._task}:{key}:{cause.partition}:{cause.offset}:{sum(self.opened.values())}"
        since = cause.time if since is None else since
        episode = Episode(id_, key, since, reasons, before, len(before))
        self.open[_subject(episode)] = episode
        return _alert(self._task, episode, cause)

    def extend(self, key: str, values: dict[str, float]) -> None:
        episode = self.open[key, None]
        episode.events += 1
        value = values[episode.reasons[0].field or ""]
        if len(episode.values) < VALUES and value == value:
            episode.values.append(value)

    def end(self, subject: Subject, why: str, cause: Cause) -> Alert:
        return self._end(self._task, self.open.pop(subject), why, cause)

    def busy(self) -> set[str]:
        """The keys that are in an episode."""
        return {key for key, _ in self.open}

    def inherit(self, task: str, state: dict[str, Any]) -> None:
        """Take on closing the episodes in the state of a task that an edit has ended."""
        (ended := Episodes(task)).restore(state)
        self.orphans += [*ended.orphans, *((task, each) for each in ended.open.values())]

    def end_orphans(self, cause: Cause) -> list[Alert]:
        orphans, self.orphans = self.orphans, []
        return [self._end(task, episode, "edited", cause) for task, episode in orphans]

    def _end(self, task: str, episode: Episode, why: str, cause: Cause) -> Alert:
        episode.until, episode.ended = cause.time, why
        self.closed.append(episode)
        return _alert(task, episode, cause)

    def latest(self) -> list[Episode]:
        """Copies, since a view is read by other threads."""
        shown = [*islice(reversed(self.open.values()), SHOWN), *reversed(self.closed)]
        return [msgspec.structs.replace(each, values=each.values.copy()) for each in shown]

    def retain(self, keys: Container[str]) -> None:
        self.open = {subject: each for subject, each in self.open.items() if each.key in keys}

    def absorb(self, other: Self) -> None:
        self.open |= other.open

    def state(self) -> dict[str, Any]:
        episodes = msgspec.msgpack.encode([*self.open.values(), *self.closed])
        orphans = msgspec.msgpack.encode(self.orphans)
        return super().state() | {"episodes": episodes, "orphans": orphans}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        episodes = msgspec.msgpack.decode(state["episodes"], type=list[Episode])
        self.open = {_subject(each): each for each in episodes if not each.ended}
        self.closed = deque((each for each in episodes if each.ended), SHOWN)
        if "orphans" in state:
            self.orphans = msgspec.msgpack.decode(state["orphans"], type=list[tuple[str, Episode]])


def _subject(episode: Episode) -> Subject:
    reason = episode.reasons[0]
    return episode.key, reason.field if reason.kind == "silent" else None


def _alert(task: str, episode: Episode, cause: Cause) -> Alert:
    return Alert(
        *(episode.id, task, episode.key, "closed" if episode.ended else "open"),
        *(_moment(cause.time), _moment(episode.since), episode.events, episode.reasons),
        *(episode.ended, cause.partition, cause.offset),
    )


def _moment(time: float | None) -> datetime | None:
    return None if time is None else EPOCH + timedelta(seconds=time)
