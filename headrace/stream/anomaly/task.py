"""An anomaly task: from events to answers, and to the alerts of their episodes."""

from collections.abc import Container, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from itertools import product
from typing import Any, Self, TypeAlias

import numpy as np

from headrace.stream import calls
from headrace.stream.anomaly.detection import Detection
from headrace.stream.anomaly.detector import ENDINGS, OPEN, OPENED, RECOVERED, Detector, Findings
from headrace.stream.anomaly.episodes import Cause, Episodes
from headrace.stream.anomaly.forecasts import Forecasts
from headrace.stream.anomaly.scorers import Scorers
from headrace.stream.anomaly.signals import KINDS
from headrace.stream.anomaly.silent_fields import SilentFields
from headrace.stream.anomaly.views import AnomalyView
from headrace.stream.batch import Batch
from headrace.stream.columns import Array, Floats, floats
from headrace.stream.counts import added
from headrace.stream.features.local_time import LocalTime
from headrace.stream.health import LATELY
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Answer, Reason
from headrace.stream.stateful import Parts, Stateful

REASONS = 3
NOT_LATE = "an anomaly task reads only events, and never late labels"
# An alert, and the row of the event that it follows.
Raised: TypeAlias = tuple[int, Alert]


class AnomalyTask(Stateful):
    """`anomalous` counts the events in episodes, and `blind` the latest with nothing to judge."""

    kept = ("parts", "frozen", "anomalous", "blind")

    def __init__(self, name: str, pipeline: Pipeline) -> None:
        self.name, self.spec = name, (spec := pipeline.anomalies[name])
        source = pipeline.tasks.get(spec.residual_of or "")
        self.fields = [source.target] if source else spec.fields
        self._horizon = source and source.horizon
        self._tasks = {task.target: own for own, task in pipeline.tasks.items()}
        self._late = {*self._tasks, spec.label} if pipeline.labels else set()
        self._local, self._key = LocalTime(pipeline), pipeline.input.key
        width = 1 if spec.detector else len(self.fields)
        self.parts: Parts[Any] = Parts(
            detector=Detector(width, spec.false_alerts, spec.accept_after, bool(spec.detector)),
            silent_fields=SilentFields(len(self.fields), spec.accept_after),
            episodes=Episodes(name),
            detection=Detection(),
        )
        if self._horizon:
            self.parts["forecasts"] = Forecasts(self._horizon)
        if spec.detector:
            self.parts["scorers"] = Scorers(spec.detector, self.fields, pipeline)
        self.frozen, self.anomalous, self.blind = False, 0, 0

    @property
    def episodes(self) -> Episodes:
        episodes: Episodes = self.parts["episodes"]
        return episodes

    def run(
        self, events: Batch, others: Mapping[str, list[Answer]]
    ) -> tuple[list[Answer], list[Raised]]:
        """Answer these events and learn from them. `others` are the other tasks' answers."""
        values = np.column_stack([self._column(events, name) for name in self.fields])
        base = self._predicted(events, others)
        usable = np.flatnonzero(~np.isnan(values - base).all(axis=1))
        self.blind = len(events) - 1 - int(usable[-1]) if len(usable) else self.blind + len(events)
        answers: list[Answer] = []
        alerts: list[Raised] = []
        if self.episodes.orphans and len(events):
            alerts += [(0, alert) for alert in self.episodes.end_orphans(Cause.of(events, 0))]
        times = floats(events.times)
        silences = self.parts["silent_fields"].run(
            events.keys, values, self._carried(events), times, self.frozen
        )
        values[silences["stale"]] = np.nan
        lacking = silences["phase"].any(axis=1).tolist()
        for first, findings in self._judge(events, values - base, silences, times):
            for row, (score, phase, silent, heard, further) in enumerate(
                findings.verdicts.tolist(), first
            ):
                answers.append(
                    answer := Answer(bool(phase), None, alert=phase == OPENED, score=score)
                )
                answer.reasons, key = [], events.keys[row]
                if not (phase or silent >= 0 or lacking[row] or (key, None) in self.episodes.open):
                    continue
                cause = Cause.of(events, row)
                if phase <= OPENED and (key, None) in self.episodes.open:
                    why = "recovered" if further < 0 else "superseded"
                    alerts.append((row, self.episodes.end((key, None), why, cause)))
                if phase:
                    event = Findings(*(each[row - first] for each in findings))
                    own = self._follow(key, answer, event, values[row], base[row, 0], cause)
                    alerts += [(row, alert) for alert in own]
                if lacking[row]:
                    own = self._follow_fields(key, answer, silences[row], cause)
                    alerts += [(row, alert) for alert in own]
                if silent >= 0:
                    alerts += [(row, alert) for alert in self._silence(silent, heard, cause)]
        self._score(events, answers)
        return answers, alerts

    def _column(self, events: Batch, name: str) -> Floats:
        if name not in self._tasks:
            return events.number(name)
        return _numbers(events.targets[self._tasks[name]])

    def _carried(self, events: Batch) -> Floats:
        """The time of each value that an event took from an earlier record."""
        carried = np.full((len(events), len(self.fields)), np.nan)
        for place, name in enumerate(self.fields):
            if name in events.carried and name not in self._tasks:
                carried[:, place] = floats(events.carried[name])
        return carried

    def _predicted(self, events: Batch, others: Mapping[str, list[Answer]]) -> Floats:
        """What the task that is watched said of each event, or 0 if fields are watched."""
        if not self.spec.residual_of:
            return np.zeros((len(events), 1))
        made = _numbers([answer.prediction for answer in others[self.spec.residual_of]])
        return (self.parts["forecasts"].run(events, made) if self._horizon else made)[:, None]

    def _judge(
        self, events: Batch, values: Floats, silences: Array, times: Floats
    ) -> Iterator[tuple[int, Findings]]:
        """The findings from each first row on. One of river's detectors goes event by event."""
        detector, scorers = self.parts["detector"], self.parts.get("scorers")
        local = self._local.of(times)
        if not scorers and len(events):
            yield 0, detector.run(events.keys, values, silences, times, local, self.frozen)
        for row, key in enumerate(events.keys if scorers else ()):
            named, at = self._named(values[row]), slice(row, row + 1)
            call = self.parts["scorers"].type, key, events.times[row], events.records[row]
            with calls.on_event(*call):
                score = np.array([[self.parts["scorers"].score(key, named)]])
            findings = detector.run(
                [key], score, silences[at, :1], times[at], local[at], self.frozen
            )
            yield row, findings
            if not (self.frozen or findings.verdicts["phase"][0]):
                with calls.on_event(*call):
                    self.parts["scorers"].learn(key, named)

    def _named(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.fields, values.tolist(), strict=True))

    def _follow(
        self, key: str, answer: Answer, event: Findings, values: Floats, base: float, cause: Cause
    ) -> Iterator[Alert]:
        """Give the answer its reasons, and take the event into its episode."""
        self.anomalous += 1
        phase, named = int(event.verdicts["phase"]), self._named(values - base)
        reasons = self._reasons(key, event, named)[:REASONS]
        for reason in reasons if base else ():
            reason.value, reason.expected = float(values[0]), float((reason.expected or 0) + base)
        if phase == OPENED:
            # With one of river's detectors, only the scores are remembered.
            lead = self.fields.index(reasons[0].field or "")
            before = [] if self.spec.detector else event.before[lead, :0:-1].tolist()
            yield self.episodes.begin(key, reasons, before, cause)
        answer.reasons = reasons or self.episodes.open[key, None].reasons
        self.episodes.extend(key, named)
        if phase > OPEN:
            yield self.episodes.end((key, None), ENDINGS[phase], cause)

    def _follow_fields(
        self, key: str, answer: Answer, silences: Array, cause: Cause
    ) -> Iterator[Alert]:
        """Take the event into the episodes of its key's silent fields."""
        for name, (phase, _, _, heard) in zip(self.fields, silences.tolist(), strict=True):
            if phase == OPENED:
                answer.alert, since = True, None if cause.time is None else heard
                yield self.episodes.begin(
                    key, [Reason(name, None, None, "silent")], [], cause, since
                )
            if phase and phase != RECOVERED:
                episode = self.episodes.open[key, name]
                episode.events += 1
                self.anomalous += not answer.prediction
                reasons = [*episode.reasons, *(answer.reasons or ())]
                answer.prediction, answer.score, answer.reasons = True, 1.0, reasons[:REASONS]
            if phase > OPEN:
                yield self.episodes.end((key, name), ENDINGS[phase], cause)

    def _reasons(self, key: str, event: Findings, values: dict[str, float]) -> list[Reason]:
        said = event.evidence.tolist()
        if self.spec.detector:
            return self.parts["scorers"].reasons(key, values) if said[0][0] else []
        ranked = sorted(zip(said, self.fields, strict=True), reverse=True)
        if (further := event.verdicts["further"]) >= 0:
            ranked.sort(key=lambda each: each[1] != self.fields[further])
        return [
            Reason(name, values[name], expected, KINDS[signal])
            for (strength, expected, signal), name in ranked
            if strength
        ]

    def _silence(self, row: int, heard: float, cause: Cause) -> Iterator[Alert]:
        """The silence of the key in this row of the detector takes the place of any episode."""
        key = self.parts["detector"].keys[row]
        if (key, None) in self.episodes.open:
            yield self.episodes.end((key, None), "silent", cause)
        yield self.episodes.begin(key, [Reason(None, None, None, "silent")], [], cause, heard)

    def _score(self, events: Batch, answers: list[Answer]) -> None:
        labels = self._column(events, self.spec.label).tolist() if self.spec.label else []
        for key, time, label, answer in zip(
            events.keys, events.times, labels, answers, strict=False
        ):
            if label == label:
                self.parts["detection"].add(key, time, label > 0, answer.prediction, answer.alert)

    def fork(self, keys: Sequence[str]) -> Self:
        """A copy that knows only these keys, and may be run without changing this one."""
        fork, episodes = copy(self), Episodes(self.name)
        subjects, open_ = product(keys, [None, *self.fields]), self.episodes.open
        episodes.open = {each: deepcopy(open_[each]) for each in subjects if each in open_}
        fork.parts = Parts(episodes=episodes, detection=Detection())
        for name in self.parts.keys() - fork.parts.keys():
            fork.parts[name] = self.parts[name].fork(keys)
        return fork

    def abandon(self, keys: Container[str], cause: Cause) -> list[Alert]:
        """Close the episodes of all other keys, which are about to be forgotten."""
        gone = [subject for subject in self.episodes.open if subject[0] not in keys]
        return [self.episodes.end(subject, "forgotten", cause) for subject in gone]

    def retain(self, keys: Container[str]) -> None:
        for part in self.parts.values():
            part.retain(keys)

    def absorb(self, other: Self) -> None:
        for name, part in self.parts.items():
            part.absorb(other.parts[name])

    def take_counts(self, others: Sequence[Self]) -> None:
        """Have the sum of their counts, and their episodes to close, in the place of our own."""
        self.episodes.orphans = [orphan for each in others for orphan in each.episodes.orphans]
        self.anomalous = sum(each.anomalous for each in others)
        self.episodes.opened = added(each.episodes.opened for each in others)
        self.parts["detection"].counts = added(each.parts["detection"].counts for each in others)

    def settings(self) -> dict[str, Any]:
        """Those that give the state its meaning."""
        own = self.spec.model_dump(include={"fields", "residual_of", "detector"})
        return own | {"horizon": self._horizon, "input.key": self._key}

    def state(self) -> dict[str, Any]:
        return super().state() | {"settings": self.settings()}

    def problems(self) -> list[str]:
        scorers = self.parts.get("scorers")
        found = [scorers.trouble] if scorers and scorers.lately else []
        if self.blind >= LATELY:
            lacking = f"{self.fields[0]!r} and a prediction" if self.spec.residual_of else "a field"
            hint = f"; {NOT_LATE}" if self._late & {*self.fields} else ""
            found.append(f"none of the latest events has {lacking} for it to watch{hint}")
        elif self._late:
            found += [f"no event has had {name!r}; {NOT_LATE}" for name in self._never_seen()]
        return [f"tasks.{self.name}: {each}" for each in found]

    def _never_seen(self) -> Iterator[str]:
        """What the task reads, and seems to come only in late labels."""
        detector, label = self.parts["detector"], self.spec.label
        if detector.turn < LATELY:
            return
        for place, name in enumerate(() if self.spec.detector else self.fields):
            if name in self._late and not detector.has_had(place):
                yield name
        if label and not self.parts["detection"].counts:
            yield label

    def view(self) -> AnomalyView:
        detector, episodes = self.parts["detector"], self.episodes
        return AnomalyView(
            keys=len(detector.keys),
            learning=detector.learning(),
            open=len(episodes.busy()),
            opened=dict(episodes.opened),
            anomalous=self.anomalous,
            frozen=self.frozen,
            episodes=episodes.latest(),
            counts=dict(self.parts["detection"].counts) if self.spec.label else None,
        )


def _numbers(values: Sequence[Any]) -> Floats:
    return floats([None if isinstance(value, str) else value for value in values])
