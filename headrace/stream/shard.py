"""Everything that is learned from one share of a stream, as a fold over its batches."""

from collections.abc import Container, Sequence
from typing import Any, TypeAlias

from headrace.stream import calls
from headrace.stream.anomaly.tasks import AnomalyTasks
from headrace.stream.assembly.assembly import Assembly
from headrace.stream.batch import Batch
from headrace.stream.features.features import Features
from headrace.stream.health import LATELY, Health
from headrace.stream.keys import Keys
from headrace.stream.labels.pending import Pending
from headrace.stream.outputs import in_order, predictions
from headrace.stream.ownership import Ownership
from headrace.stream.parking import Changes, Parking
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Alert, Command, Prediction, Rejection, Unusable
from headrace.stream.repeats import Repeats
from headrace.stream.stateful import Stateful
from headrace.stream.suspensions import Suspensions, unreadable
from headrace.stream.tasks.commands import check_names
from headrace.stream.tasks.ensemble import Timer
from headrace.stream.tasks.horizons import combined
from headrace.stream.tasks.stored_tasks import resume_tasks
from headrace.stream.tasks.task import Task
from headrace.stream.tasks.views import explanation, task_view
from headrace.stream.view import Explanation, Mark, RecentRejection, ShardView

# Each stage takes at most this many rows at a time, so that its data stays in the caches.
RUN = 512
Output: TypeAlias = Prediction | Alert | Rejection


class Shard(Stateful):
    """Does no I/O, reads no clock, and gives the same result however records are batched.

    A `timer` is used only to report the time that each model takes. `serial` is the next event's,
    and `notices` are problems that only the driver can see.
    """

    kept = ("events", "serial", "ownership", "repeats", "keys", "features", "health", "suspensions")

    def __init__(self, pipeline: Pipeline, partition: int = 0, timer: Timer | None = None) -> None:
        self.pipeline, self.partition = pipeline, partition
        self.events = self.serial = 0
        self.notices: list[str] = []
        self.version, self.parking = pipeline.version, Parking()
        self.ownership = Ownership()
        self.health = Health(pipeline)
        self.repeats = Repeats(pipeline)
        self.assembly = Assembly(pipeline)
        self.keys = Keys(pipeline.limits.keys)
        self.features = Features(pipeline, self.keys)
        self.pending = Pending(pipeline)
        self.tasks = {name: Task(name, pipeline, self.features, timer) for name in pipeline.tasks}
        self.anomalies = AnomalyTasks(pipeline)
        self.suspensions = Suspensions()
        self._expect_labels()

    def apply(self, batch: Batch) -> list[Output]:
        """An output for each event, then its alerts. A label or command gives one if rejected."""
        batch = self.ownership.own(batch)
        self.health.notice(batch)
        batch = self.assembly.run(batch.rejecting(self.repeats.find(batch)))
        outputs, start = [], 0
        while start < len(batch):
            run = self._cut(self._screen(batch.take(range(start, min(start + RUN, len(batch))))))
            outputs += self._run(run)
            start += len(run)
        return outputs

    def _run(self, run: Batch) -> list[Output]:
        for name, task in self.tasks.items():
            # An event is predicted even if there is no room for its class.
            for row in task.objective.refusals(run.targets[name]):
                self.health.crowded = max(self.health.crowded, self.health.records + row + LATELY)
        rejections = self.health.inspect(run)
        events, first = run.events(), self.serial
        self.events, self.serial = self.events + len(events), first + len(events)
        self.keys.touch(events.keys, [record.partition for record in events.records], first)
        calls.begin_run(events.records, first)

        frame = self.features.run(events, first)
        matches = self.pending.match(run, first, self.keys)
        answers = [
            task.run(frame, events.targets[name], matches[name])
            for name, task in self.tasks.items()
        ]
        tasks = combined(self.pipeline.tasks, answers, events.times)
        verdicts, alerts = self.anomalies.run(events, tasks)

        if command := run.commands[-1]:
            self.obey(command)
        if self.keys.evict():
            if closed := self.anomalies.abandon(self.keys, events):
                alerts.setdefault(len(events) - 1, []).extend(closed)
            self._retain(self.keys)
        return in_order(
            run, predictions(events, tasks | verdicts, self.version), alerts, rejections
        )

    def predict(self, batch: Batch) -> list[Output]:
        """What `apply` would give for each of these events, were it the next. Changes nothing."""
        batch = self._screen(self.assembly.complete(batch))
        return [self._predict(batch.take(range(row, row + 1))) for row in range(len(batch))]

    def _predict(self, event: Batch) -> Output:
        if event.roles != ["events"]:
            label = Unusable("fields", "it has a target and no feature, so it is a label")
            fault = event.faults[0] or label
            return Rejection(event.records[0], fault.kind, str(fault))
        frame = self.features.fork(event.keys).run(event, self.serial)
        answers = [task.predict(frame, event.targets[name]) for name, task in self.tasks.items()]
        tasks = combined(self.pipeline.tasks, answers, event.times)
        return predictions(event, tasks | self.anomalies.predict(event, tasks), self.version)[0]

    def _screen(self, batch: Batch) -> Batch:
        """Reject what only the shard can know to be unusable."""
        for name, task in self.tasks.items():
            refused = task.objective.refusals(batch.targets[name]).items()
            batch = batch.rejecting({n: why for n, why in refused if batch.roles[n] != "events"})
        return batch.rejecting(self.pending.refusals(batch))

    def _cut(self, batch: Batch) -> Batch:
        """A run ends with a command, a key too many or a new class, which is registered here.

        So whatever a row changes for all the rows after it, it changes between two runs.
        """
        rooms = [task.objective.room(batch.targets[name]) for name, task in self.tasks.items()]
        if "commands" in batch.roles:
            rooms.append(batch.roles.index("commands") + 1)
        run = batch.take(range(min([self.keys.room(batch), *rooms])))
        for name, task in self.tasks.items() if run.roles[-1] else ():
            if not task.objective.refusals(run.targets[name][-1:]):
                task.objective.register(run.targets[name][-1])
        return run

    def obey(self, command: Command) -> None:
        if self.suspensions.obey(command, self):
            return
        for name, task in self.tasks.items():
            if command.task in (None, name, task.spec.name):
                task.obey(command)
        for name, watching in self.anomalies.items():
            if command.task in (None, name) and command.action in ("freeze", "thaw"):
                watching.frozen = command.action == "freeze"
        self._freeze_features()

    def _freeze_features(self) -> None:
        """Scaling that moved under frozen models would change their predictions."""
        self.features.freeze(all(task.selector.frozen for task in self.tasks.values()))

    def _expect_labels(self) -> None:
        for name, task in self.tasks.items():
            refused = task.objective.refusals(promised := self.pending.promised(name))
            task.expect(each for n, each in enumerate(promised) if n not in refused)

    def _retain(self, keys: Container[str]) -> None:
        self.features.retain(keys)
        self.pending.retain(keys)
        for task in self.tasks.values():
            task.retain(keys)
        for watching in self.anomalies.values():
            watching.retain(keys)

    def state(self) -> dict[str, Any]:
        return super().state() | {
            "key": self.pipeline.input.key,
            "parking": self.parking.state(),
            "assembly": self.assembly.state(),
            "pending": self.pending.state(),
            "tasks": {name: task.state() for name, task in self.tasks.items()},
            "anomalies": {name: task.state() for name, task in self.anomalies.items()},
        }

    def resume(self, state: dict[str, Any], parked: Sequence[dict[str, Any]] = ()) -> Changes:
        """Restore all that means the same under today's pipeline.

        Whatever that needs and the state lacks comes from the `parked` states, newest first.
        """
        parked = [each for each in parked if each["key"] == self.pipeline.input.key]
        for each in reversed(parked):
            self.features.restore(each["features"])
        self.restore(state)
        self.parking.restore(state["parking"])
        changes = self.assembly.resume(state["assembly"], [each["assembly"] for each in parked])
        watched = [each["anomalies"] for each in parked]
        changes.parked.extend(self.anomalies.resume(state["anomalies"], watched))
        kept = resume_tasks(self.tasks, state["tasks"], [each["tasks"] for each in parked], changes)
        changes.unreadable.extend(unreadable(self))
        self.suspensions.enforce(self)
        changes.lost.extend(self.pending.resume(state["pending"], kept) + self.pending.thin())
        for name, task in self.tasks.items() if any(changes) or parked else ():
            task.waiting.retain(self.pending.serials(name))
        if state["key"] != self.pipeline.input.key:
            changes.lost.append(
                "each key's history, latest labels and own models: input.key changed"
            )
            self.keep([])
        elif parked:
            self._retain(self.keys)
        self._freeze_features()
        self._expect_labels()
        return changes

    def adopt(self, other: "Shard") -> None:
        """Take over what `other` has learned. Counts, scores, orders and what waits stay ours."""
        codes = self.features.codes()
        self.assembly.adopt(other.assembly)
        self.keys.adopt(other.keys)
        self.features.adopt(other.features)
        self.recode([codes])
        for name, task in self.tasks.items():
            task.adopt(other.tasks[name])
        self.anomalies.adopt(other.anomalies, self.keys)
        self.suspensions.enforce(self)
        self._freeze_features()
        self._expect_labels()

    def number_like(self, other: "Shard") -> None:
        """Let a cold shard know classes and categories by the numbers that the other has."""
        for name, codes in other.features.codes().items():
            self.features.categories[name].codes = dict(codes)
        for name, task in self.tasks.items():
            task.expect(other.tasks[name].objective.classes)

    def recode(self, earlier: Sequence[dict[str, dict[str, int]]]) -> None:
        """Give our codes of categories to the events that wait, which came under these."""
        codes = self.features.codes()
        if any(not each[n].items() <= codes[n].items() for each in earlier for n in codes):
            for task in self.tasks.values():
                task.waiting.features.recode(codes)

    def keep(self, keys: Sequence[str]) -> None:
        """Forget every other key."""
        self.keys.keep(keys)
        self._retain(self.keys)

    def absorb(self, other: "Shard") -> None:
        """Take in what `other` knows of each of its keys, which must be none of ours."""
        self.assembly.absorb(other.assembly)
        self.keys.absorb(other.keys)
        self.features.absorb(other.features)
        for name, task in self.tasks.items():
            task.absorb(other.tasks[name])
        for name, watching in self.anomalies.items():
            watching.absorb(other.anomalies[name])

    def reset_scores(self) -> None:
        for task in self.tasks.values():
            task.reset_scores()

    def measure(self) -> None:
        """Refresh the models' sizes in the view."""
        for task in self.tasks.values():
            task.ensemble.state()

    def explain(self, task: str, model: str | None = None, key: str | None = None) -> Explanation:
        """What a model, or else the champion, has learned."""
        check_names(self.pipeline, task, model)
        return explanation(self.tasks[task], model, key)

    def problems(self) -> list[str]:
        parts: list[Any] = [
            self.health,
            self.repeats,
            self.assembly,
            self.pending,
            self.keys,
            self.features,
            self.suspensions,
            *self.tasks.values(),
            *self.anomalies.values(),
        ]
        return [problem for part in parts for problem in part.problems()] + self.notices

    def view(self, detail: bool = False) -> ShardView:
        return ShardView(
            partition=self.partition,
            clock=self.pending.clock.now,
            events=self.events,
            rejected=dict(self.health.rejected),
            recent_rejections=[RecentRejection(*each) for each in self.health.recent],
            labels=self.pending.counts(),
            waiting=self.pending.size(),
            held_labels=len(self.pending.join.held.labels),
            keys=len(self.keys.known),
            evicted_keys=self.keys.evicted,
            features=self.features.view(),
            marks=[Mark(*mark) for mark in self.features.drift.marks],
            tasks={name: task_view(task, detail) for name, task in self.tasks.items()},
            anomalies={name: task.view() for name, task in self.anomalies.items()},
            problems=self.problems(),
            absent=self.health.absent() + self.assembly.absent(),
            skipped=self.health.skipped,
            version=self.version,
        )
