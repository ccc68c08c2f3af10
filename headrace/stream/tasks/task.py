"""One target: run every model, serve the champion, and score."""

from collections.abc import Container, Iterable, Sequence
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Floats, concatenate, length, take
from headrace.stream.explain.sample import Sample
from headrace.stream.features.features import Features
from headrace.stream.features.frame import Frame
from headrace.stream.features.labels import LabelFeatures
from headrace.stream.features.local_time import LocalTime
from headrace.stream.features.projection import Projection
from headrace.stream.features.usual import usual
from headrace.stream.health import LATELY
from headrace.stream.labels.matches import Labels, Matches
from headrace.stream.labels.waiting import WaitingRows
from headrace.stream.metrics.scoreboard import Scoreboard
from headrace.stream.models.model import Context, Rows, unlabelled
from headrace.stream.pipeline.models import BLEND
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Answer, Command, Target
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.baselines import seasonal
from headrace.stream.tasks.ensemble import Ensemble, Results, Timer
from headrace.stream.tasks.latest import Latest
from headrace.stream.tasks.objective import DECISION, KEY, LABEL, SEEN, SERVED, TIME
from headrace.stream.tasks.selector import Selector, outcomes_of

# Scoring is cheap only in bulk.
SCORING_PARTS = 32


class Task(Stateful):
    kept = ("objective", "labels", "latest", "unlabelled")
    _unscored: list[Columns]

    def __init__(self, name: str, pipeline: Pipeline, features: Features, timer: Timer | None):
        self.name = name
        self.spec = spec = pipeline.tasks[name]
        self.objective = spec.objective(name, spec, pipeline.limits)
        self.objective.local = LocalTime(pipeline).of
        self.labels = LabelFeatures(pipeline, features, self.objective, bool(spec.horizon))
        self.waiting = WaitingRows(self.labels.layout)
        self.sample = Sample(self.labels.layout)

        def units() -> dict[str, tuple[float, float]]:
            return features.units() | self.labels.scaler.units()

        def today() -> Projection:
            return Projection(self.labels.layout, usual(features, self.labels.scaler), units())

        context = Context(pipeline, name, self.labels.layout, self.objective, units)
        self.ensemble = Ensemble(context, timer, today)
        self.selector = Selector(self.objective, bool(spec.horizon or pipeline.labels))
        self.latest, self.unlabelled = Latest(), 0
        self.reset_scores()

    def run(self, events: Frame, targets: list[Target | None], matches: Matches) -> list[Answer]:
        """Answer the events, and learn their targets and the labels among them, in order."""
        y = self.objective.encode(targets)
        self.unlabelled += targets.count(None) - len(matches.late)
        events, last, earlier = self.labels.run(
            events, y, matches.late, self.objective, self.waiting.features
        )
        self.sample.add(events, last, earlier)
        rows = _asking(events, last, y + np.nan if self.spec.horizon else y)
        if matches.waiting:
            self.waiting.put(rows, matches.waiting)
        if due := matches.due:
            rows = self.waiting.among(rows, due, self.objective.encode(due.targets))
        answers = self._answer(rows, earlier, matches)
        self.objective.widen()
        self.waiting.drop(matches.released)
        if self.spec.horizons:
            self.latest.add(
                events.keys, (events.times + (self.spec.horizon or 0)).tolist(), answers
            )
        return answers

    def predict(self, events: Frame, targets: Sequence[Target | None]) -> list[Answer]:
        """What `run` would answer. Changes nothing."""
        events, last, earlier = self.preview(events, targets)
        rows = _asking(events, last, last + np.nan)
        return self._serve(rows, self.ensemble.predict(rows), earlier)[1]

    def preview(
        self, events: Frame, targets: Sequence[Target | None]
    ) -> tuple[Frame, Floats, Floats | None]:
        """What `LabelFeatures.run` would make of the events. Changes nothing."""
        y, labels = self.objective.encode(targets), self.labels.fork(events.keys.tolist())
        return labels.run(events, y, Labels(), self.objective)

    def _answer(self, rows: Rows, earlier: Floats | None, matches: Matches) -> list[Answer]:
        """Models take all the rows at once. Serving stops at each review, which may change it."""
        answers: list[Answer] = []
        results: Results = {}
        waiting = set(matches.waiting)
        # Nothing learns from a faulty label, but it counts in the scores.
        labels, rows = rows.y, unlabelled(rows, self.labels.faulty(rows))
        while len(labels):
            taught = unlabelled(rows) if self.selector.frozen else self.waiting.learnable(rows)
            results = self.ensemble.run(taught, results)
            part = rows.until(self.selector.reach)
            asked = part.predict.nonzero()[0] if matches.due else slice(len(part))
            table, said = self._serve(part, self.ensemble.predictions(results, asked), earlier)
            if waiting or matches.due:
                table[SEEN] = np.full(len(said), float(self.selector.overlap.labels))
                table = self.waiting.exchange(part, table, waiting)
            count = self._judge(part, table, labels, results)
            answers += said[:count]
            if len(labels := labels[count:]):
                rows = rows.take(slice(count, None))
                results = {model: result.after(count) for model, result in results.items()}
        return answers

    def _serve(
        self, rows: Rows, predictions: Columns, earlier: Floats | None
    ) -> tuple[Columns, list[Answer]]:
        """The models' predictions with what is made of them, and the answers."""
        at = rows.at[rows.predict]
        predictions |= seasonal(self.objective, rows, earlier) | {TIME: rows.frame.times[at]}
        if self.spec.blend:
            predictions[BLEND] = self.selector.blend(predictions)
        served, models = self.selector.select(predictions)
        predictions |= self.objective.calibrate(
            served, models, rows.frame.keys[at], predictions[TIME]
        )
        predictions |= self.objective.decide(predictions[SERVED])
        answers = self.objective.answers(predictions, models)
        if None in models:
            predictions[DECISION][np.isnan(predictions[SERVED][:, 0])] = np.nan
            answers = [each if each.model else Answer(None, None) for each in answers]
        return predictions, answers

    def _judge(self, rows: Rows, table: Columns, labels: Floats, results: Results) -> int:
        """Note what was said of the rows, as far as any review. Gives how many rows that is."""
        table[KEY] = rows.frame.keys[rows.at]
        if (count := self.selector.add(self.objective, table | {LABEL: rows.y})) < len(rows):
            rows, table = rows.take(slice(count)), take(table, slice(count))
        self.objective.widen(rows.y)
        self.ensemble.count_failures(results, rows)
        self._unscored.append(table | {LABEL: labels[:count]})
        if len(self._unscored) >= SCORING_PARTS:
            self.score()
        if not self.selector.due:
            self.selector.review(self.objective, self.ensemble, rows.frame.moment(rows.at[-1]))
        return count

    def score(self) -> None:
        """Bring `scores` up to date."""
        objective, tables, self._unscored = self.objective, self._unscored, []
        self.scores.name_classes(objective.classes[: objective.width], objective.positive)
        if tables and length(outcomes := outcomes_of(concatenate(tables))[0]):
            batch = objective.measure(outcomes, self.spec.contenders)
            self.scores.extend(outcomes[KEY], outcomes[TIME], batch)

    def reset_scores(self) -> None:
        self.scores = Scoreboard(self.objective.family, self.spec.window, self.spec.contenders)
        self._unscored = []

    def obey(self, command: Command) -> None:
        freeze = command.action == "freeze"
        if command.action == "promote":
            self.selector.pinned = command.model
        elif command.model and command.action == "suspend":
            self.ensemble[command.model].suspend(command.reason or "an operator asked for that")
        elif command.model and command.action == "resume":
            self.ensemble[command.model].suspend(None)
        elif command.model:
            self.ensemble[command.model].freeze(freeze)
        elif command.action in ("freeze", "thaw"):
            self.selector.frozen = self.labels.scaler.frozen = freeze
            for name in () if freeze else self.spec.models:
                self.ensemble[name].freeze(False)

    def retain(self, keys: Container[str]) -> None:
        for part in (self.labels, self.ensemble, self.objective, self.latest):
            part.retain(keys)

    def absorb(self, other: "Task") -> None:
        """Take in what another shard's task knows of its keys. What is shared stays ours."""
        self.expect(other.objective.classes)
        classes = [int(index) for index in self.objective.encode(other.objective.classes)]
        self.labels.absorb(other.labels, classes)
        self.objective.absorb(other.objective)
        self.latest.absorb(other.latest)
        # Models know classes by index, so a key's own model is of use only if those agree.
        if classes == list(range(len(classes))):
            self.ensemble.absorb(other.ensemble)

    def unabsorbed(self, other: "Task") -> list[str]:
        """What `absorb` would lose of the other's keys, and why. Changes nothing."""
        pairs = zip(self.objective.classes, other.objective.classes, strict=False)
        if all(same := [ours == theirs for ours, theirs in pairs]):
            return []
        lost = [f"models.{name}" for name, each in self.spec.models.items() if each.per_key]
        columns = self.spec.history.depth or self.labels.memories
        lost += ["history"] * bool(columns and not same[0] and len(self.spec.classes) <= 2)
        lost += ["horizon"] * bool(self.labels.earlier)
        why = "it starts again for the keys that move, as the shards met classes in another order"
        return [f"tasks.{self.name}.{part}: {why}" for part in lost]

    def settings(self) -> dict[str, Any]:
        """What gives all that the task has learned its meaning."""
        return self.spec.model_dump(include={"kind", "target", "horizon"})

    def state(self) -> dict[str, Any]:
        self.score()
        return super().state() | {
            "settings": self.settings(),
            "waiting": self.waiting.state(),
            "ensemble": self.ensemble.state(),
            "selector": self.selector.state(),
            "scores": self.scores.state(),
            "sample": self.sample.state(),
        }

    def resume(
        self, state: dict[str, Any], parked: Sequence[dict[str, Any]] = ()
    ) -> tuple[list[str], list[str]]:
        """Restore what still means the same, and fill the gaps from `parked` states, newest first.

        Says which models cannot go on as they were and which cannot be loaded, and why.
        """
        # Models know classes by index.
        classes = state["objective"].get("classes", [])
        parked = [
            p for p in parked if (c := p["objective"].get("classes", [])) == classes[: len(c)]
        ]
        for each in reversed(parked):
            self.labels.restore(each["labels"])
        self.restore(state)
        self.sample.restore(state["sample"])
        self.waiting.resume(state["waiting"], self.ensemble.today())
        ensembles = [each["ensemble"] for each in parked]
        changed, unreadable = self.ensemble.resume(state["ensemble"], ensembles)
        lost = changed | unreadable
        self.objective.forget(lost)
        self.selector.resume(state["selector"], lost)
        for name, model in self.ensemble.items():
            having = [each for each in (state, *parked) if model.fits(each["ensemble"].get(name))]
            if having and having[0] is not state:
                self.selector.recall(name, having[0]["selector"])
        self.scores.resume(state["scores"], lost)
        self.labels.scaler.frozen = self.selector.frozen
        owner = f"tasks.{self.name}.models"
        return (
            [f"{owner}.{name}: {why}" for name, why in changed.items()],
            [f"{owner}.{name}: it cannot be loaded ({why})" for name, why in unreadable.items()],
        )

    def adopt(self, other: "Task") -> None:
        """Take over what the other has learned. Scores stay, unless classes are renumbered."""
        self.score()
        if self.objective.classes != other.objective.classes[: len(self.objective.classes)]:
            self.waiting.forget_predictions()
            self.reset_scores()
        self.objective, self.labels, self.sample = other.objective, other.labels, other.sample
        self.labels.scaler.frozen = self.selector.frozen
        self.ensemble.adopt(other.ensemble)
        self.selector.adopt(other.selector)

    def problems(self) -> list[str]:
        found = self.selector.problems() + self.ensemble.problems(self.selector.reviewed - LATELY)
        found += self.labels.problems() + self.objective.problems()
        return [f"in the task {self.name!r}, {problem}" for problem in found]

    def expect(self, targets: Iterable[Target]) -> None:
        """Be ready for these labels, whatever classes they have."""
        for target in targets:
            self.objective.register(target)
        self.objective.widen()


def _asking(events: Frame, last: Floats, y: Floats) -> Rows:
    """A row that predicts each event, and then learns its `y`."""
    at = np.arange(len(events))
    return Rows(events, at, last, at >= 0, y)
