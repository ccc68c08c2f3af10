"""Choosing what to serve, and reviewing that choice on a task's latest labels."""

from collections import deque
from collections.abc import Collection
from typing import Any

import numpy as np

from headrace.stream.columns import Columns, Floats, Integers, concatenate, fitted, length, take
from headrace.stream.pipeline.models import BASELINE, BLEND
from headrace.stream.stateful import Stateful
from headrace.stream.tasks.drift import ErrorDrift
from headrace.stream.tasks.ensemble import Ensemble
from headrace.stream.tasks.objective import DECISION, KEY, LABEL, SEEN, SERVED, Objective
from headrace.stream.tasks.overlap import Overlap
from headrace.stream.tasks.ranking import Ranking
from headrace.stream.tasks.regret import Regret
from headrace.stream.tasks.stacking import Stacking

LONGEST_REVIEW = 128
GLANCE = 32
Moment = tuple[float | None, int]


class Selector(Stateful):
    """Reviews come at fixed counts of labels, so that results do not depend on batches.

    Between them a glance at the errors, which costs less, may bring the next one forward.
    Nothing else changes the champion, the blend's `weights` or the challengers, commands aside.
    Shadow models are not among its `names`, so they change nothing that is served.
    """

    kept = (
        *("ranked", "drift", "overlap", "pinned", "frozen"),
        *("drifts", "marks", "regret", "reviewed"),
    )
    _unreviewed: list[Columns]
    _count: int
    _period: int
    _glances: bool

    def __init__(self, objective: Objective, late: bool) -> None:
        self.spec = spec = objective.spec
        self._late = late
        self.names = [name for name in spec.contenders if name not in spec.shadows]
        self._baselines = [self.names.index(name) for name in spec.baselines]
        self.ranking = Ranking(self.names, objective.memory * spec.window, objective.luck)
        self.stacking = Stacking(self.names[:-1] if spec.blend else [])
        # The user's first guess, or else the baseline, serves until a model is shown to be better.
        primed = [n for n in self.names if getattr(spec.models.get(n), "initial", None) is not None]
        # Where labels are `late` that takes two of their delays, and the blend serves meanwhile,
        # unless the likeliest class is asked for, where the last label is often hard to beat.
        likeliest = spec.family == "classification" and spec.threshold == 0.5
        first = BLEND if late and spec.blend and not likeliest else BASELINE
        self.ranked = list(dict.fromkeys([*primed, first, BASELINE, *self.names]))
        self.drift, self.overlap = ErrorDrift(), Overlap()
        self.pinned: str | None = None
        self.frozen = False
        self.drifts = self.reviewed = 0
        self.regret = Regret(spec.window)
        self.marks: deque[tuple[Any, ...]] = deque(maxlen=100)
        self._begin()

    @property
    def champion(self) -> str:
        return self.pinned or self.ranked[0]

    def blend(self, predictions: Columns) -> Floats:
        """The weighted mean of the models that predicted each row."""
        stacked = np.array([predictions[name] for name in self.names[:-1]])
        weights = self.weights[:, None, None] * (stacked == stacked)
        # `sum` may pair its terms up, and then its last bits depend on the count of rows.
        total = np.add.accumulate(np.where(weights, weights * stacked, 0.0))[-1]
        weight = np.add.accumulate(weights)[-1]
        return total / np.where(weight, weight, np.nan)  # type: ignore[no-any-return]

    def select(self, predictions: Columns) -> tuple[Floats, list[str | None]]:
        """The champion's predictions, or where it has none the next best's, and whose they are."""
        served = predictions[self.champion]
        models: list[str | None] = [self.champion] * len(served)
        others = iter(self.ranked)
        while len(silent := np.isnan(served[:, 0]).nonzero()[0]):
            name = next(others, None)
            for row in silent.tolist():
                models[row] = name
            if name is None:
                break
            served = served.copy()
            served[silent] = predictions[name][silent]
        return served, models

    @property
    def due(self) -> int:
        """The labels that are left until the next review, unless a glance brings it forward."""
        return self._period - self._count

    @property
    def reach(self) -> int:
        """How many labels' rows may be served before `add` has seen them.

        Rows past a review are served again, which cannot be done once their predictions wait.
        """
        if self._late and self._glances:
            return min(self.due, GLANCE - self._count % GLANCE)
        return self.due

    def add(self, objective: Objective, table: Columns) -> int:
        """Take the table's rows as far as the next review. Gives how many those are."""
        outcomes, rows = outcomes_of(table)
        self._glance(objective, outcomes)
        count = length(table)
        if len(rows) >= self.due:
            outcomes, count = take(outcomes, slice(self.due)), int(rows[self.due - 1]) + 1
        if len(rows):
            self._unreviewed.append(outcomes)
            self._count += length(outcomes)
        return count

    def review(self, objective: Objective, ensemble: Ensemble, moment: Moment) -> None:
        """`moment` has the time and the serial of the event whose label came last."""
        [outcomes], self.reviewed = self._merged(), moment[1]
        names = [*self.names, *self.spec.shadows, *ensemble.trials, SERVED]
        tamed = objective.tamed(outcomes, names)
        errors = objective.errors(tamed)
        self.overlap.add(fitted(outcomes, SEEN, ()), outcomes[KEY], errors)
        drifted = self.spec.drift != "off" and self.drift.risen(errors, self.overlap.span)
        y, predictions = tamed[LABEL], objective.stack(tamed, names)
        losses = objective.losses(y, predictions)
        baseline = min(self._baselines, key=self.ranking.losses.__getitem__)
        self.regret.add(losses[-1], losses[baseline])
        if not self.frozen:
            objective.review(outcomes, self.overlap.span)
            share = self._rank(names, losses, ensemble, moment)
            if self.spec.blend:
                usual = float(self.ranking.losses.min())
                errors = objective.residuals(y, predictions[: len(self.names)], usual)
                self.stacking.add(errors[:-1], share)
        if drifted:
            self.drifts += 1
            self.marks.append(("drift", objective.task, *moment))
            # Alarms that follow one another are a bursty stream, and must not keep erasing memory.
            if self.spec.drift == "respond" and not self.frozen and not ensemble.drifting:
                ensemble.challenge(moment[1])
                # Errors that overlap are too few to rank by, were the earlier ones forgotten.
                if self.overlap.span == 1:
                    self.ranking.forget()
        self._begin()

    def problems(self) -> list[str]:
        found = [
            "labels are not learned while it is frozen; `headrace model thaw` ends that"
        ] * self.frozen
        # A baseline that has won its place is behind another only by its calibration.
        chosen = self.champion in self.spec.baselines and not self.pinned
        if not chosen and (ratio := self.regret.lasting()):
            remedy = "add a model or features that suit the stream"
            if self.pinned:
                remedy = "release the pinned champion with `headrace model promote`"
            found.append(
                f"what is served has long had {ratio:.2f} times the best baseline's loss; {remedy}"
            )
        return found

    def state(self) -> dict[str, Any]:
        unreviewed = concatenate(self._unreviewed)
        learned = {"ranking": self.ranking.state(), "stacking": self.stacking.state()}
        return super().state() | learned | {"unreviewed": unreviewed}

    def resume(self, state: dict[str, Any], lost: Collection[str]) -> None:
        """The `lost` models start anew, as do those that the state lacks, and lose any pin."""
        self.restore(state)
        self.ranking.resume(state["ranking"], lost)
        self.stacking.resume(state["stacking"], lost)
        known = [name for name in self.ranked if name in self.names and name not in lost]
        self.ranked = list(dict.fromkeys([*known, *self.names]))
        self.pinned = self.pinned if self.pinned in known else None
        self._begin()
        if unreviewed := state["unreviewed"]:
            self._unreviewed = [{n: each for n, each in unreviewed.items() if n not in lost}]
            self._count = length(unreviewed)
            self._period = max(self._period, self._count + 1)

    def recall(self, name: str, state: dict[str, Any]) -> None:
        """A model that is back has the loss that it had in that state, but not yet the lead."""
        losses = dict(zip(state["ranking"]["names"], state["ranking"]["losses"], strict=True))
        if name in losses and name in self.names:
            self._credit(name, self.ranking.losses[self.names.index(name)] - losses[name])

    def adopt(self, other: "Selector") -> None:
        """Take over the other's ranking. Counts and commands stay ours."""
        self.ranking, self.ranked, self.drift = other.ranking, other.ranked, other.drift
        self.stacking = other.stacking
        self._begin()

    def _glance(self, objective: Objective, outcomes: Columns) -> None:
        """Bring the review forward to where the errors of these next outcomes jump, if they do."""
        first = self._count // GLANCE
        end = min(self._count + length(outcomes), self._period - 1) // GLANCE
        if self._glances and first < end:
            errors = np.concatenate([*map(objective.errors, [*self._merged(), outcomes])])
            jumps = self.drift.jumped(errors[first * GLANCE : end * GLANCE].reshape(-1, GLANCE))
            if any(jumps):
                self._period = (first + 1 + jumps.index(True)) * GLANCE

    def _merged(self) -> list[Columns]:
        """The unreviewed outcomes, in one piece or none."""
        if len(self._unreviewed) > 1:
            self._unreviewed = [concatenate(self._unreviewed)]
        return self._unreviewed

    def _credit(self, name: str, gain: float) -> None:
        if name in self.names:
            self.stacking.scale(name, self.ranking.credit(name, gain))

    def _begin(self) -> None:
        self._unreviewed = []
        self._count, self._period = 0, min(1 + self.ranking.labels // 8, LONGEST_REVIEW)
        # Errors that overlap jump by chance.
        self._glances = self.spec.drift == "respond" and self.overlap.span == 1
        self.weights = np.empty(0)
        if self.spec.blend:
            stacked = self.stacking.weights(min(self.ranking.concentration * self.overlap.span, 1))
            # Where all the models that have weight abstain, the others count by their losses.
            self.weights = stacked + 1e-12 * self.ranking.weights(len(stacked))

    def _rank(self, names: list[str], losses: Floats, ensemble: Ensemble, moment: Moment) -> float:
        """Gives these labels' share of the ranking's memory."""
        # To abstain or fail costs as much as the worst answer. A challenger is spared: with late
        # labels, it had not started when the first of them were predicted.
        named = losses[: len(self.names)]
        np.copyto(named, np.fmax.reduce(named, initial=0.0), where=np.isnan(named))
        share = self.ranking.add(named.T, span := self.overlap.span)
        for name, gain in ensemble.judge(dict(zip(names, losses, strict=True)), span).items():
            self._credit(name, gain)
            self.marks.append(("replaced", name, *moment))
        champion = self.champion
        order = self.ranking.order(self.names.index(self.ranked[0]), span)
        self.ranked = [self.names[index] for index in order]
        if self.champion != champion:
            self.marks.append(("champion", self.champion, *moment))
        return share


def outcomes_of(table: Columns) -> tuple[Columns, Integers]:
    """The rows that have both a prediction and a label, and their places."""
    rows = np.isfinite(table[LABEL] + table[DECISION]).nonzero()[0]
    return take(table, rows) if len(rows) < length(table) else table, rows
