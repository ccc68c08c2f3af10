"""Everything that is learned from one partition, as a fold over its records."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TypeAlias

from msgspec.structs import replace

from headrace.stream.events.decoder import Decoder
from headrace.stream.features.features import Features
from headrace.stream.features.layout import Inputs
from headrace.stream.features.scaler import LEARN, TALLY
from headrace.stream.health import Health
from headrace.stream.keys import Keys
from headrace.stream.labels.clock import Clock
from headrace.stream.labels.forecasts import Forecasts
from headrace.stream.labels.join import Arrival, Join
from headrace.stream.labels.tickets import Tickets
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Command, Event, Label, Prediction, Record, Rejection, Unusable
from headrace.stream.stateful import Parts, Stateful
from headrace.stream.tasks.commands import check_names, read_command
from headrace.stream.tasks.lineup import Timer
from headrace.stream.tasks.step import Step
from headrace.stream.tasks.task import Task
from headrace.stream.view import Explanation, RecentRejection, ShardView

# Each stage runs over this many records at a time, so that its code and data stay in the caches.
RUN = 512
Item: TypeAlias = Event | Label | Command | Unusable
_moment = lru_cache(maxsize=256)(partial(datetime.fromtimestamp, tz=UTC))


class Shard(Stateful):
    """Does no I/O, reads no clock, and gives the same result however records are batched.

    A `timer` is used only to report the time that each model takes.
    """

    kept = ("events", "clock", "keys", "features", "tasks", "join", "forecasts", "health")

    def __init__(self, pipeline: Pipeline, partition: int = 0, timer: Timer | None = None) -> None:
        self.pipeline, self.partition = pipeline, partition
        self.decoder = Decoder(pipeline)
        self.features = Features(pipeline)
        self.tasks = Parts({n: Task(n, pipeline, self.features, timer) for n in pipeline.tasks})
        self._tasks = list(self.tasks.values())
        self._numbered = list(enumerate(self._tasks))
        self.events = 0
        self.clock = Clock()
        histories = [self.features.history, *(task.history for task in self._tasks)]
        self.keys = Keys(pipeline.limits.keys, histories)
        labels, limit = pipeline.labels, pipeline.limits.waiting
        self.join = Join(labels.wait if labels else 0.0, limit)
        self.forecasts = Parts(
            {n: Forecasts(t.horizon, limit) for n, t in pipeline.tasks.items() if t.horizon}
        )
        self.health = Health(pipeline)
        self._tickets = Tickets()
        self._unanswered: dict[str, Any] = dict.fromkeys(self.tasks)
        self._late = labels is not None

    def apply(self, records: Iterable[Record]) -> list[Prediction | Rejection]:
        """One output for each event. A label or a command gives one only if it is rejected."""
        outputs: list[Prediction | Rejection] = []
        health, records = self.health, iter(records)
        while run := list(islice(records, RUN)):
            for record, item in zip(run, self._decode(run), strict=True):
                health.records += 1
                item = self._admit(item)
                if type(item) is Event:
                    outputs.append(self._take_event(record, item, True))
                elif type(item) is Label:
                    self._take_label(item)
                elif type(item) is Command:
                    self._obey(item)
                elif isinstance(item, Unusable):
                    outputs.append(health.reject(record, item))
                if health.unseen and isinstance(item, Event | Label):
                    health.inspect(self.decoder.fields(record), isinstance(item, Label))
            self._play()
        return outputs

    def preview(self, record: Record) -> Prediction | Rejection:
        """What `apply` would give for an event now. Changes nothing."""
        item = self._admit(*self._decode([record]))
        if isinstance(item, Unusable):
            return Rejection(record, item.kind, str(item))
        if not isinstance(item, Event):
            return Rejection(record, "fields", "it has a target and no feature, so it is a label")
        prediction = self._take_event(record, item, False)
        self.features.layout.complete(keep=False)
        for task in self._tasks:
            task.preview()
        return prediction

    def _play(self) -> None:
        """Answer, score and learn all that is queued."""
        self.features.watch()
        for task in self._tasks:
            task.play()
        self._tickets.seal()

    def _decode(self, records: list[Record]) -> list[Item]:
        items: list[Item] = [*self.decoder.decode_all(records)]
        for at, record in enumerate(records):
            if record.source == "commands":
                try:
                    items[at] = read_command(self.pipeline, record)
                except Unusable as error:
                    items[at] = error.bare()
        return items

    def _admit(self, item: Item) -> Item:
        """Refuse what only the shard can know to be unusable."""
        for index, task in self._numbered:
            if task.kind.full and isinstance(item, Event | Label):
                target = item.targets[index]
                if target is not None and task.kind.encode(target) is None:
                    reason = f"{task.spec.target} is {target!r}, one class more than limits.classes"
                    return Unusable("classes", f"{reason}; raise that, or use a regression")
        if self.forecasts and isinstance(item, Event) and item.time is None:
            return Unusable("fields", "a forecast needs the event's time; see input.time")
        return item

    def _take_event(self, record: Record, event: Event, keep: bool) -> Prediction:
        """Queue the event for each task, with features from statistics that have not seen it.

        The prediction gets its answers when the tasks play.
        """
        key, time = event.key, event.time
        last = (self.keys.touch(key) if keep else self.keys.last.get(key, {})).copy()
        shared, answers = Inputs(key, self.events, last), self._unanswered.copy()
        values, codes = self.features.add(shared, event, keep)
        present = self._present(event, last, keep) if self.forecasts else {}
        if keep:
            self.events += 1
            if time is not None:
                self.clock.times.append(time)
        unlabelled = {}
        for index, task in self._numbered:
            x = shared
            if task.history.names:
                own = [*values, *task.history.recall(key, present.get(task.name), keep).tolist()]
                x = task.layout.add(replace(shared, searched={}), own, codes)
            task.steps.append(step := Step(x, time, answers))
            if not keep:
                continue
            if (target := event.targets[index]) is None:
                task.unlabelled += 1
                unlabelled[task] = step
            else:
                self._learn(task, step, task.encode(target), task.forecasts)
            if task.forecasts and time is not None:
                self.forecasts[task.name].add(
                    key, time, x.serial, self._tickets.issue({task: step})
                )
        if keep and self._late:
            self._expect(event, unlabelled)
        moment = None if time is None else _moment(time)
        return Prediction(event.id, key, moment, record.partition, record.offset, answers)

    def _present(self, event: Event, last: dict[str, Any], keep: bool) -> dict[str, list[float]]:
        """A forecast may know its target's present value, which goes into `last`."""
        present = {}
        for task, target in zip(self._tasks, event.targets, strict=True):
            if task.forecasts and target is not None:
                y = task.encode(target) if keep else task.kind.encode(target)
                if y is not None:
                    last[task.name], present[task.name] = y, task.kind.remembered(y)
        return present

    def _expect(self, event: Event, unlabelled: dict[Task, Step]) -> None:
        """Keep these predictions for their labels, which may have come already."""
        ticket = self._tickets.issue(unlabelled) if unlabelled else []
        if early := self.join.expect(event.id, event.time, [t.name for t in unlabelled], ticket):
            self._match(early)
        self.join.tick(self.clock.now, self.keys.last)

    def _take_label(self, label: Label) -> None:
        targets = zip(self.tasks, label.targets, strict=True)
        if given := {name: value for name, value in targets if value is not None}:
            self._match(Arrival(label.id, label.key, label.time, given))

    def _match(self, label: Arrival) -> None:
        if match := self.join.match(label, self.keys.last):
            tasks = [self.tasks[name] for name in match[0]]
            for task, step in zip(tasks, self._tickets.redeem(match[1], tasks), strict=True):
                if (y := task.encode(label.targets[task.name])) is not None:
                    task.unlabelled -= 1
                    self._learn(task, step, y, remembered=False)

    def _learn(self, task: Task, step: Step, y: Any, remembered: bool) -> None:
        """`y` is the target's value in the step's event, and perhaps in the history already."""
        key = step.x.key
        if not task.forecasts:
            task.learn(step, y)
        elif step.time is not None:
            for ticket in self.forecasts[task.name].take(key, step.time, self.clock.now):
                task.learn(self._tickets.redeem(ticket, [task])[0], y)
        if (last := self.keys.last.get(key)) is not None:
            last[task.name] = y
            if task.history.names and not remembered:
                task.history.add(key, task.kind.remembered(y))

    def _obey(self, command: Command) -> None:
        self._play()
        for task in self._tasks:
            if command.task in (None, task.name):
                task.jury.obey(command)
        self._freeze_scaling()

    def _freeze_scaling(self) -> None:
        """Scaling that moved under frozen models would change their predictions."""
        for task in self._tasks:
            task.layout.effect = TALLY if task.jury.frozen else LEARN
        frozen = all(task.jury.frozen for task in self._tasks)
        self.features.layout.effect = TALLY if frozen else LEARN

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._freeze_scaling()

    def adopt(self, other: "Shard") -> None:
        """Take over what `other` has learned. Counts, scores, orders and what waits stay ours."""
        self.keys.last = other.keys.last
        self.features.adopt(other.features)
        for task in self._tasks:
            task.adopt(other.tasks[task.name])

    def reset_scores(self) -> None:
        for task in self._tasks:
            task.reset_scores()

    def measure(self) -> None:
        """Refresh the models' sizes in the view."""
        for task in self._tasks:
            task.lineup.pickled()

    def waits_for(self, id_: str) -> bool:
        return id_ in self.join.waiting

    def explain(self, task: str, model: str | None = None, key: str | None = None) -> Explanation:
        """What a model, or else the champion, has learned."""
        check_names(self.pipeline, task, model)
        return self.tasks[task].explain(model, key)

    def problems(self) -> list[str]:
        steps = [step.problem for step in self.features.steps.values() if step.problem]
        return self.health.problems() + steps + self.join.problems()

    def view(self, detail: bool = False) -> ShardView:
        fields, marks = self.features.view()
        forecasts = self.forecasts.values()
        labels = dict(self.join.counts) if self._late or forecasts else {}
        if forecasts:
            labels["overflow"] += sum(each.dropped for each in forecasts)
        return ShardView(
            partition=self.partition,
            clock=self.clock.now,
            events=self.events,
            rejected=dict(self.health.rejected),
            recent_rejections=[RecentRejection(*each) for each in self.health.recent],
            labels=labels,
            waiting=len(self.join.waiting) + sum(len(each.tickets) for each in forecasts),
            held_labels=len(self.join.held),
            keys=len(self.keys.last),
            evicted_keys=self.keys.evicted,
            features=fields,
            marks=marks,
            tasks={name: task.view(detail) for name, task in self.tasks.items()},
            problems=self.problems(),
            absent=self.health.absent(),
        )
