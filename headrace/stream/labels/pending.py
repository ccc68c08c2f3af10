"""Which predictions wait for a label, and which of them the labels of a run are for."""

from collections.abc import Container
from typing import Any

import numpy as np

from headrace.stream.batch import Batch
from headrace.stream.columns import Integers
from headrace.stream.events.paths import ABSENT, find
from headrace.stream.keys import Keys
from headrace.stream.labels.clock import Clock
from headrace.stream.labels.forecasts import Forecasts
from headrace.stream.labels.join import Join, Match
from headrace.stream.labels.label import Label
from headrace.stream.labels.matches import Matches
from headrace.stream.labels.outcomes import ELSEWHERE, FEWEST, OUTCOMES, Outcomes
from headrace.stream.labels.watermark import Watermark
from headrace.stream.pipeline.inputs import Labels
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Target, Unusable
from headrace.stream.stateful import Parts, Stateful


class Pending(Stateful):
    """Knows events by their serials. Each task keeps what it said of them.

    `streaks` has each task's last late label, and how many in a row have had that value.
    """

    kept = ("clock", "watermark", "outcomes", "forecasts", "streaks")

    def __init__(self, pipeline: Pipeline) -> None:
        self._input, self._tasks, limits = pipeline.input, pipeline.tasks, pipeline.limits
        self.joins = pipeline.labels is not None
        self.clock, self.outcomes = Clock(), Outcomes()
        self.watermark = Watermark((pipeline.labels or Labels()).wait)
        shared = self.watermark, self.outcomes
        self.join = Join(pipeline, *shared)
        self.forecasts = Parts(
            {
                n: Forecasts(t.horizon, limits.unpacked, *shared)
                for n, t in self._tasks.items()
                if t.horizon
            }
        )
        self.streaks: dict[str, tuple[Target, int]] = {}

    def refusals(self, batch: Batch) -> dict[int, Unusable]:
        """By row, the events that lack the time that a forecast needs."""
        rows = enumerate(zip(batch.roles, batch.times, strict=True) if self.forecasts else ())
        reason = "a forecast needs the event's time; see input.time"
        return {row: Unusable("fields", reason) for row, each in rows if each == ("events", None)}

    def match(self, batch: Batch, first: int, keys: Keys) -> dict[str, Matches]:
        """Take a run's events, whose serials count up from `first`, and its labels, in order."""
        matches, events = {task: Matches() for task in batch.targets}, 0
        self.clock.advance(batch.events().times)

        def known(key: str | None) -> bool:
            return key is not None and keys.knew(key, first + events)

        for row, role in enumerate(batch.roles if self.joins or self.forecasts else ()):
            id_, key, time = batch.ids[row], batch.keys[row], batch.times[row]
            given = {t: y for t, column in batch.targets.items() if (y := column[row]) is not None}
            shared = batch.records[row].shards > 1
            if role == "events":
                new_key = not known(key)
                events += 1
                self._event(first + events - 1, id_, key, time, given, events, matches)
                if self.joins:
                    for match in self.join.claim(id_, key, new_key, known, shared):
                        self._labelled(match, events, matches)
                    for match in self.join.expire():
                        self._labelled(match, events, matches)
                        self._release([match.serial], matches)
            elif role == "labels" and self.joins and given:
                sure = key is not None and (known(key) or self._names_its_key(batch.fields[row]))
                label = Label(id_, key, sure, time if self._input.time else None, given)
                for match in self.join.label(label, known, shared):
                    self._labelled(match, events, matches)
        return matches

    def counts(self) -> dict[str, int]:
        """What has become of labels and predictions, by outcome."""
        counts = self.outcomes.counts
        names = [*OUTCOMES, *counts.keys() & {ELSEWHERE}]
        return {name: counts[name] for name in names} if self.joins or self.forecasts else {}

    def size(self) -> int:
        return self.join.size + sum(each.size for each in self.forecasts.values())

    def serials(self, task: str) -> Integers:
        """The events whose predictions the task must keep."""
        if task in self.forecasts:
            return np.array(self.forecasts[task].serials(), np.int64)
        return self.join.waiting_for(task)

    def promised(self, task: str) -> list[Target]:
        return self.join.promised(task)

    def retain(self, keys: Container[str]) -> None:
        self.watermark.retain(keys)
        for forecasts in self.forecasts.values():
            forecasts.retain(keys)

    def problems(self) -> list[str]:
        found = self.outcomes.problems() + self.watermark.problems() + self.join.problems()
        for task, (value, count) in self.streaks.items():
            alone = self._tasks[task].family == "classification" and task not in self.join.defaults
            if alone and count >= FEWEST and self.join.mostly_unlabelled():
                found.append(
                    f"the last {count:,} labels of {task!r} are all {value!r}, and most "
                    "predictions get none, so its models and scores mean nothing; if no label "
                    "means another class, give that in labels.default"
                )
        return found

    def state(self) -> dict[str, Any]:
        return super().state() | {"join": self.join.state()}

    def resume(self, state: dict[str, Any], tasks: list[str]) -> list[str]:
        """Restore what waits in these tasks. Says what else is lost."""
        own = {
            name: {t: state[name][t] for t in tasks if t in state[name]}
            for name in ("forecasts", "streaks")
        }
        self.restore(state | own)
        if not self.joins:
            for forecasts in self.forecasts.values():
                forecasts.bound.clear()
            count = state["join"]["size"]
            return [f"{count} predictions that wait for labels: [labels] was removed"] * bool(count)
        self.join.resume(state["join"], tasks)
        return []

    def thin(self) -> list[str]:
        """After `resume`: keep within the limits. Says what that loses."""
        left = self.join.thin()
        for forecasts in self.forecasts.values():
            left += [n for serial in left.copy() for n in forecasts.bound.pop(serial, ())]
        count = len(left) + sum(len(each.thin()) for each in self.forecasts.values())
        return [f"{count:,} predictions that wait: limits.waiting was lowered"] * bool(count)

    def _names_its_key(self, fields: Any) -> bool:
        name = self._input.key
        return name is not None and find(fields, name) not in (ABSENT, None, "")

    def _event(
        self,
        serial: int,
        id_: str,
        key: str,
        time: float | None,
        given: dict[str, Target],
        after: int,
        matches: dict[str, Matches],
    ) -> None:
        if time is not None:
            self.watermark.observe(key, time)
        for task, forecasts in self.forecasts.items():
            assert time is not None
            own = matches[task]
            if task in given or self.joins:
                serials, missed = forecasts.read(key, time)
                own.released += missed
                if task in given:
                    _settle(own, serials, key, given[task], after, time)
                elif serials:
                    forecasts.bound[serial] = serials
            own.waiting.append(serial)
            own.released += forecasts.add(key, time, serial)
        if self.joins:
            lacking = [task for task in matches if task not in given]
            for task in lacking:
                if task not in self.forecasts:
                    matches[task].waiting.append(serial)
            self._release(self.join.expect(serial, id_, key, time, lacking), matches)

    def _labelled(self, match: Match, after: int, matches: dict[str, Matches]) -> None:
        for task, target in match.targets.items():
            matches[task].late.add(after, match.serial, match.key, target, match.time)
            forecasts = self.forecasts.get(task)
            serials = forecasts.bound.pop(match.serial, []) if forecasts else [match.serial]
            _settle(matches[task], serials, match.key, target, after, match.time)
            last, count = self.streaks.get(task, (target, 0))
            self.streaks[task] = target, count + 1 if target == last else 1

    def _release(self, serials: list[int], matches: dict[str, Matches]) -> None:
        """These events will get no further label."""
        for task, own in matches.items() if serials else ():
            if forecasts := self.forecasts.get(task):
                own.released += [n for serial in serials for n in forecasts.bound.pop(serial, ())]
            else:
                own.released += serials


def _settle(
    matches: Matches, serials: list[int], key: str, target: Target, after: int, time: float
) -> None:
    for serial in serials:
        matches.due.add(after, serial, key, target, time)
    matches.released += serials
