"""One target: ask every model, serve the champion, and score."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

from headrace.stream.features import scaler
from headrace.stream.features.features import Features
from headrace.stream.features.history import History
from headrace.stream.features.layout import Layout
from headrace.stream.metrics.scoreboard import Scoreboard
from headrace.stream.models.model import Context, Opinion
from headrace.stream.pipeline.models import BLEND
from headrace.stream.pipeline.pipeline import Pipeline
from headrace.stream.records import Answer, Target, class_name
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.classification import Classification
from headrace.stream.tasks.jury import Jury
from headrace.stream.tasks.kind import Kind, Scored
from headrace.stream.tasks.lineup import Contender, Lineup, Timer
from headrace.stream.tasks.regression import Regression
from headrace.stream.tasks.step import Step
from headrace.stream.view import Explanation, Mark, ModelView, TaskView

SCORING_BATCH = 1024


class Task(Stateful):
    """The shard queues `steps`, and `play` works through them."""

    kept = ("kind", "scaler", "history", "lineup", "jury", "scores", "unlabelled", "era")

    def __init__(self, name: str, pipeline: Pipeline, features: Features, timer: Timer | None):
        self.name = name
        self.spec = spec = pipeline.tasks[name]
        self.forecasts = spec.horizon is not None
        self.kind: Kind = (
            Regression(name, spec)
            if spec.kind == "regression"
            else Classification(name, spec, pipeline.limits.classes)
        )
        classes = self.kind.classes
        sources = [f"{name}={class_name(c)}" for c in classes] if len(classes) > 2 else [name]
        self.history = History(
            dict.fromkeys(sources if spec.history.depth else (), spec.history),
            newest=1,
            relative=spec.learn == "change",
        )
        self.layout = features.layout
        self.scaler = scaler.Scaler([], [])
        if self.history.names:
            own = [f"label {column}" for column in self.history.names]
            method = scaler.UNSCALED if spec.kind == "classification" else features.method
            self.layout = Layout(pipeline, features.methods | dict.fromkeys(own, method))
            self.scaler = self.layout.scaler
        self.lineup = Lineup(Context(pipeline, name, self.layout, classes), timer)
        self.jury = Jury(spec, self.kind, self.lineup)
        self.steps: list[Step] = []
        self.unscored: list[Scored] = []
        self.unlabelled = 0
        # Guesses from an earlier era numbered the classes differently, and cannot be scored.
        self.era = 0
        self.reset_scores()

    def encode(self, target: Target) -> Any:
        """A label as models take it, or None for a class past the limit."""
        if (y := self.kind.encode(target)) is None:
            # The events before this label must be answered without knowing of its class.
            self.play()
            self.kind.register(target)
            return self.kind.encode(target)
        return y

    def learn(self, origin: Step, y: Any) -> None:
        """Queue the label of an event that has been queued, now or long ago."""
        if self.steps and self.steps[-1] is origin:
            origin.y = y
        else:
            self.steps.append(Step(origin.x, origin.time, None, y, origin, origin.learnable))

    def play(self) -> None:
        self.layout.complete()
        steps, self.steps, done = self.steps, [], 0
        labelled = [at for at, step in enumerate(steps) if step.y is not None]
        while done < len(steps):
            # As far as the jury's next sitting, whose verdict changes what is served.
            first = bisect_left(labelled, done)
            last = first + max(self.jury.patience - len(self.jury.unreviewed), 1)
            end = labelled[last - 1] + 1 if last <= len(labelled) else len(steps)
            self._answer(steps[done:end], self.lineup.ask(steps, done, end, not self.jury.frozen))
            done = self._judge(steps, labelled[first:last]) or end
        if steps:
            self.lineup.settle()
        if len(self.unscored) >= SCORING_BATCH:
            self._score()

    def preview(self) -> None:
        """Answer the one step that is queued, and change nothing."""
        step = self.steps.pop()
        self.layout.complete(keep=False)
        self._answer([step], [self.lineup.preview(step.x)])

    def _answer(self, steps: list[Step], opinions: Iterable[Sequence[Opinion]]) -> None:
        """Each seat, best first, answers the events on which the better ones have no opinion."""
        jury, seats, left = self.jury, self.jury.seats, []
        for step, each in zip(steps, opinions, strict=True):
            if step.answers is not None:
                step.opinions, step.seats = self._blended(each) if jury.weights else each, seats
                left.append(step)
        for seat, name in jury.serving:
            served = [step for step in left if step.opinions[seat] is not None]
            self.kind.answer(served, seat, name)
            if len(served) == len(left):
                return
            left = [step for step in left if step.opinions[seat] is None]
        for step in left:
            step.answers[self.name], step.prediction, step.detail = Answer(None, None), None, None

    def _blended(self, opinions: Sequence[Opinion]) -> Sequence[Opinion]:
        weights = self.jury.weights
        weighted = [pair for pair in zip(weights, opinions) if pair[1] is not None]  # noqa: B905
        blend = self.kind.blend(weighted) if weighted else None
        return (*opinions[: len(weights)], blend, *opinions[len(weights) :])

    def _judge(self, steps: list[Step], labelled: list[int]) -> int | None:
        """Score these steps. A drift stops that short: then returns how many steps are done."""
        jury, seats, places, rows = self.jury, self.jury.seats, [], []
        for at in labelled:
            # What is scored is what was said at the time, before any model had learned the label.
            said = (step := steps[at]).origin or step
            if said.prediction is not None:
                opinions = said.opinions
                if said.seats is not seats and said.seats != seats:
                    opinions = jury.reseat(opinions, said.seats)
                rows.append((step.x.key, step.time, step.y, said.prediction, said.detail, opinions))
                places.append(at)
        if not rows:
            return None
        alarm = jury.drift.watch(self.kind.errors(rows)) if self.spec.drift != "off" else None
        rows = rows[:alarm]
        self.unscored += rows
        jury.unreviewed += rows
        done = places[len(rows) - 1] + 1
        if alarm or len(jury.unreviewed) >= jury.patience:
            jury.review(bool(alarm), done, (steps[done - 1].time, steps[done - 1].x.serial))
        return done if alarm else None

    def _score(self) -> None:
        if self.unscored:
            self.scores.extend(
                self.unscored, self.jury.names, self.kind.classes, self.kind.positive
            )
            self.unscored = []

    def reset_scores(self) -> None:
        self.scores = Scoreboard(self.spec.kind, self.spec.window, self.jury.names)
        self.unscored = []

    def state(self) -> dict[str, Any]:
        self._score()
        return super().state()

    def adopt(self, other: "Task") -> None:
        if self.kind.classes != other.kind.classes[: len(self.kind.classes)]:
            self.era += 1
            self.reset_scores()
        mine, theirs = self.state(), other.state()
        theirs["lineup"]["contenders"] = mine["lineup"]["contenders"]
        learned = {name: theirs["jury"][name] for name in Jury.learned}
        theirs["jury"] = mine["jury"] | learned | {"unreviewed": []}
        self.restore(theirs | {name: mine[name] for name in ("scores", "unlabelled", "era")})

    def explain(self, model: str | None, key: str | None) -> Explanation:
        if (name := model or self.jury.champion) != BLEND:
            return self.lineup.models[name].explain(self.lineup.context, key)
        shares = [weight / sum(self.jury.weights) for weight in self.jury.weights]
        weights = dict(zip(self.lineup.models, shares, strict=True))
        return Explanation(weights=weights, note="A weighted mean of the other models.")

    def view(self, detail: bool) -> TaskView:
        self._score()
        jury, models = self.jury, {}
        for name, loss in zip(jury.names, jury.ranking.losses.tolist(), strict=True):
            each = self.lineup.contenders.get(name) or Contender()
            models[name] = ModelView(
                loss if jury.ranking.labels else None,
                *(each.errors, each.last_error, each.seconds, each.size),
                frozen=each.frozen or jury.frozen,
            )
        return TaskView(
            kind=self.spec.kind,
            champion=jury.champion,
            pinned=jury.pinned is not None,
            threshold=self.kind.threshold,
            unlabelled=self.unlabelled,
            drifts=jury.drifts,
            marks=[Mark(*mark) for mark in jury.marks],
            models=models,
            scores=self.scores.view(detail),
        )
