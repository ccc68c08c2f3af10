"""Which predictions wait for a label, and which of them the labels of a run are for."""

from collections.abc import Collection
from typing import Any

import numpy as np
from msgspec import Struct, field

from headrace.stream.batch import Batch
from headrace.stream.columns import Integers, Mask
from headrace.stream.keys import Keys
from headrace.stream.labels.clock import Clock
from headrace.stream.labels.forecasts import Forecasts
from headrace.stream.labels.join import Join, Label, Waiting
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Target, Unusable
from headrace.stream.stateful import Parts, Stateful


class Labels(Struct):
    """Labels for earlier events. Each comes `after` so many of the run's events."""

    after: list[int] = []
    serials: list[int] = []
    keys: list[str] = []
    targets: list[Target] = []

    def __len__(self) -> int:
        return len(self.serials)

    def add(self, after: int, serial: int, key: str, target: Target) -> None:
        self.after.append(after)
        self.serials.append(serial)
        self.keys.append(key)
        self.targets.append(target)

    def among(self, events: int) -> tuple[Integers, Mask]:
        """What sorts the run's events, followed by these, as they came; and which are events."""
        places = np.concatenate([np.arange(events) + 0.5, self.after])
        order = np.argsort(places, kind="stable")
        return order, order < events


class Matches(Struct):
    """What a run means for one task's predictions.

    The labels in `late` came apart from their events, and those in `due` are to be scored and
    learned. They are the same, except that a forecast's label is a later event's target. The
    predictions of the events in `waiting` must be kept, and those in `released` no longer.
    """

    late: Labels = field(default_factory=Labels)
    due: Labels = field(default_factory=Labels)
    waiting: list[int] = []
    released: list[int] = []


class Pending(Stateful):
    """Knows events by their serials. Each task keeps what it said of them."""

    kept = ("clock", "join", "forecasts")

    def __init__(self, pipeline: Pipeline) -> None:
        labels, limit = pipeline.labels, pipeline.limits.waiting
        self.joins = labels is not None
        self.clock = Clock()
        self.join = Join(labels.wait if labels else 0.0, limit)
        self.forecasts = Parts(
            {n: Forecasts(t.horizon, limit) for n, t in pipeline.tasks.items() if t.horizon}
        )

    def refusals(self, batch: Batch) -> dict[int, Unusable]:
        """By row, the events that lack the time that a forecast needs."""
        rows = enumerate(zip(batch.roles, batch.times, strict=True) if self.forecasts else ())
        reason = "a forecast needs the event's time; see input.time"
        return {row: Unusable("fields", reason) for row, each in rows if each == ("events", None)}

    def match(self, batch: Batch, first: int, keys: Keys) -> dict[str, Matches]:
        """Take a run's events, whose serials count up from `first`, and its labels, in order."""
        matches = {task: Matches() for task in batch.targets}
        if not self.joins and not self.forecasts:
            self.clock.advance(batch.events().times)
            return matches
        events = 0

        def known(key: str) -> bool:
            return keys.knew(key, first + events)

        rows = zip(batch.roles, batch.ids, batch.keys, batch.times, strict=True)
        for row, (role, id_, key, time) in enumerate(rows):
            given = {t: y for t, column in batch.targets.items() if (y := column[row]) is not None}
            label = Label(key, time, given) if role == "labels" and given else None
            if role == "events":
                event = Waiting(first + events, key, time, [t for t in matches if t not in given])
                events += 1
                label = self._predicted(id_, event, given, events, matches)
            if label and self.joins and (found := self.join.match(id_, label, known)):
                self._labelled(found, label, events, matches)
            if role == "events" and self.joins:
                self._release(self.join.tick(self.clock.now, known), matches)
        return matches

    def counts(self) -> dict[str, int]:
        """What has become of labels and predictions, by outcome."""
        if not self.joins and not self.forecasts:
            return {}
        dropped = sum(each.dropped for each in self.forecasts.values())
        return self.join.counts | {"overflow": self.join.counts["overflow"] + dropped}

    def size(self) -> int:
        return len(self.join.waiting) + sum(len(each.open) for each in self.forecasts.values())

    def serials(self, task: str) -> set[int]:
        """The events whose predictions the task must keep."""
        if task in self.forecasts:
            return set(self.forecasts[task].open)
        return {event.serial for event in self.join.waiting.values() if task in event.tasks}

    def resume(self, state: dict[str, Any], tasks: Collection[str]) -> list[str]:
        """Restore what waits in these tasks. Says what else is lost."""
        forecasts = {task: each for task, each in state["forecasts"].items() if task in tasks}
        self.restore(state | {"forecasts": forecasts})
        self.join.retain(tasks)
        if self.joins or not (count := len(self.join.waiting)):
            return []
        self.join.waiting.clear()
        return [f"{count} predictions that wait for labels: [labels] was removed"]

    def _predicted(
        self,
        id_: str,
        event: Waiting,
        given: dict[str, Target],
        after: int,
        matches: dict[str, Matches],
    ) -> Label | None:
        """Gives the event's label, if that came before it."""
        self.clock.advance([event.time])
        for task, forecasts in self.forecasts.items():
            assert event.time is not None
            if task in given:
                self._settle(task, event, given[task], after, matches[task])
            matches[task].waiting.append(event.serial)
            matches[task].released += forecasts.add(event.key, event.time, event.serial)
        if not self.joins:
            return None
        for task in event.tasks:
            if task not in self.forecasts:
                matches[task].waiting.append(event.serial)
        early, left = self.join.expect(id_, event)
        self._release(left, matches)
        return early

    def _labelled(
        self, event: Waiting, label: Label, after: int, matches: dict[str, Matches]
    ) -> None:
        for task in event.tasks:
            matches[task].late.add(after, event.serial, event.key, label.targets[task])
            self._settle(task, event, label.targets[task], after, matches[task])

    def _settle(
        self, task: str, event: Waiting, target: Target, after: int, matches: Matches
    ) -> None:
        """The target's value in this event is the label of its prediction, or of forecasts."""
        serials = [event.serial]
        if task in self.forecasts:
            assert event.time is not None
            serials = self.forecasts[task].take(event.key, event.time, self.clock.now)
        for serial in serials:
            matches.due.add(after, serial, event.key, target)
        matches.released += serials

    def _release(self, events: list[Waiting], matches: dict[str, Matches]) -> None:
        for event in events:
            for task in event.tasks:
                if task not in self.forecasts:
                    matches[task].released.append(event.serial)
